// One process's maps: read from /proc, or added by the test if `pid` is 0.
#pragma once

#include "sampler/collector/maps/maps.h"

struct maps_fixture {
    struct objects_options options;
    struct notices *notices;
    struct maps_context context;
    struct maps *maps;
};

struct maps_fixture *maps_fixture_create(pid_t pid);
void maps_fixture_destroy(struct maps_fixture *maps_fixture);

void maps_fixture_add_file(struct maps_fixture *maps_fixture, const char *path, run_address start,
                           size_t size);
void maps_fixture_add_jit(struct maps_fixture *maps_fixture, run_address start, size_t size);
