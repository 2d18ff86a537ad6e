#include "sampler/runtime/v8/utf16.h"

static constexpr char32_t HIGH_SURROGATE = 0xd800;
static constexpr char32_t LOW_SURROGATE = 0xdc00;
static constexpr char32_t SURROGATE_COUNT = 0x400;
static constexpr char32_t REPLACEMENT_CHARACTER = 0xfffd;

void v8_utf16_convert(const char16_t *units, size_t count, char *out, size_t size)
{
    static const unsigned char LEADING_BITS[] = {0x00, 0xc0, 0xe0, 0xf0};
    size_t length = 0;
    for (size_t i = 0; i < count; i++) {
        char32_t code_point = units[i], high = code_point - HIGH_SURROGATE;
        char32_t low = i + 1 < count ? units[i + 1] - LOW_SURROGATE : SURROGATE_COUNT;
        if (high < SURROGATE_COUNT && low < SURROGATE_COUNT) {
            code_point = 0x10000 + high * SURROGATE_COUNT + low;
            i++;
        } else if (high < 2 * SURROGATE_COUNT || !code_point) {
            code_point = REPLACEMENT_CHARACTER;
        }
        size_t trailing_count =
            (code_point >= 0x80) + (code_point >= 0x800) + (code_point >= 0x10000);
        if (length + trailing_count + 1 >= size)
            break;
        out[length++] = (char)(LEADING_BITS[trailing_count] | code_point >> 6 * trailing_count);
        while (trailing_count--)
            out[length++] = (char)(0x80 | (code_point >> 6 * trailing_count & 0x3f));
    }
    out[length] = '\0';
}
