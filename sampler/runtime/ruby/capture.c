#include "sampler/runtime/ruby/capture.h"

#include "base/alloc.h"
#include "sampler/runtime/ruby/iseq.h"
#include "sampler/runtime/tls_getter.h"

enum thread_value : uint8_t {
    THREAD_CONTEXT, // The rb_execution_context_t of the current fiber.
    THREAD_STACK,
    THREAD_STACK_WORD_COUNT,
    THREAD_FIRST_FRAME,
    THREAD_TAG,
    THREAD_ADDRESS, // Of the rb_thread_t.
    THREAD_VM,
    THREAD_STATUS,
    THREAD_GVL_QUEUE_LINK,
    THREAD_UNBLOCK_FUNCTION,
    THREAD_OBJECT_SPACE,
    THREAD_GC_FLAGS,
    THREAD_VALUE_COUNT,
};

enum frame_value : uint8_t {
    FRAME_ADDRESS,
    FRAME_ENVIRONMENT,
    FRAME_METHOD_ENVIRONMENT,
    FRAME_ENTRY_SLOT, // Special variables such as $~ take the method entry's slot, and link to it.
    // These are struct ruby_control_frame, except for FRAME_PATHS.
    FRAME_FLAGS,
    FRAME_METHOD_ENTRY,
    FRAME_CALLED_ID,
    FRAME_OWNER,
    FRAME_PC,
    FRAME_ISEQ,
    FRAME_BODY,
    FRAME_LABEL,
    FRAME_PATHS, // Only a base: a string, or an embedded array that starts with one.
    FRAME_PATH,
    FRAME_VALUE_COUNT,
};

static_assert(FRAME_VALUE_COUNT - FRAME_FLAGS - 1 == RUBY_FRAME_VALUE_COUNT);

// The offset of rb_vm_t's objspace changes in patch releases. It is the operand of the first
// `mov disp32(%rax), %rax` in rb_during_gc. Returns 0 if there is none.
static uint32_t find_object_space_offset(struct runtime_target *target)
{
    static const uint8_t OPCODE[] = {0x48, 0x8b, 0x80};
    uint8_t code[64];
    struct runtime_range function = runtime_target_find_symbol(target, "rb_during_gc");
    size_t size =
        runtime_target_read_some(target, function.start, code, MIN(function.size, sizeof code));
    const uint8_t *match = memmem(code, size, OPCODE, sizeof OPCODE);
    struct bytes operand =
        bytes_from(bytes_of(code, size), match ? match - code + sizeof OPCODE : size);
    return bytes_u32(&operand);
}

// From 3.3, ruby_current_ec is not exported. rb_errinfo starts by loading it.
static bool find_root(struct runtime_target *target, struct capture_descriptor *descriptor)
{
    descriptor->root = runtime_target_find_symbol(target, "ruby_current_ec").start;
    if (descriptor->root)
        return true;
    enum tls_getter_result result =
        tls_getter_find_root(target, runtime_target_find_symbol(target, "rb_errinfo"), descriptor);
    if (result == TLS_GETTER_UNRECOGNIZED)
        notices_post(target->notices, "ruby context",
                     "no ruby frames for %s: this build needs its symbol table", target->path);
    return result == TLS_GETTER_FOUND;
}

#define LOAD(base, field_offset) {.offset = (field_offset), .base_index = (base)}

