#include "ui/export/json_writer.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static constexpr uint64_t DECIMAL_SCALE = 10000;

static bool needs_escape(const struct json_writer *writer, char byte)
{
    return (uint8_t)byte < ' ' || byte == '"' || byte == '\\' ||
           (writer->is_embedded && (byte == '<' || byte == '>' || byte == '&'));
}

static void put_escape(FILE *stream, char byte)
{
    static const char bytes[] = "\"\\\b\f\n\r\t", letters[] = "\"\\bfnrt";
    const char *found = strchr(bytes, byte);
    if (found)
        fprintf(stream, "\\%c", letters[found - bytes]);
    else
        fprintf(stream, "\\u%04x", byte);
}

static void put_string(const struct json_writer *writer, const char *text)
{
    FILE *stream = writer->stream;
    putc_unlocked('"', stream);
    for (; *text; text++) {
        if (needs_escape(writer, *text))
            put_escape(stream, *text);
        else
            putc_unlocked(*text, stream);
    }
    putc_unlocked('"', stream);
}

static void put_separator(const struct json_writer *writer, char separator)
{
    putc_unlocked(separator, writer->stream);
    if (!writer->is_embedded)
        putc_unlocked(' ', writer->stream);
}

static void put_digits(FILE *stream, uint64_t number)
{
    if (number >= 10)
        put_digits(stream, number / 10);
    putc_unlocked('0' + (int)(number % 10), stream);
}

// Returns the magnitude.
static uint64_t put_sign(FILE *stream, int64_t number)
{
    if (number >= 0)
        return (uint64_t)number;
    putc_unlocked('-', stream);
    return -(uint64_t)number;
}

// Writes what precedes a value, and returns the stream.
static FILE *begin_value(struct json_writer *writer, const char *key)
{
    if (writer->needs_comma)
        put_separator(writer, ',');
    writer->needs_comma = true;
    if (key) {
        put_string(writer, key);
        put_separator(writer, ':');
    }
    return writer->stream;
}

void json_begin_object(struct json_writer *writer, const char *key)
{
    putc_unlocked('{', begin_value(writer, key));
    writer->needs_comma = false;
}

void json_end_object(struct json_writer *writer)
{
    putc_unlocked('}', writer->stream);
    writer->needs_comma = true;
}

void json_begin_array(struct json_writer *writer, const char *key)
{
    putc_unlocked('[', begin_value(writer, key));
    writer->needs_comma = false;
}

void json_end_array(struct json_writer *writer)
{
    putc_unlocked(']', writer->stream);
    writer->needs_comma = true;
}

void json_break_line(struct json_writer *writer)
{
    if (writer->needs_comma)
        fputs(",\n", writer->stream);
    writer->needs_comma = false;
}

void json_write_null(struct json_writer *writer, const char *key)
{
    fputs("null", begin_value(writer, key));
}

void json_write_bool(struct json_writer *writer, const char *key, bool value)
{
    fputs(value ? "true" : "false", begin_value(writer, key));
}

void json_write_integer(struct json_writer *writer, const char *key, int64_t value)
{
    FILE *stream = begin_value(writer, key);
    put_digits(stream, put_sign(stream, value));
}

void json_write_string(struct json_writer *writer, const char *key, const char *text)
{
    FILE *stream = begin_value(writer, key);
    if (text)
        put_string(writer, text);
    else
        fputs("null", stream);
}

void json_write_optional_string(struct json_writer *writer, const char *key, const char *text)
{
    if (text)
        json_write_string(writer, key, text);
}

// A real always has a fraction or an exponent, which has no plus sign and no leading zero.
void json_write_real(struct json_writer *writer, const char *key, double value)
{
    FILE *stream = begin_value(writer, key);
    char text[32];
    int length = snprintf(text, sizeof text, "%.*g", writer->is_embedded ? 12 : 15, value);
    int mantissa_length = (int)strcspn(text, "e");
    if (!isfinite(value))
        fputs("null", stream);
    else if (mantissa_length < length)
        fprintf(stream, "%.*se%ld", mantissa_length, text,
                strtol(text + mantissa_length + 1, nullptr, 10));
    else
        fprintf(stream, strchr(text, '.') ? "%s" : "%s.0", text);
}

void json_write_decimal(struct json_writer *writer, const char *key, double value)
{
    FILE *stream = begin_value(writer, key);
    if (!(fabs(value) * DECIMAL_SCALE < 0x1p53)) {
        fprintf(stream, isfinite(value) ? "%.17g" : "null", value);
        return;
    }
    uint64_t scaled = put_sign(stream, llround(value * DECIMAL_SCALE));
    put_digits(stream, scaled / DECIMAL_SCALE);
    putc_unlocked('.', stream);
    uint64_t fraction = scaled % DECIMAL_SCALE;
    do {
        put_digits(stream, fraction * 10 / DECIMAL_SCALE);
        fraction = fraction * 10 % DECIMAL_SCALE;
    } while (fraction);
}
