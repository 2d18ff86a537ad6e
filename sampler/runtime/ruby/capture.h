// What is captured of a Ruby thread at the instant of a sample.
#pragma once

#include "sampler/capture/capture.h"
#include "sampler/runtime/ruby/heap.h"

// In a control frame's flags, under RUBY_FRAME_KIND_MASK.
enum ruby_frame_kind : uint32_t {
    RUBY_FRAME_METHOD = 0x11110001,
    RUBY_FRAME_BLOCK = 0x22220001,
    RUBY_FRAME_CLASS = 0x33330001,
    RUBY_FRAME_FILE = 0x44440001,
    RUBY_FRAME_C_METHOD = 0x55550001,
    RUBY_FRAME_C_BLOCK = 0x66660001,
    RUBY_FRAME_EVAL = 0x77770001,
    RUBY_FRAME_RESCUE = 0x78880001, // Or ensure.
    RUBY_FRAME_DUMMY = 0x79990001,
};

constexpr uint64_t RUBY_FRAME_KIND_MASK = ~UINT64_C(0xfffe);

enum ruby_frame_flag : uint32_t {
    RUBY_FRAME_LOCAL = 0x02,          // Its environment has no parent.
    RUBY_FRAME_FINISH = 0x20,         // It is the outermost frame of one call of vm_exec.
    RUBY_FRAME_DEFINED_METHOD = 0x40, // A block that define_method made a method.
};

struct ruby_method_entry {
    uint64_t flags;
    ruby_value defined_class;
    run_address definition;
    ruby_id called_id;
    ruby_value owner;
};

// An rb_control_frame_t, with what it points to. The members are in the order of their loads.
struct ruby_control_frame {
    uint64_t flags;
    // For a block, that of the enclosing method. Outside any method it is another object or 0, and
    // the next two members have no meaning.
    ruby_value method_entry;
    ruby_id called_id;
    ruby_value owner;
    run_address pc;
    ruby_value iseq;
    run_address body;       // For a block that is written in C, its function.
    ruby_value label, path; // Interned strings.
};

constexpr size_t RUBY_FRAME_VALUE_COUNT = sizeof(struct ruby_control_frame) / sizeof(uint64_t);

enum ruby_thread_activity : uint8_t {
    RUBY_ACTIVITY_OTHER,
    RUBY_ACTIVITY_GC,
    RUBY_ACTIVITY_GVL_WAIT,
};

struct ruby_thread {
    run_address vm, vm_stack;
    run_address tag; // The innermost rb_vm_tag, which is on the native stack.
    enum ruby_thread_activity activity;
};

// As runtime_ops.describe_capture.
[[nodiscard]] bool ruby_capture_describe(struct runtime_target *target,
                                         const struct ruby_layout *layout,
                                         struct capture_descriptor *descriptor);

struct ruby_thread ruby_capture_get_thread(const struct capture *capture,
                                           const struct ruby_layout *layout);

static inline struct ruby_control_frame ruby_capture_get_frame(const struct capture *capture,
                                                               size_t index)
{
    struct ruby_control_frame frame;
    memcpy(&frame, capture_get_frame(capture, index), sizeof frame);
    return frame;
}
