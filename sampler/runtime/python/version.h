// Identifies a build of CPython from its symbols.
#pragma once

#include "sampler/runtime/python/layout.h"
#include "sampler/runtime/target.h"

// Returns nullptr if `target`'s file is not CPython, or, with a notice, if it is not supported.
const struct python_layout *python_version_find_layout(struct runtime_target *target);
