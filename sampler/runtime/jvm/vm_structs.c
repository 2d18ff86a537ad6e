#include "sampler/runtime/jvm/vm_structs.h"

#include "base/hash.h"
#include "sampler/runtime/jvm/reader.h"

static constexpr size_t TABLE_ENTRIES_MAX = 4096;
static constexpr size_t NAME_SIZE_MAX = 64;
static constexpr size_t ALIAS_COUNT = 3;

static const struct field_descriptor {
    const char *names[ALIAS_COUNT];       // The first that the JVM has is used.
    uint32_t first_version, last_version; // Where the field is required. 0 is no limit.
} FIELDS[JVM_FIELD_COUNT] = {
    [JVM_MAJOR_VERSION] = {.names = {"Abstract_VM_Version::_vm_major_version"}},
    [JVM_INTERPRETER_QUEUE] = {.names = {"AbstractInterpreter::_code"}},
    [JVM_CALL_STUB_RETURN] = {.names = {"StubRoutines::_call_stub_return_address"}},
    [JVM_CODE_HEAP_ARRAY] = {.names = {"CodeCache::_heaps"}, .first_version = 9},
    [JVM_CODE_HEAP] = {.names = {"CodeCache::_heap"}, .last_version = 8},
    [JVM_PERF_PROLOGUE] = {.names = {"PerfMemory::_prologue"}},
    [JVM_FLAG_TABLE] = {.names = {"JVMFlag::flags", "Flag::flags"}},
    [JVM_FLAG_COUNT] = {.names = {"JVMFlag::numFlags", "Flag::numFlags"}},

    [JVM_FLAG_NAME] = {.names = {"JVMFlag::_name", "Flag::_name"}},
    [JVM_FLAG_VALUE] = {.names = {"JVMFlag::_addr", "Flag::_addr"}},
    [JVM_ARRAY_LENGTH] = {.names = {"GrowableArrayBase::_len", "GenericGrowableArray::_len"}},
    [JVM_ARRAY_DATA] = {.names = {"GrowableArray<int>::_data"}},
    [JVM_QUEUE_BUFFER] = {.names = {"StubQueue::_stub_buffer"}},
    [JVM_QUEUE_LIMIT] = {.names = {"StubQueue::_buffer_limit"}},
    [JVM_HEAP_MEMORY] = {.names = {"CodeHeap::_memory"}},
    [JVM_HEAP_SEGMENT_MAP] = {.names = {"CodeHeap::_segmap"}},
    [JVM_HEAP_SEGMENT_SHIFT] = {.names = {"CodeHeap::_log2_segment_size"}},
    [JVM_SPACE_START] = {.names = {"VirtualSpace::_low_boundary"}},
    [JVM_SPACE_END] = {.names = {"VirtualSpace::_high_boundary"}},
    [JVM_BLOCK_IS_USED] = {.names = {"HeapBlock::Header::_used"}},

    [JVM_BLOB_NAME] = {.names = {"CodeBlob::_name"}},
    [JVM_BLOB_SIZE] = {.names = {"CodeBlob::_size"}},
    [JVM_BLOB_FRAME_WORDS] = {.names = {"CodeBlob::_frame_size"}},
    [JVM_BLOB_FRAME_COMPLETE] = {.names = {"CodeBlob::_frame_complete_offset"}},
    [JVM_BLOB_CODE_START] = {.names = {"CodeBlob::_code_begin", "CodeBlob::_code_offset"}},
    [JVM_BLOB_CODE_END] = {.names = {"CodeBlob::_code_end", "CodeBlob::_data_offset"}},
    [JVM_BLOB_MUTABLE_DATA] = {.names = {"CodeBlob::_mutable_data"}, .first_version = 25},
    [JVM_BLOB_RELOCATION_SIZE] = {.names = {"CodeBlob::_relocation_size"}, .first_version = 25},

    [JVM_NMETHOD_METHOD] = {.names = {"nmethod::_method", "CompiledMethod::_method"}},
    [JVM_NMETHOD_COMPILE_ID] = {.names = {"nmethod::_compile_id"}},
    [JVM_NMETHOD_VERIFIED_ENTRY] = {.names = {"nmethod::_verified_entry_point",
                                              "nmethod::_verified_entry_offset"}},
    [JVM_NMETHOD_STUBS] = {.names = {"nmethod::_stub_offset"}},
    [JVM_NMETHOD_DEOPT_HANDLER] = {.names = {"nmethod::_deopt_handler_offset",
                                             "CompiledMethod::_deopt_handler_begin",
                                             "nmethod::_deoptimize_offset"}},
    [JVM_NMETHOD_DEOPT_MH_HANDLER] = {.names = {"nmethod::_deopt_mh_handler_offset",
                                                "CompiledMethod::_deopt_mh_handler_begin",
                                                "nmethod::_deoptimize_mh_offset"}},
    [JVM_NMETHOD_ORIGINAL_PC] = {.names = {"nmethod::_orig_pc_offset"}},
    [JVM_NMETHOD_IMMUTABLE_DATA] = {.names = {"nmethod::_immutable_data"}, .first_version = 23},
    [JVM_NMETHOD_METADATA] = {.names = {"nmethod::_metadata_offset"}, .last_version = 24},
    [JVM_NMETHOD_SCOPES] = {.names = {"CompiledMethod::_scopes_data_begin",
                                      "nmethod::_scopes_data_offset"}},
    [JVM_NMETHOD_PC_DESCS] = {.names = {"nmethod::_scopes_pcs_offset"}},
    [JVM_NMETHOD_PC_DESCS_END] = {.names = {"nmethod::_dependencies_offset",
                                            "nmethod::_scopes_data_offset"}},
    [JVM_NMETHOD_NULL_CHECKS] = {.names = {"nmethod::_nul_chk_table_offset"}},
    [JVM_NMETHOD_NULL_CHECKS_END] = {.names = {"nmethod::_nmethod_end_offset",
                                               "nmethod::_handler_table_offset"}},
    [JVM_PC_DESC_OFFSET] = {.names = {"PcDesc::_pc_offset"}},
    [JVM_PC_DESC_SCOPE] = {.names = {"PcDesc::_scope_decode_offset"}},

    [JVM_METHOD_CONST_METHOD] = {.names = {"Method::_constMethod"}},
    [JVM_CONST_METHOD_POOL] = {.names = {"ConstMethod::_constants"}},
    [JVM_CONST_METHOD_FLAGS] = {.names = {"ConstMethod::_flags", "ConstMethod::_flags._flags"}},
    [JVM_CONST_METHOD_CODE_SIZE] = {.names = {"ConstMethod::_code_size"}},
    [JVM_CONST_METHOD_NAME_INDEX] = {.names = {"ConstMethod::_name_index"}},
    [JVM_POOL_HOLDER] = {.names = {"ConstantPool::_pool_holder"}},
    [JVM_POOL_LENGTH] = {.names = {"ConstantPool::_length"}},
    [JVM_POOL_FILE_INDEX] = {.names = {"ConstantPool::_source_file_name_index"},
                             .first_version = 17},
    [JVM_CLASS_FILE_INDEX] = {.names = {"InstanceKlass::_source_file_name_index"},
                              .last_version = 11},
    [JVM_CLASS_NAME] = {.names = {"Klass::_name"}},
    [JVM_SYMBOL_LENGTH] = {.names = {"Symbol::_length"}},
    [JVM_SYMBOL_BODY] = {.names = {"Symbol::_body"}},

    [JVM_SIZEOF_FLAG] = {.names = {"JVMFlag", "Flag"}},
    [JVM_SIZEOF_HEAP] = {.names = {"CodeHeap"}},
    [JVM_SIZEOF_BLOCK] = {.names = {"HeapBlock"}},
    [JVM_SIZEOF_PC_DESC] = {.names = {"PcDesc"}},
    [JVM_SIZEOF_CONST_METHOD] = {.names = {"ConstMethod"}},
    [JVM_SIZEOF_POOL] = {.names = {"ConstantPool"}},
};

