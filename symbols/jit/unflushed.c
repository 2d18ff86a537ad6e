#include "symbols/jit/unflushed.h"

#include "base/procfs/memory.h"
#include "symbols/elf/symtab.h"
#include "symbols/files/confined.h"

static constexpr size_t BUFFER_SIZE_MAX = 2 * MIB;
static constexpr size_t LIBC_SIZE_MAX = 32 * MIB;
#define STREAM_LIST "_IO_list_all"

static constexpr size_t STREAMS_MAX = 256;

// The fields of glibc's FILE are in its headers, and fixed by its ABI.
// NOLINTBEGIN(misc-non-copyable-objects): another process's FILE is only read.

static bool read_memory(int memory, run_address address, void *out, size_t size)
{
    return address && procfs_read_memory(memory, address, out, size) == size;
}

static elf_address find_list_symbol(pid_t pid, const char *path)
{
    AUTO_CLOSE int root = confined_open_process_root(pid);
    AUTO_ELF struct elf_file libc;
    struct stat status;
    struct elf_section section;
    struct symtab symtab;
    if (!elf_file_init(&libc, confined_open(root, path, &status)) ||
        (uint64_t)status.st_size > LIBC_SIZE_MAX || elf_file_machine(&libc) != MACHINE_NATIVE ||
        !elf_file_find_type(&libc, SHT_DYNSYM, &section) || !symtab_init(&symtab, &libc, &section))
        return 0;
    GElf_Sym symbol;
    const char *name;
    size_t length;
    for (size_t i = 1; symtab_get(&symtab, i, &symbol, &name, &length); i++)
        if (length == strlen(STREAM_LIST) && memcmp(name, STREAM_LIST, length) == 0)
            return symbol.st_value;
    return 0;
}

static run_address find_stream_list(pid_t pid)
{
    AUTO_PROCFS_LINES struct procfs_lines maps = procfs_open_maps(pid);
    for (struct procfs_mapping mapping; procfs_next_mapping(&maps, &mapping);) {
        if (mapping.offset || strcmp(basename(mapping.path), "libc.so.6") != 0)
            continue;
        elf_address list = find_list_symbol(pid, mapping.path);
        return list ? mapping.start + list : 0;
    }
    return 0;
}

static bool writes_to(pid_t pid, const FILE *stream, const struct stat *file)
{
    char name[32];
    snprintf(name, sizeof name, "fd/%d", stream->_fileno);
    AUTO_CLOSE int handle = procfs_open(pid, PROCFS_PROCESS, name, O_PATH);
    struct stat status;
    return handle >= 0 && fstat(handle, &status) == 0 && status.st_dev == file->st_dev &&
           status.st_ino == file->st_ino;
}

static run_address find_stream(pid_t pid, int memory, const struct stat *file)
{
    run_address address = 0;
    FILE stream;
    read_memory(memory, find_stream_list(pid), &address, sizeof address);
    for (size_t i = 0; i < STREAMS_MAX && read_memory(memory, address, &stream, sizeof stream);
         i++) {
        if (writes_to(pid, &stream, file))
            return address;
        address = (run_address)stream._chain;
    }
    return 0;
}

// Between writing its buffer and emptying it, the bytes are in both the buffer and the file.
static bool is_in_file(int file, uint64_t file_size, const uint8_t *bytes, size_t size)
{
    AUTO_FREE uint8_t *last = alloc_bytes(size);
    return size <= file_size &&
           pread(file, last, size, (off_t)(file_size - size)) == (ssize_t)size &&
           memcmp(last, bytes, size) == 0;
}

void unflushed_update(struct unflushed *unflushed, pid_t pid, int file, pthread_mutex_t *lock)
{
    bool was_searched = unflushed->is_searched;
    unflushed->is_searched = true;
    if (was_searched && !unflushed->stream)
        return;
    AUTO_CLOSE int memory = procfs_open_memory(pid, PROCFS_PROCESS);
    struct stat status, status_after;
    FILE stream;
    if (memory < 0 || fstat(file, &status) != 0)
        return;
    if (!was_searched)
        unflushed->stream = find_stream(pid, memory, &status);
    if (!read_memory(memory, unflushed->stream, &stream, sizeof stream) ||
        !writes_to(pid, &stream, &status))
        return;

    file_offset offset = status.st_size;
    run_address start = (run_address)stream._IO_write_base, end = (run_address)stream._IO_write_ptr;
    size_t size = end - start;
    if (!size || size > BUFFER_SIZE_MAX ||
        (offset == unflushed->offset && size == arrlenu(unflushed->bytes)))
        return;
    // The process keeps running, so the copy is valid only if nothing was flushed meanwhile.
    AUTO_FREE uint8_t *bytes = alloc_bytes(size);
    if (!read_memory(memory, start, bytes, size) ||
        !read_memory(memory, unflushed->stream, &stream, sizeof stream) ||
        (run_address)stream._IO_write_ptr < end || fstat(file, &status_after) != 0 ||
        status_after.st_size != status.st_size || is_in_file(file, offset, bytes, size))
        return;
    LOCK_SCOPE(lock);
    unflushed->offset = offset;
    arrsetlen(unflushed->bytes, size);
    memcpy(unflushed->bytes, bytes, size);
}
// NOLINTEND(misc-non-copyable-objects)

uint64_t unflushed_size(const struct unflushed *unflushed, uint64_t file_size)
{
    return unflushed->offset > file_size
               ? file_size
               : MAX(file_size, unflushed->offset + arrlenu(unflushed->bytes));
}

size_t unflushed_pread(const struct unflushed *unflushed, int file, void *out, size_t size,
                       file_offset offset)
{
    ssize_t result = pread(file, out, size, (off_t)offset);
    size_t length = MAX(result, 0);
    struct bytes rest = bytes_from(bytes_of(unflushed->bytes, arrlenu(unflushed->bytes)),
                                   offset + length - unflushed->offset);
    size_t buffered_length = MIN(size - length, rest.size);
    if (buffered_length)
        memcpy((uint8_t *)out + length, rest.data, buffered_length);
    return length + buffered_length;
}
