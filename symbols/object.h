// An object's identity, and access to its content. Thread-safe.
#pragma once

#include "symbols/language.h"

struct object;

enum object_kind : uint8_t { OBJECT_FILE, OBJECT_KERNEL, OBJECT_JIT, OBJECT_DEFINED };

// Immutable. The strings are raw bytes, not clean text.
struct object_info {
    enum object_kind kind;
    const char *name; // "libc.so.6", "[kernel]", "[ext4]", "[vdso]", "[jit]".
    const char *path;
    struct build_id build_id;
    enum machine machine;
    enum language language; // Of a runtime's source file, or of its frames that have none.
    bool in_kernel;
    bool is_ready_to_run;      // .NET's precompiled code, which keeps frame pointers.
    bool omits_frame_pointers; // JIT code that saves the frame pointer, but need not set it.
    uint64_t serial;           // Never reused in this run, unlike the object's address.
};

struct object *object_ref(struct object *object); // Both take nullptr.
void object_unref(struct object *object);
const struct object_info *object_get_info(const struct object *object);

// A new descriptor for the ELF content of an OBJECT_FILE (the vdso too), or -1. Use pread only.
int object_open(struct object *object);

// The same for its separate debug file, if that has `.debug_frame` and is found by build id.
int object_open_debug_frames(struct object *object);

// By the file's program headers. In other kinds of object the two are the same.
bool object_offset_to_address(const struct object *object, file_offset offset,
                              elf_address *address);
bool object_address_to_offset(const struct object *object, elf_address address,
                              file_offset *offset);

struct object_code_range {
    elf_address start, end;
    file_offset offset; // Of `start`.
};

// The part of the range that is in the first executable segment which overlaps it.
[[nodiscard]] bool object_find_code(const struct object *object, elf_address start, elf_address end,
                                    struct object_code_range *code);

// Whether the file of an OBJECT_FILE is known to be unmodified since it was opened.
bool object_is_unchanged(struct object *object);

// For OBJECT_JIT, on the thread that feeds samples.
// The process has mapped `path`, a jit-PID.dump.
void object_jit_add_dump(struct object *object, const char *path, run_address start,
                         run_address end);
// Reads what the runtime has written since the last call. Call it once per drain, before the
// process's first sample in that drain.
void object_jit_refresh(struct object *object);
// A runtime's decoder names this code, so no notice needs to advise a perf map or frame pointers.
void object_jit_mark_decoded(struct object *object, bool omits_frame_pointers);
// An ancestor's object names the process's code, so no notice needs to advise a perf map.
void object_jit_mark_inherited(struct object *object);
// Whether the runtime has described the code at a result of object_jit_get_offset.
bool object_jit_describes(struct object *object, file_offset offset);
// The offset that identifies the code that was at `address` at `time`.
file_offset object_jit_get_offset(struct object *object, run_address address, nanos time);
