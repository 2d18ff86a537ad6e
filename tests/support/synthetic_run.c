#include "tests/support/synthetic_run.h"

#include "base/string_pool.h"
#include "symbols/lookup.h"
#include "symbols/object.h"

enum { FUNCTION_SIZE = 256, FIRST_PID = 100 };

struct synthetic_object {
    struct object *object;
    struct string_pool functions;
};

struct synthetic_run *synthetic_run_create(struct histogram_options options)
{
    static const struct objects_options symbol_options = {.memory_limit = 64 * MIB};
    const nanos noon = 1700049600 * SECOND;
    struct synthetic_run *synthetic_run = ALLOC(struct synthetic_run);
    struct error error;
    synthetic_run->sink.notices = notices_create();
    synthetic_run->sink.objects =
        objects_create(&symbol_options, synthetic_run->sink.notices, nullptr, &error);
    synthetic_run->sink.histogram = histogram_create(options);
    synthetic_run->now = 1000 * SECOND;
    synthetic_run->run = (struct run_info){
        .host = "db-3",
        .kernel = "6.1.0",
        .target = "all CPUs",
        .call_graph = "dwarf,16384",
        .cpu = {.vendor = "GenuineIntel", .name = "Made-up CPU", .family = 6, .model = 85},
        .cpu_count = 4,
        .wall_offset = noon - synthetic_run->now,
        .is_live = true,
        .is_system_wide = true,
        .event_count = 1,
        .events = {{"cpu-clock", .type = VALUE_TYPE_CPU_TIME, .frequency = 1000,
                    .has_stacks = true}},
    };
    histogram_set_run_info(synthetic_run->sink.histogram, &synthetic_run->run);
    synthetic_run->sources.objects = synthetic_run->sink.objects;
    objects_owner_init(&synthetic_run->owner, getpid());
    histogram_begin(synthetic_run->sink.histogram, synthetic_run->now);
    return synthetic_run;
}

void synthetic_run_destroy(struct synthetic_run *synthetic_run)
{
    histogram_destroy(synthetic_run->sink.histogram);
    for (size_t i = 0; i < arrlenu(synthetic_run->objects); i++) {
        object_unref(synthetic_run->objects[i].object);
        string_pool_deinit(&synthetic_run->objects[i].functions);
    }
    arrfree(synthetic_run->objects);
    source_objects_clear(&synthetic_run->sources);
    objects_owner_deinit(&synthetic_run->owner);
    objects_destroy(synthetic_run->sink.objects);
    notices_destroy(synthetic_run->sink.notices);
    free(synthetic_run);
}

static struct synthetic_object *intern_object(struct synthetic_run *synthetic_run, const char *name)
{
    for (size_t i = 0; i < arrlenu(synthetic_run->objects); i++)
        if (strcmp(object_get_info(synthetic_run->objects[i].object)->path, name) == 0)
            return &synthetic_run->objects[i];
    struct synthetic_object entry = {
        .object = objects_create_defined(synthetic_run->sink.objects, name, &(struct build_id){0},
                                         strcmp(name, "[kernel]") == 0),
    };
    arrput(synthetic_run->objects, entry);
    return &arrlast(synthetic_run->objects);
}

// Ends `text` at the last `separator`, and returns the text after it, or nullptr.
static char *split_at_last(char *text, char separator)
{
    char *found = strrchr(text, separator);
    if (!found)
        return nullptr;
    *found = 0;
    return found + 1;
}

