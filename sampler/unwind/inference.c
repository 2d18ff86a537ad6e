#include "sampler/unwind/inference.h"

#include "base/alloc.h"
#include "sampler/unwind/path_search.h"

// Limits on the instructions that one search decodes.
static constexpr size_t FILE_BUDGET = 4096;
static constexpr size_t GENERATED_BUDGET = 512;
static constexpr size_t CALLEE_BUDGET = 256;

static constexpr size_t ENTRY_DISTANCE_MAX = 4096; // From a function's entry to the position.
static constexpr uint32_t JUMP_TABLE_COST = 4;

struct inference {
    const struct inference_request *request;
    struct instruction_reader reader;
    struct unwind_call call; // That precedes the position, if it is a return address.
    struct unwind_rule rule;
    code_position dispatch;  // The first indirect jump that the frame reaches intact, or 0.
    int32_t dispatch_offset; // Of the stack pointer there.
    bool reaches_call_or_return;
    bool reaches_trap; // After at most one more call.
};

enum inference_result : uint8_t {
    SEARCH_FOUND,
    SEARCH_DOUBTFUL, // Found, but the path may have left the function.
    SEARCH_INCONCLUSIVE,
    SEARCH_NO_RETURN,
};

// Whether the function at `target` has a path to a return that makes no call.
static bool is_returning_function(struct instruction_reader *reader, code_position target)
{
    size_t budget = target ? CALLEE_BUDGET : 0;
    AUTO_PATH_SEARCH struct path_search search = {reader, .budget = &budget};
    path_search_begin(&search, target);
    for (;;) {
        struct stack_effect effect = path_search_step(&search);
        if (effect.flow == STACK_FLOW_RETURN)
            return true;
        if (!path_search_continues(&effect) &&
            (!path_search_take_path(&search) || search.path.cost))
            return false;
    }
}

// The CFA and the stack pointer at a call are both aligned. On x86 a path violates that if it runs
// past a call that never returns into the next function. Compilers omit the alignment only for a
// callee that they know not to need it. `cfa_offset` is from the path's initial stack pointer.
static bool check_call_alignment(struct instruction_reader *reader, struct code_path *path,
                                 int32_t cfa_offset)
{
    for (size_t i = 0; i < countof(path->calls); i++) {
        if (!path->calls[i].exists || i == (uint32_t)cfa_offset % PATH_STACK_ALIGNMENT / 4)
            continue;
        if (!is_returning_function(reader, path->calls[i].target))
            return false;
        path->calls[i].exists = false;
        path->is_doubtful = true;
    }
    return true;
}

static bool accept_return(struct inference *inference, struct code_path *path)
{
    int32_t offset;
    struct unwind_rule rule;
    if (!symbolic_state_make_initial_rule(&path->state, &rule) ||
        (symbolic_state_get_stack_offset(&path->state, &offset) &&
         !check_call_alignment(&inference->reader, path, rule.cfa_offset)))
        return false;
    inference->rule = rule;
    return true;
}

// Whether `path` has only removed `offset` bytes of arguments from the stack.
static bool is_frame_intact(const struct code_path *path, int32_t *offset)
{
    return !path->has_popped && !path->is_doubtful &&
           symbolic_state_get_stack_offset(&path->state, offset) && *offset >= 0;
}

