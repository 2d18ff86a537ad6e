// The state of unwinding one stack, shared by all step methods.
#pragma once

#include "sampler/collector/maps/maps.h"
#include "sampler/unwind/live_code.h"
#include "sampler/unwind/rule_cache.h"
#include "sampler/unwind/types.h"

// The cached object and rule for one address in one process. It fills one cache line.
struct unwind_location {
    alignas(64) uint64_t maps_version;
    run_address address;
    struct object *object; // nullptr for JIT code, whose frames depend on the time.
    file_offset offset;
    struct unwind_rule rule;
};

static_assert(sizeof(struct unwind_location) == 64);

static inline struct frame walk_get_frame(const struct unwind_location *location)
{
    return (struct frame){.object = location->object, .offset = location->offset};
}

constexpr int WALK_LOCATION_BITS = 12;

struct unwind_walk {
    struct unwind_location location; // Of the latest frame. A copy, because lookups evict entries.
    const struct unwind_input *input;
    struct unwind_location *locations; // A direct-mapped cache of 1 << WALK_LOCATION_BITS entries.
    struct unwind_rule_cache *rules;
    struct live_code *live_code;
    uint64_t maps_version;
    struct unwind_cursor cursor;
    struct unwind_stack_usage usage;
    run_address first_fp; // Where the kernel's chain starts.
    bool is_interrupted; // The latest frame was stopped at an arbitrary instruction, not in a call.
    struct unwound_frame *frames;
    size_t depth, capacity;
};

const struct unwind_location *walk_fill_location(const struct unwind_walk *walk,
                                                 struct unwind_location *location,
                                                 run_address address);

static inline struct unwind_location *walk_get_cache_entry(const struct unwind_walk *walk,
                                                           run_address address)
{
    uint64_t hash = (address + (walk->maps_version << 20)) * 0x9e3779b97f4a7c15;
    return &walk->locations[hash >> (64 - WALK_LOCATION_BITS)];
}

// nullptr if no code is mapped at the address.
static inline const struct unwind_location *walk_find_location(const struct unwind_walk *walk,
                                                               run_address address)
{
    struct unwind_location *location = walk_get_cache_entry(walk, address);
    if (location->address == address && location->maps_version == walk->maps_version)
        return location;
    return walk_fill_location(walk, location, address);
}

const struct unwind_location *walk_find_signed_caller(const struct unwind_walk *walk,
                                                      run_address return_address);

// The location of the call instruction that precedes `return_address`.
static inline const struct unwind_location *walk_find_caller(const struct unwind_walk *walk,
                                                             run_address return_address)
{
    const struct unwind_location *location = walk_find_location(walk, return_address - 1);
    return location ? location : walk_find_signed_caller(walk, return_address);
}

// The instruction at `caller`. It is no call if `caller` is nullptr or in JIT code.
struct unwind_call walk_get_call(const struct unwind_walk *walk,
                                 const struct unwind_location *caller);

// Sets `start` to the target of the call before `return_address`, if that is a direct call within
// the object of the latest frame.
bool walk_find_callee(const struct unwind_walk *walk, run_address return_address,
                      file_offset *start);

// Returns false if the stack is at its capacity.
static inline bool walk_push_frame(struct unwind_walk *walk, const struct unwind_location *location,
                                   run_address stack_pointer)
{
    if (walk->depth == walk->capacity)
        return false;
    walk->location = *location;
    walk->frames[walk->depth++] = (struct unwound_frame){
        location->object ? walk_get_frame(location)
                         : maps_get_frame(walk->input->maps, location->address, walk->input->time),
        stack_pointer};
    return true;
}

// Lets the input's hook replace the latest frame and move `cursor` to its caller.
bool walk_call_hook(struct unwind_walk *walk, struct unwind_cursor *cursor);

// Lets the hook replace the latest frame, of which only `pc` is known.
void walk_describe_frame(struct unwind_walk *walk, run_address pc);

// The fast path, where nearly all unwinding time is spent: equivalent to rule_apply, repeated for
// as long as the rules are plain.
void walk_push_plain_callers(struct unwind_walk *walk);
