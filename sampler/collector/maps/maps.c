#include "sampler/collector/maps/maps.h"

#include "base/procfs/memory.h"
#include "sampler/collector/maps/jit_source.h"
#include "sampler/collector/maps/layout.h"
#include "sampler/collector/maps/moved_text.h"
#include "symbols/object.h"

#include <fnmatch.h>
#include <utlist.h>

static constexpr size_t ANCESTOR_COUNT = 4;
static constexpr size_t OPENED_EARLY_MAX = 32; // For one process at one drain.

struct maps {
    struct maps_context *context;
    struct maps_layout *layout;
    pid_t pid;
    pid_t tid; // A recently live thread. After the main thread exits, its maps file is empty.
    pid_t ancestors[ANCESTOR_COUNT];
    bool is_stale;
    bool is_used;
    char *executable; // Its path, or nullptr.
    struct jit_source *jit;
    uint64_t file_generation;
    run_address *unopened; // stb_ds array.
    bool is_queued;
    struct maps *prev, *next; // In the context's `pending_maps`.
};

static void clear_layout(struct maps *maps)
{
    maps_layout_unref(maps->layout);
    maps->layout = maps_layout_create(maps->context);
    arrclear(maps->unopened);
}

static void dequeue_maps(struct maps *maps)
{
    if (maps->is_queued)
        DL_DELETE(maps->context->pending_maps, maps);
    maps->is_queued = false;
}

static void enqueue_if_used(struct maps *maps)
{
    if (maps->is_queued || !maps->is_used || !arrlenu(maps->unopened))
        return;
    DL_APPEND(maps->context->pending_maps, maps);
    maps->is_queued = true;
}

static struct maps *create_with_layout(struct maps_context *context, pid_t pid,
                                       struct maps_layout *layout)
{
    struct maps *maps = ALLOC(struct maps);
    *maps = (struct maps){
        .context = context, .layout = layout, .pid = pid, .tid = pid, .file_generation = 1};
    return maps;
}

struct maps *maps_create(struct maps_context *context, pid_t pid)
{
    struct maps *maps = create_with_layout(context, pid, maps_layout_create(context));
    maps_invalidate(maps);
    return maps;
}

void maps_destroy(struct maps *maps)
{
    dequeue_maps(maps);
    maps_layout_unref(maps->layout);
    jit_source_release(maps->jit);
    arrfree(maps->unopened);
    free(maps->executable);
    free(maps);
}

void maps_exec(struct maps *maps)
{
    clear_layout(maps);
    jit_source_release(maps->jit);
    free(maps->executable);
    maps->jit = nullptr;
    maps->executable = nullptr;
    maps->tid = maps->pid;
    maps->is_stale = false;
}

void maps_invalidate(struct maps *maps)
{
    maps->is_stale = maps->context->process_info->open_maps && maps->pid > 0;
}

void maps_evict(struct maps *maps)
{
    clear_layout(maps);
    maps_invalidate(maps);
}

void maps_mark_used(struct maps *maps, pid_t tid)
{
    maps->tid = tid > 0 ? tid : maps->pid;
    maps->is_used = true;
    enqueue_if_used(maps);
}

static struct jit_source *get_jit_source(struct maps *maps)
{
    if (!maps->jit)
        maps->jit = jit_source_create(maps->context, maps->pid, maps->executable);
    return maps->jit;
}

static pid_t find_live_ancestor(const struct maps *maps)
{
    const struct process_info_provider *provider = maps->context->process_info;
    for (size_t i = 0; provider->has_root && i < ANCESTOR_COUNT && maps->ancestors[i] > 0; i++) {
        if (provider->has_root(maps->ancestors[i]))
            return maps->ancestors[i];
    }
    return 0;
}

static struct object *open_file(const struct maps *maps, const struct mapping_event *event,
                                bool is_target_executable)
{
    const struct maps_context *context = maps->context;
    struct objects_mapping file = {
        .path = event->path,
        .pid = maps->pid,
        .relative = find_live_ancestor(maps),
        .time = event->time,
        .start = event->start,
        .end = event->end,
        .device = event->device,
        .inode = event->inode,
        .build_id = maps_context_get_build_id(context, event->path, event->build_id),
        .is_32_bit = event->end <= (run_address)UINT32_MAX + 1 && event->path[0] == '[',
        .is_target_executable = is_target_executable,
    };
    return context->process_info->open_file(context->objects, &file);
}

static bool is_target(const struct maps *maps)
{
    for (size_t i = 0; i < arrlenu(maps->context->target_pids); i++) {
        if (maps->context->target_pids[i] == maps->pid)
            return true;
    }
    return false;
}

