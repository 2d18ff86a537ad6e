// A control frame has no link to the native stack. But each call of vm_exec, an activation, marks
// its first control frame with RUBY_FRAME_FINISH and links a tag on the native stack, so the two
// sequences pair up. Within an activation, the code of C extensions is matched by its address.
#include "sampler/runtime/ruby/stack.h"

#include "sampler/collector/maps/maps.h"
#include "sampler/runtime/ruby/tags.h"

static constexpr uint64_t THREAD_STACK_SIZE = 1024 * 1024; // Ruby's default.
static constexpr run_address BEYOND_NATIVE_FRAMES = UINT64_MAX;

enum frame_type : uint8_t {
    FRAME_TYPE_INVALID,
    FRAME_TYPE_RUBY,
    FRAME_TYPE_C_METHOD,
    FRAME_TYPE_C_BLOCK, // Is not listed: it has no name, and its function is a native frame.
    FRAME_TYPE_DUMMY,   // Is not listed.
};

struct control_frame_walk {
    struct ruby_heap *heap;
    struct ruby_methods *methods;
    struct maps *maps;
    struct capture capture;
    const struct unwound_frame *native_frames;
    size_t native_depth;
    size_t native_index; // Of the caller of the latest listed frame. It only increases.
    struct runtime_frame_list *list;
};

static enum frame_type get_frame_type(const struct ruby_control_frame *frame)
{
    switch (frame->flags & RUBY_FRAME_KIND_MASK) {
    case RUBY_FRAME_FILE: // Without a pc, it stands for the loading of a C extension.
        return frame->pc ? FRAME_TYPE_RUBY : FRAME_TYPE_DUMMY;
    case RUBY_FRAME_METHOD:
    case RUBY_FRAME_BLOCK:
    case RUBY_FRAME_CLASS:
    case RUBY_FRAME_EVAL:
    case RUBY_FRAME_RESCUE:
        return frame->iseq ? FRAME_TYPE_RUBY : FRAME_TYPE_INVALID;
    case RUBY_FRAME_C_METHOD:
        return FRAME_TYPE_C_METHOD;
    case RUBY_FRAME_C_BLOCK:
        return FRAME_TYPE_C_BLOCK;
    case RUBY_FRAME_DUMMY:
        return FRAME_TYPE_DUMMY;
    default:
        return FRAME_TYPE_INVALID;
    }
}

static bool starts_activation(const struct ruby_control_frame *frame)
{
    return frame->flags & RUBY_FRAME_FINISH && get_frame_type(frame) == FRAME_TYPE_RUBY;
}

static bool is_interpreter_frame(const struct control_frame_walk *walk, size_t index)
{
    const struct frame *frame = &walk->native_frames[index].frame;
    return frame->object == walk->heap->target->object || frame->kind == FRAME_KIND_REPLACED;
}

// Whether the interpreter called the native frame `index`, which is not its own.
static bool is_interpreter_callee(const struct control_frame_walk *walk, size_t index)
{
    return !is_interpreter_frame(walk, index) && is_interpreter_frame(walk, index + 1);
}

// The index of the native frame that contains `address`, or `native_depth`.
static size_t find_native_frame(const struct control_frame_walk *walk, run_address address)
{
    for (size_t i = walk->native_index; i + 1 < walk->native_depth; i++)
        if (address < walk->native_frames[i + 1].stack_pointer)
            return i;
    return walk->native_depth;
}

// The first interpreter frame from `native_index` outwards, or `native_depth`.
static size_t find_innermost_interpreter_frame(const struct control_frame_walk *walk)
{
    size_t index = walk->native_index;
    while (index < walk->native_depth && !is_interpreter_frame(walk, index))
        index++;
    return index;
}

static size_t find_outermost_interpreter_frame(const struct control_frame_walk *walk)
{
    for (size_t i = walk->native_depth; i-- > walk->native_index;)
        if (is_interpreter_frame(walk, i))
            return i;
    return walk->native_depth;
}

// The C function that the control frame `index` runs. It has no object unless it is an extension's.
static struct frame find_extension_function(struct control_frame_walk *walk, size_t index)
{
    struct ruby_control_frame frame = ruby_capture_get_frame(&walk->capture, index);
    enum frame_type type = get_frame_type(&frame);
    run_address function = type == FRAME_TYPE_C_BLOCK ? frame.body : 0;
    if (type == FRAME_TYPE_C_METHOD) {
        uint32_t id = ruby_methods_intern(walk->methods, walk->heap, &frame);
        function = walk->methods->by_id[id].native_function;
    }
    if (!function || !walk->maps || runtime_range_contains(walk->heap->target->code, function))
        return (struct frame){};
    const struct mapping *mapping = maps_find(walk->maps, function);
    return mapping ? (struct frame){.object = mapping->object,
                                    .offset = function - mapping->start + mapping->offset}
                   : (struct frame){};
}

