#include "symbols/files/mapped_search.h"

#include "base/clock.h"
#include "base/procfs/memory.h"
#include "symbols/build_id.h"
#include "symbols/files/confined.h"

#include <errno.h>
#include <inttypes.h>
#include <link.h>
#include <linux/magic.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/vfs.h>

static constexpr size_t VDSO_SIZE_MAX = 256 * KIB;

// How a candidate file was reached.
enum match_source : uint8_t {
    MATCH_PATH,    // By its path, in some root.
    MATCH_PROCESS, // Through the process, whose mappings may have changed since.
    MATCH_PROGRAM, // As the program of the process, which cannot be written while it runs.
    MATCH_SYMFS,   // By its path under --symfs.
};

struct mapped_search {
    const struct objects_mapping *mapping;
    struct mapped_search_file found; // Its result is the most informative failure so far.
};

struct file_stamp file_stamp_from_status(const struct stat *status)
{
    // A date can be set to anything, and one past 2262 would overflow.
    nanos seconds = MIN(MAX(status->st_mtim.tv_sec, 0), INT64_MAX / SECOND / 2);
    return (struct file_stamp){status->st_dev, status->st_ino, status->st_size,
                               seconds * SECOND + status->st_mtim.tv_nsec};
}

bool file_stamp_equals(struct file_stamp a, struct file_stamp b)
{
    return memcmp(&a, &b, sizeof a) == 0;
}

// Overlayfs and btrfs give stat other devices than they give mappings, and overlayfs may add a
// layer's number to the top of an inode's.
static bool is_same_inode(const struct objects_mapping *mapping, int file,
                          const struct stat *status, enum match_source source)
{
    if (status->st_ino == mapping->inode &&
        (status->st_dev == mapping->device || source == MATCH_PROCESS || source == MATCH_PROGRAM))
        return true;
    struct statfs system;
    return fstatfs(file, &system) == 0 &&
           ((system.f_type == OVERLAYFS_SUPER_MAGIC &&
             (uint32_t)status->st_ino == (uint32_t)mapping->inode) ||
            (system.f_type == BTRFS_SUPER_MAGIC && status->st_ino == mapping->inode));
}

bool file_stamp_is_after(struct file_stamp stamp, nanos time)
{
    nanos age = clock_read(CLOCK_REALTIME) - stamp.modify_time;
    return time && age >= 0 && clock_now() - age > time;
}

// A library may be overwritten in place, and a new file may reuse the inode number of a deleted
// one.
static bool is_mapped_inode(const struct objects_mapping *mapping, int file,
                            const struct stat *status, enum match_source source)
{
    if (source == MATCH_SYMFS || !mapping->inode)
        return source != MATCH_PATH;
    return is_same_inode(mapping, file, status, source) &&
           (source == MATCH_PROGRAM ||
            !file_stamp_is_after(file_stamp_from_status(status), mapping->time));
}

static bool record_failure(struct mapped_search *search, enum mapped_search_result failure)
{
    if (failure > search->found.result)
        search->found.result = failure;
    return false;
}

// Takes ownership of `file`.
static bool try_file(struct mapped_search *search, int file, enum match_source source)
{
    const struct objects_mapping *mapping = search->mapping;
    struct mapped_search_file *found = &search->found;
    if (file < 0)
        return record_failure(search, errno == EMFILE || errno == ENFILE ? MAPPED_NO_DESCRIPTORS
                                      : errno == EACCES                  ? MAPPED_DENIED
                                                                         : MAPPED_MISSING);
    fstat(file, &found->status);
    if (!mapping->build_id.size && !is_mapped_inode(mapping, file, &found->status, source)) {
        close(file);
        return record_failure(search, source == MATCH_PATH ? MAPPED_DIFFERENT : MAPPED_MISSING);
    }
    if (!mapping->build_id.size && pe_file_init(&found->assembly, file))
        return true;
    if (!elf_file_init(&found->elf, file))
        return record_failure(search, mapping->build_id.size ? MAPPED_DIFFERENT : MAPPED_NOT_ELF);
    found->build_id = elf_file_build_id(&found->elf);
    if (!mapping->build_id.size || build_id_matches(&mapping->build_id, &found->build_id))
        return true;
    elf_file_deinit(&found->elf);
    return record_failure(search, MAPPED_DIFFERENT);
}

static bool try_process(struct mapped_search *search, const char *name, enum match_source source)
{
    int handle = procfs_open(search->mapping->pid, PROCFS_PROCESS, name, O_PATH);
    return try_file(search, confined_reopen(handle, nullptr), source);
}

static bool try_range(struct mapped_search *search, run_address start, run_address end)
{
    char name[64];
    snprintf(name, sizeof name, "map_files/%" PRIx64 "-%" PRIx64, start, end);
    return try_process(search, name, MATCH_PROCESS);
}

// The mapping may have been split or merged since.
static bool try_changed_range(struct mapped_search *search)
{
    AUTO_PROCFS_LINES struct procfs_lines maps = procfs_open_maps(search->mapping->pid);
    for (struct procfs_mapping range; procfs_next_mapping(&maps, &range);)
        if (range.inode && range.end > search->mapping->start)
            return try_range(search, range.start, range.end);
    return false;
}

static bool try_path(struct mapped_search *search, int root, const char *path,
                     enum match_source source)
{
    return try_file(search, confined_open(root, path, nullptr), source);
}

