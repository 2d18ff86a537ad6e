#include "agg/formats/import/decimal.h"

#include "agg/run_info.h"

#include <math.h>
#include <stdlib.h>

static constexpr uint64_t SIGNIFICAND_LIMIT = 1'000'000'000'000'000'000;
static constexpr size_t TEXT_LENGTH_MAX = 2 * DECIMAL_PLACES_MAX;
static constexpr size_t EXPONENT_DIGITS_MAX = 3;

// `text` is what follows the significand.
static bool add_exponent(struct text_span text, struct decimal *number)
{
    if (text.length < 2 || tolower((uint8_t)text.text[0]) != 'e')
        return false;
    bool is_negative = text.text[1] == '-';
    size_t first = is_negative || text.text[1] == '+' ? 2 : 1;
    if (first == text.length || text.length - first > EXPONENT_DIGITS_MAX)
        return false;
    int exponent = 0;
    for (size_t i = first; i < text.length; i++) {
        if (!isdigit((uint8_t)text.text[i]))
            return false;
        exponent = 10 * exponent + text.text[i] - '0';
    }
    number->exponent += is_negative ? -exponent : exponent;
    return true;
}

bool decimal_parse(struct text_span text, struct decimal *number)
{
    *number = (struct decimal){};
    if (text.length > TEXT_LENGTH_MAX)
        return false;
    bool has_point = false;
    size_t length = 0;
    for (; length < text.length; length++) {
        uint8_t character = text.text[length];
        if (character == '.' && !has_point) {
            has_point = true;
        } else if (!isdigit(character)) {
            break;
        } else if (number->significand < SIGNIFICAND_LIMIT) {
            number->significand = 10 * number->significand + character - '0';
            number->exponent -= has_point;
        } else {
            number->exponent += !has_point;
        }
    }
    struct text_span rest = {text.text + length, text.length - length};
    if (length == has_point || (rest.length && !add_exponent(rest, number)))
        return false;
    for (; number->exponent < 0 && number->significand % 10 == 0; number->exponent++)
        number->significand /= 10;
    return abs(number->exponent) <= DECIMAL_PLACES_MAX;
}

uint64_t decimal_to_integer(struct decimal number, int places)
{
    uint64_t value = number.significand;
    int exponent = number.exponent + places;
    for (; exponent > 0 && value; exponent--)
        if (ckd_mul(&value, value, 10))
            return UINT64_MAX;
    for (; exponent < 0 && value; exponent++)
        value = (value + (exponent == -1 ? 5 : 0)) / 10;
    return value;
}

long double decimal_to_real(struct decimal number)
{
    return (long double)number.significand * powl(10, number.exponent);
}
