#include "sampler/runtime/python/stack.h"

#include "sampler/runtime/python/descriptor.h"

// Proceeds from the innermost activation out.
struct activation_walk {
    const struct python_layout *layout;
    struct python_code_cache *codes;
    struct python_native_code *native_code;
    const struct python_native_stack *stack;
    const struct capture *capture;
    struct runtime_frame_list *list;
    size_t placed_count; // The frames of `list` whose activation has ended.
    run_address cframe;  // Of the current activation, or 0.
    size_t native_index; // The first native frame that can be the current activation.
};

// False if `address` is outside the stack copy.
static bool read_stack_word(const struct python_native_stack *stack, run_address address,
                            uint64_t *value)
{
    run_address start = stack->depth ? stack->frames->stack_pointer : 0;
    struct bytes bytes = bytes_from(stack->input->stack, address - start);
    *value = bytes_u64(&bytes);
    return !bytes.failed;
}

// Returns an address in the native frame of the current activation, or UINT64_MAX if that is beyond
// the native stack. `shim` is the address of its shim frame, or 0.
static run_address take_activation(struct activation_walk *walk, run_address shim)
{
    const struct python_native_stack *stack = walk->stack;
    run_address address = shim ?: walk->cframe;
    if (!address) {
        size_t index = python_native_find_eval(walk->native_code, stack, walk->native_index);
        walk->native_index = index + 1;
        return (index < stack->depth ? stack->frames[index].stack_pointer : 0) ?: UINT64_MAX;
    }
    if (walk->cframe)
        read_stack_word(stack, walk->cframe + walk->layout->cframe.previous, &walk->cframe);
    while (walk->native_index < stack->depth &&
           stack->frames[walk->native_index].stack_pointer <= address)
        walk->native_index++;
    return address;
}

static void end_activation(struct activation_walk *walk, run_address shim)
{
    run_address stack_pointer = take_activation(walk, shim);
    while (walk->placed_count < walk->list->count)
        walk->list->frames[walk->placed_count++].stack_pointer = stack_pointer;
}

static bool ends_activation(const struct activation_walk *walk, size_t index)
{
    uint8_t entry = (uint8_t)capture_get_frame(walk->capture, index)[PYTHON_FRAME_ENTRY_OR_GLOBALS];
    enum python_entry_kind kind = walk->layout->entry_kind;
    return kind == PYTHON_ENTRY_SHIM ? entry == PYTHON_SHIM_OWNER
                                     : kind == PYTHON_ENTRY_EVERY_FRAME || entry;
}

// Up to 3.10, activations are only counted. The evaluation loop has no Python frame yet in its
// prologue, and none any more in its epilogue, which shows as one native frame too many.
static bool is_leaf_eval_without_frame(const struct activation_walk *walk)
{
    size_t index = python_native_find_eval(walk->native_code, walk->stack, 0), eval_count = 0;
    if (index != 0)
        return false;
    for (; index < walk->stack->depth; eval_count++)
        index = python_native_find_eval(walk->native_code, walk->stack, index + 1);
    return eval_count == walk->capture->frame_count + 1;
}

// In 3.11 and 3.12, the loop's prologue publishes its _PyCFrame before it has linked the new frame,
// so a capture there can follow stale pointers. The previous _PyCFrame has the true caller. Returns
// the index of the first valid frame, or SIZE_MAX if there is none.
static size_t find_first_linked_frame(const struct activation_walk *walk)
{
    const struct python_native_stack *stack = walk->stack;
    auto offsets = walk->layout->cframe;
    run_address previous, caller;
    if (stack->depth < 2 || walk->cframe >= stack->frames[1].stack_pointer ||
        !read_stack_word(stack, walk->cframe + offsets.previous, &previous) ||
        !read_stack_word(stack, previous + offsets.frame, &caller))
        return 0;
    size_t entry_index = SIZE_MAX;
    for (size_t index = 0; index < walk->capture->frame_count; index++) {
        if (capture_get_frame(walk->capture, index)[PYTHON_FRAME_ADDRESS] == caller)
            return entry_index + 1 == index ? 0 : index;
        if (entry_index == SIZE_MAX && ends_activation(walk, index))
            entry_index = index;
    }
    // A thread's first activation, and a greenlet's, has no caller.
    return !caller || entry_index == SIZE_MAX ? 0 : SIZE_MAX;
}

// False if the list is full.
static bool append_frame(struct activation_walk *walk, const uint64_t *values)
{
    const struct python_layout *layout = walk->layout;
    struct python_fingerprint fingerprint = {.version = (uint32_t)values[PYTHON_FRAME_VERSION]};
    if (!layout->code.version) {
        fingerprint.filename = values[PYTHON_FRAME_FILENAME];
        fingerprint.name_hash = values[PYTHON_FRAME_NAME_HASH];
    }
    struct python_code *code = python_code_cache_get(
        walk->codes, values[PYTHON_FRAME_CODE] & ~(run_address)PYTHON_CODE_TAG_BITS, fingerprint,
        layout->frame.globals ? values[PYTHON_FRAME_ENTRY_OR_GLOBALS] : 0);
    if (code && code->is_shim)
        return true;
    struct runtime_frame frame = {.function = PYTHON_FUNCTION_UNKNOWN};
    if (code) {
        frame.function = code->serial;
        frame.position =
            python_code_cache_find_line(walk->codes, code, values[PYTHON_FRAME_POSITION]);
    }
    return runtime_frame_list_append(walk->list, frame);
}

// Appends the frames from `first_index` on. Returns false if it stops before the last one.
static bool append_frames(struct activation_walk *walk, size_t first_index)
{
    run_address last_shim = 0;
    for (size_t index = first_index; index < walk->capture->frame_count; index++) {
        const uint64_t *values = capture_get_frame(walk->capture, index);
        bool is_end = ends_activation(walk, index);
        run_address shim = is_end && walk->layout->entry_kind == PYTHON_ENTRY_SHIM
                               ? values[PYTHON_FRAME_ADDRESS]
                               : 0;
        if (shim && shim <= last_shim && walk->placed_count < walk->list->count) {
            walk->list->count = walk->placed_count; // A stale link led to these frames.
            return false;
        }
        if (!shim && !append_frame(walk, values))
            return false;
        if (is_end)
            end_activation(walk, shim);
        last_shim = shim ?: last_shim;
    }
    return true;
}

bool python_stack_list_frames(struct python_code_cache *codes,
                              struct python_native_code *native_code,
                              const struct python_native_stack *stack,
                              const struct capture *capture, struct runtime_frame_list *list)
{
    struct activation_walk walk = {codes->heap.layout,
                                   codes,
                                   native_code,
                                   stack,
                                   capture,
                                   list,
                                   .cframe = capture->thread_values[PYTHON_THREAD_CFRAME]};
    if (walk.layout->entry_kind == PYTHON_ENTRY_EVERY_FRAME)
        walk.native_index = is_leaf_eval_without_frame(&walk);
    size_t first_index = walk.cframe ? find_first_linked_frame(&walk) : 0;
    if (first_index == SIZE_MAX)
        runtime_frame_list_append(list,
                                  (struct runtime_frame){.function = PYTHON_FUNCTION_UNKNOWN});
    else if (first_index)
        take_activation(&walk, 0);
    bool is_complete =
        append_frames(&walk, first_index) && capture->status == CAPTURE_STATUS_COMPLETE;
    if (walk.placed_count == list->count)
        return is_complete;
    // The chain ends within an activation, as it can while a generator is linked or unlinked.
    end_activation(&walk, 0);
    return false;
}
