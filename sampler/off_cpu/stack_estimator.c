#include "sampler/off_cpu/stack_estimator.h"

#include "symbols/object.h"

#include <math.h>

static constexpr int SHORTEST_OCTAVE = 10; // A microsecond.
static constexpr int PROBED_OCTAVE = 20;   // A millisecond.
static constexpr int OCTAVE_DISTANCE_MAX = 2;
static constexpr int ATTRIBUTION_DIVISOR = 16;

// Adjacent frames usually share an object, so each run of them holds one reference.
static bool starts_run(const struct frame *frames, size_t index)
{
    return index == 0 || frames[index].object != frames[index - 1].object;
}

void retained_stack_clear(struct retained_stack *retained)
{
    for (size_t i = 0; i < arrlenu(retained->frames); i++) {
        if (starts_run(retained->frames, i))
            object_unref(retained->frames[i].object);
    }
    arrclear(retained->frames);
}

void retained_stack_set(struct retained_stack *retained, struct stack_view stack)
{
    retained_stack_clear(retained);
    for (size_t i = 0; i < stack.depth; i++) {
        arrput(retained->frames, stack.frames[i]);
        if (starts_run(stack.frames, i))
            object_ref(stack.frames[i].object);
    }
}

void retained_stack_deinit(struct retained_stack *retained)
{
    retained_stack_clear(retained);
    arrfree(retained->frames);
}

// The waits of one state whose lengths lie within a factor of two.
struct stack_estimator_bucket {
    int octave;
    struct stack_estimator_wait wait;
    nanos deadline;              // When `wait` is emitted even without a stack.
    struct retained_stack stack; // The latest.
};

void stack_estimator_deinit(struct stack_estimator *estimator)
{
    for (size_t i = 0; i < arrlenu(estimator->buckets); i++)
        retained_stack_deinit(&estimator->buckets[i].stack);
    arrfree(estimator->buckets);
}

static struct stack_estimator_bucket *get_bucket(struct stack_estimator *estimator,
                                                 enum task_state state, nanos length)
{
    int octave = 63 - __builtin_clzll((uint64_t)length | 1 << SHORTEST_OCTAVE);
    for (size_t i = 0; i < arrlenu(estimator->buckets); i++) {
        struct stack_estimator_bucket *bucket = &estimator->buckets[i];
        if (bucket->octave == octave && bucket->wait.state == state)
            return bucket;
    }
    arrput(estimator->buckets,
           ((struct stack_estimator_bucket){.octave = octave, .wait.state = state}));
    return &arrlast(estimator->buckets);
}

void stack_estimator_add_wait(struct stack_estimator *estimator, struct stack_estimator_wait wait,
                              nanos length, nanos time)
{
    struct stack_estimator_bucket *bucket = get_bucket(estimator, wait.state, length);
    if (!bucket->deadline)
        bucket->deadline = time + STACK_ESTIMATOR_TIMEOUT;
    bucket->wait.time += wait.time;
    bucket->wait.count += wait.count;
}

static void emit_wait(struct stack_estimator_bucket *bucket, double share, struct stack_view stack,
                      struct stack_estimator_sink *sink)
{
    struct stack_estimator_wait part = bucket->wait;
    if (share < 1) {
        part.time = (nanos)((double)part.time * share);
        part.count = (uint32_t)(part.count * share);
    }
    bucket->wait.time -= part.time;
    bucket->wait.count -= part.count;
    if (part.time || part.count)
        sink->emit_wait(sink, part, stack);
}

// Each sampled wait receives a share of the pending time in proportion to its length. The shares
// are small, so that the result does not depend on the order of long and short waits.
void stack_estimator_add_stack(struct stack_estimator *estimator, enum task_state state,
                               nanos length, struct stack_view stack,
                               struct stack_estimator_sink *sink)
{
    struct stack_estimator_bucket *bucket = get_bucket(estimator, state, length);
    emit_wait(bucket, ldexp((double)length, -bucket->octave) / ATTRIBUTION_DIVISOR, stack, sink);
    retained_stack_set(&bucket->stack, stack);
}

bool stack_estimator_needs_probe(const struct stack_estimator *estimator)
{
    for (size_t i = 0; i < arrlenu(estimator->buckets); i++) {
        const struct stack_estimator_bucket *bucket = &estimator->buckets[i];
        if (bucket->wait.time && bucket->wait.state == STATE_SLEEPING &&
            bucket->octave >= PROBED_OCTAVE && retained_stack_is_empty(bucket->stack))
            return true;
    }
    return false;
}

static struct stack_view find_nearest_stack(const struct stack_estimator *estimator,
                                            const struct stack_estimator_bucket *bucket)
{
    struct stack_view nearest = {0};
    int minimum_distance = OCTAVE_DISTANCE_MAX + 1;
    for (size_t i = 0; i < arrlenu(estimator->buckets); i++) {
        const struct stack_estimator_bucket *other = &estimator->buckets[i];
        int distance = abs(other->octave - bucket->octave);
        if (other->wait.state == bucket->wait.state && distance < minimum_distance &&
            !retained_stack_is_empty(other->stack)) {
            nearest = retained_stack_get_view(other->stack);
            minimum_distance = distance;
        }
    }
    return nearest;
}

void stack_estimator_flush(struct stack_estimator *estimator, nanos time,
                           struct stack_estimator_sink *sink)
{
    for (size_t i = 0; i < arrlenu(estimator->buckets); i++) {
        struct stack_estimator_bucket *bucket = &estimator->buckets[i];
        if (!retained_stack_is_empty(bucket->stack) || time >= bucket->deadline)
            emit_wait(bucket, 1, find_nearest_stack(estimator, bucket), sink);
    }
}
