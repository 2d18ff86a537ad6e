// Linked into stacktop in place of its runtime_table, this writes memory images to the directory
// IMAGE_DIRECTORY. An image is recorded with a state of its own, whose caches are empty.
#include "tests/fuzz/images/image.h"

#include "sampler/runtime/live_target.h"

extern const struct runtime_ops *const real_runtime_table[];
#define runtime_table real_runtime_table
#include "sampler/runtime/table.c" // NOLINT(bugprone-suspicious-include)
#undef runtime_table

static constexpr size_t SAMPLES_PER_IMAGE = 3;
static constexpr size_t SAMPLE_INTERVAL = 150; // From the start of one image to the next.
static constexpr size_t IMAGES_MAX = 3;

static struct runtime_ops wrappers[LANGUAGE_COUNT];
static const struct runtime_ops *real_ops[LANGUAGE_COUNT];

static struct {
    struct runtime_target proxy, *real;
    struct image_decoder decoder;
    FILE *stream; // Of the open image, or nullptr.
    size_t sample_count, image_count;
    nanos sample_time;
} recording;

static void write_record(enum image_record_kind kind, struct bytes first, struct bytes second)
{
    fwrite(&(struct image_header){kind, first.size + second.size}, sizeof(struct image_header), 1,
           recording.stream);
    if (first.size)
        fwrite(first.data, 1, first.size, recording.stream);
    if (second.size)
        fwrite(second.data, 1, second.size, recording.stream);
}

static size_t read_memory(struct runtime_target *, run_address address, void *out, size_t size)
{
    size = runtime_target_read_some(recording.real, address, out, size);
    if (size)
        write_record(IMAGE_MEMORY, bytes_of(&address, sizeof address), bytes_of(out, size));
    return size;
}

static struct runtime_range find_symbol(struct runtime_target *, const char *name)
{
    struct runtime_range range = runtime_target_find_symbol(recording.real, name);
    if (range.start)
        write_record(IMAGE_SYMBOL, bytes_of(&range, sizeof range), bytes_of(name, strlen(name)));
    return range;
}

static const struct runtime_ops *get_real_ops(const struct runtime_state *state)
{
    return real_ops[((const struct live_target *)state->target)->runtime->language];
}

static void close_image(void)
{
    if (recording.decoder.state)
        recording.decoder.ops->destroy(recording.decoder.state);
    if (recording.stream)
        fclose(recording.stream);
    recording.decoder.state = nullptr;
    recording.stream = nullptr;
}

static void open_image(const struct runtime_state *state)
{
    static const struct runtime_target_ops ops = {read_memory, find_symbol};
    struct runtime_target *real = recording.real = state->target;
    recording.decoder.ops = get_real_ops(state);
    enum language language = recording.decoder.ops->language;
    AUTO_FREE char *path =
        alloc_printf("%s/%s-%d-%zu", getenv("IMAGE_DIRECTORY") ?: ".", language_get_name(language),
                     getpid(), recording.image_count++);
    recording.stream = fopen(path, "we");
    recording.proxy = (struct runtime_target){&ops,       real->pid,  real->machine,
                                              real->path, real->code, .notices = real->notices};
    if (!recording.stream || !image_create_state(&recording.decoder, &recording.proxy)) {
        close_image();
        return;
    }
    struct image_target target = {language, real->machine, real->code};
    write_record(IMAGE_CREATE, bytes_of(&target, sizeof target),
                 bytes_of(real->path, strlen(real->path)));
}

// Returns whether the sample belongs to the open image.
static bool begin_call(const struct runtime_state *state, const struct unwind_input *input)
{
    if (input->time != recording.sample_time) {
        recording.sample_time = input->time;
        size_t index = recording.sample_count++ % SAMPLE_INTERVAL;
        if (index == SAMPLES_PER_IMAGE)
            close_image();
        if (index == 0 && recording.image_count < IMAGES_MAX)
            open_image(state);
        if (recording.stream && recording.real == state->target) {
            write_record(IMAGE_STACK, input->stack, (struct bytes){});
            write_record(IMAGE_CAPTURE, input->capture, (struct bytes){});
        }
    }
    recording.decoder.stack = input->stack;
    recording.decoder.capture = input->capture;
    return recording.stream && recording.real == state->target;
}

static void record_call(enum image_record_kind kind, struct image_call call,
                        const struct unwind_input *input, struct bytes native_frames)
{
    call.time = input->time;
    call.tid = (uint64_t)input->tid;
    call.is_blocked = input->is_blocked;
    call.register_mask = input->registers ? input->register_mask : 0;
    for (int i = 0; input->registers && i < __builtin_popcountll(call.register_mask); i++)
        memcpy(&call.sampled_registers[i], &input->registers[i], sizeof(uint64_t));
    AUTO_FREE uint8_t *payload = alloc_copy(&call, sizeof call, sizeof call + native_frames.size);
    if (native_frames.size)
        memcpy(payload + sizeof call, native_frames.data, native_frames.size);
    struct bytes record = bytes_of(payload, sizeof call + native_frames.size);
    image_run_call(&recording.decoder, kind, record);
    write_record(kind, record, (struct bytes){});
}

static enum runtime_step unwind(struct runtime_state *state, const struct unwind_input *input,
                                struct unwind_cursor *cursor, bool is_interrupted,
                                struct runtime_frame_list *list)
{
    struct image_call call = {.is_interrupted = is_interrupted,
                              .stack_start = cursor->stack_start,
                              .known = cursor->known};
    memcpy(call.registers, cursor->registers, sizeof call.registers);
    if (begin_call(state, input))
        record_call(IMAGE_UNWIND, call, input, (struct bytes){});
    return get_real_ops(state)->unwind(state, input, cursor, is_interrupted, list);
}

static bool list_frames(struct runtime_state *state, const struct unwind_input *input,
                        const struct unwound_frame *native_frames, size_t native_depth,
                        struct runtime_frame_list *list)
{
    if (begin_call(state, input))
        record_call(IMAGE_LIST, (struct image_call){}, input,
                    bytes_of(native_frames, native_depth * sizeof *native_frames));
    return get_real_ops(state)->list_frames(state, input, native_frames, native_depth, list);
}

static void destroy_state(struct runtime_state *state)
{
    if (recording.real == state->target)
        close_image();
    get_real_ops(state)->destroy(state);
}

static_assert(LANGUAGE_PHP + 1 == LANGUAGE_COUNT && countof(real_runtime_table) == LANGUAGE_COUNT);
const struct runtime_ops *const runtime_table[] = {
    &wrappers[LANGUAGE_JAVA], &wrappers[LANGUAGE_NODE], &wrappers[LANGUAGE_PYTHON],
    &wrappers[LANGUAGE_RUBY], &wrappers[LANGUAGE_PHP],  nullptr};

[[gnu::constructor]] static void wrap_runtimes(void)
{
    for (const struct runtime_ops *const *each = real_runtime_table; *each; each++) {
        struct runtime_ops *wrapper = &wrappers[(*each)->language];
        *wrapper = *(real_ops[(*each)->language] = *each);
        wrapper->destroy = destroy_state;
        wrapper->unwind = wrapper->unwind ? unwind : nullptr;
        wrapper->list_frames = wrapper->list_frames ? list_frames : nullptr;
    }
}
