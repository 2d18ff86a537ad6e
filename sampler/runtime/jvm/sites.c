#include "sampler/runtime/jvm/sites.h"

#include "sampler/runtime/jvm/nearest_scope.h"
#include "sampler/runtime/jvm/variables.h"

#include <fnmatch.h>

static constexpr size_t INLINE_DEPTH_MAX = 128;
static constexpr size_t CACHED_SITES_MAX = 48 * 1024;
static constexpr uint32_t HEAP_CHECK_DRAINS = 4;
static constexpr struct jvm_site INVALID_SITE = {.scope = ID_NONE};

// Redefining a class frees methods too, and no counter shows that.
static constexpr nanos CACHE_LIFETIME = 30 * SECOND;
static constexpr nanos CACHE_LIFETIME_WITHOUT_COUNTERS = SECOND / 4;

struct jvm_cached_site {
    struct jvm_site site;
    uint32_t blob_id, fingerprint;
};

struct jvm_cached_blob {
    struct jvm_cache_entry fingerprint;
    bool is_nmethod;
};

struct jvm_cached_stub {
    struct runtime_range code;
    jvm_function_id function;
};

bool jvm_sites_init(struct jvm_sites *sites, struct jvm_reader *reader)
{
    if (!jvm_code_cache_init(&sites->code_cache, reader))
        return false;
    sites->disassembler = disassembler_create(MACHINE_X86_64, DISASSEMBLER_ATT, &(struct error){});
    sites->functions.generation = 1;
    return sites->disassembler;
}

static void clear_sites(struct jvm_sites *sites)
{
    jvm_scope_table_deinit(&sites->scopes);
    jvm_address_table_deinit(&sites->site_keys);
    jvm_address_table_deinit(&sites->blob_addresses);
    arrfree(sites->cached_sites);
    arrfree(sites->cached_blobs);
    arrfree(sites->cached_stubs);
}

void jvm_sites_deinit(struct jvm_sites *sites)
{
    clear_sites(sites);
    jvm_functions_deinit(&sites->functions);
    disassembler_destroy(sites->disassembler);
}

size_t jvm_sites_get_size(const struct jvm_sites *sites)
{
    return jvm_functions_get_size(&sites->functions) + jvm_scope_table_bytes(&sites->scopes) +
           jvm_address_table_bytes(&sites->site_keys) +
           jvm_address_table_bytes(&sites->blob_addresses) +
           arrcap(sites->cached_sites) * sizeof *sites->cached_sites +
           arrcap(sites->cached_blobs) * sizeof *sites->cached_blobs +
           arrcap(sites->cached_stubs) * sizeof *sites->cached_stubs;
}

// Returns whether the counter has changed.
static bool update_counter(struct jvm_counter *counter, struct runtime_target *target)
{
    uint64_t value;
    if (!counter->address || !runtime_target_read(target, counter->address, &value, sizeof value) ||
        value == counter->value)
        return false;
    counter->value = value;
    return true;
}

// The caches are all that is left of a process that has exited, so a failed read keeps them.
void jvm_sites_refresh(struct jvm_sites *sites, struct jvm_reader *reader, nanos time)
{
    if (arrlenu(sites->cached_sites) > CACHED_SITES_MAX)
        clear_sites(sites);
    bool is_expired =
        time >= sites->expiry_time && jvm_read_field(reader, 0, JVM_INTERPRETER_QUEUE);
    if (is_expired && !sites->compilations.address) { // A starting JVM creates this one later.
        sites->compilations.address = jvm_find_counter(reader, "sun.ci.totalCompiles");
        sites->unloaded_classes.address = jvm_find_counter(reader, "java.cls.unloadedClasses");
    }
    nanos lifetime = sites->compilations.address ? CACHE_LIFETIME : CACHE_LIFETIME_WITHOUT_COUNTERS;
    if (is_expired)
        sites->expiry_time = MIN(time, INT64_MAX - lifetime) + lifetime;
    bool has_freed_methods = update_counter(&sites->unloaded_classes, reader->target) || is_expired;
    sites->functions.generation += has_freed_methods;
    // The wrappers of native methods and the stubs are not counted, but they are few.
    if (update_counter(&sites->compilations, reader->target) || has_freed_methods ||
        !sites->compilations.address || reader->target->drain_count % HEAP_CHECK_DRAINS == 0)
        jvm_code_cache_refresh(&sites->code_cache, reader,
                               sites->compilations.value + sites->functions.generation);
}

static uint32_t intern_scope(struct jvm_sites *sites, uint32_t caller, jvm_function_id function,
                             uint32_t bytecode_index)
{
    return jvm_scope_table_intern(&sites->scopes,
                                  (struct jvm_scope){caller, function, bytecode_index});
}

