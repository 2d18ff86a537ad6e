#include "symbols/files/names.h"

#include "base/sort.h"
#include "symbols/dotnet/ready_to_run.h"
#include "symbols/elf/eh_frame.h"
#include "symbols/elf/go.h"
#include "symbols/elf/stubs.h"
#include "symbols/elf/symtab.h"
#include "symbols/files/debug_search.h"
#include "symbols/files/downloads.h"
#include "symbols/loader.h"
#include "symbols/naming/name_key.h"

// Files of this size have a separate queue, so that they do not delay small ones.
static constexpr size_t LARGE_FILE_SIZE = 16 * MIB;

#define STRIPPED_REMEDY                                                                            \
    "install its debug symbols, or use --debuginfod, --symfs DIR or --syms OBJECT=FILE"

static uint64_t get_section_size(struct elf_file *elf, GElf_Word type)
{
    struct elf_section section;
    return elf_file_find_type(elf, type, &section) ? section.header.sh_size : 0;
}

static bool has_symbols(struct elf_file *elf)
{
    return get_section_size(elf, SHT_SYMTAB);
}

// Returns whether there is a debug file with functions. Sets `has_functions` for exported ones.
static bool add_exported_and_debug(struct symbol_table_builder *builder, struct object *object,
                                   struct elf_file *elf, struct symtab_cache *cache,
                                   bool *has_functions)
{
    AUTO_ELF struct elf_file debug = {0};
    AUTO_FREE char *path = nullptr;
    struct elf_section section;
    bool is_found = debug_search_find(object, elf, has_symbols, &debug, &path) &&
                    elf_file_find_type(&debug, SHT_SYMTAB, &section);
    // Beside a partial table, an exported function would hide those that are nested in it.
    if (!is_found || !symtab_reader_would_stream(&debug, &section, builder->complete_size_max))
        *has_functions |= symtab_add(builder, elf, SHT_DYNSYM, nullptr);
    bool has_code = is_found && symtab_add(builder, &debug, SHT_SYMTAB, cache);
    file_report_fault(object, path, debug.fault);
    return has_code;
}

static struct object_status add_symbols(struct symbol_table_builder *builder, struct object *object,
                                        struct elf_file *elf, struct symtab_cache *cache)
{
    // A complete symbol table repeats the exported symbols. `strip --keep-symbol` leaves fewer.
    bool has_functions = symtab_add(builder, elf, SHT_SYMTAB, cache);
    if (has_functions && get_section_size(elf, SHT_SYMTAB) >= get_section_size(elf, SHT_DYNSYM))
        return (struct object_status){"symbol table", nullptr};
    if (add_exported_and_debug(builder, object, elf, cache, &has_functions))
        return (struct object_status){"debug file", nullptr};
    struct go_table go;
    if (go_table_find(&go, elf)) {
        go_table_add(&go, builder);
        return (struct object_status){"Go's function table", nullptr};
    }
    if (symtab_add_mini_debug_info(builder, elf))
        return (struct object_status){"MiniDebugInfo", nullptr};
    if (strcmp(object->info.path, VDSO_PATH) == 0)
        return (struct object_status){"exported symbols", nullptr};
    downloads_request(object);
    return (struct object_status){has_functions ? "exported symbols" : "nothing", STRIPPED_REMEDY};
}

// A sorted stb_ds array.
static elf_address *list_requested(const struct file_names *names)
{
    elf_address *addresses = nullptr;
    for (size_t i = 0; i < names->requested.index.count; i++)
        arrput(addresses, names->requested.keys[i]);
    arrsort(addresses, sort_compare_keys);
    return addresses;
}

static void read_assembly(struct object *object, struct file_names *names)
{
    const char *fault = "is damaged";
    AUTO_CLOSE int content = file_open_content(object, &fault);
    struct pe_file assembly;
    if (!pe_file_init(&assembly, content)) {
        file_report_fault(object, object->info.path, fault);
        return;
    }
    struct symbol_table_builder builder = {};
    if (ready_to_run_add(&builder, &assembly))
        names->status.names_from = ".NET metadata";
    else
        names->status.remedy =
            "for .NET, start it with DOTNET_ReadyToRun=0 DOTNET_PerfMapEnabled=1";
    names->symbols = symbol_table_finish(&builder);
    pe_file_deinit(&assembly);
}

