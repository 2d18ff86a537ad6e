#include "ui/io/messages.h"

#include "base/text.h"
#include "ui/io/output.h"
#include "ui/present/format.h"

#include <ctype.h>
#include <sys/ioctl.h>

#define ERASE_LINE "\r\033[K"

static void print(const char *text)
{
    output_write(STDERR_FILENO, text, strlen(text));
}

void messages_deinit(struct messages *messages)
{
    messages_clear_progress(messages);
    identity_table_deinit(&messages->notices_shown);
}

void messages_print(struct messages *messages, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = format_clean_text(format, arguments);
    va_end(arguments);
    AUTO_FREE char *line = alloc_printf("stacktop: %s\n", text);
    messages_clear_progress(messages);
    print(line);
}

// Of the words that do not start with a digit.
static identity identify_notice(const char *text)
{
    identity id = 0;
    while (*text) {
        size_t length = strcspn(text, " (");
        if (!isdigit((unsigned char)*text))
            id = identity_join(id, XXH3_64bits(text, length));
        text += length + strspn(text + length, " (");
    }
    return id;
}

void messages_show_notices(struct messages *messages, struct notices *notices)
{
    struct notice all[NOTICES_MAX];
    size_t count = notices_read(notices, all);
    for (size_t i = 0; i < count; i++) {
        uint32_t shown = messages->notices_shown.index.count;
        if (identity_table_intern(&messages->notices_shown, identify_notice(all[i].text)) == shown)
            messages_print(messages, "%s", all[i].text);
    }
}

void messages_show_progress(struct messages *messages, const char *format, ...)
{
    struct winsize size;
    if (tcgetpgrp(STDERR_FILENO) != getpgrp() || ioctl(STDERR_FILENO, TIOCGWINSZ, &size) != 0)
        return;
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = format_clean_text(format, arguments);
    va_end(arguments);

    // A line that wraps could not be erased. No character is wider than its bytes are many.
    char fitted[256];
    text_copy(fitted, size.ws_col ? MIN(size.ws_col, sizeof fitted) : 80, text);
    AUTO_FREE char *line = alloc_printf("%s%s", ERASE_LINE, fitted);
    print(line);
    messages->progress_shown = true;
}

void messages_clear_progress(struct messages *messages)
{
    if (messages->progress_shown)
        print(ERASE_LINE);
    messages->progress_shown = false;
}
