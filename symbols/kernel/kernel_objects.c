// The objects of kernels and modules. Names come from a listing, a vmlinux or kallsyms.
#include "base/clock.h"
#include "symbols/build_id.h"
#include "symbols/elf/elf_file.h"
#include "symbols/kernel/kernels.h"
#include "symbols/kernel/running.h"
#include "symbols/table/user_listings.h"

#include <inttypes.h>

#define HIDDEN_REMEDY                                                                              \
    "run as root with kernel.kptr_restrict at 0 or 1, or give a copy with --kallsyms FILE"

static void poll_kernel(struct object *object)
{
    LOCK_SCOPE(&object->registry->kernels->lock);
    kernels_reload_if_due(object);
}

static void report_hidden(struct object *object)
{
    const struct kernels *kernels = object->registry->kernels;
    const char *user_path = object->registry->options->kallsyms;
    struct notices *notices = object->registry->notices;
    if (kernels->failure.kind)
        notices_post(notices, "kallsyms", "the kernel is one row: %s", kernels->failure.message);
    else
        notices_post(notices, "kallsyms",
                     "the kernel is one row, because %s has no addresses (they are hidden); %s",
                     user_path ? user_path : "/proc/kallsyms",
                     user_path ? "copy it as root, with kernel.kptr_restrict at 0 or 1"
                               : HIDDEN_REMEDY);
}

// `_text` is at the start of the first section of code.
static elf_address find_image_text(struct object *image)
{
    AUTO_ELF struct elf_file elf;
    elf_file_init(&elf, object_open(image));
    for (struct elf_section section = {0}; elf_file_next(&elf, &section);)
        if (section.header.sh_flags & SHF_EXECINSTR)
            return section.header.sh_addr;
    return 0;
}

// False without an image, or if the kernel's load address is unknown; `state` may then be pending.
static bool find_image_offset(struct object *object, run_address address, file_offset *offset,
                              enum lookup_state *state)
{
    struct kernel_object *kernel = object->kernel;
    *state = LOOKUP_DONE;
    if (!kernel->image)
        return false;
    if (!kernel->image_text)
        kernel->image_text = find_image_text(kernel->image);
    run_address text = kernel->text;
    if (!text && kernel->has_symbols) {
        struct kernels *kernels = object->registry->kernels;
        LOCK_SCOPE(&kernels->lock);
        *state = kernels->load_time ? LOOKUP_DONE : LOOKUP_PENDING;
        text = kernels->symbols.text;
    }
    return text &&
           object_address_to_offset(kernel->image, address - text + kernel->image_text, offset);
}

static bool has_user_image(const struct object *object)
{
    return object->kernel->image && object->kernel->image == object->registry->kernels->user_image;
}

// Searches the files of --syms and -k.
static enum lookup_state find_in_user_files(struct object *object, run_address address,
                                            struct lookup_symbol *symbol, struct arena *strings)
{
    const struct kernel_object *kernel = object->kernel;
    file_offset offset;
    enum lookup_state state = LOOKUP_DONE;
    if ((kernel->listing && symbol_table_find(kernel->listing, address, symbol, strings)) ||
        !has_user_image(object) || !find_image_offset(object, address, &offset, &state))
        return state;
    struct lookup_symbol found;
    state = object_find_symbol(kernel->image, offset, &found, strings);
    if (found.name) {
        *symbol = found;
        symbol->start += address - offset;
    }
    return state;
}

// With `struct kernels` locked. Reports why a sampled address has no name, or requests a reload.
static enum lookup_state handle_miss(struct object *object, struct lookup_symbol *symbol)
{
    struct kernels *kernels = object->registry->kernels;
    struct kernel_object *kernel = object->kernel;
    const char *user_path = object->registry->options->kallsyms;
    bool is_hidden = kernel->has_symbols && !kernels->symbols.parts;
    symbol->is_lump = is_hidden || (!kernel->has_symbols && !(kernel->image && kernel->text));
    if (is_hidden)
        report_hidden(object);
    else if (user_path && !kernel->module)
        notices_post(object->registry->notices, "kallsyms",
                     "%s has no function at some of the kernel's addresses, so its other names may "
                     "be wrong too; give a copy from the sampled kernel and boot",
                     user_path);
    if (is_hidden || !kernel->is_live || kernel->retired_name || user_path)
        return LOOKUP_DONE;
    kernel->has_missed = true;
    kernels_reload_if_due(object);
    return kernels->is_loading ? LOOKUP_PENDING : LOOKUP_DONE;
}

