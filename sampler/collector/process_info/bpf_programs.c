#include "sampler/collector/process_info/bpf_programs.h"

#include "base/alloc.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <errno.h>
#include <inttypes.h>

static constexpr uint32_t FUNCTIONS_MAX = 256; // The verifier's limit.

// `info` holds the buffers to fill.
static bool read_info(uint32_t program_id, struct bpf_prog_info *info)
{
    AUTO_CLOSE int program = bpf_prog_get_fd_by_id(program_id);
    return program >= 0 && bpf_obj_get_info_by_fd(program, info, &(uint32_t){sizeof *info}) == 0;
}

struct bpf_function *bpf_programs_list_new(uint32_t *last_id)
{
    struct bpf_function *functions = nullptr;
    if (*last_id == UINT32_MAX)
        return nullptr;
    while (bpf_prog_get_next_id(*last_id, last_id) == 0) {
        uint64_t starts[FUNCTIONS_MAX] = {}; // They stay 0 if kernel addresses are hidden.
        uint32_t sizes[FUNCTIONS_MAX] = {};
        struct bpf_prog_info info = {.nr_jited_ksyms = FUNCTIONS_MAX,
                                     .jited_ksyms = (uintptr_t)starts,
                                     .nr_jited_func_lens = FUNCTIONS_MAX,
                                     .jited_func_lens = (uintptr_t)sizes};
        if (!read_info(*last_id, &info))
            continue;
        for (uint32_t i = 0; i < FUNCTIONS_MAX && starts[i]; i++)
            arrput(functions,
                   ((struct bpf_function){starts[i], starts[i] + sizes[i], *last_id, i}));
    }
    if (errno != ENOENT)
        *last_id = UINT32_MAX;
    return functions;
}

char *bpf_programs_format_name(uint32_t program_id, uint32_t index)
{
    struct bpf_func_info functions[FUNCTIONS_MAX] = {};
    uint64_t tags[FUNCTIONS_MAX] = {};
    struct bpf_prog_info info = {.nr_func_info = FUNCTIONS_MAX,
                                 .func_info_rec_size = sizeof *functions,
                                 .func_info = (uintptr_t)functions,
                                 .nr_prog_tags = FUNCTIONS_MAX,
                                 .prog_tags = (uintptr_t)tags};
    if (index >= FUNCTIONS_MAX || !read_info(program_id, &info))
        return nullptr;
    struct btf *types =
        functions[index].type_id ? btf__load_from_kernel_by_id(info.btf_id) : nullptr;
    const struct btf_type *type =
        types ? btf__type_by_id(types, functions[index].type_id) : nullptr;
    const char *name = type ? btf__name_by_offset(types, type->name_off) : index ? "F" : info.name;
    char *text =
        alloc_printf("bpf_prog_%016" PRIx64 "%s%s", be64toh(tags[index]), *name ? "_" : "", name);
    btf__free(types);
    return text;
}
