#include "sampler/runtime/python/version.h"

#include <stdio.h>

static constexpr unsigned RELEASE_CANDIDATE = 0xc; // Alphas and betas still change their layout.
static constexpr unsigned FINAL_RELEASE = 0xf;

static bool has_symbol(struct runtime_target *target, const char *name)
{
    return runtime_target_find_symbol(target, name).start;
}

// As PY_VERSION_HEX, or 0 before 3.8. Up to 3.10 it is inferred from the functions that are
// exported.
static uint32_t read_version(struct runtime_target *target)
{
    static const struct {
        const char *new_symbol;
        uint32_t minor_version;
    } RELEASES[] = {{"PyIter_Send", 10}, {"PyFrame_GetBack", 9}, {"Py_BytesMain", 8}};
    run_address address = runtime_target_find_symbol(target, "Py_Version").start;
    if (address)
        return runtime_target_read_u32(target, address);
    for (size_t i = 0; i < countof(RELEASES); i++)
        if (has_symbol(target, RELEASES[i].new_symbol))
            return 3 << 24 | RELEASES[i].minor_version << 16 | FINAL_RELEASE << 4;
    return 0;
}

const struct python_layout *python_version_find_layout(struct runtime_target *target)
{
    if (!has_symbol(target, "PyEval_EvalFrameEx"))
        return nullptr;
    uint32_t version = read_version(target);
    unsigned major = version >> 24, minor = version >> 16 & 0xff, level = version >> 4 & 0xf;
    const struct python_layout *layout =
        python_layout_find(minor, has_symbol(target, "_Py_DecRefShared"));
    if (layout && major == 3 && level >= RELEASE_CANDIDATE)
        return layout;
    if (!version && has_symbol(target, "Py_Version")) // It is unreadable: the process has exited.
        return nullptr;
    char name[32] = "older than 3.8";
    if (version)
        snprintf(name, sizeof name, "%u.%u%s", major, minor,
                 level < RELEASE_CANDIDATE ? " (pre-release)" : "");
    notices_post(target->notices, "python version",
                 "no Python frames for pid %d: %s is CPython %s; 3.8 to 3.15 are supported",
                 target->pid, target->path, name);
    return nullptr;
}
