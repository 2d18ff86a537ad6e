// Unwind rules: a compact form of the CFI row for one address.
#pragma once

#include "sampler/unwind/cursor.h"

struct unwind_tables;

enum unwind_rule_kind : uint8_t {
    RULE_NONE,    // No table covers the address: only a frame pointer can help.
    RULE_COMPACT, // struct unwind_rule holds the complete row.
    RULE_COMPLEX, // The row has other expressions: libunwind applies it.
    RULE_ROOT,    // A thread starts here.
};

enum unwind_saved_register { RULE_SAVED_PC, RULE_SAVED_FP, RULE_SAVED_EXTRA, RULE_SAVED_COUNT };

// A saved register lies at an offset from a register, or has one of these as its base.
constexpr uint8_t RULE_BASE_CFA = UNWIND_REGISTER_COUNT;
constexpr uint8_t RULE_BASE_NOT_SAVED = RULE_BASE_CFA + 1;

// The CFA, or canonical frame address, is the caller's stack pointer.
struct unwind_rule {
    int32_t cfa_offset;
    int32_t cfa_addend; // With `cfa_is_loaded`, the CFA is *(register + offset) + addend.
    int32_t offsets[RULE_SAVED_COUNT];
    uint32_t changed; // The registers that no longer hold the caller's values.
    uint8_t bases[RULE_SAVED_COUNT];
    unwind_register cfa_register;
    enum unwind_rule_kind kind;
    bool cfa_is_loaded : 1;
    bool is_signal : 1;  // The caller was interrupted, and made no call.
    bool has_record : 1; // The frame pointer points at this frame's own record.
    bool is_start : 1;   // In glibc's function that calls main, or a thread's function.
    bool is_go : 1;
    bool is_morestack : 1; // In Go's function of that name.
    // The common case on 64-bit machines: the CFA is an offset from the stack or frame pointer, and
    // the return address and other saved registers lie below it.
    bool is_plain : 1;
    // There is no table. If the function is interrupted here, its return address is at `cfa_offset`
    // from the stack pointer, or in the link register.
    bool is_frameless : 1;
    bool is_unreadable : 1; // The file cannot be read.
};

struct unwind_rule rule_decode(const struct unwind_tables *tables, const struct unwind_abi *abi,
                               elf_address address);

// For a return from a signal handler that has no table: on aarch64, and in musl.
struct unwind_rule rule_make_sigreturn(const struct unwind_abi *abi);

static inline bool rule_find_cfa(const struct unwind_rule *rule, const struct unwind_cursor *cursor,
                                 run_address *cfa)
{
    if (cursor_has_register(cursor, rule->cfa_register)) {
        *cfa = cursor->registers[rule->cfa_register] + rule->cfa_offset;
        if (!rule->cfa_is_loaded)
            return true;
        bool is_read = cursor_read_word(cursor, *cfa, cfa);
        *cfa += rule->cfa_addend;
        return is_read;
    }
    // An aarch64 frame record does not give the caller's stack pointer, but the next one does.
    *cfa = cursor->registers[cursor->abi->fp] - rule->offsets[RULE_SAVED_FP];
    return rule->has_record && rule->bases[RULE_SAVED_FP] == RULE_BASE_CFA &&
           cursor_has_register(cursor, cursor->abi->fp);
}

// Finds the caller's value of one register, which is `index` in this frame.
static inline bool rule_recover_register(const struct unwind_rule *rule,
                                         const struct unwind_cursor *cursor, run_address cfa,
                                         enum unwind_saved_register saved, unwind_register index,
                                         uint64_t *value)
{
    uint8_t base = rule->bases[saved];
    if (base != RULE_BASE_NOT_SAVED) {
        if (base != RULE_BASE_CFA && !cursor_has_register(cursor, base))
            return false;
        run_address slot =
            (base == RULE_BASE_CFA ? cfa : cursor->registers[base]) + rule->offsets[saved];
        // In an epilogue, tables still point at the slot of a register that has been popped.
        if (slot >= cursor->stack_start || cfa < cursor->stack_start || saved == RULE_SAVED_PC)
            return cursor_read_word(cursor, slot, value);
    }
    *value = cursor->registers[index];
    return cursor_has_register(cursor, index);
}

// Moves the cursor to the caller by a compact rule. On failure it is unchanged.
static inline bool rule_apply(const struct unwind_rule *rule, struct unwind_cursor *cursor)
{
    const struct unwind_abi *abi = cursor->abi;
    run_address cfa;
    uint64_t pc;
    if (!rule_find_cfa(rule, cursor, &cfa) ||
        !rule_recover_register(rule, cursor, cfa, RULE_SAVED_PC, abi->extra, &pc))
        return false;
    // Stacks grow down, but a signal handler may run on another stack.
    uint64_t minimum_cfa =
        cursor->registers[abi->sp] + (rule->bases[RULE_SAVED_PC] != RULE_BASE_NOT_SAVED);
    if (cfa < minimum_cfa && !rule->is_signal)
        return false;

    uint64_t fp = 0, extra = 0;
    unwind_register_set has_fp =
        rule_recover_register(rule, cursor, cfa, RULE_SAVED_FP, abi->fp, &fp);
    unwind_register_set has_extra =
        (rule->is_signal || !abi->has_link_register) &&
        rule_recover_register(rule, cursor, cfa, RULE_SAVED_EXTRA, abi->extra, &extra);
    cursor->known &=
        ~(rule->changed | UNWIND_REGISTER_BIT(abi->fp) | UNWIND_REGISTER_BIT(abi->extra));
    cursor->known |= has_fp << abi->fp | has_extra << abi->extra;
    cursor->registers[abi->fp] = fp;
    cursor->registers[abi->extra] = extra;
    cursor_set_register(cursor, abi->sp, cfa);
    cursor_set_register(cursor, abi->pc, pc);
    return true;
}
