// Non-negative decimal numbers, which convert to integers without binary rounding errors.
#pragma once

#include "base/text_span.h"

// `significand` times 10 to the power of `exponent`, to 18 or 19 significant digits.
struct decimal {
    uint64_t significand;
    int exponent; // Negative only for a number that is not an integer.
};

// Accepts "12", "1.50", ".5" and "2.5e-3", with up to DECIMAL_PLACES_MAX decimal places.
[[nodiscard]] bool decimal_parse(struct text_span text, struct decimal *number);

// `number` times 10 to the power of `places`, rounded. It saturates at UINT64_MAX.
uint64_t decimal_to_integer(struct decimal number, int places);

long double decimal_to_real(struct decimal number);
