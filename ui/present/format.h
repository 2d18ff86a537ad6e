// Quantities as a few characters of text.
#pragma once

#include "agg/run_info.h"
#include "base/alloc.h"

struct formatted_value {
    char text[32];
};

struct formatted_value format_value(const char *format, ...) PRINTF_LIKE(1, 2);
struct formatted_value format_count(double count);      // "950", "12.3k", "4.1G"
struct formatted_value format_duration(nanos duration); // "0.5s", "3s", "2m05s"
struct formatted_value format_percent(double percent);  // "<0.1%", "2.5%", "40%"
struct formatted_value format_time(const struct run_info *run, nanos time); // "12:04:11", if known.
struct formatted_value format_rate(const struct event_info *event); // "499 Hz", "every 10k", ""

char *format_clean_text(const char *format, va_list arguments) PRINTF_LIKE(1, 0); // To free.
