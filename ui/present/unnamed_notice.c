#include "ui/present/unnamed_notice.h"

#include "agg/query/annotate/hits.h"
#include "symbols/object.h"
#include "ui/present/format.h"

#define TOPIC "unnamed samples"

static constexpr double UNNAMED_SHARE_MIN = 0.25;
static constexpr double CAUSE_SHARE_MIN = 0.05;
static constexpr double SAMPLE_COUNT_MIN = 50;
static constexpr size_t CAUSES_MAX = 3;

// As "80% in app (REMEDY); 15% in libz.so.1 (likewise)", to free. nullptr if it would add nothing.
static char *format_causes(const struct profile *profile)
{
    AUTO_ARRAY struct object_hits *objects = hits_list_unnamed_objects(profile);
    double total = profile->summary.sums[0].period;
    char *text = nullptr;
    const char *previous_remedy = "";
    for (size_t i = 0; i < MIN(arrlenu(objects), CAUSES_MAX) &&
                       objects[i].unnamed_period >= CAUSE_SHARE_MIN * total;
         i++) {
        enum object_kind kind = object_get_info(objects[i].object)->kind;
        // A saved profile has its own notices, and so has a JIT or a kernel that is the only cause.
        if (!i && (kind == OBJECT_DEFINED || (kind != OBJECT_FILE && arrlenu(objects) == 1)))
            return nullptr;
        const char *remedy = object_get_status(objects[i].object).remedy;
        text = text ?: alloc_string("");
        alloc_append(&text, "%s%s in %s", i ? "; " : "",
                     format_percent(100 * objects[i].unnamed_period / total).text, objects[i].name);
        if (remedy)
            alloc_append(&text, " (%s)",
                         strcmp(remedy, previous_remedy) != 0 ? remedy : "likewise");
        previous_remedy = remedy ?: "";
    }
    return text;
}

void unnamed_notice_update(struct notices *notices, const struct profile *profile, bool *is_posted)
{
    const struct event_sums *sums = &profile->summary.sums[0];
    if (sums->unnamed.period < UNNAMED_SHARE_MIN * sums->period ||
        sums->unnamed.samples < SAMPLE_COUNT_MIN) {
        if (*is_posted)
            notices_withdraw(notices, TOPIC);
        *is_posted = false;
    } else if (!*is_posted) {
        *is_posted = true;
        AUTO_FREE char *causes = format_causes(profile);
        if (causes)
            notices_post(notices, TOPIC, "unnamed samples: %s", causes);
        notices_move_to_front(notices, TOPIC);
    }
}
