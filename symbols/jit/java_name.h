// Java's names, in the form that is the same in every run and from every source.
#pragma once

#include "base/arena.h"

// Rewrites a class's binary name in place: "a/B$$Lambda$7+0x00007f00" becomes "a.B$$Lambda".
void java_name_normalize_class(char *name);

// Turns a JVM's perf map entry, "int a.B.get(int)", into "a.B.get". Other names are returned as
// they are.
const char *java_name_from_perf_map(const char *entry, struct arena *strings);