static enum lookup_state find_symbol(struct object *object, run_address address, bool is_sampled,
                                     struct lookup_symbol *symbol, struct arena *strings)
{
    enum lookup_state state = find_in_user_files(object, address, symbol, strings);
    if (symbol->name || state == LOOKUP_PENDING)
        return state;
    struct kernels *kernels = object->registry->kernels;
    const struct kernel_object *kernel = object->kernel;
    // A reload between the search and handle_miss would add the name without changing the version.
    LOCK_SCOPE(&kernels->lock);
    if (kernel->has_symbols && !kernels->load_time)
        return LOOKUP_PENDING;
    const struct kallsyms *symbols = &kernels->symbols;
    uint64_t slide = kernel->text && symbols->text ? kernel->text - symbols->text : 0;
    if (kernel->has_symbols && kallsyms_find(symbols, kernel->retired_name ?: kernel->module,
                                             address - slide, symbol, strings))
        symbol->start += slide;
    return is_sampled && !symbol->name ? handle_miss(object, symbol) : LOOKUP_DONE;
}

// A vmlinux is large, so without -k it is opened only for code and lines.
static void search_for_image(struct object *object)
{
    struct kernel_object *kernel = object->kernel;
    if (kernel->image || kernel->module || kernel->is_image_searched)
        return;
    kernel->is_image_searched = true;
    AUTO_FREE char *path =
        running_kernel_find_image(&object->info.build_id, object->registry->options->symfs);
    struct object *image = kernels_open_image(object->registry, path);
    if (image && build_id_matches(&image->info.build_id, &object->info.build_id))
        kernel->image = image;
    else
        object_unref(image);
}

static enum lookup_state find_source(struct object *object, run_address address,
                                     struct lookup_source *source, struct arena *strings)
{
    search_for_image(object);
    file_offset offset;
    enum lookup_state state;
    return find_image_offset(object, address, &offset, &state)
               ? object_find_source(object->kernel->image, offset, source, strings)
               : state;
}

static bool read_code(struct object *object, run_address start, size_t size, uint8_t *out,
                      struct error *error)
{
    if (!object->kernel->is_live)
        error_fail(error, "a recording holds no kernel code; give the kernel with -k VMLINUX");
    else if (running_kernel_read_code(start, size, out, error))
        return true;
    search_for_image(object);
    file_offset offset;
    enum lookup_state state;
    return find_image_offset(object, start, &offset, &state) &&
           object_read_code(object->kernel->image, offset, size, out, error);
}

static int open_source(struct object *object, const char *path)
{
    return object->kernel->image ? object_open_source(object->kernel->image, path) : -1;
}

static struct object_status get_status(struct object *object)
{
    struct kernels *kernels = object->registry->kernels;
    const struct kernel_object *kernel = object->kernel;
    LOCK_SCOPE(&kernels->lock);
    if (kernel->has_symbols && kernels->load_time && !kernels->symbols.parts)
        return (struct object_status){"nothing", HIDDEN_REMEDY};
    if (has_user_image(object))
        return (struct object_status){"vmlinux", nullptr};
    if (kernel->has_symbols)
        return (struct object_status){"kallsyms", nullptr};
    return (struct object_status){"nothing", "give the recorded kernel with --kallsyms or -k"};
}

static void destroy_kernel(struct object *object)
{
    object_unref(object->kernel->image);
    free(object->kernel->module);
    free(object->kernel->retired_name);
    free(object->kernel);
}

static const struct object_ops kernel_ops = {
    .find_symbol = find_symbol,
    .find_source = find_source,
    .read_code = read_code,
    .get_status = get_status,
    .open_source = open_source,
    .poll = poll_kernel,
    .destroy = destroy_kernel,
};

