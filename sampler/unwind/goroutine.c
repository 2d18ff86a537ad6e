#include "sampler/unwind/goroutine.h"

bool goroutine_needs_saved_callers(struct unwind_walk *walk)
{
    if (walk->is_interrupted || walk->cursor.abi->machine != MACHINE_X86_64)
        return false;
    bool has_callers = walk->input->pages.goroutine_callers.size;
    walk->usage.needs_goroutine = true;
    walk->usage.is_truncated = !has_callers;
    // Before Go 1.21 the frame pointer survives the switch.
    return has_callers || !walk->cursor.registers[walk->cursor.abi->fp];
}

enum unwind_stop goroutine_push_saved_callers(struct unwind_walk *walk)
{
    // A complete list ends with 0.
    for (struct bytes callers = walk->input->pages.goroutine_callers; callers.size;) {
        run_address return_address = bytes_u64(&callers);
        if (!return_address)
            return UNWIND_STOP_ROOT;
        const struct unwind_location *caller = walk_find_caller(walk, return_address);
        if (!caller)
            return UNWIND_STOP_UNMAPPED_ADDRESS;
        if (!walk_push_frame(walk, caller, 0))
            return UNWIND_STOP_CAPACITY;
    }
    return UNWIND_STOP_NO_CALLER;
}