static void add_region(struct maps *maps, const struct mapping_event *event)
{
    struct region *region = maps_layout_add(&maps->layout, event);
    if (!region || region->mapping.is_jit || event->path[0] != '/')
        return;

    maps->file_generation++;
    // An exec maps the program before anything else.
    if (!maps->executable && !maps->is_stale)
        maps->executable = alloc_string(event->path);
    region->backing->is_target_executable =
        maps->executable && strcmp(event->path, maps->executable) == 0 && is_target(maps);
    if (maps->context->process_info->has_root && arrlenu(maps->unopened) < OPENED_EARLY_MAX) {
        arrput(maps->unopened, event->start);
        enqueue_if_used(maps);
    }
}

static struct mapping_event convert_line(const struct procfs_mapping *line)
{
    return (struct mapping_event){.start = line->start,
                                  .end = line->end,
                                  .offset = line->offset,
                                  .path = line->path,
                                  .device = line->device,
                                  .inode = line->inode,
                                  .is_executable = line->is_executable,
                                  .is_shared = line->is_shared};
}

// Adds the moved text that overlaps the range, and returns whether there was any.
static bool add_moved_text(struct maps *maps, const struct moved_text_scan *scan, run_address start,
                           run_address end)
{
    bool is_found = false;
    for (size_t i = 0; i < arrlenu(scan->candidates); i++) {
        const struct moved_text_candidate *candidate = &scan->candidates[i];
        if (candidate->start >= end || candidate->end <= start)
            continue;
        struct object *file = open_file(maps, &candidate->anchor, false);
        struct mapping_event text;
        if (moved_text_find_mapping(candidate, file, &text)) {
            add_region(maps, &text);
            is_found = true;
        }
        object_unref(file);
    }
    return is_found;
}

// No record says that a library was unloaded, so only the current mappings distinguish its moved
// text from generated code that reuses its addresses.
static bool find_moved_library(struct maps *maps, const struct mapping_event *event)
{
    const struct process_info_provider *provider = maps->context->process_info;
    if (!provider->open_maps)
        return false;
    AUTO_FREE char *executable = nullptr;
    AUTO_PROCFS_LINES struct procfs_lines lines =
        provider->open_maps(maps->pid, maps->tid, &executable);
    [[gnu::cleanup(moved_text_deinit)]] struct moved_text_scan scan = {};
    for (struct procfs_mapping line; procfs_next_mapping(&lines, &line);) {
        struct mapping_event listed = convert_line(&line);
        moved_text_add_line(&scan, &listed);
    }
    return add_moved_text(maps, &scan, event->start, event->end);
}

// A program cannot be unloaded, so anonymous code that replaces its text is a copy of that text.
static void add_anonymous(struct maps *maps, const struct mapping_event *event)
{
    AUTO_ARRAY struct region **overlaps = nullptr;
    AUTO_ARRAY struct mapping_event *texts = nullptr;
    bool replaces_library = false;
    region_set_list_overlaps(&maps->layout->regions, event->start, event->end, &overlaps);
    for (size_t i = 0; i < arrlenu(overlaps); i++) {
        const struct mapping *old = &overlaps[i]->mapping;
        const struct region_backing *backing = overlaps[i]->backing;
        if (old->is_jit)
            continue;
        if (!maps->executable || strcmp(backing->path, maps->executable) != 0) {
            replaces_library |= event->time && !backing->is_unmapped;
            continue;
        }
        struct mapping_event text = backing->event;
        text.path = maps->executable;
        text.start = MAX(old->start, event->start);
        text.end = MIN(old->end, event->end);
        text.offset = old->offset + (text.start - old->start);
        arrput(texts, text);
    }
    add_region(maps, event);
    for (size_t i = 0; i < arrlenu(texts); i++)
        add_region(maps, &texts[i]);
    if (!replaces_library || find_moved_library(maps, event))
        return;
    // Avoids a read of the mappings for each further piece of that library's range.
    arrclear(overlaps);
    region_set_list_overlaps(&maps->layout->regions, event->start - 1, event->end + 1, &overlaps);
    for (size_t i = 0; i < arrlenu(overlaps); i++)
        overlaps[i]->backing->is_unmapped = true;
}

void maps_add(struct maps *maps, const struct mapping_event *event)
{
    if (!event->is_executable || event->start >= event->end)
        return;
    if (fnmatch("*/jit-[0-9]*.dump", event->path, 0) == 0)
        object_jit_add_dump(jit_source_get_object(get_jit_source(maps)), event->path, event->start,
                            event->end);
    else if (maps_is_anonymous(event))
        add_anonymous(maps, event);
    else
        add_region(maps, event);
}

static void read_maps(struct maps *maps)
{
    maps->is_stale = false;
    char *executable = nullptr;
    AUTO_PROCFS_LINES struct procfs_lines lines =
        maps->context->process_info->open_maps(maps->pid, maps->tid, &executable);
    if (executable) {
        free(maps->executable);
        maps->executable = executable;
    }
    [[gnu::cleanup(moved_text_deinit)]] struct moved_text_scan scan = {.executable =
                                                                           maps->executable};
    for (struct procfs_mapping line; procfs_next_mapping(&lines, &line);) {
        struct mapping_event event = convert_line(&line);
        maps_add(maps, &event);
        moved_text_add_line(&scan, &event);
    }
    add_moved_text(maps, &scan, 0, UINT64_MAX);
}

