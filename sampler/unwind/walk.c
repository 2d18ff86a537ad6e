#include "sampler/unwind/walk.h"

#include "base/alloc.h"
#include "symbols/object.h"

static constexpr size_t CACHE_LINE = 64;
static constexpr size_t PREFETCH_DISTANCE = 1024;

const struct unwind_location *walk_fill_location(const struct unwind_walk *walk,
                                                 struct unwind_location *location,
                                                 run_address address)
{
    const struct mapping *mapping = maps_find(walk->input->maps, address);
    if (!mapping)
        return nullptr;
    *location = (struct unwind_location){.maps_version = walk->maps_version, .address = address};
    if (mapping->is_jit)
        return location;
    struct object *object = location->object = mapping->object;
    location->offset = address - mapping->start + mapping->offset;
    if (object && walk->cursor.abi && object_get_info(object)->kind == OBJECT_FILE)
        location->rule =
            rule_cache_get_rule(walk->rules, walk_get_frame(location), walk->cursor.abi);
    else
        location->rule.is_unreadable = true;
    return location;
}

// aarch64 signs a return address in the bits above the address space, whose size is not recorded.
const struct unwind_location *walk_find_signed_caller(const struct unwind_walk *walk,
                                                      run_address return_address)
{
    static const uint8_t address_bits[] = {48, 47, 42, 39};
    const struct unwind_abi *abi = walk->cursor.abi;
    const struct unwind_location *location = nullptr;
    if (abi && abi->machine == MACHINE_AARCH64)
        for (size_t i = 0; i < countof(address_bits) && !location; i++)
            location =
                walk_find_location(walk, (return_address & ((1ULL << address_bits[i]) - 1)) - 1);
    return location;
}

struct unwind_call walk_get_call(const struct unwind_walk *walk,
                                 const struct unwind_location *caller)
{
    if (!caller || !caller->object)
        return (struct unwind_call){0};
    return rule_cache_get_call(walk->rules, walk_get_frame(caller), walk->cursor.abi);
}

bool walk_find_callee(const struct unwind_walk *walk, run_address return_address,
                      file_offset *start)
{
    const struct unwind_location *caller = walk_find_caller(walk, return_address);
    if (!caller || caller->object != walk->location.object)
        return false;
    struct unwind_call call = walk_get_call(walk, caller);
    *start = call.target;
    return call.is_direct;
}

bool walk_call_hook(struct unwind_walk *walk, struct unwind_cursor *cursor)
{
    struct unwind_hook *hook = walk->input->hook;
    size_t index = walk->depth - 1;
    size_t count = hook ? hook->step(hook, cursor, walk->is_interrupted, walk->frames + index,
                                     walk->capacity - index)
                        : 0;
    walk->depth = index + MAX(count, 1);
    return count;
}

void walk_describe_frame(struct unwind_walk *walk, run_address pc)
{
    if (!walk->input->hook || !walk->cursor.abi || walk->location.rule.kind != RULE_NONE)
        return;
    struct unwind_cursor cursor = {.abi = walk->cursor.abi};
    cursor_set_register(&cursor, cursor.abi->pc, pc);
    walk_call_hook(walk, &cursor);
}

// The word at `offset` from the CFA, or `value` if `offset` is 0. Branch-free.
static inline uint64_t read_saved_word(const uint8_t *at_cfa, int32_t offset, uint64_t value)
{
    uint64_t word;
    memcpy(&word, at_cfa + (offset ? offset : -8), sizeof word);
    return offset ? word : value;
}

void walk_push_plain_callers(struct unwind_walk *walk)
{
    struct unwind_cursor *cursor = &walk->cursor;
    const struct unwind_abi *abi = cursor->abi;
    unwind_register_set needed = UNWIND_REGISTER_BIT(abi->sp) | UNWIND_REGISTER_BIT(abi->fp);
    if ((cursor->known & needed) != needed)
        return;
    uint64_t sp = cursor->registers[abi->sp], fp = cursor->registers[abi->fp];
    uint64_t extra = cursor->registers[abi->extra], pc = 0;
    const struct bytes stack = cursor->stack;
    const run_address start = cursor->stack_start;
    const struct unwind_location *location = &walk->location;
    struct unwound_frame *next = walk->frames + walk->depth;
    const struct unwound_frame *end = walk->frames + walk->capacity;
    uint32_t changed = 0;

    // Each load depends on the previous one, and another CPU wrote the stack: it is not in cache.
    for (size_t fetched = sp - start; location->rule.is_plain && next < end;) {
        const struct unwind_rule rule = location->rule;
        run_address cfa = (rule.cfa_register == abi->fp ? fp : sp) + rule.cfa_offset;
        int32_t lowest = MIN(rule.offsets[RULE_SAVED_PC],
                             MIN(rule.offsets[RULE_SAVED_FP], rule.offsets[RULE_SAVED_EXTRA]));
        size_t used = cfa - start;
        if (cfa <= sp || used > stack.size || used < (size_t)-(int64_t)lowest)
            break;
        for (; fetched < MIN(used + PREFETCH_DISTANCE, stack.size); fetched += CACHE_LINE)
            __builtin_prefetch(stack.data + fetched);
        const uint8_t *at_cfa = stack.data + used;
        run_address return_address = read_saved_word(at_cfa, rule.offsets[RULE_SAVED_PC], 0);
        run_address address = location->address;
        location = walk_find_caller(walk, return_address);
        if (!location || !location->object || location->rule.is_signal) {
            location = walk_find_location(walk, address);
            break;
        }
        *next++ = (struct unwound_frame){walk_get_frame(location), cfa};
        pc = return_address;
        sp = cfa;
        fp = read_saved_word(at_cfa, rule.offsets[RULE_SAVED_FP], fp);
        extra = read_saved_word(at_cfa, rule.offsets[RULE_SAVED_EXTRA], extra);
        changed |= rule.changed;
    }
    if (!pc)
        return;
    walk->location = *location;
    bool has_extra = !abi->has_link_register &&
                     (cursor_has_register(cursor, abi->extra) || changed >> abi->extra & 1);
    cursor->known &= ~(changed | UNWIND_REGISTER_BIT(abi->extra));
    if (has_extra)
        cursor_set_register(cursor, abi->extra, extra);
    cursor_set_register(cursor, abi->fp, fp);
    cursor_set_register(cursor, abi->sp, sp);
    cursor_set_register(cursor, abi->pc, pc);
    walk->depth = next - walk->frames;
    walk->is_interrupted = false;
}
