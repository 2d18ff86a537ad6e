// The machine code of the loaded BPF programs. kallsyms has their names but not their sizes, and
// records announce only the programs that a profiled task loads. This needs CAP_SYS_ADMIN.
#pragma once

#include "base/types.h"

struct bpf_function {
    run_address start, end;
    uint32_t program_id;
    uint32_t index; // 0 for the program's main function.
};

// An stb_ds array of the functions of programs whose id is above `*last_id`, which is advanced.
// It becomes UINT32_MAX if listing is not permitted.
[[nodiscard]] struct bpf_function *bpf_programs_list_new(uint32_t *last_id);

// The function's name as kallsyms has it, to free. nullptr if the program was unloaded.
[[nodiscard]] char *bpf_programs_format_name(uint32_t program_id, uint32_t index);