static void refresh_if_stale(struct maps *maps)
{
    if (maps->is_stale)
        read_maps(maps);
}

struct maps *maps_fork(struct maps *parent, pid_t pid, nanos time)
{
    refresh_if_stale(parent);
    struct maps *maps = create_with_layout(parent->context, pid, maps_layout_fork(parent->layout));
    maps->executable = parent->executable ? alloc_string(parent->executable) : nullptr;
    if (parent->layout->has_jit)
        maps->jit = jit_source_fork(get_jit_source(parent), pid, time);
    maps->ancestors[0] = parent->pid;
    memcpy(maps->ancestors + 1, parent->ancestors, (ANCESTOR_COUNT - 1) * sizeof(pid_t));
    // The parent exited before its maps could be read.
    if (!maps->executable)
        maps_invalidate(maps);
    return maps;
}

static void open_region(struct maps *maps, struct region *region)
{
    struct region_backing *backing = region->backing;
    if (!region->mapping.is_jit && !backing->object)
        backing->object = open_file(maps, &backing->event, backing->is_target_executable);
    region->mapping.object =
        region->mapping.is_jit ? jit_source_get_object(get_jit_source(maps)) : backing->object;
}

static inline const struct region *find_region(struct maps *maps, run_address address)
{
    refresh_if_stale(maps);
    struct region *region = region_set_find(&maps->layout->regions, address);
    if (region && !region->mapping.object)
        open_region(maps, region);
    return region;
}

const struct mapping *maps_find(struct maps *maps, run_address address)
{
    const struct region *region = find_region(maps, address);
    return region ? &region->mapping : nullptr;
}

// A file that only its process can reach becomes unreadable when that exits. Processes that exit
// before the next drain would cost most and gain least, so their files are opened only on demand.
void maps_begin_drain(struct maps_context *context)
{
    context->drain_count++;
    while (context->pending_maps) {
        struct maps *maps = context->pending_maps;
        dequeue_maps(maps);
        size_t count = context->process_info->has_root(maps->pid) ? arrlenu(maps->unopened) : 0;
        for (size_t i = 0; i < count; i++) {
            struct region *region = region_set_find(&maps->layout->regions, maps->unopened[i]);
            if (region)
                open_region(maps, region);
        }
        arrfree(maps->unopened);
    }
}

struct frame maps_get_frame(struct maps *maps, run_address address, nanos time)
{
    const struct region *region = find_region(maps, address);
    if (!region)
        return (struct frame){.offset = address};
    const struct mapping *mapping = &region->mapping;
    if (mapping->is_jit)
        return jit_source_get_frame(maps->jit, region, address, time);
    return (struct frame){.object = mapping->object,
                          .offset = address - mapping->start + mapping->offset};
}

// The first page of code may contain the end of the previous segment. The middle does not, but in a
// small program it lies past the end of the code.
bool maps_find_elf_start(const struct mapping *code, elf_address *start)
{
    uint64_t half = (code->end - code->start) / 2;
    if (!object_offset_to_address(code->object, code->offset + half, start))
        return object_offset_to_address(code->object, code->offset, start);
    *start -= half;
    return true;
}

// A file's data lies next to its code, at the distance that its program headers give.
struct frame maps_get_data_frame(struct maps *maps, run_address address, nanos time)
{
    if (maps_find(maps, address))
        return maps_get_frame(maps, address, time);
    const struct region *neighbors[2];
    region_set_find_neighbors(&maps->layout->regions, address, neighbors);
    for (size_t i = 0; i < countof(neighbors); i++) {
        if (!neighbors[i] || neighbors[i]->mapping.is_jit)
            continue;
        const struct mapping *code = maps_find(maps, neighbors[i]->mapping.start);
        elf_address start;
        file_offset offset;
        if (maps_find_elf_start(code, &start) &&
            object_address_to_offset(code->object, start + (address - code->start), &offset))
            return (struct frame){.object = code->object, .offset = offset};
    }
    return (struct frame){.offset = address};
}

uint64_t maps_get_version(const struct maps *maps)
{
    return maps->layout->version;
}

uint64_t maps_get_file_generation(struct maps *maps)
{
    refresh_if_stale(maps);
    return maps->file_generation;
}

struct mapping_event *maps_list_files(const struct maps *maps)
{
    struct mapping_event *files = nullptr;
    AUTO_ARRAY struct region **regions = region_set_list(&maps->layout->regions);
    for (size_t i = 0; i < arrlenu(regions); i++) {
        if (!regions[i]->mapping.is_jit)
            arrput(files, regions[i]->backing->event);
    }
    return files;
}
