#include "sampler/runtime/v8/layout.h"

static const struct v8_layout LAYOUTS[] = {
    // node 18
    {10, 2, V8_POSITION_SIGN_FLAG, .code = {128, 0, 16, 24, 48, 40, 3, 11},
     .deoptimization_index = {2, 6, 7, 8}, .bytecode = {32, 56}, .closure_function = 24,
     .function = {16, 32, 48}, .scope = {0, 32}, .script_source_url = 104,
     .regexp = {24, 40, false}, .builtins = {28, true, true}},
    // node 20
    {11, 3, V8_POSITION_SIGN_FLAG, .code = {16, 32, 16, 24, 48, 56, 3, 11},
     .deoptimization_index = {2, 6, 7, 8}, .bytecode = {32, 54}, .closure_function = 24,
     .function = {16, 32, 48}, .scope = {0, 32}, .script_source_url = 112,
     .regexp = {24, 40, false}, .builtins = {.description_size = 32}},
    // node 22
    {12, 4, V8_POSITION_SIGN_FLAG, .code = {32, 32, 8, 16, 48, 52, 3, 10},
     .deoptimization_index = {2, 6, 7, 8}, .bytecode = {24, 64}, .closure_function = 32,
     .function = {16, 32, 48}, .scope = {0, 32}, .script_source_url = 112, .regexp = {24, 40, true},
     .builtins = {.description_size = 12}},
    // node 24
    {13, 6, V8_POSITION_SIGN_FLAG, .code = {32, 32, 8, 16, 52, 56, 3, 10},
     .deoptimization_index = {3, 7, 8, 9}, .bytecode = {24, 64}, .closure_function = 32,
     .function = {24, 40, 56}, .scope = {32, 48}, .script_source_url = 112,
     .needs_maglev_translations = true, .regexp = {16, 56, false}},
    // node 26
    {14, 6, V8_POSITION_BIT_FLAGS, .code = {32, 32, 8, 16, 52, 56, 4, 11},
     .deoptimization_index = {3, 7, 8, 9}, .bytecode = {24, 64}, .closure_function = 32,
     .function = {24, 40, 56}, .scope = {32, 48}, .script_source_url = 112,
     .regexp = {16, 56, false}},
};

const struct v8_layout *v8_layout_find(uint32_t major, uint32_t minor)
{
    for (size_t i = 0; i < countof(LAYOUTS); i++)
        if (LAYOUTS[i].major == major && LAYOUTS[i].minor == minor)
            return &LAYOUTS[i];
    return nullptr;
}
