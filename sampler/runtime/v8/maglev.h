// Derives the positions of Maglev code in V8 13.6, which records none, from its deoptimization
// points. They are exact at calls. Between two points in different functions, code is attributed to
// their common caller.
#pragma once

#include "sampler/runtime/v8/code.h"

// `data` is the deoptimization data of `code`, whose function is known.
void v8_maglev_read_positions(struct v8_functions *functions, struct v8_code *code,
                              const struct v8_object *data);