// Moves to the caller of the native frame below `native_end` that is nearest after the start of
// `function`. False if the function's object has no such frame, as after a tail call.
static bool move_to_caller_of(struct control_frame_walk *walk, struct frame function,
                              size_t native_end)
{
    size_t nearest = SIZE_MAX;
    file_offset nearest_distance = UINT64_MAX;
    for (size_t i = walk->native_index; i < native_end && i + 1 < walk->native_depth; i++) {
        const struct frame *native = &walk->native_frames[i].frame;
        if (native->object == function.object && is_interpreter_callee(walk, i) &&
            native->offset - function.offset < nearest_distance) {
            nearest = i;
            nearest_distance = native->offset - function.offset;
        }
    }
    if (nearest != SIZE_MAX)
        walk->native_index = nearest + 1;
    return nearest != SIZE_MAX;
}

// Moves to the interpreter's frame that was called by `extension`, or else to `native_end`.
static void move_to_callee_of(struct control_frame_walk *walk, const struct object *extension,
                              size_t native_end)
{
    size_t index = MIN(find_innermost_interpreter_frame(walk), native_end);
    for (size_t i = index; extension && i < native_end && i + 1 < walk->native_depth; i++) {
        if (is_interpreter_frame(walk, i)) {
            index = i;
        } else if (walk->native_frames[i].frame.object == extension) {
            walk->native_index = index;
            return;
        }
    }
    walk->native_index = native_end;
}

// For code in the interpreter. The control frames from `first_caller` to `frame_end` are its
// callers in the same activation.
static void move_to_core_function(struct control_frame_walk *walk, size_t first_caller,
                                  size_t frame_end, size_t native_end)
{
    const struct object *extension = nullptr;
    for (size_t i = first_caller; i < frame_end && !extension; i++) {
        struct ruby_control_frame frame = ruby_capture_get_frame(&walk->capture, i);
        if (get_frame_type(&frame) == FRAME_TYPE_RUBY)
            break;
        extension = find_extension_function(walk, i).object;
    }
    move_to_callee_of(walk, extension, native_end);
}

static bool append_frame(struct control_frame_walk *walk, uint64_t function, run_address pc)
{
    run_address stack_pointer = walk->native_index < walk->native_depth
                                    ? walk->native_frames[walk->native_index].stack_pointer
                                    : BEYOND_NATIVE_FRAMES;
    return runtime_frame_list_append(walk->list,
                                     (struct runtime_frame){function, pc, stack_pointer});
}

// Generated code stores the pc only before it calls a method or allocates.
static bool has_stale_pc(const struct control_frame_walk *walk, size_t native_end)
{
    for (size_t i = 0; !walk->list->count && i < native_end; i++)
        if (walk->native_frames[i].frame.kind == FRAME_KIND_REPLACED)
            return true;
    return false;
}

// Lists the control frames from `frame_start` to `frame_end`, whose vm_exec is the native frame
// `native_end`. False if the list is full.
static bool list_activation(struct control_frame_walk *walk, size_t frame_start, size_t frame_end,
                            size_t native_end)
{
    for (size_t i = frame_start; i < frame_end; i++) {
        struct ruby_control_frame frame = ruby_capture_get_frame(&walk->capture, i);
        enum frame_type type = get_frame_type(&frame);
        uint64_t function = RUBY_MARKER_UNKNOWN;
        run_address pc = 0;
        if (type == FRAME_TYPE_RUBY) {
            walk->native_index = native_end;
            function = ruby_methods_intern(walk->methods, walk->heap, &frame);
            pc = has_stale_pc(walk, native_end) ? 0 : frame.pc;
        } else {
            struct frame extension = find_extension_function(walk, i);
            if (!extension.object || !move_to_caller_of(walk, extension, native_end))
                move_to_core_function(walk, i + 1, frame_end, native_end);
            if (type == FRAME_TYPE_C_METHOD)
                function = ruby_methods_intern(walk->methods, walk->heap, &frame);
        }
        if (type != FRAME_TYPE_C_BLOCK && type != FRAME_TYPE_DUMMY &&
            !append_frame(walk, function, pc))
            return false;
    }
    return true;
}

