#include "sampler/runtime/jvm/reader.h"

#include "base/alloc.h"

void jvm_reader_init(struct jvm_reader *reader, struct runtime_target *target,
                     const struct jvm_layout *layout)
{
    reader->target = target;
    reader->layout = layout;
    reader->load_count = 0;
}

// Returns the index of the page in the reader. The oldest page is replaced.
static size_t load_page(struct jvm_reader *reader, run_address page)
{
    for (size_t i = 0; i < MIN(reader->load_count, JVM_READER_PAGE_COUNT); i++)
        if (reader->page_addresses[i] == page)
            return i;
    size_t index = reader->load_count++ % JVM_READER_PAGE_COUNT;
    reader->page_addresses[index] = page;
    reader->page_sizes[index] =
        page ? runtime_target_read_some(reader->target, page, reader->pages[index], JVM_PAGE_SIZE)
             : 0;
    return index;
}

size_t jvm_read_bytes(struct jvm_reader *reader, run_address address, void *out, size_t size)
{
    size_t count = 0;
    while (count < size) {
        size_t offset = (address + count) % JVM_PAGE_SIZE;
        size_t index = load_page(reader, address + count - offset);
        if (offset >= reader->page_sizes[index])
            break;
        size_t length = MIN(size - count, reader->page_sizes[index] - offset);
        memcpy((uint8_t *)out + count, reader->pages[index] + offset, length);
        count += length;
    }
    return count;
}

uint64_t jvm_read_integer(struct jvm_reader *reader, run_address address, size_t size)
{
    uint64_t value = 0;
    return jvm_read_bytes(reader, address, &value, size) == size ? value : 0;
}

run_address jvm_read_pointer(struct jvm_reader *reader, run_address address)
{
    return jvm_read_integer(reader, address, sizeof(run_address));
}

uint64_t jvm_read_field(struct jvm_reader *reader, run_address object, enum jvm_field field)
{
    return jvm_read_integer(reader, object + reader->layout->offsets[field],
                            reader->layout->sizes[field]);
}

run_address jvm_read_address_field(struct jvm_reader *reader, run_address object,
                                   enum jvm_field field, run_address base)
{
    uint64_t value = jvm_read_field(reader, object, field);
    return reader->layout->sizes[field] == sizeof(run_address) ? value : base + value;
}

bool jvm_read_string(struct jvm_reader *reader, run_address address, char *out, size_t size)
{
    size_t length = jvm_read_bytes(reader, address, out, size);
    return memchr(out, 0, length) && *out;
}
