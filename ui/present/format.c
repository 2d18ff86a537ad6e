#include "ui/present/format.h"

#include "base/clock.h"
#include "base/text.h"

#include <math.h>

struct formatted_value format_value(const char *format, ...)
{
    struct formatted_value value;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(value.text, sizeof value.text, format, arguments);
    va_end(arguments);
    return value;
}

struct formatted_value format_count(double count)
{
    if (!(count >= 10000))
        return format_value("%.0f", count);
    const char *prefix = "kMGTPE";
    for (count /= 1000; count >= 999.95 && prefix[1]; prefix++)
        count /= 1000;
    return format_value("%.4g%c", round(count * 10) / 10, *prefix);
}

struct formatted_value format_duration(nanos duration)
{
    double seconds = clock_seconds(duration);
    long rounded = lround(seconds);
    if (rounded >= 3600)
        return format_value("%ldh%02ldm", rounded / 3600, rounded / 60 % 60);
    if (rounded >= 100)
        return format_value("%ldm%02lds", rounded / 60, rounded % 60);
    return format_value("%gs",
                        seconds < 1 ? round(seconds * 1000) / 1000 : round(seconds * 10) / 10);
}

struct formatted_value format_percent(double percent)
{
    if (percent > 0 && percent < 0.05)
        return format_value("<0.1%%");
    return format_value("%.*f%%", percent < 9.95, percent);
}

struct formatted_value format_time(const struct run_info *run, nanos time)
{
    struct formatted_value value = {""};
    time_t seconds = (time + run->wall_offset) / SECOND;
    struct tm parts;
    if (time && run->wall_offset && localtime_r(&seconds, &parts))
        strftime(value.text, sizeof value.text, "%T", &parts);
    return value;
}

struct formatted_value format_rate(const struct event_info *event)
{
    if (event->frequency)
        return format_value("%u Hz", event->frequency);
    if (event->period > 1)
        return format_value("every %s", format_count((double)event->period).text);
    return (struct formatted_value){""};
}

char *format_clean_text(const char *format, va_list arguments)
{
    AUTO_FREE char *raw = alloc_vprintf(format, arguments);
    return text_clean(raw);
}