bool ruby_capture_describe(struct runtime_target *target, const struct ruby_layout *layout,
                           struct capture_descriptor *descriptor)
{
    uint32_t vm_object_space = find_object_space_offset(target);
    if (!vm_object_space)
        notices_post(target->notices, "ruby gc",
                     "no [gc] frames for %s: its garbage collector was not recognized",
                     target->path);
    *descriptor = (struct capture_descriptor){
        .root_kind = CAPTURE_ROOT_TLS,
        .thread_value_count = vm_object_space ? THREAD_VALUE_COUNT : THREAD_OBJECT_SPACE,
        .frame_value_count = FRAME_VALUE_COUNT,
        .first_frame_index = THREAD_FIRST_FRAME,
        .frame_stride = layout->control_frame_size,
        .array_index = THREAD_STACK,
        .array_length_index = THREAD_STACK_WORD_COUNT,
        .omitted_frame_values = ((1 << FRAME_FLAGS) - 1) | 1 << FRAME_PATHS,
        .thread_loads =
            {
                [THREAD_STACK] = LOAD(THREAD_CONTEXT, 0),
                [THREAD_STACK_WORD_COUNT] = LOAD(THREAD_CONTEXT, 8),
                [THREAD_FIRST_FRAME] = LOAD(THREAD_CONTEXT, 16),
                [THREAD_TAG] = LOAD(THREAD_CONTEXT, 24),
                [THREAD_ADDRESS] = LOAD(THREAD_CONTEXT, 48),
                [THREAD_VM] = LOAD(THREAD_ADDRESS, 32),
                [THREAD_STATUS] = LOAD(THREAD_ADDRESS, layout->thread_status),
                [THREAD_GVL_QUEUE_LINK] = LOAD(THREAD_ADDRESS, layout->thread_gvl_queue_node),
                [THREAD_UNBLOCK_FUNCTION] = LOAD(THREAD_ADDRESS, layout->thread_unblock_function),
                [THREAD_OBJECT_SPACE] = LOAD(THREAD_VM, vm_object_space),
                [THREAD_GC_FLAGS] = LOAD(THREAD_OBJECT_SPACE, layout->gc_flags),
            },
        .frame_loads =
            {
                [FRAME_ENVIRONMENT] = LOAD(FRAME_ADDRESS, 32),
                [FRAME_METHOD_ENVIRONMENT] = {.kind = CAPTURE_LOAD_FOLLOW,
                                              .base_index = FRAME_ENVIRONMENT,
                                              .offset = -8,
                                              .tag_bits = 3,
                                              .test_mask =
                                                  RUBY_FRAME_LOCAL | RUBY_FRAME_DEFINED_METHOD},
                [FRAME_ENTRY_SLOT] = LOAD(FRAME_METHOD_ENVIRONMENT, -16),
                [FRAME_FLAGS] = LOAD(FRAME_ENVIRONMENT, 0),
                [FRAME_METHOD_ENTRY] = {.kind = CAPTURE_LOAD_FOLLOW,
                                        .base_index = FRAME_ENTRY_SLOT,
                                        .offset = 8,
                                        .test_mask = RUBY_INTERNAL_TYPE_MASK,
                                        .test_value = RUBY_TYPE_SPECIAL_VARIABLES},
                [FRAME_CALLED_ID] =
                    LOAD(FRAME_METHOD_ENTRY, offsetof(struct ruby_method_entry, called_id)),
                [FRAME_OWNER] = LOAD(FRAME_METHOD_ENTRY, offsetof(struct ruby_method_entry, owner)),
                [FRAME_PC] = LOAD(FRAME_ADDRESS, 0),
                [FRAME_ISEQ] = LOAD(FRAME_ADDRESS, 16),
                [FRAME_BODY] = LOAD(FRAME_ISEQ, RUBY_ISEQ_BODY),
                [FRAME_LABEL] = LOAD(FRAME_BODY, RUBY_ISEQ_LABEL),
                [FRAME_PATHS] = LOAD(FRAME_BODY, RUBY_ISEQ_PATHS),
                [FRAME_PATH] = {.kind = CAPTURE_LOAD_FOLLOW,
                                .base_index = FRAME_PATHS,
                                .offset = 16,
                                .test_mask = RUBY_TYPE_MASK,
                                .test_value = RUBY_TYPE_ARRAY},
            },
    };
    return find_root(target, descriptor);
}

// The GC's flag is global. A thread that has released the GVL is not runnable, so it is not the one
// that collects.
static enum ruby_thread_activity get_activity(const uint64_t *values,
                                              const struct ruby_layout *layout)
{
    constexpr uint64_t DURING_GC = 1 << 5;
    constexpr uint64_t STATUS_MASK = 3;
    constexpr uint64_t STATUS_RUNNABLE = 0;
    run_address link = values[THREAD_GVL_QUEUE_LINK];
    bool is_linked = link && link != values[THREAD_ADDRESS] + layout->thread_gvl_queue_node;
    if (is_linked && !(layout->thread_unblock_function && values[THREAD_UNBLOCK_FUNCTION]))
        return RUBY_ACTIVITY_GVL_WAIT;
    bool is_runnable = (values[THREAD_STATUS] & STATUS_MASK) == STATUS_RUNNABLE;
    return is_runnable && values[THREAD_GC_FLAGS] & DURING_GC ? RUBY_ACTIVITY_GC
                                                              : RUBY_ACTIVITY_OTHER;
}

struct ruby_thread ruby_capture_get_thread(const struct capture *capture,
                                           const struct ruby_layout *layout)
{
    const uint64_t *values = capture->thread_values;
    return (struct ruby_thread){values[THREAD_VM], values[THREAD_STACK], values[THREAD_TAG],
                                get_activity(values, layout)};
}
