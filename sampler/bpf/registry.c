#include "sampler/bpf/registry.h"

#include "base/hash.h"
#include "base/procfs/task.h"

#include <bpf/bpf.h>

struct bpf_image {
    struct bpf_image_key key;
    struct bpf_registry *registry;
    uint32_t binding_hash;
    size_t reference_count;
    UT_hash_handle hh;
};

static bool store_binding(const struct bpf_registry *registry, struct bpf_image_key key,
                          pid_t inner_pid, const struct capture_binding *binding)
{
    key.inner_pid = (uint64_t)inner_pid;
    return bpf_map_update_elem(registry->program->bindings, &key, binding, BPF_ANY) == 0;
}

static void delete_binding(const struct bpf_image *image, pid_t inner_pid)
{
    struct bpf_image_key key = image->key;
    key.inner_pid = (uint64_t)inner_pid;
    if (image->registry->program->object)
        bpf_map_delete_elem(image->registry->program->bindings, &key);
}

void bpf_registration_release(struct bpf_registration *registration)
{
    struct bpf_image *image = registration->image;
    if (registration->inner_pid)
        delete_binding(image, registration->inner_pid);
    *registration = (struct bpf_registration){};
    if (!image || --image->reference_count)
        return;
    delete_binding(image, 0);
    HASH_DEL(image->registry->images, image);
    free(image);
}

struct bpf_registration bpf_registration_fork(const struct bpf_registration *parent)
{
    if (parent->image)
        parent->image->reference_count++;
    return (struct bpf_registration){.image = parent->image};
}

// Returns a new reference, or nullptr if the kernel's table is full.
static struct bpf_image *get_image(struct bpf_registry *registry, struct bpf_image_key key,
                                   const struct capture_binding *binding)
{
    struct bpf_image *image;
    HASH_FIND(hh, registry->images, &key, sizeof key, image);
    if (!image) {
        if (!store_binding(registry, key, 0, binding))
            return nullptr;
        image = ALLOC(struct bpf_image);
        *image =
            (struct bpf_image){.key = key, .registry = registry, .binding_hash = binding->hash};
        HASH_ADD(hh, registry->images, key, sizeof key, image);
    }
    image->reference_count++;
    return image;
}

enum bpf_registry_result bpf_registry_add(struct bpf_registry *registry,
                                          struct bpf_registration *registration, pid_t tid,
                                          const struct capture_binding *binding)
{
    struct procfs_stat stat;
    if (!procfs_read_stat(tid, &stat) || !stat.code_end || !stat.stack_start)
        return BPF_REGISTRY_NOT_READY;
    struct bpf_image *image =
        get_image(registry, (struct bpf_image_key){stat.code_end, stat.stack_start, 0}, binding);
    bpf_registration_release(registration);
    registration->image = image;
    if (!image)
        return BPF_REGISTRY_FULL;
    if (image->binding_hash == binding->hash)
        return BPF_REGISTRY_ADDED;

    struct procfs_status status;
    if (!procfs_read_status(tid, PROCFS_PROCESS, &status))
        return BPF_REGISTRY_NOT_READY;
    registration->inner_pid = status.inner_pid;
    return store_binding(registry, image->key, status.inner_pid, binding) ? BPF_REGISTRY_ADDED
                                                                          : BPF_REGISTRY_FULL;
}
