#include "sampler/unwind/symbolic_state.h"

#include "base/alloc.h"

static constexpr int32_t OFFSET_MAX = 1 << 28;

static struct symbolic_value make_initial_value(unwind_register index)
{
    return (struct symbolic_value){SYMBOLIC_SUM, .base = index};
}

static bool are_equal(struct symbolic_value a, struct symbolic_value b)
{
    return a.kind != SYMBOLIC_UNKNOWN && a.kind == b.kind && a.base == b.base &&
           a.offset == b.offset && a.addend == b.addend;
}

static bool is_relative_to(struct symbolic_value value, unwind_register base)
{
    return value.kind == SYMBOLIC_SUM && value.base == base;
}

static struct symbolic_value add_offset(struct symbolic_value value, int32_t offset)
{
    int32_t *term = value.kind == SYMBOLIC_LOADED ? &value.addend : &value.offset;
    int64_t sum = (int64_t)*term + offset;
    *term = (int32_t)sum;
    return llabs(sum) < OFFSET_MAX ? value : (struct symbolic_value){};
}

void symbolic_state_init(struct symbolic_state *state, const struct unwind_abi *abi)
{
    *state = (struct symbolic_state){.abi = abi};
    for (unwind_register index = 0; index < abi->pc; index++)
        state->registers[index] = make_initial_value(index);
}

// Returns `store_count` if nothing was stored at `address`.
static size_t find_store(const struct symbolic_state *state, struct symbolic_value address)
{
    size_t index = 0;
    while (index < state->store_count && !are_equal(state->stores[index].address, address))
        index++;
    return index;
}

static struct symbolic_value load_value(const struct symbolic_state *state,
                                        struct symbolic_value address)
{
    size_t index = find_store(state, address);
    if (index < state->store_count)
        return state->stores[index].value;
    if (address.kind != SYMBOLIC_SUM || (address.base == state->abi->sp && address.offset < 0))
        return (struct symbolic_value){};
    address.kind = SYMBOLIC_LOADED;
    return address;
}

static void store_register(struct symbolic_state *state, struct symbolic_value address,
                           unwind_register operand)
{
    const struct unwind_abi *abi = state->abi;
    struct symbolic_value value = state->registers[operand];
    size_t index = find_store(state, address);
    // A realigned frame saves its CFA in the prologue. Later stack addresses are those of locals.
    bool is_relevant = operand == abi->fp || operand == abi->extra ||
                       (is_relative_to(value, abi->sp) && index < countof(state->stores) / 2);
    if (index == state->store_count) {
        if (!is_relevant || address.kind != SYMBOLIC_SUM || index == countof(state->stores))
            return;
        state->store_count++;
    }
    state->stores[index] = (struct symbolic_store){address, value};
}

static void clobber_registers(struct symbolic_state *state, uint32_t registers)
{
    for (; registers; registers &= registers - 1)
        state->registers[__builtin_ctz(registers)] = (struct symbolic_value){};
}

void symbolic_state_apply_effect(struct symbolic_state *state, const struct stack_effect *effect)
{
    for (size_t i = 0; i < effect->transfer_count; i++) {
        struct stack_transfer transfer = effect->transfers[i];
        struct symbolic_value address =
            add_offset(state->registers[transfer.base], transfer.offset);
        struct symbolic_value *operand = &state->registers[transfer.operand];
        if (transfer.kind == STACK_TRANSFER_STORE)
            store_register(state, address, transfer.operand);
        else
            *operand = transfer.kind == STACK_TRANSFER_LOAD ? load_value(state, address) : address;
    }
    clobber_registers(state, effect->clobbered);
}

void symbolic_state_apply_call(struct symbolic_state *state)
{
    const struct unwind_abi *abi = state->abi;
    clobber_registers(
        state, ~(1U << abi->sp | 1U << abi->fp | (abi->has_link_register ? 0 : 1U << abi->extra)));
}

bool symbolic_state_get_stack_offset(const struct symbolic_state *state, int32_t *offset)
{
    *offset = state->registers[state->abi->sp].offset;
    return is_relative_to(state->registers[state->abi->sp], state->abi->sp);
}

