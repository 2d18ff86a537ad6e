// A synthetic database server, for screens that look like real ones.
#pragma once

#include "tests/support/synthetic_run.h"

struct synthetic_run *database_create(int seconds); // After it has run for so long.
void database_run(struct synthetic_run *synthetic_run,
                  int seconds); // Steadily, on top of what is added.

// Declares a test that is given `synthetic_run`, the server after 30 s, and `screen`, on it at 80
// by 24.
#define DATABASE_TEST(name)                                                                        \
    static void name##_on(struct synthetic_run *synthetic_run, struct screen_driver *screen);      \
    TEST(name)                                                                                     \
    {                                                                                              \
        struct synthetic_run *synthetic_run = database_create(30);                                 \
        struct screen_driver *screen =                                                             \
            screen_driver_create(synthetic_run, (struct screen_driver_options){0});                \
        name##_on(synthetic_run, screen);                                                          \
        screen_driver_destroy(screen);                                                             \
        synthetic_run_destroy(synthetic_run);                                                      \
    }                                                                                              \
    static void name##_on(struct synthetic_run *synthetic_run __attribute__((unused)),             \
                          struct screen_driver *screen)
