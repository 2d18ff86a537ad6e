#include "base/text.h"

#include "base/alloc.h"

static bool is_continuation(char byte)
{
    return ((uint8_t)byte & 0xc0) == 0x80;
}

// mbrtowc would follow the locale, and output files are UTF-8 in every locale.
size_t text_decode(const char *text, uint32_t *code_point)
{
    static const uint32_t minimum[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
    uint8_t lead = (uint8_t)text[0];
    if (lead < 0x80) {
        *code_point = lead;
        return 1;
    }
    if (lead < 0xc0 || lead >= 0xf8)
        return 0;
    size_t length = 2 + (lead >= 0xe0) + (lead >= 0xf0);
    uint32_t value = lead & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if (!is_continuation(text[i]))
            return 0;
        value = value << 6 | ((uint8_t)text[i] & 0x3f);
    }
    if (value < minimum[length] || value > 0x10ffff || (value >= 0xd800 && value <= 0xdfff))
        return 0;
    *code_point = value;
    return length;
}

// The length of the character at `text` if it is safe to show, else 0.
static size_t get_safe_length(const char *text)
{
    uint32_t point = 0;
    size_t length = text_decode(text, &point);
    bool control = point < 0x20 || (point >= 0x7f && point <= 0x9f);
    bool reorders = (point >= 0x2028 && point <= 0x202e) || (point >= 0x2066 && point <= 0x2069);
    bool illegal_in_xml = point == 0xfffe || point == 0xffff;
    return control || reorders || illegal_in_xml ? 0 : length;
}

bool text_is_clean(const char *text)
{
    for (size_t length; (length = get_safe_length(text));)
        text += length;
    return !*text;
}

char *text_clean(const char *text)
{
    if (text_is_clean(text))
        return alloc_string(text);
    char *clean = alloc_bytes(strlen(text) * strlen("\\xNN") + 1);
    char *out = clean;
    while (*text) {
        size_t length = get_safe_length(text);
        if (length)
            out = mempcpy(out, text, length);
        else
            out += sprintf(out, "\\x%02x", (uint8_t)*text);
        text += MAX(length, 1);
    }
    *out = 0;
    return clean;
}

void text_copy(char *out, size_t size, const char *text)
{
    size_t length = strnlen(text, size - 1);
    while (length && is_continuation(text[length]))
        length--;
    *(char *)mempcpy(out, text, length) = 0;
}