// Follows the code to a return. With `follows_jump_tables`, an indirect jump is a tail call if it
// follows an epilogue, and otherwise one of its targets is taken to be the next instruction.
static enum inference_result search_forward(struct inference *inference, bool follows_jump_tables)
{
    const struct inference_request *request = inference->request;
    size_t budget = request->is_generated ? GENERATED_BUDGET : FILE_BUDGET;
    AUTO_PATH_SEARCH struct path_search search = {&inference->reader, .budget = &budget};
    path_search_begin(&search, request->position);
    if (!request->is_interrupted)
        path_search_apply_call(&search, inference->call.is_direct ? inference->call.target : 0);
    for (;;) {
        struct stack_effect effect = path_search_step(&search);
        bool is_indirect = effect.flow == STACK_FLOW_INDIRECT_JUMP;
        bool is_tail_call = effect.flow == STACK_FLOW_TAIL_CALL ||
                            (is_indirect && follows_jump_tables && search.path.has_popped);
        if ((effect.flow == STACK_FLOW_RETURN || is_tail_call) &&
            accept_return(inference, &search.path))
            return search.path.is_doubtful ? SEARCH_DOUBTFUL : SEARCH_FOUND;
        if (is_indirect && follows_jump_tables && !is_tail_call)
            path_search_queue_path(&search, search.path.position, JUMP_TABLE_COST);
        if (is_indirect && !inference->dispatch &&
            is_frame_intact(&search.path, &inference->dispatch_offset))
            inference->dispatch = search.path.position - effect.size;
        search.is_incomplete |= is_indirect;
        inference->reaches_call_or_return |=
            search.path.cost > 0 || effect.flow == STACK_FLOW_RETURN;
        inference->reaches_trap |= effect.flow == STACK_FLOW_TRAP && search.path.cost <= 1;
        if (!path_search_continues(&effect) && !path_search_take_path(&search))
            return search.is_incomplete ? SEARCH_INCONCLUSIVE : SEARCH_NO_RETURN;
    }
}

// An stb_ds array of the instructions up to the position at which a function may start, ascending.
// It is empty if the decoding does not synchronize with the position.
static code_position *list_entry_candidates(struct inference *inference)
{
    const struct inference_request *request = inference->request;
    code_position *candidates = nullptr;
    code_position position = request->position - MIN(request->position, ENTRY_DISTANCE_MAX);
    bool may_be_entry = false;
    while (position < request->position + request->is_interrupted) {
        struct stack_effect effect = instruction_reader_decode(&inference->reader, position);
        if (effect.flow != STACK_FLOW_PADDING) {
            if (may_be_entry && effect.flow != STACK_FLOW_TRAP && effect.flow != STACK_FLOW_INVALID)
                arrput(candidates, position);
            may_be_entry = effect.flow != STACK_FLOW_NEXT && effect.flow != STACK_FLOW_BRANCH;
        }
        if (position == request->position)
            break;
        position += effect.size;
    }
    if (position != request->position)
        arrclear(candidates);
    return candidates;
}

static bool is_call(enum stack_flow flow)
{
    return flow == STACK_FLOW_CALL || flow == STACK_FLOW_INDIRECT_CALL;
}

// Whether `path` is possible for a function that was entered at its start.
static bool is_consistent_with_entry(struct inference *inference, struct code_path *path,
                                     enum stack_flow flow)
{
    int32_t offset;
    struct unwind_rule rule;
    if (is_call(flow))
        return symbolic_state_make_final_rule(&path->state, &rule) &&
               check_call_alignment(&inference->reader, path, abi_get_pushed_size(path->state.abi));
    return !symbolic_state_get_stack_offset(&path->state, &offset) ||
           (flow == STACK_FLOW_RETURN ? offset == 0 : offset <= 0);
}

// Follows the code from `entry` to the position. `last_block` is the nearest entry candidate.
static bool search_from_entry(struct inference *inference, code_position entry,
                              code_position last_block, size_t *budget, struct unwind_rule *rule)
{
    const struct inference_request *request = inference->request;
    AUTO_PATH_SEARCH struct path_search search = {&inference->reader, .budget = budget};
    path_search_begin(&search, entry);
    while (!request->is_interrupted || search.path.position != request->position) {
        struct stack_effect effect = path_search_step(&search);
        int32_t offset;
        if (!is_consistent_with_entry(inference, &search.path, effect.flow))
            return false;
        if (!request->is_interrupted && is_call(effect.flow) &&
            search.path.position == request->position)
            break;
        // The position is in a call, so its function has a frame, and no nearer entry made one.
        if (effect.flow == STACK_FLOW_INDIRECT_JUMP && !request->is_interrupted &&
            !(symbolic_state_get_stack_offset(&search.path.state, &offset) && !offset))
            path_search_queue_path(&search, last_block, JUMP_TABLE_COST);
        if (!path_search_continues(&effect) && !path_search_take_path(&search))
            return false;
    }
    struct unwind_rule final_rule;
    if (!symbolic_state_make_final_rule(&search.path.state, &final_rule))
        return false;
    *rule = final_rule;
    return true;
}

