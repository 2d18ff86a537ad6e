#include "base/notices.h"

#include "base/hash.h"
#include "base/lock.h"
#include "base/text.h"

#include <jansson.h>

struct notice_entry {
    identity topic;
    struct notice notice;
};

struct notices {
    pthread_mutex_t lock;
    struct notice_entry *entries;
    uint64_t serial;
    size_t dropped_count;
};

struct notices *notices_create(void)
{
    return ALLOC(struct notices);
}

void notices_destroy(struct notices *notices)
{
    if (!notices)
        return;
    arrfree(notices->entries);
    free(notices);
}

static struct notice_entry *find_entry(struct notices *notices, identity topic)
{
    for (size_t i = 0; i < arrlenu(notices->entries); i++)
        if (notices->entries[i].topic == topic)
            return &notices->entries[i];
    return nullptr;
}

void notices_post(struct notices *notices, const char *topic, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *raw = alloc_vprintf(format, arguments);
    va_end(arguments);
    AUTO_FREE char *text = text_clean(raw);
    struct notice_entry update = {.topic = identity_of_text(topic)};
    TEXT_COPY(update.notice.text, text);

    LOCK_SCOPE(&notices->lock);
    update.notice.serial = ++notices->serial;
    struct notice_entry *entry = find_entry(notices, update.topic);
    if (!entry && arrlenu(notices->entries) < NOTICES_MAX - 1)
        arrput(notices->entries, update);
    else if (!entry)
        notices->dropped_count++;
    else if (strcmp(entry->notice.text, update.notice.text) != 0)
        *entry = update;
}

void notices_mark_transient(struct notices *notices, const char *topic)
{
    LOCK_SCOPE(&notices->lock);
    struct notice_entry *entry = find_entry(notices, identity_of_text(topic));
    if (entry)
        entry->notice.is_transient = true;
}

void notices_move_to_front(struct notices *notices, const char *topic)
{
    LOCK_SCOPE(&notices->lock);
    const struct notice_entry *entry = find_entry(notices, identity_of_text(topic));
    if (!entry)
        return;
    struct notice_entry moved = *entry;
    memmove(notices->entries + 1, notices->entries, (entry - notices->entries) * sizeof moved);
    notices->entries[0] = moved;
}

void notices_withdraw(struct notices *notices, const char *topic)
{
    LOCK_SCOPE(&notices->lock);
    const struct notice_entry *entry = find_entry(notices, identity_of_text(topic));
    if (entry)
        arrdel(notices->entries, (size_t)(entry - notices->entries));
}

size_t notices_read(struct notices *notices, struct notice out[NOTICES_MAX])
{
    LOCK_SCOPE(&notices->lock);
    size_t count = 0;
    for (; count < arrlenu(notices->entries); count++)
        out[count] = notices->entries[count].notice;
    if (notices->dropped_count) {
        out[count] = (struct notice){.serial = 1};
        snprintf(out[count].text, sizeof out[count].text, "%zu more notices did not fit",
                 notices->dropped_count);
        count++;
    }
    return count;
}

json_t *notices_to_json(struct notices *notices)
{
    struct notice all[NOTICES_MAX];
    size_t count = notices_read(notices, all);
    json_t *texts = json_array();
    for (size_t i = 0; i < count; i++)
        if (!all[i].is_transient)
            json_array_append_new(texts, json_string(all[i].text));
    return texts;
}
