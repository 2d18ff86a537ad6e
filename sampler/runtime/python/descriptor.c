#include "sampler/runtime/python/descriptor.h"

#include "sampler/runtime/tls_getter.h"

#include <string.h>
#include <sys/param.h>

static struct capture_load load_field(uint8_t base_index, int64_t offset)
{
    return (struct capture_load){offset, CAPTURE_LOAD_RELATIVE, .base_index = base_index};
}

// An `offset` of 0 stands for a field that the version lacks.
static struct capture_load load_optional_field(uint8_t base_index, int64_t offset)
{
    return offset ? load_field(base_index, offset)
                  : (struct capture_load){.kind = CAPTURE_LOAD_ABSOLUTE};
}

static struct capture_load load_code_field(int64_t offset)
{
    struct capture_load load = load_field(PYTHON_FRAME_CODE, offset);
    load.tag_bits = PYTHON_CODE_TAG_BITS;
    return load;
}

// The root is what PyGILState_GetThisThreadState returns. Unlike _Py_tss_tstate, that stays set
// while the thread has released the GIL.
static bool describe_root(struct capture_descriptor *descriptor, struct runtime_target *target,
                          const struct python_layout *layout, run_address runtime)
{
    if (layout->runtime.thread_key) {
        descriptor->root_kind = CAPTURE_ROOT_KEY;
        descriptor->root =
            runtime + (target->machine == MACHINE_AARCH64 ? layout->runtime.aarch64_thread_key
                                                          : layout->runtime.thread_key);
        return true;
    }
    descriptor->root_kind = CAPTURE_ROOT_TLS;
    descriptor->root = runtime_target_find_symbol(target, "_Py_tss_gilstate").start;
    if (descriptor->root)
        return true;
    enum tls_getter_result result = tls_getter_find_root(
        target, runtime_target_find_symbol(target, "PyGILState_GetThisThreadState"), descriptor);
    if (result == TLS_GETTER_UNRECOGNIZED)
        notices_post(target->notices, "python thread state",
                     "no Python frames for pid %d: %s is stripped of the symbol _Py_tss_gilstate; "
                     "use an unstripped build",
                     target->pid, target->path);
    return result == TLS_GETTER_FOUND;
}

// From 3.13 the offset is read from _Py_DebugOffsets, since it depends on the build's options.
static bool describe_collecting(struct capture_load *load, struct runtime_target *target,
                                const struct python_layout *layout, run_address runtime)
{
    uint64_t offset = layout->interpreter.collecting;
    if (layout->runtime.debug_gc) {
        char cookie[8];
        if (!runtime_target_read(target, runtime, cookie, sizeof cookie) ||
            memcmp(cookie, "xdebugpy", sizeof cookie) != 0)
            return false;
        offset = runtime_target_read_u64(target, runtime + layout->runtime.debug_gc) +
                 runtime_target_read_u64(target, runtime + layout->runtime.debug_collecting);
    }
    *load = layout->runtime.collecting
                ? (struct capture_load){.offset = (int64_t)(runtime + layout->runtime.collecting),
                                        .kind = CAPTURE_LOAD_ABSOLUTE}
                : load_field(PYTHON_THREAD_INTERPRETER, (int64_t)offset);
    return true;
}

static void describe_frames(struct capture_descriptor *descriptor,
                            const struct python_layout *layout)
{
    auto frame = layout->frame;
    auto code = layout->code;
    uint8_t entry_or_globals = frame.entry ?: frame.globals;
    descriptor->frame_value_count = python_descriptor_get_frame_value_count(layout);
    descriptor->link_offset = frame.previous;

    struct capture_load *loads = descriptor->frame_loads;
    loads[PYTHON_FRAME_CODE] = load_field(PYTHON_FRAME_ADDRESS, frame.code);
    loads[PYTHON_FRAME_POSITION] = load_field(PYTHON_FRAME_ADDRESS, frame.position);
    loads[PYTHON_FRAME_ENTRY_OR_GLOBALS] = load_field(PYTHON_FRAME_ADDRESS, entry_or_globals);
    loads[PYTHON_FRAME_VERSION] = load_code_field(code.version ?: code.first_line);
    if (code.version)
        return;
    loads[PYTHON_FRAME_FILENAME] = load_code_field(code.filename);
    loads[PYTHON_FRAME_NAME] = load_code_field(code.name);
    loads[PYTHON_FRAME_NAME_HASH] =
        load_field(PYTHON_FRAME_NAME, python_layout_get_header_size(layout) + PYTHON_STRING_HASH);
}

bool python_descriptor_init(struct capture_descriptor *descriptor, struct runtime_target *target,
                            const struct python_layout *layout)
{
    run_address runtime = runtime_target_find_symbol(target, "_PyRuntime").start;
    struct capture_load *loads = descriptor->thread_loads;
    descriptor->thread_value_count = PYTHON_THREAD_VALUE_COUNT;
    descriptor->first_frame_index = PYTHON_THREAD_FRAME;
    loads[PYTHON_THREAD_INTERPRETER] = load_field(PYTHON_THREAD_STATE, layout->thread.interpreter);
    loads[PYTHON_THREAD_GIL] =
        load_optional_field(PYTHON_THREAD_INTERPRETER, layout->interpreter.gil_pointer);
    loads[PYTHON_THREAD_CFRAME] = load_optional_field(PYTHON_THREAD_STATE, layout->thread.cframe);
    loads[PYTHON_THREAD_FRAME] = layout->thread.frame
                                     ? load_field(PYTHON_THREAD_STATE, layout->thread.frame)
                                     : load_field(PYTHON_THREAD_CFRAME, layout->cframe.frame);
    describe_frames(descriptor, layout);
    return runtime &&
           describe_collecting(&loads[PYTHON_THREAD_COLLECTING], target, layout, runtime) &&
           describe_root(descriptor, target, layout, runtime);
}
