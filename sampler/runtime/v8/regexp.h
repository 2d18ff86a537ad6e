// Names the compiled code of a regular expression by its pattern.
#pragma once

#include "sampler/runtime/v8/code.h"

// Sets `code->function` if a word of `stack` points to the RegExp that owns `code`. The code has
// no such pointer, but its caller passes one.
void v8_regexp_resolve(struct v8_functions *functions, struct v8_code *code, struct bytes stack);
