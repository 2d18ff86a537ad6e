#include "agg/stack_cache.h"

static constexpr size_t WAY_COUNT = 5;
static constexpr size_t BUCKET_COUNT = 2048;
static constexpr size_t UNCACHED_DEPTH_MAX = 2;

// One cache line. The newest entry is first.
struct stack_cache_bucket {
    alignas(64) identity hashes[WAY_COUNT];
    stack_id stacks[WAY_COUNT];
};

struct stack_cache_call {
    struct frame frame;
    stack_id stack;
};

// New callers usually share their outermost frames with the thread's previous ones.
static stack_id intern_frames(struct stack_cache_call **recent, struct store *store,
                              const struct frame *frames, size_t count)
{
    size_t depth = 0;
    for (size_t max_depth = MIN(arrlenu(*recent), count); depth < max_depth; depth++)
        if (memcmp(&(*recent)[depth].frame, &frames[count - 1 - depth], sizeof *frames) != 0)
            break;

    stack_id stack = depth ? (*recent)[depth - 1].stack : ID_NONE;
    if (*recent)
        arrsetlen(*recent, depth);
    store_frame_table_prefetch_all(&store->frames, frames, count - depth);
    for (; depth < count; depth++) {
        struct frame frame = frames[count - 1 - depth];
        stack = store_intern_call(store, stack, store_intern_frame(store, frame));
        arrput(*recent, ((struct stack_cache_call){frame, stack}));
    }
    return stack;
}

identity stack_cache_prefetch(struct stack_cache *cache, const struct store *store,
                              const struct sample *sample)
{
    if (sample->depth - 1 <= UNCACHED_DEPTH_MAX)
        return 0;
    store_frame_table_prefetch(&store->frames, sample->frames[0]);
    if (!cache->buckets) {
        size_t size = BUCKET_COUNT * sizeof *cache->buckets;
        cache->buckets = aligned_alloc(alignof(struct stack_cache_bucket), size);
        if (!cache->buckets)
            alloc_abort(size);
        memset(cache->buckets, 0, size);
    }
    // A store retains its objects, so their addresses are not reused. XXH3's algorithm for longer
    // inputs has a set-up cost that exceeds these calls at usual depths.
    constexpr size_t CHUNK_COUNT = 240 / sizeof(struct frame);
    identity hash = 0;
    for (size_t first = 1; first < sample->depth; first += CHUNK_COUNT)
        hash = identity_join(
            hash, XXH3_64bits(sample->frames + first,
                              MIN(sample->depth - first, CHUNK_COUNT) * sizeof(struct frame)));
    __builtin_prefetch(&cache->buckets[hash % BUCKET_COUNT]);
    return hash;
}

static stack_id intern_callers(struct stack_cache *cache, struct store *store,
                               const struct sample *sample, identity hash)
{
    const struct frame *callers = sample->frames + 1;
    size_t count = sample->depth - 1;
    size_t tid = (size_t)label_values_get(&sample->task->labels, LABEL_TID).number;
    struct stack_cache_call **recent = &cache->recent[tid % countof(cache->recent)];
    if (count <= UNCACHED_DEPTH_MAX)
        return intern_frames(recent, store, callers, count);

    struct stack_cache_bucket *bucket = &cache->buckets[hash % BUCKET_COUNT];
    stack_id stack = ID_NONE;
    for (size_t way = 0; way < WAY_COUNT; way++)
        stack = bucket->hashes[way] == hash ? bucket->stacks[way] : stack;
    if (stack != ID_NONE)
        return stack;
    memmove(bucket->hashes + 1, bucket->hashes, (WAY_COUNT - 1) * sizeof *bucket->hashes);
    memmove(bucket->stacks + 1, bucket->stacks, (WAY_COUNT - 1) * sizeof *bucket->stacks);
    bucket->hashes[0] = hash;
    return bucket->stacks[0] = intern_frames(recent, store, callers, count);
}

struct stack_node stack_cache_intern_callers(struct stack_cache *cache, struct store *store,
                                             const struct sample *sample, identity hash)
{
    frame_id leaf = store_intern_frame(store, sample->frames[0]);
    return (struct stack_node){
        sample->depth == 1 ? ID_NONE : intern_callers(cache, store, sample, hash), leaf};
}

void stack_cache_deinit(struct stack_cache *cache)
{
    free(cache->buckets);
    cache->buckets = nullptr;
    for (size_t i = 0; i < countof(cache->recent); i++)
        arrfree(cache->recent[i]);
}
