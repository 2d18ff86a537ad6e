// A registry of objects, in a scratch directory where a test builds its own files.
#pragma once

#include "symbols/lookup.h"
#include "symbols/object.h"
#include "symbols/objects.h"

struct symbol_fixture {
    char directory[64];
    int previous_directory;
    struct objects_options options; // May be changed until the first use of the registry.
    struct notices *notices;
    struct objects *objects;
    struct object **references;
    char *output;
    struct arena strings; // Of all lookups.
};

// For cmocka. The scratch directory is the working directory, and $ROOT the source tree.
int fixture_setup(void **state);
int fixture_teardown(void **state);
#define FIXTURE_TEST(name) cmocka_unit_test_setup_teardown(name, fixture_setup, fixture_teardown)

// Runs a shell command, and returns its output until the next one. `fixture_run` fails the test if
// the command does, and `fixture_require` skips it.
const char *fixture_run(struct symbol_fixture *fixture, const char *format, ...) PRINTF_LIKE(2, 3);
void fixture_require(struct symbol_fixture *fixture, const char *command);

FILE *fixture_open_stream(const char *path, const char *mode); // Aborts on failure.

// Compiles tests/workloads/named.c.
void fixture_compile(struct symbol_fixture *fixture, const char *file, const char *flags);

// The address that `nm` gives.
elf_address fixture_find_address(struct symbol_fixture *fixture, const char *file,
                                 const char *name);

struct objects *fixture_get_objects(struct symbol_fixture *fixture);

// The objects last as long as the fixture.
struct object *fixture_retain(struct symbol_fixture *fixture, struct object *object);
struct object *fixture_open(struct symbol_fixture *fixture, const char *file);

// As the kernel would describe it. Its path lasts until the next command.
struct objects_mapping fixture_get_mapping(struct symbol_fixture *fixture, const char *file);

// These wait for the loader. The name is "" for unnamed code.
struct lookup_symbol fixture_find_symbol(struct symbol_fixture *fixture, struct object *object,
                                         elf_address address);
struct lookup_source fixture_find_source(struct symbol_fixture *fixture, struct object *object,
                                         elf_address address);

bool fixture_has_notice(struct symbol_fixture *fixture, const char *text);
