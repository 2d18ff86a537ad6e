// A substring that need not be NUL-terminated, and parsing of blank-separated fields from its
// start.
#pragma once

#include "base/types.h"

#include <ctype.h>
#include <stdckdint.h>
#include <string.h>

struct text_span {
    const char *text;
    size_t length;
};

static inline bool text_span_is_blank(char character)
{
    return character == ' ' || character == '\t';
}

// Removes `length` bytes, and the blanks that follow them, from the start of `span`.
static inline void text_span_skip(struct text_span *span, size_t length)
{
    while (length < span->length && text_span_is_blank(span->text[length]))
        length++;
    span->text += length;
    span->length -= length;
}

static inline struct text_span text_span_take_field(struct text_span *span)
{
    struct text_span field = {span->text, 0};
    while (field.length < span->length && !text_span_is_blank(field.text[field.length]))
        field.length++;
    text_span_skip(span, field.length);
    return field;
}

static inline bool text_span_starts_with(struct text_span span, const char *prefix)
{
    return span.length >= strlen(prefix) && memcmp(span.text, prefix, strlen(prefix)) == 0;
}

static inline bool text_span_ends_with(struct text_span span, const char *suffix)
{
    size_t length = strlen(suffix);
    return span.length >= length && memcmp(span.text + span.length - length, suffix, length) == 0;
}

static inline bool text_span_equals(struct text_span span, const char *text)
{
    return span.length == strlen(text) && text_span_starts_with(span, text);
}

static inline bool text_span_contains(struct text_span span, const char *text)
{
    return span.length && memmem(span.text, span.length, text, strlen(text));
}

// The last occurrence of `text`, or nullptr.
static inline const char *text_span_find_last(struct text_span span, const char *text)
{
    size_t length = strlen(text);
    for (size_t end = span.length; end >= length && end; end--)
        if (memcmp(span.text + end - length, text, length) == 0)
            return span.text + end - length;
    return nullptr;
}

// Parses the first field as a hexadecimal number, with or without "0x". Returns the length of the
// field, or 0 if it is not such a number.
static inline size_t text_span_peek_hex(struct text_span span, uint64_t *value)
{
    size_t first = text_span_starts_with(span, "0x") ? 2 : 0, length = first;
    uint64_t number = 0;
    for (; length < span.length && !text_span_is_blank(span.text[length]); length++) {
        uint8_t digit = span.text[length];
        if (!isxdigit(digit))
            return 0;
        number = number << 4 | ((digit & 0xf) + 9 * (digit >> 6));
    }
    if (length == first || length - first > 2 * sizeof number)
        return 0;
    *value = number;
    return length;
}

static inline bool text_span_take_hex(struct text_span *span, uint64_t *value)
{
    size_t length = text_span_peek_hex(*span, value);
    text_span_skip(span, length);
    return length;
}

// Removes the first field. Returns its value, or 0 unless it is an unsigned 64-bit decimal number.
static inline uint64_t text_span_take_decimal(struct text_span *span)
{
    struct text_span field = text_span_take_field(span);
    uint64_t number = 0;
    for (size_t i = 0; i < field.length; i++)
        if (!isdigit((uint8_t)field.text[i]) || ckd_mul(&number, number, 10) ||
            ckd_add(&number, number, field.text[i] - '0'))
            return 0;
    return number;
}