int mapped_search_open_root(const struct objects_mapping *mapping)
{
    int root = mapping->pid ? confined_open_process_root(mapping->pid) : CONFINED_HOST_ROOT;
    return root == -1 ? confined_open_process_root(mapping->relative) : root;
}

static bool try_live(struct mapped_search *search)
{
    const struct objects_mapping *mapping = search->mapping;
    if (try_range(search, mapping->start, mapping->end))
        return true;
    AUTO_CLOSE int root = mapped_search_open_root(mapping);
    return try_path(search, root, mapping->path, MATCH_PATH) ||
           (root != CONFINED_HOST_ROOT &&
            try_path(search, CONFINED_HOST_ROOT, mapping->path, MATCH_PATH)) ||
           ((mapping->inode || mapping->build_id.size) &&
            (try_process(search, "exe", MATCH_PROGRAM) || try_changed_range(search)));
}

static bool try_symfs(struct mapped_search *search, const char *symfs)
{
    if (!symfs)
        return false;
    AUTO_CLOSE int root = confined_open_root(symfs);
    // A live process's file must match by more than its path.
    enum match_source source = search->mapping->pid ? MATCH_PATH : MATCH_SYMFS;
    return try_path(search, root, search->mapping->path, source) ||
           try_path(search, root, basename(search->mapping->path), MATCH_PATH);
}

// Where `perf record` and `perf archive` keep copies.
static bool try_build_id_cache(struct mapped_search *search)
{
    const char *home = getenv("HOME");
    struct build_id_text id = build_id_text(&search->mapping->build_id);
    if (!home || search->mapping->pid || !search->mapping->build_id.size)
        return false;
    AUTO_FREE char *path = alloc_printf("%s/.debug/.build-id/%.2s/%s/%s", home, id.hex, id.hex + 2,
                                        search->mapping->path[0] == '[' ? "vdso" : "elf");
    return try_path(search, CONFINED_HOST_ROOT, path, MATCH_PATH);
}

static int copy_to_file(const void *content, size_t size)
{
    int file = size ? memfd_create("vdso", MFD_CLOEXEC) : -1;
    if (file < 0 || write(file, content, size) == (ssize_t)size)
        return file;
    close(file);
    errno = EIO;
    return -1;
}

// All tasks of one word size share a vdso. The 64-bit one is copied from our own memory.
static bool try_vdso(struct mapped_search *search)
{
    const struct objects_mapping *mapping = search->mapping;
    if (mapping->is_32_bit) {
        AUTO_CLOSE int memory = procfs_open_memory(mapping->pid, PROCFS_PROCESS);
        size_t size = MIN(mapping->end - mapping->start, VDSO_SIZE_MAX);
        AUTO_FREE void *content = alloc_bytes(size);
        size = procfs_read_memory(memory, mapping->start, content, size);
        return try_file(search, copy_to_file(content, size), MATCH_PROCESS);
    }
    const ElfW(Ehdr) *own_vdso = (const ElfW(Ehdr) *)getauxval(AT_SYSINFO_EHDR);
    return own_vdso &&
           try_file(search,
                    copy_to_file(own_vdso,
                                 own_vdso->e_shoff + own_vdso->e_shnum * own_vdso->e_shentsize),
                    mapping->pid ? MATCH_PROCESS : MATCH_PATH);
}

struct mapped_search_file mapped_search_find(const struct objects_mapping *mapping,
                                             const char *symfs)
{
    struct mapped_search search = {mapping, {.result = MAPPED_MISSING}};
    bool is_found;
    if (strcmp(mapping->path, VDSO_PATH) == 0)
        is_found = try_vdso(&search);
    else if (mapping->pid)
        is_found = try_live(&search) || try_symfs(&search, symfs);
    else
        is_found = try_symfs(&search, symfs) ||
                   try_path(&search, CONFINED_HOST_ROOT, mapping->path, MATCH_PATH);
    if (is_found || try_build_id_cache(&search))
        search.found.result = MAPPED_FOUND;
    return search.found;
}

int mapped_search_duplicate_descriptor(const struct mapped_search_file *found)
{
    if (found->result != MAPPED_FOUND)
        return -1;
    return fcntl(found->elf.elf ? found->elf.descriptor : found->assembly.descriptor,
                 F_DUPFD_CLOEXEC, 0);
}

void mapped_search_deinit_file(struct mapped_search_file *found)
{
    if (found->assembly.sections)
        close(found->assembly.descriptor);
    pe_file_deinit(&found->assembly);
    elf_file_deinit(&found->elf);
}

const char *mapped_search_describe(enum mapped_search_result result, bool is_recorded)
{
    switch (result) {
    case MAPPED_NOT_ELF:
        return "is not an ELF file, or is damaged";
    case MAPPED_NO_DESCRIPTORS:
        return "cannot be opened for lack of descriptors (raise `ulimit -n`)";
    case MAPPED_DENIED:
        return "may not be read by this user (run as root)";
    case MAPPED_DIFFERENT:
        return is_recorded
                   ? "is not known to be the file that was recorded (give that with --symfs)"
                   : "was replaced, and the old file is out of reach";
    default:
        return is_recorded ? "is not on this machine (give a copy with --symfs)"
                           : "was deleted or unmounted, and is out of reach";
    }
}
