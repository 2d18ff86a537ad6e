#include "sampler/collector/maps/kernel_maps.h"

#include "base/hash.h"
#include "symbols/lookup.h"
#include "symbols/object.h"

static constexpr nanos MODULES_REFRESH_INTERVAL = 5 * SECOND;
static constexpr size_t PAGE_SIZE_MIN = 4096;
static constexpr size_t SEEN_PAGES_MAX = 16384;

void kernel_maps_deinit(struct kernel_maps *maps)
{
    region_set_deinit(&maps->symbols);
    region_set_deinit(&maps->listed_programs);
    region_set_deinit(&maps->images);
    kernel_maps_pages_deinit(&maps->seen_pages);
    object_unref(maps->default_object);
}

void kernel_maps_add(struct kernel_maps *maps, const struct mapping_event *event)
{
    struct mapping_event image = *event;
    if (strstr(event->path, PROCESS_INFO_RECORDED_KERNEL) == event->path) {
        // The path ends in the name of a symbol, and the offset is that symbol's address.
        if (strcmp(event->path, PROCESS_INFO_RECORDED_KERNEL "_text") == 0)
            maps->recorded_text = event->offset;
        image.path = PROCESS_INFO_RECORDED_KERNEL;
        // With kernel addresses hidden, perf records an empty range.
        if (event->start == event->end)
            image.end = UINT64_MAX;
    } else if (event->path[0] != '/' && event->path[0] != '[') {
        return; // An entry trampoline, which is part of the kernel.
    }
    region_set_add(&maps->images, &image);
}

void kernel_maps_update_symbol(struct kernel_maps *maps, const struct mapping_event *symbol,
                               bool is_removed)
{
    region_set_remove(&maps->listed_programs, symbol->start, symbol->end);
    if (is_removed)
        region_set_remove(&maps->symbols, symbol->start, symbol->end);
    else
        region_set_add(&maps->symbols, symbol);
}

void kernel_maps_expire_modules(struct kernel_maps *maps, nanos time)
{
    if (time - maps->modules_time < MODULES_REFRESH_INTERVAL)
        return;
    maps->has_current_modules = false;
    maps->modules_time = time;
    if (maps->seen_pages.index.count > SEEN_PAGES_MAX)
        kernel_maps_pages_deinit(&maps->seen_pages);
}

static int compare_starts(const void *left, const void *right)
{
    const struct procfs_module *a = left, *b = right;
    return COMPARE(a->start, b->start);
}

// A module's size includes data that may lie elsewhere, so each overrides the one below it.
static void read_modules(struct kernel_maps *maps)
{
    AUTO_ARRAY struct procfs_module *modules = maps->context->process_info->list_modules("");
    arrsort(modules, compare_starts);
    identity hash = 0;
    for (size_t i = 0; i < arrlenu(modules); i++)
        hash = identity_join(hash, identity_of_text(modules[i].name) ^ modules[i].start);
    maps->has_current_modules = true;
    maps->has_had_modules |= arrlenu(modules) > 0;
    maps->modules_drain = maps->context->drain_count;
    if (hash == maps->modules_hash)
        return;
    maps->modules_hash = hash;
    region_set_deinit(&maps->images); // Borrowed objects stay valid: the registry retains them.
    for (const struct procfs_module *module = modules; module < modules + arrlenu(modules);
         module++)
        region_set_add(&maps->images, &(struct mapping_event){.start = module->start,
                                                              .end = module->start + module->size,
                                                              .path = module->name});
}

// A module may have replaced another at the same address, even under the same name.
static void check_uevents(struct kernel_maps *maps)
{
    const struct maps_context *context = maps->context;
    if (maps->uevent_drain == context->drain_count + 1)
        return;
    maps->uevent_drain = context->drain_count + 1;
    uint64_t count = context->process_info->read_uevent_count("");
    if (count && count == maps->uevent_count)
        return;
    maps->uevent_count = count;
    maps->has_current_modules = false;
    maps->modules_hash += count != 0; // Forces the objects to be looked up again.
}

