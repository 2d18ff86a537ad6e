#include "sampler/runtime/jvm/nmethod.h"

#include "base/alloc.h"
#include "sampler/runtime/jvm/encoding.h"

static constexpr size_t NULL_CHECK_SIZE = 8; // Two offsets: the instruction, and its handler.

// The table of the Method* that scopes refer to has moved twice.
static run_address find_metadata(struct jvm_reader *reader, const struct jvm_blob *blob)
{
    if (jvm_layout_has_field(reader->layout, JVM_BLOB_MUTABLE_DATA))
        return jvm_read_field(reader, blob->address, JVM_BLOB_MUTABLE_DATA) +
               jvm_read_field(reader, blob->address, JVM_BLOB_RELOCATION_SIZE);
    bool follows_code = jvm_layout_has_field(reader->layout, JVM_NMETHOD_IMMUTABLE_DATA);
    return (follows_code ? blob->code.start + blob->code.size : blob->address) +
           jvm_read_field(reader, blob->address, JVM_NMETHOD_METADATA);
}

void jvm_nmethod_read(struct jvm_nmethod *nmethod, struct jvm_reader *reader,
                      const struct jvm_blob *blob)
{
    run_address address = blob->address, start = blob->code.start;
    run_address data = jvm_read_field(reader, address, JVM_NMETHOD_IMMUTABLE_DATA) ?: address;
    run_address stubs = jvm_read_address_field(reader, address, JVM_NMETHOD_STUBS, address);
    *nmethod = (struct jvm_nmethod){
        .code = {start, MIN(stubs - start, blob->code.size)},
        .method = jvm_read_field(reader, address, JVM_NMETHOD_METHOD),
        .verified_entry =
            jvm_read_address_field(reader, address, JVM_NMETHOD_VERIFIED_ENTRY, start),
        .deopt_handlers = {jvm_read_address_field(reader, address, JVM_NMETHOD_DEOPT_HANDLER,
                                                  address),
                           jvm_read_address_field(reader, address, JVM_NMETHOD_DEOPT_MH_HANDLER,
                                                  address)},
        .original_pc_offset = jvm_read_field(reader, address, JVM_NMETHOD_ORIGINAL_PC),
        .metadata = find_metadata(reader, blob),
        .scopes = jvm_read_address_field(reader, address, JVM_NMETHOD_SCOPES, data),
        .pc_descs = jvm_read_address_field(reader, address, JVM_NMETHOD_PC_DESCS, data),
    };
    if (!nmethod->code.size) // The wrapper of a native method has no stubs.
        nmethod->code = blob->code;
    run_address end = jvm_read_address_field(reader, address, JVM_NMETHOD_PC_DESCS_END, data);
    if (end > nmethod->pc_descs)
        nmethod->pc_desc_count =
            (end - nmethod->pc_descs) / reader->layout->offsets[JVM_SIZEOF_PC_DESC];

    // The table starts with its length, unless it is empty.
    run_address table = jvm_read_address_field(reader, address, JVM_NMETHOD_NULL_CHECKS, data);
    end = jvm_read_address_field(reader, address, JVM_NMETHOD_NULL_CHECKS_END, data);
    nmethod->null_checks = table + sizeof(uint32_t);
    if (end > nmethod->null_checks)
        nmethod->null_check_count = MIN(jvm_read_integer(reader, table, sizeof(uint32_t)),
                                        (end - nmethod->null_checks) / NULL_CHECK_SIZE);
}

// In a table of `count` entries that is sorted by an int32_t at `first_key`, the index of the first
// entry whose key is at least `key`.
static uint32_t find_lower_bound(struct jvm_reader *reader, run_address first_key, size_t stride,
                                 uint32_t count, int64_t key)
{
    uint32_t low = 0, high = count;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if ((int32_t)jvm_read_integer(reader, first_key + middle * stride, sizeof(int32_t)) < key)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static uint32_t find_point_index(const struct jvm_nmethod *nmethod, struct jvm_reader *reader,
                                 run_address pc)
{
    const uint64_t *offsets = reader->layout->offsets;
    return find_lower_bound(reader, nmethod->pc_descs + offsets[JVM_PC_DESC_OFFSET],
                            offsets[JVM_SIZEOF_PC_DESC], nmethod->pc_desc_count,
                            (int64_t)(pc - nmethod->code.start));
}

// The first and the last entries are sentinels without a scope.
static struct jvm_debug_point read_point(const struct jvm_nmethod *nmethod,
                                         struct jvm_reader *reader, uint32_t index)
{
    if (index >= nmethod->pc_desc_count)
        return (struct jvm_debug_point){};
    run_address entry = nmethod->pc_descs + index * reader->layout->offsets[JVM_SIZEOF_PC_DESC];
    jvm_scope_offset scope = jvm_read_field(reader, entry, JVM_PC_DESC_SCOPE);
    uint64_t offset = jvm_read_field(reader, entry, JVM_PC_DESC_OFFSET);
    return (struct jvm_debug_point){scope ? nmethod->code.start + offset : 0, scope};
}

struct jvm_debug_point jvm_nmethod_find_next_point(const struct jvm_nmethod *nmethod,
                                                   struct jvm_reader *reader, run_address pc)
{
    return read_point(nmethod, reader, find_point_index(nmethod, reader, pc));
}

struct jvm_debug_point jvm_nmethod_find_previous_point(const struct jvm_nmethod *nmethod,
                                                       struct jvm_reader *reader, run_address pc)
{
    return read_point(nmethod, reader, find_point_index(nmethod, reader, pc) - 1);
}

run_address jvm_nmethod_find_null_handler(const struct jvm_nmethod *nmethod,
                                          struct jvm_reader *reader, run_address pc)
{
    uint64_t offset = pc - nmethod->code.start;
    uint32_t index = find_lower_bound(reader, nmethod->null_checks, NULL_CHECK_SIZE,
                                      nmethod->null_check_count, (int64_t)offset);
    run_address entry = nmethod->null_checks + index * NULL_CHECK_SIZE;
    if (index == nmethod->null_check_count ||
        jvm_read_integer(reader, entry, sizeof(uint32_t)) != offset)
        return 0;
    return nmethod->code.start +
           jvm_read_integer(reader, entry + sizeof(uint32_t), sizeof(uint32_t));
}

// A record starts with its caller's offset, the index of its method from 1, and its bytecode index
// plus 1. The index -1 is the method's entry.
bool jvm_nmethod_read_scope(const struct jvm_nmethod *nmethod, struct jvm_reader *reader,
                            jvm_scope_offset offset, struct jvm_scope_record *scope)
{
    uint8_t buffer[3 * JVM_INTEGER_SIZE_MAX];
    struct bytes record =
        bytes_of(buffer, jvm_read_bytes(reader, nmethod->scopes + offset, buffer, sizeof buffer));
    uint32_t version = reader->layout->version;
    scope->caller = jvm_decode_integer(&record, version);
    uint32_t method_index = jvm_decode_integer(&record, version);
    scope->bytecode_index = (jvm_decode_integer(&record, version) ?: 1) - 1;
    scope->method =
        jvm_read_pointer(reader, nmethod->metadata + (method_index - 1) * sizeof(run_address));
    return !record.failed && method_index && scope->caller < offset;
}
