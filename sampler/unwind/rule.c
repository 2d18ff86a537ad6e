#include "sampler/unwind/rule.h"

#include "base/alloc.h"
#include "sampler/unwind/tables.h"

#include <dwarf.h>

static constexpr elf_address ENTRY_CODE_SIZE = 96; // ld.so's _start with _dl_start_user.
// glibc's functions that call main and a thread's function have no exported names. They lie
// within these distances of __libc_start_main, and just before pthread_create.
static constexpr elf_address START_MAIN_DISTANCE_MAX = 0xc0;
static constexpr elf_address START_THREAD_DISTANCE_MAX = 0x400;

struct rule_expression {
    Dwarf_Op *ops;
    size_t count;
    Dwarf_Op storage[3];
};

// False if the table cannot be read. `ops` is nullptr where the register has kept its value.
static bool describe_register(Dwarf_Frame *row, int index, struct rule_expression *out)
{
    return dwarf_frame_register(row, index, out->storage, &out->ops, &out->count) == 0;
}

static bool narrow_to_int32(Dwarf_Word value, int32_t *out)
{
    *out = (int32_t)value;
    return *out == (int64_t)value;
}

static bool reduce_sum(const Dwarf_Op *op, const struct unwind_abi *abi, uint8_t *base,
                       int32_t *offset)
{
    if (op->atom == DW_OP_bregx && op->number < abi->pc) {
        *base = op->number;
        return narrow_to_int32(op->number2, offset);
    }
    *base = op->atom - DW_OP_breg0;
    return op->atom >= DW_OP_breg0 && *base < abi->pc && narrow_to_int32(op->number, offset);
}

static bool reduce_cfa(Dwarf_Frame *row, const struct unwind_abi *abi, struct unwind_rule *rule)
{
    Dwarf_Op *ops;
    size_t count;
    if (dwarf_frame_cfa(row, &ops, &count) != 0 || count < 1 || count > 3 ||
        !reduce_sum(&ops[0], abi, &rule->cfa_register, &rule->cfa_offset))
        return false;
    rule->cfa_is_loaded = count > 1;
    if (count > 1 && ops[1].atom != DW_OP_deref)
        return false;
    return count < 3 ||
           (ops[2].atom == DW_OP_plus_uconst && narrow_to_int32(ops[2].number, &rule->cfa_addend));
}

// libdw calls some untouched registers undefined, so that too counts as not saved.
static bool reduce_saved(Dwarf_Frame *row, const struct unwind_abi *abi, int index,
                         enum unwind_saved_register saved, struct unwind_rule *rule)
{
    struct rule_expression expression;
    if (!describe_register(row, index, &expression))
        return false;
    rule->bases[saved] = expression.count ? RULE_BASE_CFA : RULE_BASE_NOT_SAVED;
    if (!expression.count)
        return true;
    if (expression.count > 2 || expression.ops[0].atom != DW_OP_call_frame_cfa)
        return false;
    if (expression.count == 1)
        return true;
    if (expression.ops[1].atom == DW_OP_plus_uconst)
        return narrow_to_int32(expression.ops[1].number, &rule->offsets[saved]);
    return reduce_sum(&expression.ops[1], abi, &rule->bases[saved], &rule->offsets[saved]);
}

static bool is_sp_cfa(Dwarf_Frame *row, const struct unwind_abi *abi)
{
    struct rule_expression sp;
    return describe_register(row, abi->sp, &sp) &&
           (!sp.count || (sp.count == 2 && sp.ops[0].atom == DW_OP_call_frame_cfa &&
                          sp.ops[1].atom == DW_OP_stack_value));
}

static uint32_t find_changed_registers(Dwarf_Frame *row, const struct unwind_abi *abi)
{
    uint32_t changed = 0;
    struct rule_expression expression;
    for (int index = 0; index < abi->pc; index++)
        if (!describe_register(row, index, &expression) || expression.count)
            changed |= 1U << index;
    return changed;
}

static bool has_record(const struct unwind_rule *rule, const struct unwind_abi *abi)
{
    if (rule->bases[RULE_SAVED_FP] == abi->fp) // A realigned frame.
        return rule->offsets[RULE_SAVED_FP] == 0;
    bool is_pair =
        rule->bases[RULE_SAVED_FP] == RULE_BASE_CFA &&
        rule->bases[RULE_SAVED_PC] == RULE_BASE_CFA &&
        rule->offsets[RULE_SAVED_PC] == (int64_t)rule->offsets[RULE_SAVED_FP] + abi->word_size;
    // On aarch64 the CFA stays relative to the stack pointer in a function that has a record.
    return is_pair && (abi->has_link_register ||
                       (rule->cfa_register == abi->fp && !rule->cfa_is_loaded &&
                        (int64_t)rule->cfa_offset + rule->offsets[RULE_SAVED_FP] == 0));
}

static bool is_plain(const struct unwind_rule *rule, const struct unwind_abi *abi)
{
    for (int saved = 0; saved < RULE_SAVED_COUNT; saved++)
        if (rule->bases[saved] == RULE_BASE_CFA
                ? rule->offsets[saved] > -8
                : rule->bases[saved] != RULE_BASE_NOT_SAVED || saved == RULE_SAVED_PC)
            return false;
    return abi->word_size == 8 && !rule->is_signal && !rule->cfa_is_loaded &&
           (rule->cfa_register == abi->sp || rule->cfa_register == abi->fp);
}