// The result takes ownership of `cache`.
static struct file_names read_names(struct object *object, const elf_address *requested,
                                    struct symtab_cache cache)
{
    struct file_names names = {
        .state = FILE_NAMES_LOADED, .status = {"nothing", nullptr}, .symtab_cache = cache};
    AUTO_ELF struct elf_file elf = {0};
    if (object->file->is_assembly)
        read_assembly(object, &names);
    if (object->file->is_assembly || !file_open_elf(object, &elf))
        return names;
    // A packed table is much smaller than the file's, and a partial one is reread for new
    // addresses.
    size_t limit = object->registry->options->memory_limit;
    struct symbol_table_builder builder = {
        .complete_size_max = limit + MIN(limit / 4, SIZE_MAX - limit), .requested = requested};
    names.status = add_symbols(&builder, object, &elf, &names.symtab_cache);
    eh_frame_add(&builder, &elf);
    if (builder.is_full)
        elf.fault = "has over 256 MB of symbols";
    names.is_partial = builder.is_partial;
    names.symbols = symbol_table_finish(&builder);
    names.stubs = strcmp(object->info.path, VDSO_PATH) == 0 ? stubs_read_vdso(&elf, &names.symbols)
                                                            : stubs_read_plt(&elf, &names.symbols);
    file_report_fault(object, object->info.path, elf.fault);
    return names;
}

void file_names_shrink(struct file_names *names)
{
    if (names->is_partial)
        return;
    AUTO_ARRAY elf_address *requested = list_requested(names);
    symbol_table_retain(&names->symbols, requested);
    symbol_table_retain(&names->stubs, requested);
    names->is_partial = true;
    names->covered_count = names->requested.index.count;
}

static bool load_names(struct object *object)
{
    struct file_object *file = object->file;
    const char *download_directory = file->download_directory;
    pthread_mutex_lock(&object->lock);
    AUTO_ARRAY elf_address *requested = list_requested(&file->names);
    struct symtab_cache cache = file->names.symtab_cache;
    file->names.symtab_cache = (struct symtab_cache){};
    pthread_mutex_unlock(&object->lock);

    struct file_names names = read_names(object, requested, cache);
    names.download_directory = download_directory;
    names.covered_count = arrlenu(requested);

    LOCK_SCOPE(&object->lock);
    symbol_table_deinit(&file->names.symbols);
    symbol_table_deinit(&file->names.stubs);
    names.requested = file->names.requested;
    file->names = names;
    // One query may request the names of more files than fit in memory together.
    if (objects_is_over_limit(object->registry))
        file_names_shrink(&file->names);
    file_update_table_size(object);
    file_mark_used(object);
    return file->has_lookup;
}

void file_names_request(struct object *object)
{
    object->file->names.state = FILE_NAMES_LOADING;
    loader_submit(object->registry->loader,
                  object->file->size < LARGE_FILE_SIZE ? LOADER_NAMES : LOADER_LARGE_NAMES,
                  load_names, object);
}

// Returns whether the result is final. In a partial table, unnamed code may be an omitted stub.
static bool find_in_tables(struct file_names *names, elf_address address,
                           struct lookup_symbol *symbol, struct arena *strings)
{
    if (!symbol_table_find(&names->stubs, address, symbol, strings))
        symbol_table_find(&names->symbols, address, symbol, strings);
    if (names->state == FILE_NAMES_LOADED && !names->is_partial)
        return true;
    uint32_t index = offset_table_intern(&names->requested, address);
    return names->state == FILE_NAMES_LOADED && (symbol->name || index < names->covered_count);
}

enum lookup_state file_names_find(struct object *object, elf_address address,
                                  struct lookup_symbol *symbol, struct arena *strings)
{
    struct file_object *file = object->file;
    if (file->result != MAPPED_FOUND)
        return LOOKUP_DONE;
    file_mark_used(object);
    file->has_lookup = true;
    if (file->names.state == FILE_NAMES_LOADED &&
        file->names.download_directory != file->download_directory)
        file_names_evict(&file->names);
    bool is_final = find_in_tables(&file->names, address, symbol, strings);
    if (!is_final && file->names.state != FILE_NAMES_LOADING)
        file_names_request(object);

    const struct symbol_table *listing = file->listing;
    struct lookup_symbol listed;
    if (listing && symbol_table_find(listing, address, &listed, strings) &&
        (!symbol->name || symbol->start <= listed.start)) {
        // A listing without sizes does not say where its last function ends.
        if (listed.size == UINT32_MAX)
            listed.size = symbol->start == listed.start ? symbol->size : 0;
        *symbol = listed;
    }
    return is_final ? LOOKUP_DONE : LOOKUP_PENDING;
}

bool file_names_is_overloaded(const struct file_names *names, const char *name)
{
    return identity_table_find(&names->symtab_cache.overloads,
                               name_key_hash_name(name, strlen(name))) != ID_NONE;
}

void file_names_evict(struct file_names *names)
{
    symbol_table_deinit(&names->symbols);
    symbol_table_deinit(&names->stubs);
    symtab_cache_deinit(&names->symtab_cache);
    offset_table_deinit(&names->requested);
    names->state = FILE_NAMES_ABSENT;
}
