#include "sampler/unwind/path_search.h"

#include "base/alloc.h"

static constexpr size_t PENDING_PATHS_MAX = 128;

void path_search_deinit(struct path_search *search)
{
    arrfree(search->pending);
    identity_table_deinit(&search->visited);
}

void path_search_begin(struct path_search *search, code_position position)
{
    search->path = (struct code_path){.position = position};
    symbolic_state_init(&search->path.state, search->reader->abi);
}

bool path_search_take_path(struct path_search *search)
{
    size_t count = arrlenu(search->pending);
    if (!count)
        return false;
    size_t cheapest = count - 1;
    for (size_t i = cheapest; i-- > 0;)
        if (search->pending[i].cost < search->pending[cheapest].cost)
            cheapest = i;
    search->path = search->pending[cheapest];
    arrdelswap(search->pending, cheapest);
    return true;
}

void path_search_queue_path(struct path_search *search, code_position position, uint32_t cost)
{
    for (size_t i = 0; i < arrlenu(search->pending); i++) {
        struct code_path *rival = &search->pending[i];
        if (rival->position == position && rival->cost > search->path.cost + cost) {
            *rival = search->path;
            rival->position = position;
            rival->cost += cost;
            return;
        }
    }
    if (arrlenu(search->pending) == PENDING_PATHS_MAX) {
        search->is_incomplete = true;
        return;
    }
    if (identity_table_intern(&search->visited, position) < search->visited_count)
        return;
    search->visited_count++;
    arrput(search->pending, search->path);
    arrlast(search->pending).position = position;
    arrlast(search->pending).cost += cost;
}

void path_search_apply_call(struct path_search *search, code_position target)
{
    struct code_path *path = &search->path;
    int32_t offset;
    if (symbolic_state_get_stack_offset(&path->state, &offset))
        path->calls[(uint32_t)offset % PATH_STACK_ALIGNMENT / 4] = (struct path_call){true, target};
    path->has_popped = false;
    path->follows_call = true;
    symbolic_state_apply_call(&path->state);
}

// Whether `effect` loads a register from the stack and moves the stack pointer.
static bool is_pop(const struct stack_effect *effect, const struct unwind_abi *abi)
{
    bool has_load = false, moves_stack_pointer = false;
    for (size_t i = 0; i < effect->transfer_count; i++) {
        has_load |= effect->transfers[i].kind == STACK_TRANSFER_LOAD;
        moves_stack_pointer |= effect->transfers[i].operand == abi->sp;
    }
    return has_load && moves_stack_pointer;
}

struct stack_effect path_search_step(struct path_search *search)
{
    struct code_path *path = &search->path;
    struct stack_effect effect = {.flow = STACK_FLOW_INVALID};
    if (*search->budget) {
        --*search->budget;
        effect = instruction_reader_decode(search->reader, path->position);
    }
    code_position target = path->position + effect.displacement;
    path->position += effect.size;
    path->is_doubtful |= path->follows_call && effect.flow == STACK_FLOW_PADDING;
    path->follows_call = false;
    path->has_popped |= is_pop(&effect, search->reader->abi);
    symbolic_state_apply_effect(&path->state, &effect);
    search->is_incomplete |= effect.flow == STACK_FLOW_INVALID;
    if (effect.flow == STACK_FLOW_JUMP || effect.flow == STACK_FLOW_BRANCH)
        path_search_queue_path(search, target, 0);
    if (effect.flow == STACK_FLOW_BRANCH)
        path_search_queue_path(search, path->position, 0);
    if (effect.flow == STACK_FLOW_CALL || effect.flow == STACK_FLOW_INDIRECT_CALL) {
        path_search_apply_call(search, effect.flow == STACK_FLOW_CALL ? target : 0);
        path_search_queue_path(search, path->position, 1);
    }
    return effect;
}
