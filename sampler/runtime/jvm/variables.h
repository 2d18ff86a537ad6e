// A JVM's command-line flags and performance counters, by name.
#pragma once

#include "sampler/runtime/jvm/reader.h"

bool jvm_read_boolean_flag(struct jvm_reader *reader, const char *name);

// The address of a 64-bit counter, or 0. There are none with -XX:-UsePerfData.
run_address jvm_find_counter(struct jvm_reader *reader, const char *name);
