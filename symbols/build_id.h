#pragma once

#include "base/bytes.h"

struct build_id_text {
    char hex[2 * BUILD_ID_MAX + 1];
};

struct build_id build_id_from_bytes(const void *bytes, size_t size);
struct build_id build_id_find_in_notes(struct bytes notes); // Of size 0 if the ELF notes have none.
struct build_id_text build_id_text(const struct build_id *id);

// Whether both are known and the same. Old recordings pad short ids with zeros.
bool build_id_matches(const struct build_id *a, const struct build_id *b);
