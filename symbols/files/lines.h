// Resolves a file's source lines in batches, and caches them. The caller holds the object's lock.
#pragma once

#include "symbols/files/file_object.h"

enum lookup_state file_lines_find(struct object *object, file_offset offset,
                                  struct lookup_source *source, struct arena *strings);
void file_lines_evict(struct file_lines *lines);
