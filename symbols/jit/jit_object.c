// Lookups in one process's generated code.
#include "symbols/jit/jit_object.h"

#include "base/procfs/file.h"
#include "symbols/jit/java_name.h"

#include <fnmatch.h>

#define JAVA_FRAME_FLAG "-XX:+PreserveFramePointer"

static constexpr size_t LINES_SIZE_MAX = 4 * MIB;
static constexpr size_t ARGUMENTS_SIZE_MAX = 256 * KIB;

static bool is_java(const char *executable)
{
    return strcmp(executable, "java") == 0;
}

static bool has_java_frame_flag(pid_t pid, const char *name)
{
    AUTO_FREE char *text = alloc_bytes(ARGUMENTS_SIZE_MAX);
    size_t size = procfs_read(pid, PROCFS_PROCESS, name, text, ARGUMENTS_SIZE_MAX);
    return memmem(text, size, JAVA_FRAME_FLAG, strlen(JAVA_FRAME_FLAG));
}

// `pid` is 0 for a recording.
static bool lacks_frame_pointers(const char *executable, pid_t pid)
{
    return is_java(executable) && !has_java_frame_flag(pid, "cmdline") &&
           !has_java_frame_flag(pid, "environ");
}

// How to get names for this process's generated code. The caller frees the result.
static char *format_remedy(const char *executable, pid_t pid)
{
    static const struct {
        const char *pattern, *remedy;
    } runtimes[] = {
        {"node*", "start it with --perf-basic-prof, or with --perf-prof to annotate too"},
        {"deno*", "start it with --v8-flags=--perf-basic-prof"},
        {"chrom*", "start it with --no-sandbox --js-flags=--perf-basic-prof"},
        {"electron*", "start it with --js-flags=--perf-basic-prof"},
        {"bun", "start it with BUN_JSC_logJITCodeForPerf=1"},
        {"dotnet*", "start it with DOTNET_PerfMapEnabled=1"},
        {"mono*", "start it with --jitmap"},
        {"python*", "start it with -X perf"},
        {"ruby*", "start it with --yjit-perf"},
        {"php*", "start it with -d opcache.jit_debug=16"},
        {"beam*", "start it with +JPperf true"},
        {"julia*", "start it with ENABLE_JITPROFILING=1"},
        {"luajit*", "build LuaJIT with -DLUAJIT_USE_PERFTOOLS"},
        {"postgres*", "set jit_profiling_support = on"},
        {"wasmtime*", "start it with --profile=perfmap"},
        {"qemu-*", "start it with -perfmap"},
    };
    if (is_java(executable))
        return alloc_printf("run `jcmd %d Compiler.perfmap`", pid);
    for (size_t i = 0; i < countof(runtimes); i++)
        if (fnmatch(runtimes[i].pattern, executable, 0) == 0)
            return alloc_string(runtimes[i].remedy);
    return alloc_printf("have its runtime write /tmp/perf-%d.map or a jitdump", pid);
}

file_offset object_jit_get_offset(struct object *object, run_address address, nanos time)
{
    LOCK_SCOPE(&object->lock);
    return code_map_get_offset(&object->jit->map, address, time);
}

void object_jit_mark_inherited(struct object *object)
{
    atomic_store_explicit(&object->jit->has_inherited_names, true, memory_order_relaxed);
}

bool object_jit_describes(struct object *object, file_offset offset)
{
    LOCK_SCOPE(&object->lock);
    return code_map_find_offset(&object->jit->map, offset);
}

void object_jit_mark_decoded(struct object *object, bool omits_frame_pointers)
{
    object->info.omits_frame_pointers = omits_frame_pointers; // Only this thread reads it.
    atomic_store_explicit(&object->jit->is_decoded, true, memory_order_relaxed);
}

static void post_frame_pointer_notice(struct object *object)
{
    struct jit_object *jit = object->jit;
    if (jit->needs_frame_pointer_notice && !jit->is_decoded)
        notices_post(object->registry->notices, JAVA_FRAME_FLAG,
                     "the compiled methods of %s (pid %d) have no callers: start it with %s",
                     jit->executable, jit->files.pid, JAVA_FRAME_FLAG);
    jit->needs_frame_pointer_notice = false;
}

// The notice is withdrawn once any code has a name, since some stubs never have one.
static void update_remedy_notice(struct object *object)
{
    struct jit_object *jit = object->jit;
    bool is_needed =
        !jit->map.codes && !jit->has_inherited_names && !jit->is_lagging && !jit->is_decoded;
    if (is_needed == jit->is_remedy_posted)
        return;
    AUTO_FREE char *topic = alloc_printf("jit %s", jit->executable);
    if (is_needed)
        notices_post(object->registry->notices, topic,
                     "the JIT code of %s (pid %d) has no names: %s", jit->executable,
                     jit->files.pid, jit->remedy);
    else
        notices_withdraw(object->registry->notices, topic);
    jit->is_remedy_posted = is_needed;
}

