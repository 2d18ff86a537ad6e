// Names, lines and code of an object. Thread-safe. No call waits for a table to load: it queues a
// request for the loader, and returns LOOKUP_PENDING with the best result so far.
// Result strings are raw bytes, allocated in the caller's arena `strings`.
#pragma once

#include "base/arena.h"
#include "base/error.h"

struct object;

enum lookup_state : uint8_t { LOOKUP_DONE, LOOKUP_PENDING };

// Changes when a LOOKUP_DONE result may have changed: a JIT map grew, a debug file arrived.
// It is cheap, and is called for each visible object at each refresh.
uint32_t object_get_version(struct object *object);

struct lookup_symbol {
    const char *name;  // Demangled. nullptr for unnamed code.
    file_offset start; // Of the function, even an unnamed one. Otherwise the requested offset.
    uint64_t size;     // 0 if unknown.
    bool is_lump;      // All unnamed code in this object is one row: a JIT's, a hidden kernel's.
    // nullptr unless `name` is ambiguous in the object, and so may have parameters, a file or a
    // second name appended. Then it is the name without those.
    const char *base_name;
};

enum lookup_state object_find_symbol(struct object *object, file_offset offset,
                                     struct lookup_symbol *symbol, struct arena *strings);

// The function or variable at `address`, for operands. `symbol->start` is an address too.
// A miss posts no notice.
enum lookup_state object_find_name(struct object *object, elf_address address,
                                   struct lookup_symbol *symbol, struct arena *strings);

constexpr size_t INLINE_DEPTH_MAX = 32;

struct lookup_frame {
    const char *function; // nullptr for the last, outermost one: that is the symbol.
    const char *file;     // nullptr if unknown.
    uint32_t line;
};

// The source location of an instruction, then the calls that inlined it, innermost first.
struct lookup_source {
    size_t depth; // 0 without line information.
    struct lookup_frame frames[INLINE_DEPTH_MAX];
};

enum lookup_state object_find_source(struct object *object, file_offset offset,
                                     struct lookup_source *source, struct arena *strings);

// For OBJECT_DEFINED, before any sample refers to `offset`. A symbol with a size covers all its
// offsets. `source` may be nullptr. The arguments are copied.
void object_define(struct object *object, file_offset offset, const struct lookup_symbol *symbol,
                   const struct lookup_source *source);

// Reads one function's code. On failure, `error` says why it is unavailable.
bool object_read_code(struct object *object, file_offset start, size_t size, uint8_t *out,
                      struct error *error);

// Opens a regular file named by object_find_source, inside the root of the process that mapped the
// object, and only one that its user could read. Returns -1 otherwise.
int object_open_source(struct object *object, const char *path);

// The strings are valid for the object's lifetime.
struct object_status {
    const char *names_from; // "symbol table", "perf map".
    const char *remedy;     // How to get more names, or nullptr.
};

struct object_status object_get_status(struct object *object);
