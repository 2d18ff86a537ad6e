// Runs a test in a new current directory, and fails it unless that is empty again afterwards.
#pragma once

#include "base/alloc.h"

#define TEST_IN_DIRECTORY(name)                                                                    \
    cmocka_unit_test_setup_teardown(name, enter_temporary_directory, remove_temporary_directory)

static inline int enter_temporary_directory(void **state)
{
    *state = alloc_string("/tmp/stacktop-test-XXXXXX");
    return mkdtemp(*state) ? chdir(*state) : -1;
}

static inline int remove_temporary_directory(void **state)
{
    AUTO_FREE char *path = *state;
    return rmdir(path);
}
