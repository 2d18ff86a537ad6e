// The registry of objects, and the loader threads that read their tables.
// An object is one file's content, shared by every process that maps it. It is reference-counted,
// and each function that returns one gives the caller a reference. Thread-safe.
#pragma once

#include "base/error.h"
#include "base/memory_budget.h"
#include "base/notices.h"
#include "base/wakeup.h"
#include "symbols/language.h"

#include <sys/types.h>

struct object;
struct objects;

struct objects_options {
    const char *symfs;
    const char *kallsyms;
    const char *vmlinux;
    const char **listings; // stb_ds array of --syms arguments: [OBJECT=]FILE.
    bool debuginfod;
    bool no_demangle;
    size_t memory_limit; // For loaded tables, which are evicted and reloaded to stay under it.
    struct memory_budget *budget; // Charged for those tables. Or nullptr.
};

// Checks the files that the options name. `changed`, which may be nullptr, is signalled when
// pending lookups have their results. All arguments outlive the registry.
struct objects *objects_create(const struct objects_options *options, struct notices *notices,
                               const struct wakeup *changed, struct error *error);
void objects_destroy(
    struct objects *objects); // After the last reference is released. Takes nullptr.

// Blocks until all requests made before the call are complete, or `timeout` has passed (false).
// It waits for debuginfod downloads only if `downloads` is set. Several threads may wait at once.
bool objects_wait(struct objects *objects, nanos timeout, bool downloads);

// The kernel's description of an executable, file-backed mapping, or of "[vdso]".
struct objects_mapping {
    const char *path; // As the process sees it, perhaps with " (deleted)".
    pid_t pid;        // 0 for a recorded process: only a matching build id finds the file.
    pid_t relative;   // A live process that probably shares its root, for when `pid` has exited.
    run_address start, end;
    dev_t device; // With `inode`, 0 where the build id is given instead.
    ino_t inode;
    struct build_id build_id;
    nanos time; // Of the mapping, by clock_now, or 0. A file written since is another file.
    bool is_32_bit;
    bool is_target_executable; // What --syms FILE names by default.
};

// Opens the mapped file immediately, and reads only its headers.
// Never nullptr: a file that is missing or untrusted gives an object without names.
struct object *objects_get_file(struct objects *objects, const struct objects_mapping *file);

// The running kernel (`module` nullptr), or a module or the BPF programs ("bpf") in it.
// Offsets in these objects are run-time addresses.
struct object *objects_get_kernel(struct objects *objects, const char *module);

// A recorded kernel or module, shown as `name`. It has names only from --kallsyms, -k, or a
// running kernel with the same build id. `text` is where `_text` was, or 0.
struct object *objects_get_recorded_kernel(struct objects *objects, const char *name,
                                           const struct build_id *build_id, run_address text);

// Whether a kernel stack (leaf first) of the idle task is doing interrupt or softirq work.
// Never blocks: false until the kernel's symbols are loaded, and where they are hidden.
bool objects_is_interrupt_work(struct objects *objects, const run_address *stack, size_t depth);

// The number of frames at the leaf end of such a stack that are in the scheduler's sleep functions,
// which do not identify the wait. Never blocks, and is 0 without the symbols.
size_t objects_count_scheduler_frames(struct objects *objects, const run_address *stack,
                                      size_t depth);

// The anonymous executable memory of one process, named from its perf map or jitdump.
// `executable` is the base name of its program, from which the runtime's remedy is chosen.
struct object *objects_get_jit(struct objects *objects, pid_t pid, const char *executable,
                               bool recorded);

// An object whose symbols the caller adds with object_define: for a saved profile, or a BPF
// program. `path` is shown by its base name.
struct object *objects_create_defined(struct objects *objects, const char *path,
                                      const struct build_id *build_id, bool in_kernel);

// A process, as the reader of its source files.
struct objects_owner {
    pid_t pid;
    uid_t user;
    gid_t group;
    bool has_own_root;
    char *directory; // Its working directory, or nullptr.
    identity view;   // Equal for processes to which a path means the same file.
};

void objects_owner_init(struct objects_owner *owner, pid_t pid);
void objects_owner_deinit(struct objects_owner *owner);

// As objects_create_defined, for a source file of a runtime. With a `path` of nullptr, it is named
// after the language, as in "[java]". `owner` is copied, and is nullptr for a saved profile.
struct object *objects_create_source(struct objects *objects, const char *path,
                                     enum language language, const struct objects_owner *owner);
