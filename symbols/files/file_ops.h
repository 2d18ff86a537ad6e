// The lifetime and the object_ops of an OBJECT_FILE.
#pragma once

#include "symbols/files/file_object.h"

struct object *file_create(struct objects *objects, const struct objects_mapping *mapping,
                           struct mapped_search_file *found);
