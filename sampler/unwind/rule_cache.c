#include "sampler/unwind/rule_cache.h"

#include "base/id_table.h"
#include "sampler/unwind/inference.h"
#include "sampler/unwind/tables.h"
#include "symbols/object.h"

// The source of an entry's rule.
enum rule_origin : uint8_t { ORIGIN_TABLE, ORIGIN_INSTRUCTION, ORIGIN_CALL, ORIGIN_COUNT };

struct rule_cache_key {
    uint64_t file_and_origin;
    file_offset offset;
};

ID_TABLE(rule_key_table, struct rule_cache_key)

struct rule_cache_entry {
    struct unwind_rule rule;
    struct unwind_call call;
    bool has_rule, has_call;
    bool has_return_search, never_returns;
};

struct rule_cache_file {
    uint64_t file;
    struct unwind_tables tables;
    size_t bytes; // As last counted.
    UT_hash_handle hh;
};

struct unwind_rule_cache {
    struct rule_key_table keys;
    struct rule_cache_entry *entries; // By key id.
    size_t entry_count_max;
    struct rule_cache_file *files; // A hash table, in order from the least recently used.
    size_t table_bytes, table_bytes_max;
};

struct unwind_rule_cache *rule_cache_create(size_t memory_limit)
{
    struct unwind_rule_cache *cache = ALLOC(struct unwind_rule_cache);
    size_t limit = memory_limit ? memory_limit : SIZE_MAX;
    cache->entry_count_max =
        MAX(limit / 4 / (sizeof(struct rule_cache_key) + sizeof(struct rule_cache_entry)), 1024);
    cache->table_bytes_max = limit - limit / 4;
    return cache;
}

static void evict_file(struct unwind_rule_cache *cache, struct rule_cache_file *loaded)
{
    // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it loses track of uthash's head.
    HASH_DEL(cache->files, loaded);
    cache->table_bytes -= loaded->bytes;
    tables_deinit(&loaded->tables);
    free(loaded);
}

void rule_cache_destroy(struct unwind_rule_cache *cache)
{
    while (cache->files)
        evict_file(cache, cache->files);
    rule_key_table_deinit(&cache->keys);
    arrfree(cache->entries);
    free(cache);
}

// A 64-bit task can run 32-bit code, so one file can be decoded for two ABIs.
static uint64_t get_file_key(const struct object *object, const struct unwind_abi *abi)
{
    return object_get_info(object)->serial << 2 | abi->machine;
}

static struct rule_cache_file *load_file(struct unwind_rule_cache *cache, struct object *object,
                                         const struct unwind_abi *abi)
{
    uint64_t file = get_file_key(object, abi);
    struct rule_cache_file *loaded;
    HASH_FIND(hh, cache->files, &file, sizeof file, loaded);
    if (loaded && loaded->tables.lazy.bytes_read > cache->table_bytes_max) {
        evict_file(cache, loaded);
        loaded = nullptr;
    }
    if (loaded) {
        HASH_DEL(cache->files, loaded);
    } else {
        loaded = ALLOC(struct rule_cache_file);
        loaded->file = file;
        tables_init(&loaded->tables, object, abi);
    }
    HASH_ADD(hh, cache->files, file, sizeof file, loaded);
    return loaded;
}

const struct unwind_tables *rule_cache_get_tables(struct unwind_rule_cache *cache,
                                                  struct frame frame, const struct unwind_abi *abi,
                                                  elf_address *address)
{
    if (!object_offset_to_address(frame.object, frame.offset, address))
        return nullptr;
    struct rule_cache_file *loaded = load_file(cache, frame.object, abi);
    struct unwind_tables *tables = &loaded->tables;
    tables_prepare(tables, frame.object, *address);
    cache->table_bytes -= loaded->bytes;
    loaded->bytes = tables->bytes + tables->lazy.bytes_read;
    cache->table_bytes += loaded->bytes;
    while (cache->files != loaded && cache->table_bytes > cache->table_bytes_max)
        evict_file(cache, cache->files);
    return tables;
}

static struct rule_cache_entry *get_entry(struct unwind_rule_cache *cache, struct frame frame,
                                          const struct unwind_abi *abi, enum rule_origin origin)
{
    if (arrlenu(cache->entries) >= cache->entry_count_max) {
        rule_key_table_deinit(&cache->keys);
        arrclear(cache->entries);
    }
    struct rule_cache_key key = {get_file_key(frame.object, abi) * ORIGIN_COUNT + origin,
                                 frame.offset};
    uint32_t id = rule_key_table_intern(&cache->keys, key);
    arrfit(cache->entries, id + 1);
    return &cache->entries[id];
}

static struct unwind_rule decode_rule(struct unwind_rule_cache *cache, struct frame frame,
                                      const struct unwind_abi *abi)
{
    elf_address address;
    const struct unwind_tables *tables = rule_cache_get_tables(cache, frame, abi, &address);
    if (!tables)
        return (struct unwind_rule){.kind = RULE_NONE, .is_unreadable = true};
    struct unwind_rule rule = rule_decode(tables, abi, address);
    // The table of aarch64's vdso describes only the frame record of a signal frame.
    bool may_be_sigreturn = rule.kind == RULE_NONE || (rule.is_signal && abi->has_link_register);
    if (may_be_sigreturn && code_is_sigreturn(frame, abi))
        return rule_make_sigreturn(abi);
    if (rule.kind == RULE_NONE && !rule.is_frameless)
        rule.is_frameless = code_is_outside_frame(frame, abi, rule.is_go, &rule.cfa_offset);
    return rule;
}

struct unwind_rule rule_cache_get_rule(struct unwind_rule_cache *cache, struct frame frame,
                                       const struct unwind_abi *abi)
{
    struct rule_cache_entry *entry = get_entry(cache, frame, abi, ORIGIN_TABLE);
    if (!entry->has_rule)
        entry->rule = decode_rule(cache, frame, abi);
    entry->has_rule = true;
    return entry->rule;
}

struct unwind_call rule_cache_get_call(struct unwind_rule_cache *cache, struct frame caller,
                                       const struct unwind_abi *abi)
{
    struct rule_cache_entry *entry = get_entry(cache, caller, abi, ORIGIN_TABLE);
    if (!entry->has_call)
        entry->call = code_read_call(caller, abi);
    entry->has_call = true;
    return entry->call;
}

struct unwind_rule rule_cache_infer_rule(struct unwind_rule_cache *cache, struct frame frame,
                                         const struct unwind_abi *abi, bool is_interrupted)
{
    struct rule_cache_entry *entry =
        get_entry(cache, frame, abi, is_interrupted ? ORIGIN_INSTRUCTION : ORIGIN_CALL);
    if (!entry->has_rule) {
        AUTO_CLOSE int descriptor = object_open(frame.object);
        entry->rule = inference_find_rule(&(struct inference_request){
            descriptor, abi, frame.offset + !is_interrupted, .is_interrupted = is_interrupted});
    }
    entry->has_rule = true;
    return entry->rule;
}

bool rule_cache_never_returns(struct unwind_rule_cache *cache, struct frame frame,
                              const struct unwind_abi *abi)
{
    struct rule_cache_entry *entry = get_entry(cache, frame, abi, ORIGIN_TABLE);
    if (!entry->has_return_search) {
        AUTO_CLOSE int descriptor = object_open(frame.object);
        entry->never_returns = inference_never_returns(
            &(struct inference_request){descriptor, abi, frame.offset, .is_interrupted = true});
    }
    entry->has_return_search = true;
    return entry->never_returns;
}
