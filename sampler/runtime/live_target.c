#include "sampler/runtime/live_target.h"

#include "base/procfs/memory.h"
#include "symbols/elf/symtab.h"
#include "symbols/object.h"

#include <errno.h>
#include <utlist.h>

static constexpr size_t OPEN_TARGETS_MAX = 128;
static constexpr size_t SYMBOL_INDEXES_MAX = 16;
static constexpr size_t INDEXED_SYMBOLS_MAX = 16384; // For one file.

// The symbols of one file that one runtime may look up. Forked workers share it.
struct symbol_index {
    uint64_t object_serial;
    const struct runtime_ops *runtime;
    struct identity_table names;
    struct indexed_symbol {
        elf_address address;
        uint64_t size;
        bool is_thread_local;
    } *symbols; // An stb_ds array, by name id.
};

static void symbol_index_deinit(struct symbol_index *index)
{
    identity_table_deinit(&index->names);
    arrfree(index->symbols);
}

void live_target_pool_deinit(struct live_target_pool *pool)
{
    for (size_t i = 0; i < arrlenu(pool->symbol_indexes); i++)
        symbol_index_deinit(&pool->symbol_indexes[i]);
    arrfree(pool->symbol_indexes);
}

static bool has_prefix(const char *name, size_t length, const char *const *prefixes)
{
    for (; *prefixes; prefixes++)
        if (length && **prefixes == *name && length >= strlen(*prefixes) &&
            memcmp(name, *prefixes, strlen(*prefixes)) == 0)
            return true;
    return false;
}

static void index_symbols(struct symbol_index *index, struct elf_file *file, GElf_Word type)
{
    struct elf_section section;
    struct symtab symtab;
    if (!elf_file_find_type(file, type, &section) || !symtab_init(&symtab, file, &section))
        return;
    GElf_Sym symbol;
    const char *name;
    for (size_t i = 0, length; arrlenu(index->symbols) < INDEXED_SYMBOLS_MAX &&
                               symtab_get(&symtab, i, &symbol, &name, &length);
         i++) {
        if (symbol.st_shndx == SHN_UNDEF ||
            !has_prefix(name, length, index->runtime->symbol_prefixes) ||
            identity_table_intern(&index->names, XXH3_64bits(name, length)) <
                arrlenu(index->symbols))
            continue;
        arrput(index->symbols, ((struct indexed_symbol){symbol.st_value, symbol.st_size,
                                                        GELF_ST_TYPE(symbol.st_info) == STT_TLS}));
    }
}

static const struct symbol_index *get_symbol_index(const struct live_target *target)
{
    struct live_target_pool *pool = target->pool;
    struct symbol_index index = {.object_serial = object_get_info(target->base.object)->serial,
                                 .runtime = target->runtime};
    for (size_t i = 0; i < arrlenu(pool->symbol_indexes); i++)
        if (pool->symbol_indexes[i].object_serial == index.object_serial &&
            pool->symbol_indexes[i].runtime == index.runtime)
            return &pool->symbol_indexes[i];
    if (arrlenu(pool->symbol_indexes) == SYMBOL_INDEXES_MAX) {
        symbol_index_deinit(&pool->symbol_indexes[0]);
        arrdel(pool->symbol_indexes, 0);
    }
    AUTO_ELF struct elf_file file = {};
    if (elf_file_init(&file, object_open(target->base.object))) {
        index_symbols(&index, &file, SHT_DYNSYM);
        index_symbols(&index, &file, SHT_SYMTAB);
    }
    arrput(pool->symbol_indexes, index);
    return &arrlast(pool->symbol_indexes);
}

static struct runtime_range find_symbol(struct runtime_target *base, const char *name)
{
    const struct live_target *target = (struct live_target *)base;
    const struct symbol_index *index = get_symbol_index(target);
    uint32_t id = identity_table_find(&index->names, identity_of_text(name));
    if (id >= arrlenu(index->symbols))
        return (struct runtime_range){};
    struct indexed_symbol symbol = index->symbols[id];
    return (struct runtime_range){symbol.address + (symbol.is_thread_local ? 1 : target->load_bias),
                                  symbol.size};
}

static void close_memory(struct live_target *target)
{
    if (target->memory < 0)
        return;
    close(target->memory);
    target->memory = -1;
    DL_DELETE(target->pool->open_targets, target);
    target->pool->open_count--;
}

static void open_memory(struct live_target *target)
{
    struct live_target_pool *pool = target->pool;
    if (pool->open_count == OPEN_TARGETS_MAX)
        close_memory(pool->open_targets);
    pid_t pid = target->reads_parent ? target->parent_pid : target->base.pid;
    target->memory = pool->process_info->open_memory(pid, target->reads_parent ? pid : target->tid);
    if (target->memory < 0 && errno != EACCES)
        target->memory = pool->process_info->open_memory(pid, pid);
    if (target->memory >= 0) {
        DL_APPEND(pool->open_targets, target);
        pool->open_count++;
    } else if (errno == EACCES || errno == EPERM) {
        notices_post(pool->notices, "runtime memory",
                     "no %s frames for pid %d: reading its memory needs root or CAP_SYS_PTRACE",
                     language_get_name(target->runtime->language), target->base.pid);
    }
}

// A worker can exit before its samples are read. Its code is then usually still in its parent, at
// the same addresses, which the fingerprints in its captures confirm. Returns whether it switched.
static bool switch_to_parent(struct live_target *target)
{
    if (!target->parent_pid || target->reads_parent || !procfs_is_memory_gone(target->memory))
        return false;
    close_memory(target);
    target->reads_parent = true;
    open_memory(target);
    return true;
}

static size_t read_memory(struct runtime_target *base, run_address address, void *out, size_t size)
{
    struct live_target *target = (struct live_target *)base;
    if (target->memory < 0)
        open_memory(target);
    size_t count = procfs_read_memory(target->memory, address, out, size);
    return !count && switch_to_parent(target) ? read_memory(base, address, out, size) : count;
}

bool live_target_init(struct live_target *target, struct live_target_pool *pool,
                      const struct runtime_ops *runtime, const struct unwind_input *input,
                      const struct mapping_event *file, pid_t parent_pid)
{
    static const struct runtime_target_ops ops = {read_memory, find_symbol};
    const struct mapping *code = maps_find(input->maps, file->start);
    elf_address start;
    if (!code || !code->object || !maps_find_elf_start(code, &start))
        return false;
    *target = (struct live_target){
        .base = {.ops = &ops,
                 .pid = input->pid,
                 .machine = object_get_info(code->object)->machine,
                 .path = object_get_info(code->object)->path,
                 .code = {code->start, code->end - code->start},
                 .notices = pool->notices,
                 .object = object_ref(code->object),
                 .maps = input->maps},
        .pool = pool,
        .runtime = runtime,
        .load_bias = code->start - start,
        .tid = input->tid,
        .parent_pid = runtime->describe_capture ? parent_pid : 0,
        .memory = -1,
    };
    open_memory(target);
    if (target->memory < 0 && errno != EACCES && errno != EPERM)
        switch_to_parent(target);
    if (target->memory < 0)
        object_unref(target->base.object);
    return target->memory >= 0;
}

void live_target_deinit(struct live_target *target)
{
    close_memory(target);
    object_unref(target->base.object);
}
