// The lines of one object's source files, each file read once. The zero value is empty.
#pragma once

#include "base/string_pool.h"

struct object;

struct source_files {
    struct string_pool paths;
    struct source_file *files; // stb_ds array, by the path's id.
};

// A line as clean text without its indentation, to free; nullptr if it cannot be had or is blank.
char *source_files_get_line(struct source_files *sources, struct object *object, const char *path,
                            uint32_t number);
char *source_files_get_indented_line(struct source_files *sources, struct object *object,
                                     const char *path, uint32_t number);

// The number of the last line that is not blank, or 0 if the file cannot be read.
uint32_t source_files_count_lines(struct source_files *sources, struct object *object,
                                  const char *path);
void source_files_deinit(struct source_files *sources);
