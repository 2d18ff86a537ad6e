#include "sampler/collector/maps/jit_source.h"

#include "symbols/object.h"

static constexpr size_t ANCESTORS_MAX = 4;

struct jit_source {
    struct maps_context *context;
    size_t reference_count;
    pid_t pid;
    char *executable;      // Its base name.
    struct object *object; // nullptr until it is needed.
    uint64_t drain;        // One more than the drain count at the last refresh of `object`.
    struct jit_source *parent;
    size_t ancestor_count;
    nanos fork_time; // 0 if the fork was not observed.
    bool is_parent_known;
    bool is_indexed;
    UT_hash_handle hh; // In the context's `jit_sources`.
};

static struct jit_source *find_source(const struct maps_context *context, pid_t pid)
{
    struct jit_source *source;
    HASH_FIND(hh, context->jit_sources, &pid, sizeof pid, source);
    return source;
}

static void remove_from_index(struct jit_source *source)
{
    if (source && source->is_indexed && source->context->jit_sources) {
        HASH_DEL(source->context->jit_sources, source);
        source->is_indexed = false;
    }
}

struct jit_source *jit_source_create(struct maps_context *context, pid_t pid,
                                     const char *executable)
{
    struct jit_source *source = ALLOC(struct jit_source);
    *source = (struct jit_source){context, .reference_count = 1, .pid = pid,
                                  .executable = alloc_string(basename(executable ?: "")),
                                  .is_indexed = true};
    remove_from_index(find_source(context, pid));
    HASH_ADD(hh, context->jit_sources, pid, sizeof pid, source);
    return source;
}

static void unref_source(struct jit_source *source)
{
    while (source && --source->reference_count == 0) {
        struct jit_source *parent = source->parent;
        remove_from_index(source);
        object_unref(source->object);
        free(source->executable);
        free(source);
        source = parent;
    }
}

void jit_source_release(struct jit_source *source)
{
    remove_from_index(source);
    unref_source(source);
}

struct object *jit_source_get_object(struct jit_source *source)
{
    const struct maps_context *context = source->context;
    if (!source->object)
        source->object =
            context->process_info->open_jit(context->objects, source->pid, source->executable);
    return source->object;
}

// The limit bounds the memory of a chain of processes that each fork and exit.
static void set_parent(struct jit_source *source, struct jit_source *parent)
{
    while (parent->ancestor_count >= ANCESTORS_MAX)
        parent = parent->parent;
    jit_source_get_object(parent); // While its credentials and namespaces can be read.
    parent->reference_count++;
    source->parent = parent;
    source->ancestor_count = parent->ancestor_count + 1;
}

struct jit_source *jit_source_fork(struct jit_source *parent, pid_t pid, nanos time)
{
    struct jit_source *source = jit_source_create(parent->context, pid, parent->executable);
    source->fork_time = time;
    source->is_parent_known = true;
    set_parent(source, parent);
    return source;
}

// For a process whose fork was not observed.
static void find_parent(struct jit_source *source)
{
    source->is_parent_known = true;
    const struct process_info_provider *provider = source->context->process_info;
    pid_t pid = provider->find_fork_parent ? provider->find_fork_parent(source->pid) : 0;
    if (pid <= 0)
        return;
    struct jit_source *parent = find_source(source->context, pid);
    struct jit_source *created =
        parent ? nullptr : jit_source_create(source->context, pid, source->executable);
    // Reuse of a pid could make a process its own ancestor.
    for (const struct jit_source *ancestor = parent; ancestor; ancestor = ancestor->parent)
        if (ancestor == source)
            return;
    set_parent(source, parent ?: created);
    unref_source(created);
}

static struct object *get_current_object(struct jit_source *source)
{
    struct object *object = jit_source_get_object(source);
    if (source->drain != source->context->drain_count + 1)
        object_jit_refresh(object);
    source->drain = source->context->drain_count + 1;
    return object;
}

struct frame jit_source_get_frame(struct jit_source *source, const struct region *region,
                                  run_address address, nanos time)
{
    struct object *own = get_current_object(source);
    struct frame frame = {own, .offset = object_jit_get_offset(own, address, time)};
    if (!source->is_parent_known)
        find_parent(source);
    if (!source->parent || object_jit_describes(own, frame.offset))
        return frame;
    for (size_t i = 0;
         i < ANCESTORS_MAX && source->parent && region->backing->event.time <= source->fork_time;
         i++) {
        // The parent's later changes to private memory do not reach the child.
        if (!region->mapping.is_shared)
            time = source->fork_time;
        source = source->parent;
        struct object *inherited = get_current_object(source);
        file_offset offset = object_jit_get_offset(inherited, address, time);
        if (object_jit_describes(inherited, offset)) {
            object_jit_mark_inherited(own);
            return (struct frame){inherited, .offset = offset};
        }
        if (!source->is_parent_known)
            find_parent(source);
    }
    return frame;
}
