// Attributes an interrupted instruction to an inlined method and a line. By default HotSpot records
// scopes only at calls and safepoint polls. But each guard, such as a null, type or range check,
// branches to a call that has the guard's scope. So the nearest of all these on the path of
// execution is used.
#pragma once

#include "sampler/runtime/jvm/nmethod.h"
#include "sampler/runtime/jvm/x86_code.h"

// 0 if there is none nearby. `body` is the first instruction after the prologue.
jvm_scope_offset jvm_find_nearest_scope(struct jvm_code_reader code,
                                        const struct jvm_nmethod *nmethod, run_address body,
                                        run_address pc);