// Returns the id of the innermost of the outer `depth_limit` scopes, or ID_NONE if the chain does
// not end at the nmethod's own method.
static uint32_t read_scopes(struct jvm_sites *sites, struct jvm_reader *reader,
                            const struct jvm_nmethod *nmethod, jvm_scope_offset offset,
                            size_t depth_limit)
{
    struct jvm_scope_record records[INLINE_DEPTH_MAX];
    size_t depth = 0;
    for (; offset; offset = records[depth++].caller)
        if (depth == INLINE_DEPTH_MAX ||
            !jvm_nmethod_read_scope(nmethod, reader, offset, &records[depth]))
            return ID_NONE;
    if (!depth || records[depth - 1].method != nmethod->method)
        return ID_NONE;
    uint32_t id = ID_NONE;
    for (; depth && depth_limit; depth--, depth_limit--) {
        struct jvm_scope_record record = records[depth - 1];
        id = intern_scope(sites, id,
                          jvm_functions_find_method(&sites->functions, reader, record.method),
                          record.bytecode_index);
    }
    return id;
}

// For a return address in the stub routines that follows no call.
static bool is_return_barrier(const struct jvm_reader *reader, struct jvm_cached_stub stub,
                              run_address pc)
{
    constexpr uint32_t FIRST_VERSION_WITH_VIRTUAL_THREADS = 19;
    return reader->layout->version >= FIRST_VERSION_WITH_VIRTUAL_THREADS &&
           (pc == stub.code.start || !stub.code.size);
}

static struct jvm_site decode_stub(struct jvm_sites *sites, struct jvm_reader *reader,
                                   const struct jvm_blob *blob, run_address pc, bool is_interrupted)
{
    struct jvm_cached_stub stub = {.function = ID_NONE};
    for (size_t i = 0; i < arrlenu(sites->cached_stubs); i++)
        if (runtime_range_contains(sites->cached_stubs[i].code, pc))
            stub = sites->cached_stubs[i];
    bool is_collection = fnmatch("StubRoutines*", blob->name, 0) == 0 ||
                         fnmatch("MethodHandles*", blob->name, 0) == 0;
    char name[JVM_BLOB_NAME_SIZE];
    if (stub.function == ID_NONE && is_collection && jvm_find_stub(reader, pc, &stub.code, name)) {
        stub.function = jvm_functions_intern_stub(&sites->functions, name);
        arrput(sites->cached_stubs, stub);
    } else if (stub.function == ID_NONE) {
        stub.function = jvm_functions_intern_stub(&sites->functions, blob->name);
    }

    struct jvm_site site = {.frame_size = blob->frame_size, .kind = JVM_SITE_STUB};
    run_address call_stub_return = sites->code_cache.call_stub_return;
    if (pc == call_stub_return || runtime_range_contains(stub.code, call_stub_return) ||
        fnmatch("*[Uu]pcall*", blob->name, 0) == 0)
        site.kind = JVM_SITE_CALL_STUB;
    else if (fnmatch("I2C/C2I*", blob->name, 0) == 0)
        site.kind = JVM_SITE_ADAPTER;
    else if (!is_interrupted && !jvm_follows_call(reader, pc))
        site.kind = is_collection && is_return_barrier(reader, stub, pc) ? JVM_SITE_RETURN_BARRIER
                                                                         : JVM_SITE_INVALID;
    if (site.kind == JVM_SITE_RETURN_BARRIER)
        stub.function = jvm_functions_intern_stub(&sites->functions, "[frozen frames]");
    site.scope = intern_scope(sites, ID_NONE, stub.function, 0);
    if (is_interrupted)
        site.rule =
            jvm_infer_frame_rule((struct jvm_code_reader){reader, sites->disassembler}, blob, pc);
    return site;
}

static struct jvm_site decode_nmethod(struct jvm_sites *sites, struct jvm_reader *reader,
                                      struct jvm_blob *blob, run_address pc, bool is_interrupted)
{
    struct jvm_nmethod nmethod;
    jvm_nmethod_read(&nmethod, reader, blob);
    struct jvm_site site = {.frame_size = blob->frame_size, .kind = JVM_SITE_NMETHOD};
    if (!is_interrupted && (pc == nmethod.deopt_handlers[0] || pc == nmethod.deopt_handlers[1]))
        return (struct jvm_site){.original_pc_offset = nmethod.original_pc_offset,
                                 .kind = JVM_SITE_DEOPTIMIZED};
    if (is_interrupted && !runtime_range_contains(nmethod.code, pc)) {
        *blob = (struct jvm_blob){blob->address, blob->code, .name = "nmethod stub"};
        return decode_stub(sites, reader, blob, pc, true);
    }

