#include "sampler/runtime/jvm/nearest_scope.h"

// In instructions.
static constexpr size_t FORWARD_DISTANCE_MAX = 512;
static constexpr size_t HANDLER_SIZE_MAX = 16;
static constexpr size_t LOOP_EXIT_SIZE_MAX = 6;
static constexpr size_t GUARD_CANDIDATES_MAX = 8;
static constexpr uint64_t BACKWARD_BYTES_MAX = 4096;

struct scope_search {
    struct jvm_code_reader code;
    const struct jvm_nmethod *nmethod;
};

// The scope of the call that the straight-line code at `pc` leads to, or 0.
static jvm_scope_offset find_handler_scope(struct scope_search search, run_address pc)
{
    if (!runtime_range_contains(search.nmethod->code, pc))
        return 0;
    struct jvm_debug_point point =
        jvm_nmethod_find_next_point(search.nmethod, search.code.memory, pc + 1);
    if (point.pc - pc > HANDLER_SIZE_MAX * X86_INSTRUCTION_SIZE_MAX)
        return 0;
    for (size_t i = 0; i < HANDLER_SIZE_MAX; i++) {
        struct instruction instruction = jvm_read_instruction(search.code, pc).decoded;
        pc += instruction.size;
        if (instruction.flow != INSTRUCTION_FLOW_NEXT)
            return instruction.flow == INSTRUCTION_FLOW_CALL && pc == point.pc ? point.scope : 0;
    }
    return 0;
}

// Where the instruction goes if it is a guard that fails, or 0.
static run_address find_handler(struct scope_search search,
                                const struct jvm_instruction *instruction)
{
    if (jvm_is_direct(instruction, INSTRUCTION_FLOW_BRANCH))
        return instruction->decoded.target > instruction->decoded.address
                   ? instruction->decoded.target
                   : 0;
    return jvm_nmethod_find_null_handler(search.nmethod, search.code.memory,
                                         instruction->decoded.address);
}

// Stays in the loop that contains `pc`. If that has no scope, only the poll of a strip-mined loop
// counts, which directly follows it: other code after the loop may belong to another method.
static jvm_scope_offset search_forward(struct scope_search search, run_address pc)
{
    const run_address start = pc;
    run_address back_edge = 0;
    size_t remaining = FORWARD_DISTANCE_MAX;
    bool has_left_loop = false;
    struct jvm_debug_point point =
        jvm_nmethod_find_next_point(search.nmethod, search.code.memory, pc);
    for (; remaining && runtime_range_contains(search.nmethod->code, pc); remaining--) {
        if (point.pc == pc)
            return point.scope;
        struct jvm_instruction instruction = jvm_read_instruction(search.code, pc);
        enum instruction_flow flow = instruction.decoded.flow;
        if (has_left_loop && flow != INSTRUCTION_FLOW_NEXT && flow != INSTRUCTION_FLOW_JUMP)
            break;
        jvm_scope_offset scope = find_handler_scope(search, find_handler(search, &instruction));
        if (scope && !has_left_loop)
            return scope;
        bool is_taken = jvm_is_direct(&instruction, INSTRUCTION_FLOW_JUMP);
        if (pc == back_edge) {
            has_left_loop = true;
            remaining = LOOP_EXIT_SIZE_MAX;
        } else if (!back_edge && jvm_is_direct(&instruction, INSTRUCTION_FLOW_BRANCH) &&
                   instruction.decoded.target <= start) {
            back_edge = pc;
            is_taken = true;
        }
        if (!is_taken && (flow == INSTRUCTION_FLOW_JUMP || flow == INSTRUCTION_FLOW_RETURN))
            break;
        pc = is_taken ? instruction.decoded.target : pc + instruction.decoded.size;
        if (is_taken || pc > point.pc)
            point = jvm_nmethod_find_next_point(search.nmethod, search.code.memory, pc);
    }
    return 0;
}

// x86 code cannot be decoded backwards, so this starts at the previous known instruction.
static jvm_scope_offset search_backward(struct scope_search search, run_address body,
                                        run_address end)
{
    struct jvm_debug_point point =
        jvm_nmethod_find_previous_point(search.nmethod, search.code.memory, end);
    run_address handlers[GUARD_CANDIDATES_MAX], pc = point.pc ?: body;
    size_t count = 0;
    while (pc < end && end - pc <= BACKWARD_BYTES_MAX) {
        struct jvm_instruction instruction = jvm_read_instruction(search.code, pc);
        run_address handler = find_handler(search, &instruction);
        if (handler)
            handlers[count++ % GUARD_CANDIDATES_MAX] = handler;
        pc += instruction.decoded.size ?: end - pc;
    }
    for (size_t i = 1; i <= count && i <= GUARD_CANDIDATES_MAX; i++) {
        jvm_scope_offset scope =
            find_handler_scope(search, handlers[(count - i) % GUARD_CANDIDATES_MAX]);
        if (scope)
            return scope;
    }
    return pc == end ? point.scope : 0;
}

jvm_scope_offset jvm_find_nearest_scope(struct jvm_code_reader code,
                                        const struct jvm_nmethod *nmethod, run_address body,
                                        run_address pc)
{
    struct scope_search search = {code, nmethod};
    return search_forward(search, pc) ?: search_backward(search, body, pc);
}