// Only the registers that rules restore keep their values.
static struct unwind_rule make_rule(unwind_register cfa_register, int32_t cfa_offset)
{
    return (struct unwind_rule){
        .kind = RULE_COMPACT,
        .cfa_register = cfa_register,
        .cfa_offset = cfa_offset,
        .changed = UINT32_MAX,
        .bases = {RULE_BASE_NOT_SAVED, RULE_BASE_NOT_SAVED, RULE_BASE_NOT_SAVED},
    };
}

static void set_cfa_slot(struct unwind_rule *rule, enum unwind_saved_register saved, int32_t offset)
{
    rule->bases[saved] = RULE_BASE_CFA;
    rule->offsets[saved] = offset;
}

// Describes where the value that register `index` has at the return was at the start.
static bool describe_restored_register(const struct symbolic_state *state, unwind_register index,
                                       enum unwind_saved_register saved, struct unwind_rule *rule)
{
    struct symbolic_value value = state->registers[index];
    if (value.kind != SYMBOLIC_LOADED || value.addend)
        return are_equal(value, make_initial_value(index));
    rule->bases[saved] = value.base;
    rule->offsets[saved] = value.offset;
    if (value.base == rule->cfa_register && !rule->cfa_is_loaded)
        set_cfa_slot(rule, saved, value.offset - rule->cfa_offset);
    return rule->bases[saved] != RULE_BASE_CFA || rule->offsets[saved] < 0;
}

bool symbolic_state_make_initial_rule(const struct symbolic_state *state, struct unwind_rule *rule)
{
    const struct unwind_abi *abi = state->abi;
    struct symbolic_value sp = state->registers[abi->sp];
    struct symbolic_value cfa = add_offset(sp, abi_get_pushed_size(abi));
    if (cfa.kind == SYMBOLIC_UNKNOWN || (is_relative_to(sp, abi->sp) && sp.offset < 0))
        return false;
    *rule = make_rule(cfa.base, cfa.offset);
    rule->cfa_is_loaded = cfa.kind == SYMBOLIC_LOADED;
    rule->cfa_addend = cfa.addend;
    if (!describe_restored_register(state, abi->fp, RULE_SAVED_FP, rule))
        return false;
    if (abi->has_link_register)
        return describe_restored_register(state, abi->extra, RULE_SAVED_PC, rule);
    set_cfa_slot(rule, RULE_SAVED_PC, -abi->word_size);
    describe_restored_register(state, abi->extra, RULE_SAVED_EXTRA, rule); // JITs may clobber it.
    return find_store(state, sp) == state->store_count;
}

// Describes where the value that register `index` had at the entry is now.
static bool describe_saved_register(const struct symbolic_state *state, unwind_register index,
                                    enum unwind_saved_register saved, struct unwind_rule *rule)
{
    for (size_t i = 0; i < state->store_count; i++) {
        struct symbolic_store store = state->stores[i];
        if (are_equal(store.value, make_initial_value(index)) &&
            is_relative_to(store.address, state->abi->sp)) {
            set_cfa_slot(rule, saved, store.address.offset - abi_get_pushed_size(state->abi));
            return true;
        }
    }
    return are_equal(state->registers[index], make_initial_value(index));
}

bool symbolic_state_make_final_rule(const struct symbolic_state *state, struct unwind_rule *rule)
{
    const struct unwind_abi *abi = state->abi;
    // Another path may have called alloca, so a frame pointer is preferred.
    bool has_record =
        are_equal(load_value(state, state->registers[abi->fp]), make_initial_value(abi->fp));
    unwind_register base = has_record ? abi->fp : abi->sp;
    *rule = make_rule(base, abi_get_pushed_size(abi) - state->registers[base].offset);
    if (!is_relative_to(state->registers[base], abi->sp) ||
        !describe_saved_register(state, abi->fp, RULE_SAVED_FP, rule))
        return false;
    if (abi->has_link_register)
        return describe_saved_register(state, abi->extra, RULE_SAVED_PC, rule);
    set_cfa_slot(rule, RULE_SAVED_PC, -abi->word_size);
    return describe_saved_register(state, abi->extra, RULE_SAVED_EXTRA, rule);
}
