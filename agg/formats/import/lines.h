// Reads a text input line by line, holding one block of it in memory.
#pragma once

#include "agg/formats/import/content.h"
#include "agg/formats/import/import.h"
#include "base/line_reader.h"

constexpr size_t IMPORT_TITLE_LINES_MAX = 5;

// A line that is not blank, without the blanks around it.
struct import_line {
    struct text_span text;
    struct text_span indent; // The blanks before `text`.
    bool follows_blank_line;
};

struct import_lines {
    struct import *import;
    struct content *content;
    struct line_reader block; // A copy of it can look ahead, to the end of the loaded lines.
    size_t block_size;
    bool has_failed; // The import's error is set.
};

// The first block is the part of `content` that is already loaded.
[[nodiscard]] bool import_lines_init(struct import_lines *lines, struct import *import,
                                     struct content *content);

// `line` is valid until the next call. Returns false at the end, on cancellation and on failure.
[[nodiscard]] bool import_lines_read(struct import_lines *lines, struct import_line *line);

// Makes the line that was just read the next one.
void import_lines_unread(struct import_lines *lines, const struct import_line *line);

// Extends the block to the end of the input. It invalidates the current line.
[[nodiscard]] bool import_lines_load_rest(struct import_lines *lines);

// As import_lines_read, within one block.
[[nodiscard]] bool import_lines_read_from_block(struct line_reader *block,
                                                struct import_line *line);

// Continues at `rest`, a copy of the block that has passed a title, and posts a notice.
void import_lines_skip_title(struct import_lines *lines, struct line_reader rest);
