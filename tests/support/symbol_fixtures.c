#include "tests/support/symbol_fixtures.h"

#include "base/alloc.h"
#include "tests/support/unit.h"

#include <fcntl.h>
#include <sys/stat.h>

#define TIMEOUT (300 * SECOND)

int fixture_setup(void **state)
{
    struct symbol_fixture *fixture = *state = ALLOC(struct symbol_fixture);
    AUTO_FREE char *root = realpath(".", nullptr);
    if (!root)
        return -1;
    setenv("ROOT", root, true);
    strcpy(fixture->directory, "/tmp/stacktop-test-XXXXXX");
    fixture->previous_directory = open(".", O_PATH | O_CLOEXEC);
    fixture->options.memory_limit = 64 * MIB;
    fixture->notices = notices_create();
    return mkdtemp(fixture->directory) ? chdir(fixture->directory) : -1;
}

static bool run_command(struct symbol_fixture *fixture, const char *command)
{
    FILE *output = popen(command, "r"); // NOLINT(bugprone-command-processor): the test's command.
    if (!output)
        return false;
    arrclear(fixture->output);
    for (int byte; (byte = getc(output)) != EOF;)
        arrput(fixture->output, (char)byte);
    arrput(fixture->output, 0);
    return pclose(output) == 0;
}

int fixture_teardown(void **state)
{
    struct symbol_fixture *fixture = *state;
    for (size_t i = 0; i < arrlenu(fixture->references); i++)
        object_unref(fixture->references[i]);
    objects_destroy(fixture->objects);
    notices_destroy(fixture->notices);
    int result = fchdir(fixture->previous_directory);
    close(fixture->previous_directory);
    AUTO_FREE char *remove = alloc_printf("rm -rf %s", fixture->directory);
    run_command(fixture, remove);
    arrfree(fixture->options.listings);
    arrfree(fixture->references);
    arrfree(fixture->output);
    arena_deinit(&fixture->strings);
    free(fixture);
    return result;
}

const char *fixture_run(struct symbol_fixture *fixture, const char *format, ...)
{
    char command[4096];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(command, sizeof command, format, arguments);
    va_end(arguments);
    if (!run_command(fixture, command))
        fail_msg("failed: %s", command);
    return fixture->output;
}

void fixture_require(struct symbol_fixture *fixture, const char *command)
{
    char quiet[4096];
    snprintf(quiet, sizeof quiet, "(%s) 2>&1", command);
    if (!run_command(fixture, quiet))
        skip();
}

FILE *fixture_open_stream(const char *path, const char *mode)
{
    FILE *stream = fopen(path, mode);
    if (!stream)
        abort();
    return stream;
}

void fixture_compile(struct symbol_fixture *fixture, const char *file, const char *flags)
{
    fixture_run(fixture, "gcc -O2 -g \"$ROOT/tests/workloads/named.c\" -o %s %s", file, flags);
}

elf_address fixture_find_address(struct symbol_fixture *fixture, const char *file, const char *name)
{
    return strtoull(fixture_run(fixture, "nm %s | grep -m1 ' %s$'", file, name), nullptr, 16);
}

struct objects *fixture_get_objects(struct symbol_fixture *fixture)
{
    struct error error;
    if (!fixture->objects)
        fixture->objects = objects_create(&fixture->options, fixture->notices, nullptr, &error);
    if (!fixture->objects)
        fail_msg("%s", error.message);
    return fixture->objects;
}

struct object *fixture_retain(struct symbol_fixture *fixture, struct object *object)
{
    arrput(fixture->references, object);
    return object;
}

struct objects_mapping fixture_get_mapping(struct symbol_fixture *fixture, const char *file)
{
    struct stat status;
    assert_int_equal(stat(file, &status), 0);
    arrsetlen(fixture->output, PATH_MAX);
    return (struct objects_mapping){.path = realpath(file, fixture->output),
                                    .pid = getpid(),
                                    .device = status.st_dev,
                                    .inode = status.st_ino,
                                    .is_target_executable = true};
}

struct object *fixture_open(struct symbol_fixture *fixture, const char *file)
{
    struct objects_mapping mapping = fixture_get_mapping(fixture, file);
    return fixture_retain(fixture, objects_get_file(fixture_get_objects(fixture), &mapping));
}

struct lookup_symbol fixture_find_symbol(struct symbol_fixture *fixture, struct object *object,
                                         elf_address address)
{
    file_offset offset;
    struct lookup_symbol symbol;
    object_address_to_offset(object, address, &offset);
    while (object_find_symbol(object, offset, &symbol, &fixture->strings) == LOOKUP_PENDING)
        assert_true(objects_wait(fixture->objects, TIMEOUT, true));
    object_offset_to_address(object, symbol.start, &symbol.start);
    symbol.name = symbol.name ? symbol.name : "";
    return symbol;
}

struct lookup_source fixture_find_source(struct symbol_fixture *fixture, struct object *object,
                                         elf_address address)
{
    file_offset offset;
    struct lookup_source source;
    object_address_to_offset(object, address, &offset);
    while (object_find_source(object, offset, &source, &fixture->strings) == LOOKUP_PENDING)
        assert_true(objects_wait(fixture->objects, TIMEOUT, true));
    return source;
}

bool fixture_has_notice(struct symbol_fixture *fixture, const char *text)
{
    struct notice notices[NOTICES_MAX];
    for (size_t i = notices_read(fixture->notices, notices); i--;)
        if (strstr(notices[i].text, text))
            return true;
    return false;
}
