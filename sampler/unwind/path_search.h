// Enumerates paths through machine code. A call may not return, and the bytes after it may then be
// another function's, so the paths with the fewest calls come first.
#pragma once

#include "base/id_table.h"
#include "sampler/unwind/instruction_reader.h"
#include "sampler/unwind/symbolic_state.h"

constexpr int32_t PATH_STACK_ALIGNMENT = 16; // At a call, in each supported ABI.

struct code_path {
    code_position position; // Of the next instruction.
    struct symbolic_state state;
    uint32_t cost;
    bool has_popped;   // Since the last call, a saved register was restored.
    bool follows_call; // No instruction has been applied since.
    bool is_doubtful;  // It continued from a call into padding, which usually ends a function.
    // The last call at each alignment of the stack pointer, in units of 4 bytes.
    struct path_call {
        bool exists;
        code_position target; // 0 for an indirect call.
    } calls[PATH_STACK_ALIGNMENT / 4];
};

// Set the first two members, and leave the rest zero.
struct path_search {
    struct instruction_reader *reader;
    size_t *budget; // The instructions that may still be decoded. Searches share it.
    struct code_path path;
    struct code_path *pending;     // An stb_ds array.
    struct identity_table visited; // The positions at which paths were queued.
    uint32_t visited_count;
    bool is_incomplete; // A path was abandoned at a limit or at invalid code.
};

void path_search_deinit(struct path_search *search);
#define AUTO_PATH_SEARCH __attribute__((cleanup(path_search_deinit)))

// Sets `path` to the empty path at `position`.
void path_search_begin(struct path_search *search, code_position position);

// Replaces `path` with the cheapest pending one. False if there is none.
[[nodiscard]] bool path_search_take_path(struct path_search *search);

// Queues a copy of `path` at `position`, unless one was queued there before.
void path_search_queue_path(struct path_search *search, code_position position, uint32_t cost);

// Applies a call of `target` to `path`.
void path_search_apply_call(struct path_search *search, code_position target);

// Applies one instruction to `path`. Unless its flow is NEXT or PADDING, the path has then ended,
// and its direct successors are queued.
struct stack_effect path_search_step(struct path_search *search);

static inline bool path_search_continues(const struct stack_effect *effect)
{
    return effect->flow == STACK_FLOW_NEXT || effect->flow == STACK_FLOW_PADDING;
}
