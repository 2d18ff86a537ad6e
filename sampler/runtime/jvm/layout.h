// The offsets of HotSpot's fields, from the tables that it exports for debuggers (VMStructs).
#pragma once

#include "sampler/runtime/target.h"

enum jvm_field : uint8_t {
    // Static fields, whose offset is their address.
    JVM_MAJOR_VERSION,
    JVM_INTERPRETER_QUEUE,
    JVM_CALL_STUB_RETURN,
    JVM_CODE_HEAP_ARRAY,
    JVM_CODE_HEAP,
    JVM_PERF_PROLOGUE,
    JVM_FLAG_TABLE,
    JVM_FLAG_COUNT,

    JVM_FLAG_NAME,
    JVM_FLAG_VALUE,
    JVM_ARRAY_LENGTH,
    JVM_ARRAY_DATA,
    JVM_QUEUE_BUFFER,
    JVM_QUEUE_LIMIT,
    JVM_HEAP_MEMORY,
    JVM_HEAP_SEGMENT_MAP,
    JVM_HEAP_SEGMENT_SHIFT,
    JVM_SPACE_START,
    JVM_SPACE_END,
    JVM_BLOCK_IS_USED,

    JVM_BLOB_NAME,
    JVM_BLOB_SIZE,
    JVM_BLOB_FRAME_WORDS,
    JVM_BLOB_FRAME_COMPLETE,
    JVM_BLOB_CODE_START,
    JVM_BLOB_CODE_END,
    JVM_BLOB_MUTABLE_DATA,
    JVM_BLOB_RELOCATION_SIZE,

    JVM_NMETHOD_METHOD,
    JVM_NMETHOD_COMPILE_ID,
    JVM_NMETHOD_VERIFIED_ENTRY,
    JVM_NMETHOD_STUBS,
    JVM_NMETHOD_DEOPT_HANDLER,
    JVM_NMETHOD_DEOPT_MH_HANDLER,
    JVM_NMETHOD_ORIGINAL_PC,
    JVM_NMETHOD_IMMUTABLE_DATA,
    JVM_NMETHOD_METADATA,
    JVM_NMETHOD_SCOPES,
    JVM_NMETHOD_PC_DESCS,
    JVM_NMETHOD_PC_DESCS_END,
    JVM_NMETHOD_NULL_CHECKS,
    JVM_NMETHOD_NULL_CHECKS_END,
    JVM_PC_DESC_OFFSET,
    JVM_PC_DESC_SCOPE,

    JVM_METHOD_CONST_METHOD,
    JVM_CONST_METHOD_POOL,
    JVM_CONST_METHOD_FLAGS,
    JVM_CONST_METHOD_CODE_SIZE,
    JVM_CONST_METHOD_NAME_INDEX,
    JVM_POOL_HOLDER,
    JVM_POOL_LENGTH,
    JVM_POOL_FILE_INDEX,
    JVM_CLASS_FILE_INDEX,
    JVM_CLASS_NAME,
    JVM_SYMBOL_LENGTH,
    JVM_SYMBOL_BODY,

    // The sizes of types, as offsets.
    JVM_SIZEOF_FLAG,
    JVM_SIZEOF_HEAP,
    JVM_SIZEOF_BLOCK,
    JVM_SIZEOF_PC_DESC,
    JVM_SIZEOF_CONST_METHOD,
    JVM_SIZEOF_POOL,

    JVM_FIELD_COUNT,
};

constexpr uint32_t JVM_VERSION_MIN = 8;
constexpr uint32_t JVM_VERSION_MAX = 25;

struct jvm_layout {
    uint32_t version; // The feature release, such as 21.
    uint64_t offsets[JVM_FIELD_COUNT];
    uint8_t sizes[JVM_FIELD_COUNT]; // 0 for a field that this version lacks.
};

static inline bool jvm_layout_has_field(const struct jvm_layout *layout, enum jvm_field field)
{
    return layout->sizes[field];
}