static struct object *get_matching_image(struct object *object)
{
    struct object *image = object->registry->kernels->user_image;
    if (!image || object->kernel->module)
        return nullptr;
    const struct build_id *expected = &object->info.build_id, *actual = &image->info.build_id;
    if (!expected->size || !actual->size || build_id_matches(expected, actual))
        return object_ref(image);
    notices_post(object->registry->notices, "vmlinux",
                 "%s is not used: its build id is not that of the sampled kernel, %s",
                 image->info.path, build_id_text(expected).hex);
    return nullptr;
}

// With `struct kernels` locked. If another build has replaced the live module of `object`, reserves
// the loaded symbols for `object`, so that the new build's lookups miss and cause a reload.
static bool retire_if_replaced(struct object *object)
{
    struct kernel_object *kernel = object->kernel;
    if (!kernel->module || !kernel->is_live || object->registry->options->kallsyms)
        return false;
    struct build_id running_id = running_kernel_read_build_id(kernel->module);
    if (!running_id.size || !object->info.build_id.size ||
        build_id_matches(&running_id, &object->info.build_id))
        return false;
    kernel->retired_name = alloc_printf("%s %" PRIu64, kernel->module, object->info.serial);
    kallsyms_rename_module(&object->registry->kernels->symbols, kernel->module,
                           kernel->retired_name);
    return true;
}

// `recorded_id` is nullptr for the running kernel.
static struct object *get_object(struct objects *objects, const char *name, const char *module,
                                 const struct build_id *recorded_id, run_address text)
{
    struct kernels *kernels = objects->kernels;
    bool is_live = !recorded_id;
    LOCK_SCOPE(&kernels->lock);
    for (size_t i = 0; i < arrlenu(kernels->objects); i++) {
        struct object *object = kernels->objects[i];
        if (object->kernel->is_live == is_live && object->kernel->text == text &&
            strcmp(object->info.path, name) == 0 &&
            (is_live || memcmp(&object->info.build_id, recorded_id, sizeof *recorded_id) == 0) &&
            !object->kernel->retired_name && !retire_if_replaced(object))
            return object_ref(object);
    }

    struct build_id running_id = running_kernel_read_build_id(module);
    struct object_info info = {.kind = OBJECT_KERNEL, .path = name, .in_kernel = true};
    info.build_id = is_live ? running_id : *recorded_id;
    info.machine = is_live ? MACHINE_NATIVE : MACHINE_UNKNOWN;
    if (!is_live && kernels->user_image)
        info.machine = kernels->user_image->info.machine;
    struct object *object = object_create(objects, &kernel_ops, info);
    struct kernel_object *kernel = object->kernel = ALLOC(struct kernel_object);
    *kernel = (struct kernel_object){
        .module = module ? alloc_string(module) : nullptr,
        .is_live = is_live,
        .has_symbols =
            is_live || objects->options->kallsyms || build_id_matches(recorded_id, &running_id),
        .text = text,
        .listing = user_listings_find(objects, name, 0),
        .create_time = clock_now(),
        .reload_interval = KERNELS_RELOAD_INTERVAL_MIN,
    };
    kernel->image = get_matching_image(object);
    arrput(kernels->objects, object);
    if (kernel->has_symbols && !kernels->load_time)
        kernels_request_symbols(object);
    return object_ref(object);
}

struct object *objects_get_kernel(struct objects *objects, const char *module)
{
    AUTO_FREE char *name = alloc_printf("[%s]", module ? module : "kernel");
    return get_object(objects, name, module, nullptr, 0);
}

// "[ext4]" is ext4. Recordings call the kernel itself "[kernel]" or "[kernel.kallsyms]".
static char *parse_module_name(const char *name)
{
    if (strncmp(name, "[kernel", strlen("[kernel")) == 0)
        return nullptr;
    name += name[0] == '[';
    return alloc_substring(name, strcspn(name, "]."));
}

struct object *objects_get_recorded_kernel(struct objects *objects, const char *name,
                                           const struct build_id *build_id, run_address text)
{
    AUTO_FREE char *module = parse_module_name(name);
    struct build_id id = build_id ? *build_id : (struct build_id){0};
    return get_object(objects, name, module, &id, module ? 0 : text);
}
