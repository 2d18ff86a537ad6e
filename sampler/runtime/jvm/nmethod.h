// A compiled method's debug information: the methods that were inlined at each of its safepoints.
#pragma once

#include "sampler/runtime/jvm/code_cache.h"

typedef uint32_t jvm_scope_offset; // In an nmethod's scope data. 0 is no scope.

struct jvm_nmethod {
    struct runtime_range code; // Without the stubs at its end.
    run_address method;        // A Method*.
    run_address verified_entry, deopt_handlers[2];
    uint32_t original_pc_offset; // From the stack pointer of a deoptimized frame.
    run_address metadata, scopes, pc_descs, null_checks;
    uint32_t pc_desc_count, null_check_count;
};

// A PcDesc.
struct jvm_debug_point {
    run_address pc;
    jvm_scope_offset scope;
};

struct jvm_scope_record {
    run_address method;
    jvm_scope_offset caller;
    uint32_t bytecode_index;
};

void jvm_nmethod_read(struct jvm_nmethod *nmethod, struct jvm_reader *reader,
                      const struct jvm_blob *blob);

// The first point at or after `pc`, and the last one before it. Their pc is 0 if there is none.
struct jvm_debug_point jvm_nmethod_find_next_point(const struct jvm_nmethod *nmethod,
                                                   struct jvm_reader *reader, run_address pc);
struct jvm_debug_point jvm_nmethod_find_previous_point(const struct jvm_nmethod *nmethod,
                                                       struct jvm_reader *reader, run_address pc);

// Where the instruction at `pc` continues if it dereferences null, or 0.
run_address jvm_nmethod_find_null_handler(const struct jvm_nmethod *nmethod,
                                          struct jvm_reader *reader, run_address pc);

[[nodiscard]] bool jvm_nmethod_read_scope(const struct jvm_nmethod *nmethod,
                                          struct jvm_reader *reader, jvm_scope_offset offset,
                                          struct jvm_scope_record *scope);