struct layout_parser {
    struct jvm_layout *layout;
    identity name_hashes[JVM_FIELD_COUNT][ALIAS_COUNT];
    uint8_t used_aliases[JVM_FIELD_COUNT]; // For the fields that were found.
    struct jvm_reader reader;
};

static uint64_t read_variable(struct jvm_reader *reader, const char *name)
{
    return jvm_read_pointer(reader, runtime_target_find_symbol(reader->target, name).start);
}

static uint8_t get_type_size(const char *type)
{
    static const struct {
        const char *name;
        uint8_t size;
    } types[] = {{"address", 8}, {"bool", 1}, {"u2", 2}, {"int16_t", 2}, {"unsigned short", 2}};
    for (size_t i = 0; i < countof(types); i++)
        if (strcmp(type, types[i].name) == 0)
            return types[i].size;
    return strchr(type, '*') ? sizeof(run_address) : sizeof(int32_t);
}

// `type` is the address of the name of the field's type, or 0.
static void add_field(struct layout_parser *parser, const char *name, uint64_t offset,
                      run_address type)
{
    struct jvm_layout *layout = parser->layout;
    identity hash = identity_of_text(name);
    for (size_t field = 0; field < JVM_FIELD_COUNT; field++)
        for (size_t alias = 0; alias < ALIAS_COUNT; alias++) {
            if (parser->name_hashes[field][alias] != hash ||
                (layout->sizes[field] && parser->used_aliases[field] < alias))
                continue;
            char type_name[NAME_SIZE_MAX];
            bool has_type = jvm_read_string(&parser->reader, type, type_name, sizeof type_name);
            layout->sizes[field] = get_type_size(has_type ? type_name : "");
            layout->offsets[field] = offset;
            parser->used_aliases[field] = alias;
        }
}