static enum lookup_state find_symbol(struct object *object, file_offset offset, bool is_sampled,
                                     struct lookup_symbol *symbol, struct arena *strings)
{
    const struct jit_object *jit = object->jit;
    const struct code_map_entry *code = code_map_find_offset(&jit->map, offset);
    if (code)
        *symbol =
            (struct lookup_symbol){code_map_get_name(&jit->map, code),
                                   (offset & ~CODE_ADDRESS_MASK) | code->start, .size = code->size};
    if (code && is_java(jit->executable))
        symbol->name = java_name_from_perf_map(symbol->name, strings);
    symbol->is_lump = is_sampled && !code;
    if (is_sampled) {
        post_frame_pointer_notice(object);
        update_remedy_notice(object);
    }
    return jit->is_lagging ? LOOKUP_PENDING : LOOKUP_DONE;
}

static void read_lines(struct jit_object *jit, file_offset offset)
{
    AUTO_CLOSE int dump = descriptor_cache_duplicate(&jit->files.dump);
    uint8_t header[JITDUMP_RECORD_HEADER_SIZE];
    size_t size = unflushed_pread(&jit->unflushed, dump, header, sizeof header, offset);
    size = MIN(jitdump_get_record_size(bytes_of(header, size)), LINES_SIZE_MAX);
    arrsetlen(jit->lines, size);
    size = unflushed_pread(&jit->unflushed, dump, jit->lines, size, offset);
    arrsetlen(jit->lines, size);
    jit->lines_offset = offset;
}

static enum lookup_state find_source(struct object *object, file_offset offset,
                                     struct lookup_source *source, struct arena *)
{
    struct jit_object *jit = object->jit;
    const struct code_map_entry *code = code_map_find_offset(&jit->map, offset);
    if (code && code->lines_offset) {
        if (code->lines_offset != jit->lines_offset)
            read_lines(jit, code->lines_offset);
        jitdump_find_source(&jit->dump, bytes_of(jit->lines, arrlenu(jit->lines)),
                            (offset & CODE_ADDRESS_MASK) - code->start, source);
    }
    return jit->is_lagging ? LOOKUP_PENDING : LOOKUP_DONE;
}

static bool read_code(struct object *object, file_offset start, size_t size, uint8_t *out,
                      struct error *error)
{
    struct jit_object *jit = object->jit;
    const struct code_map_entry *code = code_map_find_offset(&jit->map, start);
    if (!code)
        return error_fail(error, "this generated code is not described: %s", jit->remedy);
    if (!code->code_offset)
        return error_fail(error, "a perf map holds names but no code; have the runtime write a "
                                 "jitdump (node: --perf-prof)");
    uint64_t distance = (start & CODE_ADDRESS_MASK) - code->start;
    AUTO_CLOSE int dump = descriptor_cache_duplicate(&jit->files.dump);
    return (size <= code->size - distance &&
            unflushed_pread(&jit->unflushed, dump, out, size, code->code_offset + distance) ==
                size) ||
           error_fail(error, "the jitdump of pid %d no longer holds this code", jit->files.pid);
}

static int open_source(struct object *object, const char *path)
{
    return jit_files_open_source(&object->jit->files, path);
}

static struct object_status get_status(struct object *object)
{
    const struct jit_object *jit = object->jit;
    if (!jit->map.codes)
        return (struct object_status){"nothing", jit->remedy};
    return (struct object_status){arrlast(jit->map.codes).code_offset ? "jitdump" : "perf map",
                                  nullptr};
}

static void destroy_jit(struct object *object)
{
    struct jit_object *jit = object->jit;
    jit_files_deinit(&jit->files);
    code_map_deinit(&jit->map);
    arrfree(jit->lines);
    arrfree(jit->unflushed.bytes);
    free(jit->executable);
    free(jit->remedy);
    free(jit);
}

struct object *objects_get_jit(struct objects *objects, pid_t pid, const char *executable,
                               bool recorded)
{
    static const struct object_ops ops = {
        .find_symbol = find_symbol,
        .find_source = find_source,
        .read_code = read_code,
        .get_status = get_status,
        .open_source = open_source,
        .poll = object_jit_poll,
        .destroy = destroy_jit,
    };
    struct object_info info = {.kind = OBJECT_JIT, .path = "[jit]", .machine = MACHINE_NATIVE};
    executable = executable && *executable ? executable : "a process";
    info.omits_frame_pointers = lacks_frame_pointers(executable, recorded ? 0 : pid);
    struct object *object = object_create(objects, &ops, info);
    struct jit_object *jit = object->jit = ALLOC(struct jit_object);
    jit->executable = alloc_string(executable);
    jit->remedy = format_remedy(jit->executable, pid);
    jit->needs_frame_pointer_notice = info.omits_frame_pointers && !recorded;
    jit_files_init(&jit->files, objects, pid, recorded);
    return object;
}
