// The state of an OBJECT_FILE, and access to its content.
#pragma once

#include "symbols/elf/symtab.h"
#include "symbols/files/descriptor_cache.h"
#include "symbols/files/mapped_search.h"
#include "symbols/object_impl.h"
#include "symbols/table/source_store.h"
#include "symbols/table/symbol_table.h"

// Where the content was last found, and so where to search for it again.
struct file_origin {
    struct objects_mapping mapping; // Its path is the object's.
    struct file_stamp stamp;
    struct timespec change_time; // Unlike the modification time, a copy cannot preserve it.
    uid_t user;
    gid_t group;
    bool is_in_host_root;
};

struct file_names {
    enum : uint8_t { FILE_NAMES_ABSENT, FILE_NAMES_LOADING, FILE_NAMES_LOADED } state;
    struct symbol_table symbols;
    struct symbol_table stubs;
    struct object_status status;
    bool is_partial; // To save memory, the tables hold only the symbols of requested addresses.
    struct symtab_cache symtab_cache;
    struct offset_table requested;
    size_t covered_count;           // The tables cover this many of the first requested addresses.
    const char *download_directory; // At the start of the load. The tables are stale if it changed.
};

struct file_lines {
    struct source_store results;
    struct offset_table requested;   // Offsets that await the loader.
    struct file_line_source *source; // nullptr while the loader uses it.
    size_t source_size;
    bool is_queued;
    bool are_missing;
    const char *download_directory; // As in `struct file_names`.
};

struct file_object {
    // Immutable.
    enum mapped_search_result result;
    bool is_assembly; // A PE file of .NET, and not ELF.
    struct elf_segment *segments;
    uint64_t size;
    elf_address entry;

    struct cached_descriptor content, root;
    _Atomic(const struct symbol_table *) listing; // From --syms.
    _Atomic(char *) download_directory;           // debuginfod's cache, once it has the debug file.
    atomic_bool was_unreadable;                   // The loader could not open the content.
    _Atomic nanos last_use_time;
    atomic_bool is_fault_reported, is_download_requested, is_split_dwarf_reported;

    // The reader thread takes this lock, but never the object's.
    pthread_mutex_t origin_lock;
    struct file_origin origin;

    // Protected by the object's lock.
    struct file_names names;
    struct file_lines lines;
    bool has_lookup; // Whether a lookup, and not only preloading, needs the names.

    // Protected by the cache's lock.
    struct object *object;
    identity content_key, mapping_key; // `mapping_key` is 0 while the file is not in that index.
    UT_hash_handle by_content, by_mapping;
};

struct file_origin file_get_origin(struct file_object *file);

// Makes `found`, which has the object's content, the file that is read from now on.
void file_set_origin(struct object *object, const struct objects_mapping *mapping,
                     const struct mapped_search_file *found);

// A descriptor to close, or -1 with `fault` set.
int file_open_content(struct object *object, const char **fault);
int file_open_root(struct object *object); // A root for confined.h.

// For the loader. Opens the content, or reports why it cannot.
bool file_open_elf(struct object *object, struct elf_file *elf);

// Reports only the object's first fault. `fault` may be nullptr.
void file_report_fault(struct object *object, const char *path, const char *fault);

void file_mark_used(struct object *object);
void file_update_table_size(struct object *object); // With the object locked.
