// The content of an annotation: one function's instructions or source lines, with their samples.
#pragma once

#include "agg/query/annotate/source_files.h"
#include "symbols/disassembly/disassembler.h"

#define ANNOTATION_NO_ITEM UINT32_MAX

struct code_range {
    struct object *object;
    file_offset start;
    uint64_t size;     // 0 if unknown.
    identity function; // Then its samples are those of this function.
};

struct annotation_source {
    const char *file; // nullptr without line information.
    uint32_t line;
    const char *text;    // nullptr where the file cannot be read.
    const char *inlined; // The function that the line is in, if that was inlined here.
};

// An instruction; where the code is unavailable, an address that has samples; or a source line.
struct annotation_item {
    struct instruction code;
    uint64_t offset;                 // From the function's start.
    const char *mnemonic, *operands; // nullptr without the code.
    const char *target_name;         // What it refers to outside the function: "table+0x10".
    uint32_t jump_to;                // The item that it jumps to, or ANNOTATION_NO_ITEM.
    uint32_t jumps_here;
    bool is_fused; // With the conditional jump after it, on the sampled CPU.
    struct annotation_source source;
    double period, samples;
    double total_period; // Of a source line, with all that it calls.
};

struct annotation {
    struct code_range range; // Holds a reference to the object.
    elf_address address;     // Of its start.
    const char *name, *dso;
    const char *unavailable_reason; // Why there are no instructions, or nullptr.
    struct annotation_item *items;  // stb_ds array, by offset.
    double period, samples, total_period;
    bool has_line_items; // It is a runtime's function: an item's offset is its line number.
    bool names_pending;

    // The rest is private.
    enum disassembler_syntax syntax;
    uint64_t generation; // The bits that lookups in a JIT need above an address. Else 0.
    uint32_t version;    // The object's, when its names were last looked up.
    struct arena lookup_strings;
    struct string_pool texts;
    struct source_files sources;
};

// The item that holds `offset`, else the last before it, else 0.
static inline uint32_t annotation_find_item(const struct annotation *annotation, uint64_t offset)
{
    uint32_t low = 0;
    for (uint32_t high = arrlenu(annotation->items); high - low > 1;) {
        uint32_t middle = low + (high - low) / 2;
        if (annotation->items[middle].offset <= offset)
            low = middle;
        else
            high = middle;
    }
    return low;
}
