// The kernel's address space: its own code, modules, and code generated at run time.
#pragma once

#include "agg/frame.h"
#include "base/id_table.h"
#include "sampler/collector/maps/context.h"
#include "sampler/collector/maps/regions.h"

ID_TABLE(kernel_maps_pages, uint64_t)

// The zero value with a `context` is empty.
struct kernel_maps {
    const struct maps_context *context;
    struct region_set symbols; // They take precedence over `images`, and do not split them.
    // BPF functions that no record announced. A backing's `inode` is the program id, and its
    // `offset` the function's index.
    struct region_set listed_programs;
    struct region_set images;      // Modules, and a recorded kernel. Offsets are addresses.
    struct object *default_object; // For all other addresses.
    run_address recorded_text;
    bool has_current_modules, has_had_modules;
    nanos modules_time;
    identity modules_hash;
    uint64_t modules_drain;              // The context's drain count at the last read of modules.
    uint64_t uevent_count, uevent_drain; // At the last check, and one more than its drain count.
    run_address programs_start, programs_end; // The bounds of `listed_programs`.
    uint32_t last_program_id;
    uint64_t programs_drain;             // One more than the drain count at the last listing.
    struct kernel_maps_pages seen_pages; // The page numbers of all addresses looked up.
};

void kernel_maps_deinit(struct kernel_maps *maps);

// A recording's mapping of the kernel or of a module.
void kernel_maps_add(struct kernel_maps *maps, const struct mapping_event *event);

// Adds or removes a BPF program or a trampoline, whose name is `symbol->path`.
void kernel_maps_update_symbol(struct kernel_maps *maps, const struct mapping_event *symbol,
                               bool is_removed);

// Schedules a periodic reread of the module list, because loading or unloading a module generates
// no record. The list is also reread for the first address in each page, and after a uevent.
void kernel_maps_expire_modules(struct kernel_maps *maps, nanos time);

// The object is borrowed until the next call here that is not a lookup.
struct frame kernel_maps_get_frame(struct kernel_maps *maps, run_address address);
