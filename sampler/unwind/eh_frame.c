#include "sampler/unwind/eh_frame.h"

#include "base/alloc.h"
#include "symbols/object.h"

#include <dwarf.h>
#include <sys/mman.h>

static constexpr size_t PAGE = 4096;
static constexpr size_t ENTRY_SIZE_MAX = MIB;

struct bytes eh_frame_get_index_entries(const struct eh_frame_section *index)
{
    static const uint8_t layout[] = {1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
                                     DW_EH_PE_datarel | DW_EH_PE_sdata4};
    struct bytes bytes = index->bytes;
    const uint8_t *start = bytes_take(&bytes, sizeof layout + sizeof(uint32_t));
    bytes.failed |= start && memcmp(start, layout, sizeof layout) != 0;
    uint64_t count = bytes_u32(&bytes);
    return bytes_split(&bytes, count * sizeof(struct eh_frame_index_entry));
}

bool eh_frame_init_pages(struct eh_frame_pages *pages, file_offset offset, elf_address address,
                         size_t size)
{
    // Unlike calloc, mmap guarantees that pages use no memory until they are written.
    void *data = mmap(nullptr, size, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (data == MAP_FAILED)
        return false;
    madvise(data, size, MADV_NOHUGEPAGE);
    *pages = (struct eh_frame_pages){data, size, offset, address,
                                     .has_page = ALLOC_ARRAY(bool, size / PAGE + 1)};
    return true;
}

void eh_frame_deinit_pages(struct eh_frame_pages *pages)
{
    if (pages->data)
        munmap(pages->data, pages->size);
    free(pages->has_page);
}

static struct bytes fetch_range(struct eh_frame_pages *pages, struct object *object, uint64_t start,
                                size_t size)
{
    struct bytes rest = bytes_from(bytes_of(pages->data, pages->size), start);
    struct bytes range = bytes_split(&rest, size);
    for (size_t at = start - start % PAGE; !range.failed && at < start + size; at += PAGE) {
        if (pages->has_page[at / PAGE])
            continue;
        AUTO_CLOSE int descriptor = object_open(object);
        ssize_t expected_size = (ssize_t)MIN(PAGE, pages->size - at);
        pages->has_failed |= pread(descriptor, pages->data + at, expected_size,
                                   (off_t)(pages->offset + at)) != expected_size;
        pages->has_page[at / PAGE] = true;
        pages->bytes_read += PAGE;
    }
    return range;
}

// Returns what follows the entry's length.
static struct bytes fetch_entry(struct eh_frame_pages *pages, struct object *object, uint64_t start)
{
    struct bytes head = fetch_range(pages, object, start, sizeof(uint32_t));
    uint32_t length = bytes_u32(&head);
    return fetch_range(pages, object, start + sizeof length, MIN(length, ENTRY_SIZE_MAX));
}

static struct eh_frame_index_entry read_index_entry(struct bytes entries, size_t index)
{
    struct eh_frame_index_entry entry;
    bytes_take_array(&entries, index, sizeof entry);
    bytes_copy(&entries, &entry, sizeof entry);
    return entry;
}

struct eh_frame_index_entry eh_frame_find_index_entry(const struct eh_frame_section *index,
                                                      elf_address address)
{
    struct bytes entries = eh_frame_get_index_entries(index);
    size_t low = 0, high = entries.size / sizeof(struct eh_frame_index_entry);
    while (high - low > 1) {
        size_t middle = (low + high) / 2;
        if (index->address + read_index_entry(entries, middle).function <= address)
            low = middle;
        else
            high = middle;
    }
    return read_index_entry(entries, low);
}

void eh_frame_fetch_pages(struct eh_frame_pages *pages, struct object *object,
                          const struct eh_frame_section *index, elf_address address)
{
    uint64_t start =
        index->address + eh_frame_find_index_entry(index, address).entry - pages->address;
    struct bytes entry = fetch_entry(pages, object, start);
    fetch_entry(pages, object, start + sizeof(uint32_t) - bytes_u32(&entry));
}
