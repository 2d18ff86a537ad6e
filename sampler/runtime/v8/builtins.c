#include "sampler/runtime/v8/builtins.h"

#include "base/sort.h"
#include "symbols/disassembly/disassembler.h"

static constexpr uint64_t CODE_SIZE_MAX = 8 * MIB;
static constexpr size_t BUILTIN_COUNT_MAX = 4096;
static constexpr size_t DATA_HEADER_SIZE = 24;    // Three hashes precede the descriptions.
static constexpr size_t METADATA_ENTRY_SIZE = 24; // It starts with a pointer to the name.

// The first address that the function `name` refers to, or 0. A stripped libnode exports these
// accessors, but not the variables.
static run_address find_referenced_address(struct runtime_target *target, const char *name)
{
    uint8_t code[32];
    struct runtime_range function = runtime_target_find_symbol(target, name);
    struct bytes rest = bytes_of(code, runtime_target_read_some(target, function.start, code,
                                                                MIN(function.size, sizeof code)));
    struct error error = {};
    struct disassembler *disassembler =
        disassembler_create(target->machine, DISASSEMBLER_ATT, &error);
    struct instruction instruction = {.address = function.start};
    while (disassembler && rest.size && instruction.reference != INSTRUCTION_REFERENCE_DATA)
        instruction =
            disassembler_next(disassembler, &rest, instruction.address + instruction.size, nullptr);
    disassembler_destroy(disassembler);
    return instruction.reference == INSTRUCTION_REFERENCE_DATA ? instruction.target : 0;
}

static run_address find_variable(struct runtime_target *target, const char *name,
                                 const char *accessor_name)
{
    return runtime_target_find_symbol(target, name).start
               ?: find_referenced_address(target, accessor_name);
}

static run_address find_block(const struct v8_heap *heap, const char *name,
                              const char *accessor_name)
{
    run_address address = find_variable(heap->target, name, accessor_name);
    return heap->layout->builtins.is_indirect ? runtime_target_read_u64(heap->target, address)
                                              : address;
}

void v8_builtins_init(struct v8_builtins *builtins, const struct v8_heap *heap)
{
    struct runtime_target *target = heap->target;
    run_address start = find_block(heap, "v8_Default_embedded_blob_code_",
                                   "_ZN2v88internal23DefaultEmbeddedBlobCodeEv");
    uint32_t size = runtime_target_read_u32(
        target, find_variable(target, "v8_Default_embedded_blob_code_size_",
                              "_ZN2v88internal27DefaultEmbeddedBlobCodeSizeEv"));
    *builtins = (struct v8_builtins){
        .has_symbols = runtime_target_find_symbol(target, "Builtins_JSEntry").start};
    if (size > CODE_SIZE_MAX ||
        !runtime_target_read(target, start, builtins->first_bytes, sizeof builtins->first_bytes))
        return;
    builtins->code = (struct runtime_range){start, size};
    if (!heap->layout->builtins.description_size)
        return;
    builtins->descriptions =
        DATA_HEADER_SIZE + find_block(heap, "v8_Default_embedded_blob_data_",
                                      "_ZN2v88internal23DefaultEmbeddedBlobDataEv");
    builtins->metadata = find_variable(target, "_ZN2v88internal12_GLOBAL__N_1L16builtin_metadataE",
                                       "_ZN2v88internal8Builtins4nameENS0_7BuiltinE");
}

void v8_builtins_clear(struct v8_builtins *builtins)
{
    arrfree(builtins->entries);
}

size_t v8_builtins_get_size(const struct v8_builtins *builtins)
{
    return arrcap(builtins->entries) * sizeof *builtins->entries;
}

run_address v8_builtins_find_copy(const struct v8_builtins *builtins, struct runtime_target *target,
                                  run_address chunk_start)
{
    uint8_t first_bytes[sizeof builtins->first_bytes];
    for (uint64_t offset = 0; offset < builtins->code.size; offset += V8_CHUNK_SIZE)
        if (runtime_target_read(target, chunk_start - offset, first_bytes, sizeof first_bytes) &&
            memcmp(first_bytes, builtins->first_bytes, sizeof first_bytes) == 0)
            return chunk_start - offset;
    return 0;
}

// A description starts with the builtin's offset and size. Their count is not recorded: the last
// is followed by data that does not continue the sequence.
static void load_entries(struct v8_builtins *builtins, const struct v8_heap *heap)
{
    constexpr uint64_t PADDING_MAX = 64;
    size_t entry_size = heap->layout->builtins.description_size;
    AUTO_FREE uint8_t *table = alloc_bytes(BUILTIN_COUNT_MAX * entry_size);
    struct bytes rest =
        bytes_of(table, runtime_target_read_some(heap->target, builtins->descriptions, table,
                                                 BUILTIN_COUNT_MAX * entry_size));
    arrsetcap(builtins->entries, 1);
    for (uint64_t end = 0; rest.size >= entry_size;) {
        struct bytes description = bytes_split(&rest, entry_size);
        uint64_t offset = bytes_u32(&description);
        if (offset - end > PADDING_MAX)
            break;
        end = offset + bytes_u32(&description);
        arrput(builtins->entries, ((struct v8_builtin){.offset = offset}));
    }
}

identity v8_builtins_find_name(struct v8_builtins *builtins, struct v8_functions *functions,
                               run_address start, run_address address)
{
    const struct v8_heap *heap = functions->heap;
    bool is_in_file = start == builtins->code.start || !heap->layout->builtins.has_anonymous_copy;
    if (!builtins->metadata || (builtins->has_symbols && is_in_file))
        return V8_FUNCTION_UNKNOWN;
    if (!builtins->entries)
        load_entries(builtins, heap);
    size_t count = SORT_UPPER_BOUND(builtins->entries, address - start);
    if (!count)
        return V8_FUNCTION_UNKNOWN;
    struct v8_builtin *builtin = &builtins->entries[count - 1];
    if (builtin->function == V8_FUNCTION_UNKNOWN) {
        char name[128] = "Builtins_";
        size_t length = strlen(name);
        run_address text = runtime_target_read_u64(
            heap->target, builtins->metadata + (count - 1) * METADATA_ENTRY_SIZE);
        if (runtime_target_read_some(heap->target, text, name + length, sizeof name - length - 1))
            builtin->function = v8_functions_add_stub(functions, name);
    }
    return builtin->function;
}
