// HotSpot's compressed integers, and the line tables that are made of them.
#pragma once

#include "base/bytes.h"

constexpr size_t JVM_INTEGER_SIZE_MAX = 5;

// Takes one integer, as JDK `version` encodes it.
uint32_t jvm_decode_integer(struct bytes *bytes, uint32_t version);

// The line of the bytecode at `bytecode_index`, or 0 if `table` has none or is not terminated.
uint32_t jvm_find_line(struct bytes table, uint32_t version, uint32_t bytecode_index);
