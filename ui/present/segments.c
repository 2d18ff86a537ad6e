#include "ui/present/segments.h"

enum { GAP = 2 };

struct line_buffer *segments_add(struct segments *segments, int rank)
{
    arrput(segments->all, (struct segment_entry){.rank = rank});
    return &arrlast(segments->all).line;
}

void segments_add_hint(struct segments *segments, int rank, const char *key, const char *hint)
{
    struct line_buffer *line = segments_add(segments, rank);
    line_add(line, STYLE_KEY, key);
    line_addf(line, STYLE_PLAIN, " %s", hint);
}

// Among equals, the last gives way first.
static bool drop_one_if_wider(struct segments *segments, int width)
{
    struct segment_entry *lowest = nullptr;
    int total = -GAP;
    for (size_t i = 0; i < arrlenu(segments->all); i++) {
        struct segment_entry *segment = &segments->all[i];
        if (!line_width(&segment->line))
            continue;
        total += GAP + line_width(&segment->line);
        if (segment->rank < SEGMENT_RANK_ALWAYS && (!lowest || segment->rank <= lowest->rank))
            lowest = segment;
    }
    if (total <= width || !lowest)
        return false;
    line_deinit(&lowest->line);
    return true;
}

void segments_flow(struct segments *segments, int width, struct line_buffer **lines)
{
    while (drop_one_if_wider(segments, width))
        continue;
    struct line_buffer line = {0};
    for (size_t i = 0; i < arrlenu(segments->all); i++) {
        AUTO_LINE struct line_buffer segment = segments->all[i].line;
        line_cut(&segment, width);
        if (line_width(&line) && line_width(&segment)) {
            if (line_width(&line) + GAP + line_width(&segment) <= width) {
                line_pad(&line, STYLE_PLAIN, line_width(&line) + GAP);
            } else {
                arrput(*lines, line);
                line = (struct line_buffer){0};
            }
        }
        line_add_line(&line, &segment);
    }
    arrput(*lines, line);
    arrfree(segments->all);
}