static void parse_fields(struct layout_parser *parser)
{
    struct jvm_reader *reader = &parser->reader;
    run_address entry = read_variable(reader, "gHotSpotVMStructs");
    uint64_t stride = read_variable(reader, "gHotSpotVMStructEntryArrayStride");
    uint64_t owner = read_variable(reader, "gHotSpotVMStructEntryTypeNameOffset");
    uint64_t member = read_variable(reader, "gHotSpotVMStructEntryFieldNameOffset");
    uint64_t type = read_variable(reader, "gHotSpotVMStructEntryTypeStringOffset");
    uint64_t offset = read_variable(reader, "gHotSpotVMStructEntryOffsetOffset");
    uint64_t address = read_variable(reader, "gHotSpotVMStructEntryAddressOffset");
    for (size_t i = 0; i < TABLE_ENTRIES_MAX && jvm_read_pointer(reader, entry + owner);
         i++, entry += stride) {
        char name[2 * NAME_SIZE_MAX + 1];
        if (jvm_read_string(reader, jvm_read_pointer(reader, entry + owner), name, NAME_SIZE_MAX) &&
            jvm_read_string(reader, jvm_read_pointer(reader, entry + member),
                            stpcpy(strchr(name, 0), "::"), NAME_SIZE_MAX))
            add_field(parser, name,
                      jvm_read_pointer(reader, entry + address)
                          ?: jvm_read_pointer(reader, entry + offset),
                      jvm_read_pointer(reader, entry + type));
    }
}

static void parse_types(struct layout_parser *parser)
{
    struct jvm_reader *reader = &parser->reader;
    run_address entry = read_variable(reader, "gHotSpotVMTypes");
    uint64_t stride = read_variable(reader, "gHotSpotVMTypeEntryArrayStride");
    uint64_t type = read_variable(reader, "gHotSpotVMTypeEntryTypeNameOffset");
    uint64_t size = read_variable(reader, "gHotSpotVMTypeEntrySizeOffset");
    for (size_t i = 0; i < TABLE_ENTRIES_MAX && jvm_read_pointer(reader, entry + type);
         i++, entry += stride) {
        char name[NAME_SIZE_MAX];
        if (jvm_read_string(reader, jvm_read_pointer(reader, entry + type), name, sizeof name))
            add_field(parser, name, jvm_read_pointer(reader, entry + size), 0);
    }
}

static bool has_required_fields(const struct jvm_layout *layout)
{
    for (enum jvm_field field = 0; field < JVM_FIELD_COUNT; field++)
        if (!jvm_layout_has_field(layout, field) &&
            layout->version >= FIELDS[field].first_version &&
            layout->version <= (FIELDS[field].last_version ?: UINT32_MAX))
            return false;
    return layout->offsets[JVM_SIZEOF_PC_DESC];
}

bool jvm_has_vm_structs(struct runtime_target *target)
{
    return runtime_target_find_symbol(target, "gHotSpotVMStructs").start;
}

enum jvm_status jvm_load_layout(struct jvm_layout *layout, struct runtime_target *target)
{
    AUTO_FREE struct layout_parser *parser = ALLOC(struct layout_parser);
    parser->layout = layout;
    jvm_reader_init(&parser->reader, target, layout);
    if (!jvm_layout_has_field(layout, JVM_SIZEOF_POOL)) {
        for (size_t field = 0; field < JVM_FIELD_COUNT; field++)
            for (size_t alias = 0; alias < ALIAS_COUNT && FIELDS[field].names[alias]; alias++)
                parser->name_hashes[field][alias] = identity_of_text(FIELDS[field].names[alias]);
        *layout = (struct jvm_layout){};
        parse_fields(parser);
        parse_types(parser);
    }
    layout->version = jvm_read_field(&parser->reader, 0, JVM_MAJOR_VERSION);
    if (!layout->version)
        return JVM_STATUS_PENDING;
    // JDK 8 has the number of its HotSpot here, which is 25, and a single code heap.
    if (jvm_layout_has_field(layout, JVM_CODE_HEAP))
        layout->version = layout->version == 25 ? 8 : 7;
    if (layout->version < JVM_VERSION_MIN || layout->version > JVM_VERSION_MAX ||
        !has_required_fields(layout))
        return JVM_STATUS_UNSUPPORTED;
    return jvm_read_field(&parser->reader, 0, JVM_INTERPRETER_QUEUE) ? JVM_STATUS_READY
                                                                     : JVM_STATUS_PENDING;
}