// Code in a page not seen before may belong to a new module. One read serves a whole drain.
static bool needs_module_list(struct kernel_maps *maps, run_address address)
{
    if (maps->has_had_modules || !maps->uevent_drain)
        check_uevents(maps);
    uint32_t seen_count = maps->seen_pages.index.count;
    bool is_new =
        kernel_maps_pages_intern(&maps->seen_pages, address / PAGE_SIZE_MIN) == seen_count;
    return !maps->has_current_modules ||
           (is_new && maps->modules_drain != maps->context->drain_count);
}

static struct object *open_image(const struct kernel_maps *maps, const struct mapping_event *image)
{
    const struct maps_context *context = maps->context;
    struct build_id build_id = maps_context_get_build_id(context, image->path, image->build_id);
    return context->process_info->open_kernel(context->objects, image->path, &build_id,
                                              maps->recorded_text);
}

static void list_new_programs(struct kernel_maps *maps)
{
    const struct maps_context *context = maps->context;
    if (!context->process_info->list_new_bpf_functions ||
        maps->programs_drain == context->drain_count + 1)
        return;
    maps->programs_drain = context->drain_count + 1;
    AUTO_ARRAY struct bpf_function *functions =
        context->process_info->list_new_bpf_functions(&maps->last_program_id);
    for (size_t i = 0; i < arrlenu(functions); i++) {
        maps->programs_start = MIN(maps->programs_start ?: UINT64_MAX, functions[i].start);
        maps->programs_end = MAX(maps->programs_end, functions[i].end);
        region_set_add(&maps->listed_programs,
                       &(struct mapping_event){.start = functions[i].start,
                                               .end = functions[i].end,
                                               .offset = functions[i].index,
                                               .path = "",
                                               .inode = functions[i].program_id});
    }
}

// Each symbol gets its own object, so that reuse of an address does not rename earlier samples.
static void define_symbol(const struct kernel_maps *maps, struct region_backing *backing,
                          const char *name)
{
    backing->object = objects_create_defined(
        maps->context->objects, maps->context->process_info->ksymbol_object_name ?: name, nullptr,
        true);
    struct lookup_symbol symbol = {.name = name, .size = backing->event.end - backing->event.start};
    object_define(backing->object, 0, &symbol, nullptr);
}

// The BPF function or trampoline at `address`, with its object, or nullptr.
static const struct region_backing *find_symbol(struct kernel_maps *maps, run_address address)
{
    struct region *region =
        maps->symbols.count ? region_set_find(&maps->symbols, address) : nullptr;
    if (region && !region->backing->object)
        define_symbol(maps, region->backing, region->backing->path);
    if (region)
        return region->backing;
    list_new_programs(maps);
    if (address < maps->programs_start || address >= maps->programs_end)
        return nullptr;
    region = region_set_find(&maps->listed_programs, address);
    if (!region || region->backing->object)
        return region ? region->backing : nullptr;
    const struct mapping_event *code = &region->backing->event;
    AUTO_FREE char *name = maps->context->process_info->format_bpf_name(code->inode, code->offset);
    if (!name) { // It was unloaded, and other code may have its address.
        region_set_remove(&maps->listed_programs, code->start, code->end);
        return nullptr;
    }
    define_symbol(maps, region->backing, name);
    return region->backing;
}

struct frame kernel_maps_get_frame(struct kernel_maps *maps, run_address address)
{
    if (maps->context->process_info->list_modules && needs_module_list(maps, address))
        read_modules(maps);
    const struct region_backing *symbol = find_symbol(maps, address);
    if (symbol)
        return (struct frame){.object = symbol->object, .offset = address - symbol->event.start};
    struct region *region = maps->images.count ? region_set_find(&maps->images, address) : nullptr;
    if (region) {
        if (!region->backing->object)
            region->backing->object = open_image(maps, &region->backing->event);
        return (struct frame){.object = region->backing->object, .offset = address};
    }
    if (!maps->default_object)
        maps->default_object =
            maps->context->process_info->open_kernel(maps->context->objects, nullptr, nullptr, 0);
    return (struct frame){.object = maps->default_object, .offset = address};
}
