// The interface of a language runtime. To add one, implement it in a subdirectory and add it to
// runtime_table. All operations run on the thread that feeds the collector.
#pragma once

#include "sampler/capture/descriptor.h"
#include "sampler/runtime/target.h"
#include "sampler/unwind/types.h"
#include "symbols/language.h"

// The first member of each runtime's state for one process.
struct runtime_state {
    struct runtime_target *target;
    bool omits_frame_pointers; // The kernel's chain would skip frames of its generated code.
};

// A frame before symbolization. Names are cached by (function, position), so a runtime that reuses
// addresses must mix a fingerprint into one of them.
struct runtime_frame {
    uint64_t function;
    uint64_t position; // Within the function, such as a bytecode index.
    run_address stack_pointer;
};

struct runtime_frame_list {
    struct runtime_frame *frames;
    size_t count, capacity;
    // list_frames sets this if the native frames that are missing only start the thread.
    bool reaches_thread_start;
};

// False if the list is full.
static inline bool runtime_frame_list_append(struct runtime_frame_list *list,
                                             struct runtime_frame frame)
{
    if (list->count == list->capacity)
        return false;
    list->frames[list->count++] = frame;
    return true;
}

// The strings are copied before the next operation is called.
struct runtime_symbol {
    const char *function;
    const char
        *file;     // Its base name is the frame's object. nullptr for "[gc]", stubs and the like.
    uint32_t line; // 0 if unknown.
};

enum runtime_step : uint8_t {
    RUNTIME_STEP_UNRECOGNIZED, // Changes to the cursor and the list are discarded.
    RUNTIME_STEP_REPLACED,     // The native frame is shown only with --frames native.
    RUNTIME_STEP_KEPT,         // It stays, as the caller of the listed frames.
};

struct runtime_ops {
    enum language language;
    // With `list_frames`: generated code that the interpreter calls directly is its own too.
    bool owns_called_jit_code;
    const char *const *symbol_prefixes; // Of the names that it looks up. Ends with nullptr.

    // Whether the runtime may be in the mapped file `path`. It is called for every file.
    bool (*matches_path)(const char *path);
    // Returns nullptr if the runtime is not in `target`'s file, which outlives the state. The
    // runtime may not have started yet. A state is created anew after a fork, an exec or lost
    // records, and after it was evicted to save memory.
    struct runtime_state *(*create)(struct runtime_target *target);
    void (*destroy)(struct runtime_state *state);
    size_t (*get_size)(const struct runtime_state *state); // Of its caches, in constant time.

    // For frames on the native stack (HotSpot, V8), or nullptr. `cursor` is at code that has no
    // unwind table. If that code is the runtime's, this moves `cursor` to the caller, or to a pc of
    // 0 at a root, and lists the frames that the code stands for, innermost inlined function first.
    // If the caller cannot be found, it removes the pc from `cursor->known`, and the frame pointer
    // too unless that points at the frame's record. For a sample without registers, and in the
    // kernel's chain, only the pc is known.
    enum runtime_step (*unwind)(struct runtime_state *state, const struct unwind_input *input,
                                struct unwind_cursor *cursor, bool is_interrupted,
                                struct runtime_frame_list *list);

    // With `list_frames`, or nullptr. Fills in the zeroed `descriptor`, from which `input->capture`
    // is then made. It is first called when the file is mapped, which can be before the runtime is
    // relocated or initialized, and then again until it returns true.
    bool (*describe_capture)(struct runtime_state *state, struct capture_descriptor *descriptor);

    // For frames outside the native stack (CPython, Ruby, PHP), or nullptr. Lists the thread's
    // frames, leaf first. Each is inserted as a callee of the native frame whose stack range
    // contains its `stack_pointer`, and the native frames in the target's file are then the
    // interpreter's own. Returns false if the outermost frames are missing from the list.
    bool (*list_frames)(struct runtime_state *state, const struct unwind_input *input,
                        const struct unwound_frame *native_frames, size_t native_depth,
                        struct runtime_frame_list *list);

    // Returns false if the frame fails validation. It is then shown as unknown.
    bool (*symbolize)(struct runtime_state *state, struct runtime_frame frame,
                      struct runtime_symbol *symbol);
};

extern const struct runtime_ops *const runtime_table[]; // Ends with nullptr.