static bool has_frame(const struct unwind_rule *rule, const struct unwind_abi *abi)
{
    return rule->cfa_register != abi->sp || rule->cfa_offset != abi_get_pushed_size(abi);
}

// Finds the nearest prologue that leads to the position. Any block of a function looks like a
// function without a frame, so such a result is doubtful.
static enum inference_result search_backward(struct inference *inference, struct unwind_rule *rule)
{
    AUTO_ARRAY code_position *candidates = list_entry_candidates(inference);
    enum inference_result result = SEARCH_INCONCLUSIVE;
    size_t budget = 2 * FILE_BUDGET;
    for (size_t i = arrlenu(candidates); i-- > 0 && budget && result != SEARCH_FOUND;)
        if (search_from_entry(inference, candidates[i], arrlast(candidates), &budget, rule))
            result = has_frame(rule, inference->request->abi) ? SEARCH_FOUND : SEARCH_DOUBTFUL;
    return result;
}

static void init_inference(struct inference *inference, const struct inference_request *request)
{
    inference->request = request;
    inference->dispatch = 0;
    inference->reaches_call_or_return = inference->reaches_trap = false;
    instruction_reader_init(&inference->reader, request->descriptor, request->abi);
    inference->call = request->is_interrupted
                          ? (struct unwind_call){}
                          : code_read_call_at(request->descriptor, request->position, request->abi);
}

// An interpreter's handlers can be far from its prologue, but lead to a jump that is near it.
static bool search_from_dispatch(const struct inference *inference, struct unwind_rule *rule)
{
    if (!inference->dispatch)
        return false;
    struct inference_request request = *inference->request;
    request.position = inference->dispatch;
    request.is_interrupted = true;
    __attribute__((uninitialized)) struct inference at_dispatch;
    init_inference(&at_dispatch, &request);
    if (search_backward(&at_dispatch, rule) != SEARCH_FOUND)
        return false;
    if (rule->cfa_register == request.abi->sp)
        rule->cfa_offset += inference->dispatch_offset;
    return true;
}

// Tries the methods in order of reliability.
struct unwind_rule inference_find_rule(const struct inference_request *request)
{
    static const struct unwind_rule NO_RULE = {.kind = RULE_NONE};
    __attribute__((uninitialized)) struct inference inference;
    init_inference(&inference, request);
    if (!request->is_interrupted && !inference.call.is_call)
        return NO_RULE;
    enum inference_result forward = search_forward(&inference, false);
    if (forward == SEARCH_FOUND || request->is_generated)
        return forward <= SEARCH_DOUBTFUL ? inference.rule : NO_RULE;
    struct unwind_rule prologue_rule = NO_RULE;
    enum inference_result backward = search_backward(&inference, &prologue_rule);
    if (backward == SEARCH_FOUND)
        return prologue_rule;
    struct unwind_rule dispatch_rule;
    if (forward == SEARCH_INCONCLUSIVE && search_from_dispatch(&inference, &dispatch_rule))
        return dispatch_rule;
    bool is_leaf = request->is_interrupted && !inference.reaches_call_or_return;
    if (forward == SEARCH_INCONCLUSIVE)
        forward = search_forward(&inference, true);
    if (forward <= SEARCH_DOUBTFUL)
        return inference.rule;
    // No function leads here, and nothing follows: the stack was switched before this call.
    if (forward == SEARCH_NO_RETURN && inference.reaches_trap && inference.call.is_call &&
        !inference.call.is_direct)
        return (struct unwind_rule){.kind = RULE_ROOT};
    return is_leaf ? prologue_rule : NO_RULE;
}

bool inference_never_returns(const struct inference_request *request)
{
    __attribute__((uninitialized)) struct inference inference;
    init_inference(&inference, request);
    return search_forward(&inference, false) == SEARCH_NO_RETURN;
}
