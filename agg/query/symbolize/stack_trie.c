#include "agg/query/symbolize/stack_trie.h"

static constexpr stack_id PREFETCH_DISTANCE = 24;

void stack_trie_deinit(struct stack_trie *trie)
{
    path_table_deinit(&trie->paths);
    arrfree(trie->is_truncated);
    arrfree(trie->path_by_stack);
    arrfree(trie->pending_stacks);
}

static path_id append_frame(struct stack_trie *trie, path_id path, frame_id frame)
{
    struct symbol_cache *symbols = trie->symbols;
    struct frame_locations locations = symbol_cache_get_locations(symbols, frame);
    for (size_t i = locations.count; i--;) {
        location_id location = locations.ids[i];
        bool is_root = symbols->ignore_callees.is_set &&
                       symbol_cache_get_function(symbols, location)->ignores_callers;
        path_id callers = is_root ? ID_NONE : path;
        path = path_table_intern(&trie->paths, (struct stack_path){callers, location});
        if (path < arrlenu(trie->is_truncated))
            continue;
        bool is_truncated = callers == ID_NONE
                                ? symbols->snapshot->frames[frame].kind == FRAME_KIND_TRUNCATED
                                : trie->is_truncated[callers];
        arrput(trie->is_truncated, is_truncated);
    }
    return path;
}

path_id stack_trie_insert(struct stack_trie *trie, stack_id stack)
{
    const struct snapshot *snapshot = trie->symbols->snapshot;
    arrfit(trie->path_by_stack, snapshot->stack_count);
    for (; stack != ID_NONE && !trie->path_by_stack[stack]; stack = snapshot->stacks[stack].callers)
        arrput(trie->pending_stacks, stack);
    path_id path = stack == ID_NONE ? ID_NONE : trie->path_by_stack[stack] - 1;
    while (arrlenu(trie->pending_stacks)) {
        stack = arrpop(trie->pending_stacks);
        // Stacks are mostly symbolized in the order in which they were added.
        stack_id later = MIN(stack + PREFETCH_DISTANCE, snapshot->stack_count - 1);
        __builtin_prefetch(&trie->symbols->frames[snapshot->stacks[later].frame]);
        frame_id frame = snapshot->stacks[stack].frame;
        if (frame_mode_shows(trie->mode, snapshot->frames[frame].kind))
            path = append_frame(trie, path, frame);
        trie->path_by_stack[stack] = path + 1;
    }
    return path == ID_NONE ? append_frame(trie, path, snapshot->stacks[stack].frame) : path;
}

struct symbolized_stacks stack_trie_peek(const struct stack_trie *trie)
{
    const struct symbol_cache *symbols = trie->symbols;
    return (struct symbolized_stacks){
        .functions = symbols->functions,
        .locations = symbols->locations.keys,
        .paths = trie->paths.keys,
        .function_count = symbols->function_ids.index.count,
        .location_count = symbols->locations.index.count,
        .path_count = trie->paths.index.count,
    };
}

struct symbolized_stacks stack_trie_share(const struct stack_trie *trie)
{
    struct symbolized_stacks stacks = stack_trie_peek(trie);
    shared_block_ref(stacks.functions);
    shared_block_ref(stacks.locations);
    shared_block_ref(stacks.paths);
    return stacks;
}

void symbolized_stacks_release(struct symbolized_stacks *stacks)
{
    shared_block_unref(stacks->functions);
    shared_block_unref(stacks->locations);
    shared_block_unref(stacks->paths);
}
