// What the SVG and HTML exporters share: escaping, and the flame graph's script, style and data.
// All text passed here is clean (base/text.h).
#pragma once

#include "ui/export/context.h"
#include "ui/export/json_writer.h"

void web_write_text(FILE *stream, const char *text);          // As the content of an element.
char *web_format_title(const struct export_context *context); // "db-3, pid 4242", to free.

// Writes a tree as the JSON that readTree in web/flame.js takes.
void web_write_tree(struct json_writer *json, const char *key, const struct call_tree *tree,
                    const struct profile *profile);

extern const char web_flame_script[], web_flame_style[];
