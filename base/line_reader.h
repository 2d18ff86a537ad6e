// Splits a text file into lines. It ignores a UTF-8 byte-order mark, blank lines and blanks around
// a line, and accepts LF, CRLF and CR endings and a missing final newline.
#pragma once

#include "base/bytes.h"
#include "base/text_span.h"

struct line_reader {
    struct bytes rest;
    size_t number; // Of the line last returned, from 1.
};

struct line_reader line_reader_open(struct bytes text);
[[nodiscard]] bool line_reader_next(struct line_reader *lines, struct text_span *line);

// Such a file cannot be read as lines, and the caller's error should say why.
bool line_reader_is_utf16(struct bytes text);
