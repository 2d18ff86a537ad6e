#include "sampler/collector/process_info/provider.h"

// A recorded pid and time do not refer to this system.
static struct object *open_file(struct objects *objects, const struct objects_mapping *file)
{
    struct objects_mapping recorded = *file;
    recorded.pid = 0;
    recorded.time = 0;
    return objects_get_file(objects, &recorded);
}

static struct object *open_jit(struct objects *objects, pid_t pid, const char *executable)
{
    return objects_get_jit(objects, pid, executable, true);
}

// "/lib/modules/6.1/snd-hda.ko.gz" becomes "[snd_hda]", as the kernel names it.
static char *format_image_name(const char *path)
{
    if (path[0] == '[')
        return alloc_string(strcmp(path, PROCESS_INFO_RECORDED_KERNEL) == 0 ? "[kernel]" : path);
    const char *file = basename(path), *extension = strstr(file, ".ko");
    char *name =
        alloc_printf("[%.*s]", (int)(extension ? (size_t)(extension - file) : strlen(file)), file);
    for (char *dash = strchr(name, '-'); dash; dash = strchr(dash, '-'))
        *dash = '_';
    return name;
}

static struct object *open_kernel(struct objects *objects, const char *path,
                                  const struct build_id *build_id, run_address text_address)
{
    AUTO_FREE char *name = path ? format_image_name(path) : nullptr;
    return name ? objects_get_recorded_kernel(objects, name, build_id, text_address) : nullptr;
}

const struct process_info_provider process_info_recorded = {
    .open_file = open_file,
    .open_jit = open_jit,
    .open_kernel = open_kernel,
    .minimum_pid = INT32_MIN,
};
