// Builds a sample's stack within the depth limit: kernel frames, then user frames.
#pragma once

#include "sampler/collector/maps/kernel_maps.h"
#include "sampler/collector/records/raw_sample.h"
#include "sampler/collector/tasks/task.h"

// Frames, leaf first. Those from the builder, and their objects, are valid until its next call.
struct stack_view {
    const struct frame *frames;
    size_t depth;
};

struct stack_builder {
    struct kernel_maps *kernel_maps;
    struct runtime_unwinder *unwinder;
    struct bpf_session *bpf; // The source of stack pages. The owner may set it.
    enum machine machine;
    size_t limit; // Of real frames. A truncation marker may follow them.
    size_t deepest_lbr;
    struct string_pool names;     // Of placeholders, and of kernel functions known only by name.
    struct object **placeholders; // stb_ds array, by name id.
    struct object *named_kernel;  // Its offsets are name ids.
    size_t depth;
    struct frame frames[STACK_DEPTH_MAX];
    struct unwound_frame user_frames[STACK_DEPTH_MAX];
};

// `builder` is zeroed, and takes ownership of `unwinder`. A `max_depth` of 0 is STACK_DEPTH_MAX.
void stack_builder_init(struct stack_builder *builder, struct kernel_maps *kernel_maps,
                        struct runtime_unwinder *unwinder, enum machine machine,
                        uint32_t max_depth);
void stack_builder_deinit(struct stack_builder *builder);

// `process` is nullptr for a task whose memory is not visible. The depth is at least 1.
struct stack_view stack_builder_build_sampled(struct stack_builder *builder,
                                              const struct raw_sample *sample,
                                              struct task_process *process);

// From kernel function names, leaf first, and the user state, which may be nullptr.
struct stack_view stack_builder_build_blocked(struct stack_builder *builder,
                                              const char *const *kernel_names, size_t kernel_depth,
                                              struct task_process *process,
                                              const struct unwind_input *user);

// A frame for code that cannot be inspected, shown as one function called `name`.
struct frame stack_builder_get_placeholder(struct stack_builder *builder, const char *name,
                                           bool in_kernel);
