// Where in the code a profile's samples fell.
#pragma once

#include "agg/query/aggregate/profile.h"

struct hit {
    file_offset offset;
    double period, samples;
};

// One function's own samples. Where several objects have the function, those of the heaviest.
struct function_hits {
    struct object *object; // nullptr if the profile has no such function.
    file_offset start;
    uint64_t size;
    struct hit *hits; // stb_ds array, by offset.
};

// For an inlined function, gives the function that its heaviest copy is in.
struct function_hits hits_find_in_function(const struct profile *profile, identity function);

// The same for a known range, such as the target of a call.
struct function_hits hits_find_in_range(const struct profile *profile, struct object *object,
                                        file_offset start, uint64_t size);

// The heaviest function called `name`, with or without its parameters; else the heaviest with that
// word in its name; else nullptr.
const struct function *hits_find_function(const struct profile *profile, const char *name);

struct object_hits {
    struct object *object;
    const char *name;
    double period, unnamed_period; // By the leaf.
};

// An stb_ds array, heaviest first.
struct object_hits *hits_sum_by_object(const struct profile *profile);

// The same for only the objects with unnamed samples, in descending order of those.
struct object_hits *hits_list_unnamed_objects(const struct profile *profile);