// The index after the outermost control frame of the activation that `start` is in.
static size_t find_activation_end(const struct capture *capture, size_t start, bool *has_vm_exec)
{
    *has_vm_exec = false;
    while (start < capture->frame_count && !*has_vm_exec) {
        struct ruby_control_frame frame = ruby_capture_get_frame(capture, start++);
        *has_vm_exec = starts_activation(&frame);
    }
    return start;
}

// The index of the tag that belongs to the innermost activation. A frame is pushed before its tag
// is linked and popped before it is unlinked, so this counts from the root where it can.
static ptrdiff_t get_first_tag_index(const struct capture *capture, const struct ruby_tags *tags)
{
    if (tags->is_truncated || capture->status != CAPTURE_STATUS_COMPLETE)
        return 0;
    ptrdiff_t index = (ptrdiff_t)tags->count;
    for (size_t i = 0; i < capture->frame_count; i++) {
        struct ruby_control_frame frame = ruby_capture_get_frame(capture, i);
        index -= starts_activation(&frame);
    }
    return index;
}

static size_t find_vm_exec(const struct control_frame_walk *walk, const struct ruby_tags *tags,
                           ptrdiff_t tag_index, bool has_vm_exec)
{
    if (has_vm_exec && tag_index < 0)
        return find_innermost_interpreter_frame(walk);
    if (has_vm_exec && (size_t)tag_index < tags->count)
        return find_native_frame(walk, tags->addresses[tag_index]);
    return tags->is_truncated ? walk->native_depth : find_outermost_interpreter_frame(walk);
}

// A native thread that is kept for reuse still points to its freed execution context, and a fiber
// switch changes the context before the stack. A thread has no tag until it first takes the GVL.
static bool is_own_context(const struct unwind_input *input, run_address stack_pointer,
                           run_address tag)
{
    return !stack_pointer || !tag ||
           (tag >= stack_pointer &&
            (input->tid == input->pid || tag - stack_pointer < THREAD_STACK_SIZE));
}

// Before 3.3, a thread's start function allocates the VM stack in its own native frame, which is
// therefore larger than the stack copy.
static bool ends_at_vm_stack(const struct control_frame_walk *walk, run_address vm_stack)
{
    constexpr uint64_t DISTANCE_MAX = 256;
    return walk->native_depth &&
           vm_stack - walk->native_frames[walk->native_depth - 1].stack_pointer < DISTANCE_MAX;
}

bool ruby_stack_list_frames(struct ruby_heap *heap, struct ruby_methods *methods,
                            const struct unwind_input *input,
                            const struct unwound_frame *native_frames, size_t native_depth,
                            struct runtime_frame_list *list)
{
    struct control_frame_walk walk = {
        heap,          methods,
        input->maps,   capture_parse(input->capture, RUBY_FRAME_VALUE_COUNT),
        native_frames, native_depth,
        .list = list};
    struct ruby_thread thread = ruby_capture_get_thread(&walk.capture, heap->layout);
    run_address stack_pointer = native_depth ? native_frames[0].stack_pointer : 0;
    if (!walk.capture.frame_count || !is_own_context(input, stack_pointer, thread.tag))
        return false;
    heap->vm = thread.vm;
    list->reaches_thread_start = ends_at_vm_stack(&walk, thread.vm_stack);

    __attribute__((uninitialized)) struct ruby_tags tags;
    ruby_tags_find(heap->layout, input->stack, stack_pointer, thread.tag, &tags);
    tags.is_truncated &= !list->reaches_thread_start;
    ptrdiff_t tag_index = get_first_tag_index(&walk.capture, &tags);
    for (size_t start = 0, end; start < walk.capture.frame_count; start = end) {
        bool has_vm_exec;
        end = find_activation_end(&walk.capture, start, &has_vm_exec);
        size_t native_end = find_vm_exec(&walk, &tags, tag_index++, has_vm_exec);
        if (!start && thread.activity != RUBY_ACTIVITY_OTHER) {
            move_to_core_function(&walk, 0, end, native_end);
            append_frame(
                &walk, thread.activity == RUBY_ACTIVITY_GC ? RUBY_MARKER_GC : RUBY_MARKER_GVL_WAIT,
                0);
        }
        if (!list_activation(&walk, start, end, native_end))
            return false;
    }
    return walk.capture.status == CAPTURE_STATUS_COMPLETE;
}
