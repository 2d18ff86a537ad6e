// The names in a .NET assembly's metadata (ECMA-335, partition II, sections 22 to 24).
#pragma once

#include "base/bytes.h"

enum metadata_table : uint8_t {
    METADATA_TYPE_REF = 1,
    METADATA_TYPE_DEF = 2,
    METADATA_METHOD_DEF = 6,
    METADATA_NESTED_CLASS = 41,
    METADATA_TABLE_COUNT = 64,
};

constexpr size_t METADATA_COLUMNS_MAX = 9;

struct metadata_rows {
    struct bytes data;
    uint32_t count;
    uint8_t offsets[METADATA_COLUMNS_MAX + 1]; // Of each column in a row, and of its end.
    uint8_t row_size;
};

// Points into the bytes that it was parsed from. Rows are numbered from 1.
struct metadata {
    struct bytes strings, blobs;
    struct metadata_rows tables[METADATA_TABLE_COUNT];
};

[[nodiscard]] bool metadata_parse(struct metadata *metadata, struct bytes root);

// "System.Collections.Generic.List`1+Enumerator.MoveNext", for a row of METADATA_METHOD_DEF. To
// free.
[[nodiscard]] char *metadata_format_method(const struct metadata *metadata, uint32_t row);

// The signature of that method, and the unqualified name of a row of METADATA_TYPE_DEF or _REF.
struct bytes metadata_get_signature(const struct metadata *metadata, uint32_t row);
const char *metadata_get_type_name(const struct metadata *metadata, enum metadata_table table,
                                   uint32_t row);

// A compressed unsigned integer of a blob.
uint32_t metadata_read_integer(struct bytes *bytes);
