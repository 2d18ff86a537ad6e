#include "base/sort.h"

#include "base/alloc.h"

static constexpr unsigned DIGIT_BITS_MAX = 10;
static constexpr unsigned INSERTION_SORT_MAX = 24;
static constexpr unsigned PREFETCH_DISTANCE = 8;

static void insertion_sort(struct sort_item *items, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        struct sort_item item = items[i];
        size_t position = i;
        for (; position && items[position - 1].key > item.key; position--)
            items[position] = items[position - 1];
        items[position] = item;
    }
}

static unsigned get_bit_width(uint64_t number)
{
    return 64 - __builtin_clzg(number, 64);
}

// Partitions by the highest bits in which keys differ, so that the parts soon fit the cache.
// The result is in `scratch` if `ends_in_scratch`, and otherwise in `items`.
static void radix_sort(struct sort_item *items, struct sort_item *scratch, size_t count,
                       bool ends_in_scratch)
{
    uint64_t varying = 0;
    if (count <= INSERTION_SORT_MAX)
        insertion_sort(items, count);
    else
        for (size_t i = 0; i < count; i++)
            varying |= items[i].key ^ items[0].key;
    if (!varying) {
        if (ends_in_scratch)
            memcpy(scratch, items, count * sizeof *items);
        return;
    }

    unsigned width = get_bit_width(varying);
    unsigned bits = MIN(MIN(get_bit_width(count) - 1, DIGIT_BITS_MAX), width);
    unsigned shift = width - bits, mask = (1U << bits) - 1;
    __attribute__((uninitialized)) uint32_t offsets[(1U << DIGIT_BITS_MAX) + 1];
    memset(offsets, 0, (mask + 2) * sizeof *offsets);
    for (size_t i = 0; i < count; i++)
        offsets[(items[i].key >> shift & mask) + 1]++;
    for (unsigned digit = 0; digit < mask; digit++)
        offsets[digit + 1] += offsets[digit];
    for (size_t i = 0; i < count; i++)
        scratch[offsets[items[i].key >> shift & mask]++] = items[i];
    for (uint32_t digit = 0, first = 0; digit <= mask; first = offsets[digit++]) {
        if (offsets[digit] - first > 1)
            radix_sort(scratch + first, items + first, offsets[digit] - first, !ends_in_scratch);
        else if (offsets[digit] > first && !ends_in_scratch)
            items[first] = scratch[first];
    }
}

void sort_by_key(struct sort_item *items, size_t count)
{
    AUTO_FREE struct sort_item *scratch =
        count > INSERTION_SORT_MAX ? ALLOC_TABLE(struct sort_item, count) : nullptr;
    radix_sort(items, scratch, count, false);
}

size_t sort_run_length(const struct sort_item *items, size_t count)
{
    size_t length = 1;
    while (length < count && items[length].key == items[0].key)
        length++;
    return length;
}

// Up to eight bytes, the first one highest.
static uint64_t load_prefix(const char *text)
{
    uint64_t chunk = 0;
    for (int i = 0; i < 8 && text[i]; i++)
        chunk |= (uint64_t)(uint8_t)text[i] << (56 - 8 * i);
    return chunk;
}

// The texts share their first `offset` bytes. Iterating on the longest run and recursing into the
// others bounds the recursion depth, however long the texts are.
static void sort_from(struct sort_item *items, size_t count, const char *const *texts,
                      size_t offset)
{
    for (; count > 1; offset += 8) {
        for (size_t i = 0; i < count; i++) {
            __builtin_prefetch(
                (const void *)&texts[items[MIN(i + 2 * PREFETCH_DISTANCE, count - 1)].index]);
            __builtin_prefetch(texts[items[MIN(i + PREFETCH_DISTANCE, count - 1)].index] + offset);
            items[i].key = load_prefix(texts[items[i].index] + offset);
        }
        sort_by_key(items, count);
        size_t longest = 0, longest_length = 0;
        for (size_t first = 0, length; first < count; first += length) {
            length = sort_run_length(items + first, count - first);
            if (length == 1 || (uint8_t)items[first].key == 0)
                continue;
            if (length > count / 2) {
                longest = first;
                longest_length = length;
            } else {
                sort_from(items + first, length, texts, offset + 8);
            }
        }
        items += longest;
        count = longest_length;
    }
}

void sort_by_text(struct sort_item *items, size_t count, const char *const *texts)
{
    sort_from(items, count, texts, 0);
}

static uint64_t load_key(const void *item)
{
    uint64_t key;
    memcpy(&key, item, sizeof key);
    return key;
}

int sort_compare_keys(const void *left, const void *right)
{
    return COMPARE(load_key(left), load_key(right));
}

size_t sort_find_upper_bound(const void *items, size_t count, size_t item_size, uint64_t key)
{
    size_t low = 0;
    while (low < count) {
        size_t middle = (low + count) / 2;
        if (load_key((const char *)items + middle * item_size) <= key)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}
