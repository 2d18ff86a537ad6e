#include "symbols/files/debug_search.h"

#include "symbols/build_id.h"
#include "symbols/elf/dwarf_lines.h"
#include "symbols/files/confined.h"

#include <zlib.h>

#define DEBUG_DIRECTORY "/usr/lib/debug"
static constexpr size_t CHECKSUM_SIZE_MAX = 4096 * MIB;

struct debug_file_query {
    struct object *object;
    struct build_id build_id;
    const char *link; // From .gnu_debuglink, with `checksum`, or nullptr.
    uint32_t checksum;
    debug_search_filter *has_content;
    struct elf_file *found;
    char *path;
};

static bool has_checksum(int file, uint32_t expected)
{
    struct stat status;
    if (fstat(file, &status) != 0 || (uint64_t)status.st_size > CHECKSUM_SIZE_MAX)
        return false;
    uint8_t chunk[64 * KIB];
    uLong sum = 0;
    ssize_t length;
    for (off_t at = 0; at < status.st_size && (length = pread(file, chunk, sizeof chunk, at)) > 0;
         at += length)
        sum = crc32(sum, chunk, length);
    return sum == expected;
}

static bool matches_query(const struct debug_file_query *query, struct elf_file *file)
{
    struct build_id id = elf_file_build_id(file);
    if (query->build_id.size && id.size)
        return build_id_matches(&query->build_id, &id);
    return query->link && has_checksum(file->descriptor, query->checksum);
}

PRINTF_LIKE(3, 4)
static bool try_path(struct debug_file_query *query, int root, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    free(query->path);
    query->path = alloc_vprintf(format, arguments);
    va_end(arguments);
    if (elf_file_init(query->found, confined_open(root, query->path, nullptr)) &&
        (!query->has_content || query->has_content(query->found)) &&
        matches_query(query, query->found))
        return true;
    elf_file_deinit(query->found);
    return false;
}

static bool try_build_id(struct debug_file_query *query, int root, const char *directory)
{
    struct build_id_text id = build_id_text(&query->build_id);
    return query->build_id.size &&
           try_path(query, root, "%s/.build-id/%.2s/%s.debug", directory, id.hex, id.hex + 2);
}

static int get_directory_length(const char *path)
{
    return (int)(basename(path) - path);
}

static bool try_link(struct debug_file_query *query, int root, const char *before,
                     const char *after)
{
    const char *path = query->object->info.path;
    return query->link && try_path(query, root, "%s%.*s%s%s", before, get_directory_length(path),
                                   path, after, query->link);
}

static bool try_debug_directory(struct debug_file_query *query, int root)
{
    return try_build_id(query, root, DEBUG_DIRECTORY) || try_link(query, root, DEBUG_DIRECTORY, "");
}

static bool try_root(struct debug_file_query *query, int root)
{
    return try_debug_directory(query, root) || try_link(query, root, "", "") ||
           try_link(query, root, "", ".debug/");
}

// `symfs` is a root, a tree by build id, or a flat directory of unstripped or debug files.
static bool try_symfs(struct debug_file_query *query, int symfs)
{
    const char *path = query->object->info.path;
    return try_root(query, symfs) || try_build_id(query, symfs, "") ||
           try_path(query, symfs, "%s", path) || try_path(query, symfs, "%s.debug", path) ||
           try_path(query, symfs, "/%s", basename(path)) ||
           (query->link && try_path(query, symfs, "/%s", query->link));
}

// For a target with its own root, only the debug directory of the host is searched.
static bool try_all_locations(struct debug_file_query *query)
{
    const char *downloads = query->object->file->download_directory;
    AUTO_CLOSE int root = file_open_root(query->object);
    AUTO_CLOSE int symfs = confined_open_root(query->object->registry->options->symfs);
    return try_symfs(query, symfs) || try_root(query, root) ||
           (root != CONFINED_HOST_ROOT && try_debug_directory(query, CONFINED_HOST_ROOT)) ||
           (downloads && try_path(query, CONFINED_HOST_ROOT, "%s/%s/debuginfo", downloads,
                                  build_id_text(&query->build_id).hex));
}

static void read_link(struct debug_file_query *query, struct elf_file *file)
{
    struct bytes content = elf_file_bytes_of(file, ".gnu_debuglink");
    const char *link = bytes_string(&content);
    bytes_take(&content, -(strlen(link) + 1) % 4);
    query->checksum = bytes_u32(&content);
    if (!content.failed && *link && !strchr(link, '/'))
        query->link = link;
}

bool debug_search_find(struct object *object, struct elf_file *file,
                       debug_search_filter *has_content, struct elf_file *found, char **path)
{
    struct debug_file_query query = {object, object->info.build_id, .has_content = has_content,
                                     .found = found};
    read_link(&query, file);
    bool is_found = try_all_locations(&query);
    *path = query.path;
    return is_found;
}

static bool has_frames(struct elf_file *file)
{
    return elf_file_has(file, ".debug_frame") && elf_file_build_id(file).size;
}

// Runs on the reader thread, so both files must have a build id: a checksum would be too slow.
int object_open_debug_frames(struct object *object)
{
    AUTO_ELF struct elf_file file = {}, found = {};
    AUTO_FREE char *path = nullptr;
    bool is_found = object->info.build_id.size && elf_file_init(&file, object_open(object)) &&
                    debug_search_find(object, &file, has_frames, &found, &path);
    return is_found ? fcntl(found.descriptor, F_DUPFD_CLOEXEC, 0) : -1;
}

static bool try_recorded_path(struct debug_file_query *query, int root, const char *from,
                              const char *link)
{
    return try_path(query, root, "%.*s%s", link[0] == '/' ? 0 : get_directory_length(from), from,
                    link);
}

bool debug_search_find_shared(struct object *object, struct elf_file *file, const char *path,
                              struct elf_file *found)
{
    struct debug_file_query query = {object, .found = found};
    const char *link;
    if (!dwarf_lines_shared_file(file, &query.build_id, &link))
        return true;
    AUTO_CLOSE int root = file_open_root(object);
    AUTO_CLOSE int symfs = confined_open_root(object->registry->options->symfs);
    AUTO_CLOSE int host = confined_locate(CONFINED_HOST_ROOT, DEBUG_DIRECTORY, O_DIRECTORY);
    const char *relative_path = link[0] == '/' ? link : path;
    bool is_on_host = strncmp(relative_path, DEBUG_DIRECTORY "/", strlen(DEBUG_DIRECTORY "/")) == 0;
    relative_path += is_on_host ? strlen(DEBUG_DIRECTORY) : 0;
    bool is_found = try_all_locations(&query) || try_recorded_path(&query, root, path, link) ||
                    try_recorded_path(&query, symfs, path, link) ||
                    (is_on_host && try_recorded_path(&query, host, relative_path,
                                                     link[0] == '/' ? relative_path : link));
    free(query.path);
    return is_found;
}