static struct frame parse_frame(struct synthetic_run *synthetic_run, char *name, const char *dso)
{
    if (strcmp(name, "[truncated]") == 0)
        return FRAME_TRUNCATED;
    char *hidden = strstr(name, "_[i]") ?: strstr(name, "_[j]");
    enum frame_kind kind = !hidden            ? FRAME_KIND_NATIVE
                           : hidden[2] == 'i' ? FRAME_KIND_INTERPRETER
                                              : FRAME_KIND_REPLACED;
    if (hidden)
        *hidden = 0;
    const char *line = strstr(name, ".py:") ? split_at_last(name, ':') : nullptr;
    const char *offset = split_at_last(name, '+');
    const char *library = split_at_last(name, '@');
    if (line)
        return source_objects_get_frame(&synthetic_run->sources, LANGUAGE_PYTHON,
                                        &synthetic_run->owner, name, library,
                                        strtoul(line, nullptr, 10));
    char *kernel = strstr(name, "_[k]");
    if (kernel) {
        *kernel = 0;
        library = "[kernel]";
    }
    struct synthetic_object *object = intern_object(synthetic_run, library ? library : dso);
    size_t next_id = arrlenu(object->functions.texts);
    size_t function = string_pool_intern(&object->functions, name);
    struct lookup_symbol symbol = {name, (function + 1) * FUNCTION_SIZE, .size = FUNCTION_SIZE};
    if (function == next_id)
        object_define(object->object, symbol.start, &symbol, nullptr);
    return (struct frame){.object = object->object,
                          .offset = symbol.start + (offset ? strtoul(offset, nullptr, 0) : 0),
                          .kind = kind};
}

struct sample_task synthetic_run_make_task(const char *comm, pid_t pid, pid_t tid)
{
    struct sample_task task = {};
    label_values_set_text(&task.labels, LABEL_COMM, comm);
    label_values_set_text(&task.labels, LABEL_PROCESS, comm);
    label_values_set_number(&task.labels, LABEL_PID, pid);
    label_values_set_number(&task.labels, LABEL_TID, tid);
    return task;
}

static struct sample_task parse_task(char *text)
{
    const char *comm = strsep(&text, "/");
    const char *pid_text = strsep(&text, "/");
    pid_t pid = pid_text ? (pid_t)strtol(pid_text, nullptr, 10) : FIRST_PID + *comm;
    struct sample_task task =
        synthetic_run_make_task(comm, pid, text ? (pid_t)strtol(text, nullptr, 10) : pid);
    label_values_set_text(&task.labels, LABEL_USER, "root");
    label_values_set_text(&task.labels, LABEL_CGROUP, "/");
    return task;
}

void synthetic_run_add_samples(struct synthetic_run *synthetic_run, const char *stack,
                               uint32_t count)
{
    AUTO_FREE char *copy = alloc_string(stack);
    AUTO_ARRAY char **names = nullptr;
    for (char *name; (name = split_at_last(copy, ';'));)
        arrput(names, name);
    struct sample_task task = parse_task(copy);
    AUTO_ARRAY struct frame *frames = nullptr;
    for (size_t i = 0; i < arrlenu(names); i++)
        arrput(frames, parse_frame(synthetic_run, names[i],
                                   label_values_get(&task.labels, LABEL_COMM).text));
    if (!frames)
        abort();

    struct sample sample = synthetic_run->next;
    sample.time = synthetic_run->now;
    sample.period = (uint64_t)count * MILLISECOND;
    sample.count = count;
    bool in_kernel = frames->object && object_get_info(frames->object)->in_kernel;
    label_values_set_number(&sample.labels, LABEL_MODE, in_kernel ? MODE_KERNEL : MODE_USER);
    if (!(sample.labels.mask & label_get_bit(LABEL_CPU)))
        label_values_set_number(&sample.labels, LABEL_CPU, 0);
    sample.task = &task;
    sample.frames = frames;
    sample.depth = arrlenu(frames);
    histogram_add_sample(synthetic_run->sink.histogram, &sample);
}

void synthetic_run_advance(struct synthetic_run *synthetic_run, nanos duration)
{
    synthetic_run->now += duration;
    histogram_set_run_info(synthetic_run->sink.histogram, &synthetic_run->run);
    histogram_close_slice(synthetic_run->sink.histogram, synthetic_run->now, nullptr);
}
