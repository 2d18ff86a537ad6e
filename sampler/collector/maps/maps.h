// The executable mappings of one process. Not thread-safe.
#pragma once

#include "agg/frame.h"
#include "sampler/collector/maps/context.h"
#include "sampler/collector/maps/mapping.h"

// For a process whose start was not observed: the provider is queried at the first lookup.
struct maps *maps_create(struct maps_context *context, pid_t pid);
struct maps *maps_fork(struct maps *parent, pid_t pid, nanos time);
void maps_destroy(struct maps *maps);

void maps_add(struct maps *maps, const struct mapping_event *event);
void maps_exec(struct maps *maps); // Clears them: records of all later mappings will follow.

// Queries the provider again at the next lookup. The known mappings stay until that succeeds.
void maps_invalidate(struct maps *maps);
void maps_evict(struct maps *maps); // The same, but frees the known mappings now.

// Marks the process as profiled, so that its files are opened early. `tid` is a live thread.
void maps_mark_used(struct maps *maps, pid_t tid);

// Opens the files that live processes have mapped since the last call.
void maps_begin_drain(struct maps_context *context);

// The executable mapping that contains `address`, or nullptr. Opens its object on first use.
// The result is valid until the maps change.
const struct mapping *maps_find(struct maps *maps, run_address address);

// The frame for the code at `address` at `time`. It has no object if nothing is mapped there.
struct frame maps_get_frame(struct maps *maps, run_address address, nanos time);

// The address that the file's own tables give to the start of `code`.
[[nodiscard]] bool maps_find_elf_start(const struct mapping *code, elf_address *start);

// As maps_get_frame for a data address, which has an object if it is in a program or a library.
struct frame maps_get_data_frame(struct maps *maps, run_address address, nanos time);

// Changes whenever a mapping is replaced, and is never the same for two sets of maps that differ
// at an address that both contain. So (version, address) can key a cache.
uint64_t maps_get_version(const struct maps *maps);

// Increases whenever a file is mapped. It is never 0.
uint64_t maps_get_file_generation(struct maps *maps);

// An stb_ds array of the events that created the current file mappings. It opens no file.
[[nodiscard]] struct mapping_event *maps_list_files(const struct maps *maps);
