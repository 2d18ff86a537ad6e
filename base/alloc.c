#define STB_DS_IMPLEMENTATION
#include "base/alloc.h"

#include <sys/mman.h>

static constexpr size_t LARGE_TABLE_SIZE = 4 * MIB;

void alloc_abort(size_t size)
{
    fprintf(stderr, "stacktop: out of memory allocating %zu bytes\n", size);
    exit(EXIT_FAILURE);
}

static void *check_block(void *block, size_t size)
{
    if (!block)
        alloc_abort(size);
    return block;
}

void *alloc_bytes(size_t size)
{
    return check_block(malloc(MAX(size, 1)), size);
}

void *alloc_zeroed(size_t count, size_t element_size)
{
    size_t size = alloc_get_size(count, element_size);
    return check_block(calloc(MAX(size, 1), 1), size);
}

void *alloc_resize(void *block, size_t size)
{
    return check_block(realloc(block, MAX(size, 1)), size);
}

void *alloc_copy(const void *data, size_t data_size, size_t size)
{
    void *copy = alloc_zeroed(size, 1);
    return data_size ? memcpy(copy, data, data_size) : copy;
}

char *alloc_string(const char *text)
{
    return check_block(strdup(text), strlen(text));
}

char *alloc_substring(const char *text, size_t max_length)
{
    return check_block(strndup(text, max_length), max_length);
}

char *alloc_vprintf(const char *format, va_list arguments)
{
    char *text;
    if (vasprintf(&text, format, arguments) < 0)
        alloc_abort(strlen(format));
    return text;
}

char *alloc_printf(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = alloc_vprintf(format, arguments);
    va_end(arguments);
    return text;
}

void alloc_append(char **text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *suffix = alloc_vprintf(format, arguments);
    va_end(arguments);
    AUTO_FREE char *prefix = *text;
    *text = alloc_printf("%s%s", prefix, suffix);
}

void alloc_advise_huge_pages(char *table, size_t size)
{
    size_t page_offset = (uintptr_t)table % (size_t)getpagesize();
    madvise(table - page_offset, size + page_offset, MADV_HUGEPAGE);
}

void *alloc_resize_table(void *block, size_t size)
{
    char *table = alloc_resize(block, size);
    if (size >= LARGE_TABLE_SIZE)
        alloc_advise_huge_pages(table, size);
    return table;
}

void *alloc_zeroed_table(size_t size)
{
    return memset(alloc_resize_table(nullptr, size), 0, size);
}
