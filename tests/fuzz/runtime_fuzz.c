// Replays a memory image through its runtime's decoder. `make fuzz-images` records the seeds.
#include "base/id_table.h"
#include "tests/fuzz/images/image.h"

#include <limits.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size);

static constexpr size_t READS_MAX = 2000000; // For one image. More means an unbounded loop.

struct replay {
    struct runtime_target target;
    char path[PATH_MAX];
    struct identity_table addresses, names;
    struct bytes *blocks;          // An stb_ds array, by id in `addresses`.
    struct runtime_range *symbols; // The same, by id in `names`.
    size_t read_count;
};

static size_t named_count;

static size_t read_memory(struct runtime_target *target, run_address address, void *out,
                          size_t size)
{
    struct replay *replay = (struct replay *)target;
    if (++replay->read_count > READS_MAX)
        abort();
    size_t id = identity_table_find(&replay->addresses, address);
    for (size_t i = 0; id >= arrlenu(replay->blocks) && i < arrlenu(replay->blocks); i++)
        if (address - replay->addresses.keys[i] < replay->blocks[i].size)
            id = i;
    if (id >= arrlenu(replay->blocks))
        return 0;
    struct bytes block = bytes_from(replay->blocks[id], address - replay->addresses.keys[id]);
    size = MIN(size, block.size);
    bytes_copy(&block, out, size);
    return size;
}

static struct runtime_range find_symbol(struct runtime_target *target, const char *name)
{
    struct replay *replay = (struct replay *)target;
    uint32_t id = identity_table_find(&replay->names, identity_of_text(name));
    return id < arrlenu(replay->symbols) ? replay->symbols[id] : (struct runtime_range){};
}

// A shorter read of the same address changes only the start of the block, which is not modeled.
static void add_block(struct replay *replay, struct bytes payload)
{
    uint32_t id = identity_table_intern(&replay->addresses, bytes_u64(&payload));
    arrfit(replay->blocks, id + 1);
    if (payload.size >= replay->blocks[id].size)
        replay->blocks[id] = payload;
}

static void add_symbol(struct replay *replay, struct bytes payload)
{
    struct runtime_range range = {};
    bytes_copy(&payload, &range, sizeof range);
    uint32_t id = identity_table_intern(&replay->names, XXH3_64bits(payload.data, payload.size));
    arrfit(replay->symbols, id + 1);
    replay->symbols[id] = range;
}

static void create_state(struct replay *replay, struct image_decoder *decoder, struct bytes payload)
{
    struct image_target saved = {};
    bytes_copy(&payload, &saved, sizeof saved);
    bytes_copy(&payload, replay->path, MIN(payload.size, sizeof replay->path - 1));
    replay->target.machine = saved.machine == MACHINE_AARCH64 ? MACHINE_AARCH64 : MACHINE_X86_64;
    replay->target.code = saved.code;
    for (const struct runtime_ops *const *ops = runtime_table; *ops; ops++) {
        decoder->ops = *ops;
        if ((*ops)->language == saved.language && image_create_state(decoder, &replay->target))
            return;
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct runtime_target_ops ops = {read_memory, find_symbol};
    struct replay replay = {.target = {&ops, .pid = 10, .notices = notices_create()}};
    replay.target.path = replay.path;
    struct image_decoder decoder = {};
    enum image_record_kind kind;
    struct bytes image = bytes_of(data, size), payload;
    while (image_next_record(&image, &kind, &payload)) {
        if (kind == IMAGE_MEMORY)
            add_block(&replay, payload);
        else if (kind == IMAGE_SYMBOL)
            add_symbol(&replay, payload);
        else if (kind == IMAGE_CREATE && !decoder.state)
            create_state(&replay, &decoder, payload);
        else if (kind == IMAGE_STACK || kind == IMAGE_CAPTURE)
            *(kind == IMAGE_STACK ? &decoder.stack : &decoder.capture) = payload;
        else if (decoder.state)
            named_count += image_run_call(&decoder, kind, payload);
    }
    if (decoder.state)
        decoder.ops->destroy(decoder.state);
    notices_destroy(replay.target.notices);
    identity_table_deinit(&replay.addresses);
    identity_table_deinit(&replay.names);
    arrfree(replay.blocks);
    arrfree(replay.symbols);
    return 0;
}

// Mutates a few bytes of one record, so that the others stay in their positions.
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t, unsigned seed)
{
    constexpr size_t WINDOW = 16;
    enum image_record_kind kind;
    struct bytes image = bytes_of(data, size), payload, chosen = {};
    for (unsigned count = 1; image_next_record(&image, &kind, &payload); count++)
        if (payload.size && rand_r(&seed) % count == 0)
            chosen = payload;
    if (!chosen.size)
        return size;
    size_t start = rand_r(&seed) % chosen.size, length = MIN(chosen.size - start, WINDOW);
    LLVMFuzzerMutate(data + (chosen.data - data) + start, length, length);
    return size;
}

[[gnu::destructor]] static void print_named_count(void)
{
    fprintf(stderr, "%zu frames were named\n", named_count);
}
