// A streaming JSON writer. Each `key` is the member's name in an object, and nullptr elsewhere.
// Strings must be valid UTF-8. The caller checks the stream for write errors.
#pragma once

#include <stdint.h>
#include <stdio.h>

struct json_writer {
    FILE *stream;
    bool is_embedded; // In HTML or SVG: no spaces, 12 significant digits, and <, > and & escaped.
    bool needs_comma;
};

void json_begin_object(struct json_writer *writer, const char *key);
void json_end_object(struct json_writer *writer);
void json_begin_array(struct json_writer *writer, const char *key);
void json_end_array(struct json_writer *writer);
void json_break_line(struct json_writer *writer); // Before a member or element, unless the first.

void json_write_null(struct json_writer *writer, const char *key);
void json_write_bool(struct json_writer *writer, const char *key, bool value);
void json_write_integer(struct json_writer *writer, const char *key, int64_t value);

// For a `text` of nullptr, the first writes null and the second omits the member.
void json_write_string(struct json_writer *writer, const char *key, const char *text);
void json_write_optional_string(struct json_writer *writer, const char *key, const char *text);

// Both write null unless `value` is finite. The first has 15 significant digits. The second has one
// to four decimal places, and is several times faster.
void json_write_real(struct json_writer *writer, const char *key, double value);
void json_write_decimal(struct json_writer *writer, const char *key, double value);
