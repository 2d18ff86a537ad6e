// The one table of output formats, for options, help, completion, the manual and the save menu.
#pragma once

#include "ui/export/context.h"
#include "ui/io/output_file.h"

struct exporter {
    const char *name;
    const char *extensions[6]; // The first is the default. nullptr follows the last.
    const char *description;
    export_writer *write;
    export_writer *write_annotation; // For --annotate, or nullptr.
    bool is_periodic;                // Standard output can take a report at each refresh.
    bool shows_pruned;               // The output itself has the pruned share.
    bool is_binary;
    bool needs_source_lines;
};

// From the least complete format, which is the default, to the most.
extern const struct exporter exporter_table[];
extern const size_t exporter_count;

// Both return nullptr if there is none.
const struct exporter *exporter_find_by_name(const char *name);
const struct exporter *exporter_find_by_path(const char *path);

enum exporter_list : uint8_t {
    EXPORTER_LIST_NAMES,
    EXPORTER_LIST_EXTENSIONS,
    EXPORTER_LIST_ANNOTATING, // The names of those with write_annotation.
};

char *exporter_format_list(enum exporter_list list); // "text, json or html", to free.

// Does not flush, and leaves write errors in the stream.
[[nodiscard]] bool exporter_write(const struct exporter *exporter, FILE *stream,
                                  struct export_context *context, struct error *error);

// Opens, writes and closes `file`.
[[nodiscard]] bool exporter_save(const struct exporter *exporter, struct output_file file,
                                 struct export_context *context, struct error *error);