    struct jvm_code_reader code = {reader, sites->disassembler};
    bool is_in_prologue = is_interrupted && pc < blob->frame_complete;
    struct jvm_debug_point point = jvm_nmethod_find_next_point(&nmethod, reader, pc);
    if (!is_interrupted && point.pc == pc)
        site.kind = JVM_SITE_SAFEPOINT;
    // The JVM's leaf routines, such as arraycopy, are called without a safepoint.
    else if (!is_interrupted && !jvm_follows_call(reader, pc))
        return INVALID_SITE;
    else if (pc <= nmethod.verified_entry || !blob->frame_size)
        site.rule.state = JVM_FRAME_POINTER_LIVE;
    else
        site.rule = jvm_infer_frame_rule(code, blob, pc);
    if (point.pc != pc)
        point.scope = is_in_prologue || !nmethod.pc_desc_count
                          ? 0
                          : jvm_find_nearest_scope(code, &nmethod, blob->frame_complete, pc);
    bool is_in_epilogue = site.rule.state >= JVM_FRAME_POINTER_SAVED &&
                          site.rule.return_offset + sizeof pc < blob->frame_size;
    site.scope =
        point.scope
            ? read_scopes(sites, reader, &nmethod, point.scope,
                          is_in_epilogue ? 1 : INLINE_DEPTH_MAX)
            : intern_scope(sites, ID_NONE,
                           jvm_functions_find_method(&sites->functions, reader, nmethod.method),
                           is_in_prologue ? 0 : JVM_BYTECODE_INDEX_UNKNOWN);
    return site;
}

// A blob that cannot be read belongs to a process that has exited, and is taken to be unchanged.
static void update_fingerprint(struct jvm_sites *sites, struct jvm_reader *reader,
                               const struct jvm_code_heap *heap, uint32_t blob_id)
{
    struct jvm_cached_blob *blob = &sites->cached_blobs[blob_id];
    uint32_t fingerprint =
        jvm_read_blob_fingerprint(reader, sites->blob_addresses.keys[blob_id], blob->is_nmethod);
    jvm_cache_entry_update(&blob->fingerprint, fingerprint ?: blob->fingerprint.value,
                           heap->generation, reader->target->drain_count);
}

static bool is_site_current(struct jvm_sites *sites, struct jvm_reader *reader,
                            const struct jvm_code_heap *heap, const struct jvm_cached_site *site)
{
    const struct jvm_cache_entry *fingerprint = &sites->cached_blobs[site->blob_id].fingerprint;
    if (fingerprint->generation != heap->generation)
        update_fingerprint(sites, reader, heap, site->blob_id);
    return fingerprint->value == site->fingerprint;
}

// False if the site's blob has just been replaced.
static bool use_site(struct jvm_sites *sites, const struct jvm_reader *reader, uint32_t id)
{
    return jvm_cache_entry_use(&sites->cached_blobs[sites->cached_sites[id].blob_id].fingerprint,
                               reader->target->drain_count);
}

static bool decode_site(struct jvm_sites *sites, struct jvm_reader *reader,
                        const struct jvm_code_heap *heap, run_address pc, bool is_interrupted,
                        struct jvm_cached_site *decoded)
{
    struct jvm_blob blob;
    if (!jvm_code_cache_find_blob(&sites->code_cache, reader, pc, &blob))
        return false;
    uint32_t blob_id = jvm_address_table_intern(&sites->blob_addresses, blob.address);
    arrfit(sites->cached_blobs, blob_id + 1);
    sites->cached_blobs[blob_id].is_nmethod = blob.is_nmethod;
    update_fingerprint(sites, reader, heap, blob_id);
    *decoded = (struct jvm_cached_site){
        blob.is_nmethod ? decode_nmethod(sites, reader, &blob, pc, is_interrupted)
                        : decode_stub(sites, reader, &blob, pc, is_interrupted),
        blob_id, sites->cached_blobs[blob_id].fingerprint.value};
    return true;
}

struct jvm_site jvm_sites_find(struct jvm_sites *sites, struct jvm_reader *reader, run_address pc,
                               bool is_interrupted)
{
    if (runtime_range_contains(sites->code_cache.interpreter, pc))
        return (struct jvm_site){.scope = ID_NONE, .kind = JVM_SITE_INTERPRETER};
    const struct jvm_code_heap *heap = jvm_code_cache_find_heap(&sites->code_cache, pc);
    if (!heap)
        return INVALID_SITE;
    uint64_t key = pc << 1 | is_interrupted;
    uint32_t id = jvm_address_table_find(&sites->site_keys, key);
    bool is_cached = id < arrlenu(sites->cached_sites);
    if (!is_cached || !is_site_current(sites, reader, heap, &sites->cached_sites[id])) {
        struct jvm_cached_site decoded;
        if ((is_cached && !use_site(sites, reader, id)) ||
            !decode_site(sites, reader, heap, pc, is_interrupted, &decoded))
            return INVALID_SITE;
        id = jvm_address_table_intern(&sites->site_keys, key);
        arrfit(sites->cached_sites, id + 1);
        sites->cached_sites[id] = decoded;
    }
    return use_site(sites, reader, id) ? sites->cached_sites[id].site : INVALID_SITE;
}