// libunwind would raise SIGFPE on INT64_MIN / -1.
static bool has_division(const Dwarf_Op *ops, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (ops[i].atom == DW_OP_div || ops[i].atom == DW_OP_mod)
            return true;
    return false;
}

static bool is_safe_for_libunwind(Dwarf_Frame *row, const struct unwind_abi *abi)
{
    struct rule_expression expression;
    if (dwarf_frame_cfa(row, &expression.ops, &expression.count) != 0 ||
        has_division(expression.ops, expression.count))
        return false;
    for (int index = 0; index <= abi->pc; index++)
        if (!describe_register(row, index, &expression) ||
            has_division(expression.ops, expression.count))
            return false;
    return true;
}

static struct unwind_rule reduce_row(Dwarf_Frame *row, const struct unwind_abi *abi)
{
    bool is_signal = false;
    int column = dwarf_frame_info(row, nullptr, nullptr, &is_signal);
    struct rule_expression caller;
    if (column < 0 || column > abi->pc || !describe_register(row, column, &caller))
        return (struct unwind_rule){.kind = RULE_NONE};
    if (!caller.count && caller.ops)
        return (struct unwind_rule){.kind = RULE_ROOT};

    struct unwind_rule rule = {.kind = RULE_COMPACT, .is_signal = is_signal};
    if (!reduce_cfa(row, abi, &rule) || !(is_signal || is_sp_cfa(row, abi)) ||
        !reduce_saved(row, abi, column, RULE_SAVED_PC, &rule) ||
        !reduce_saved(row, abi, abi->fp, RULE_SAVED_FP, &rule) ||
        !reduce_saved(row, abi, abi->extra, RULE_SAVED_EXTRA, &rule) ||
        !(caller.count || (abi->has_link_register && column == abi->extra))) {
        enum unwind_rule_kind kind = is_safe_for_libunwind(row, abi) ? RULE_COMPLEX : RULE_NONE;
        return (struct unwind_rule){.kind = kind, .is_signal = is_signal};
    }
    rule.changed = find_changed_registers(row, abi);
    rule.is_plain = is_plain(&rule, abi);
    rule.has_record = !is_signal && has_record(&rule, abi);
    return rule;
}

// The entry points of ld.so and of musl's programs have no table to say that they are roots.
static bool is_entry_point(const struct unwind_tables *tables, elf_address address)
{
    elf_address entry = tables->file.header.e_entry;
    if (!entry || tables->is_go || address - entry >= ENTRY_CODE_SIZE)
        return false;
    for (elf_address before = entry; before < address; before += 4) {
        AUTO_FREE Dwarf_Frame *row = tables_find_row(tables, before);
        if (row)
            return false;
    }
    return true;
}

static bool is_start_function(const struct unwind_tables *tables, elf_address address)
{
    return (tables->start_main &&
            address - tables->start_main + START_MAIN_DISTANCE_MAX < 2 * START_MAIN_DISTANCE_MAX) ||
           (tables->create_thread && tables->create_thread - address < START_THREAD_DISTANCE_MAX);
}

struct unwind_rule rule_decode(const struct unwind_tables *tables, const struct unwind_abi *abi,
                               elf_address address)
{
    AUTO_FREE Dwarf_Frame *row = tables_find_row(tables, address);
    struct unwind_rule rule = {.kind = RULE_NONE,
                               .is_go = tables->is_go,
                               .is_unreadable = !tables->file.elf || tables->lazy.has_failed};
    if (row)
        rule = reduce_row(row, abi);
    else if (is_entry_point(tables, address))
        rule.kind = RULE_ROOT;
    rule.is_frameless = !row && tables_is_go_frameless(tables, address);
    rule.is_morestack = address >= tables->go_morestack.start && address < tables->go_morestack.end;
    rule.is_start = is_start_function(tables, address);
    return rule;
}

struct unwind_rule rule_make_sigreturn(const struct unwind_abi *abi)
{
    // The offsets of the saved registers in the kernel's rt_sigframe. On aarch64 they follow a
    // siginfo and the start of a ucontext; on x86-64 the ucontext comes first.
    static const struct sigframe_layout {
        int32_t sp, pc, fp, extra;
    } AARCH64 = {560, 568, 544, 552}, X86_64 = {160, 168, 120, 128};
    const struct sigframe_layout *layout = abi->machine == MACHINE_AARCH64 ? &AARCH64 : &X86_64;
    return (struct unwind_rule){
        .kind = RULE_COMPACT,
        .is_signal = true,
        .cfa_is_loaded = true,
        .cfa_register = abi->sp,
        .cfa_offset = layout->sp,
        .bases = {abi->sp, abi->sp, abi->sp},
        .offsets = {[RULE_SAVED_PC] = layout->pc,
                    [RULE_SAVED_FP] = layout->fp,
                    [RULE_SAVED_EXTRA] = layout->extra},
        .changed = UINT32_MAX,
    };
}
