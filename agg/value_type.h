// What the periods of an event measure. The kind decides the headings, and whether a sum is a rate.
#pragma once

#include "base/types.h"

enum value_kind : uint8_t {
    VALUE_COUNT,     // Occurrences or amounts, which accumulate over time.
    VALUE_CPU_TIME,  // Time on a CPU, measured directly or in cycles.
    VALUE_WAIT_TIME, // Off-CPU or wall time: its rate is a number of threads.
    VALUE_GAUGE,     // A level at one instant, such as bytes in use. It has no rate.
};

enum value_unit : uint8_t { UNIT_NONE, UNIT_NANOSECONDS, UNIT_CYCLES, UNIT_BYTES };

struct value_type {
    enum value_kind kind;
    enum value_unit unit;
};

#define VALUE_TYPE_COUNT ((struct value_type){VALUE_COUNT, UNIT_NONE})
#define VALUE_TYPE_BYTES ((struct value_type){VALUE_COUNT, UNIT_BYTES})
#define VALUE_TYPE_CPU_TIME ((struct value_type){VALUE_CPU_TIME, UNIT_NANOSECONDS})
#define VALUE_TYPE_CYCLES ((struct value_type){VALUE_CPU_TIME, UNIT_CYCLES})
#define VALUE_TYPE_WAIT_TIME ((struct value_type){VALUE_WAIT_TIME, UNIT_NANOSECONDS})

static inline bool value_type_equals(struct value_type first, struct value_type second)
{
    return first.kind == second.kind && first.unit == second.unit;
}

static inline bool value_type_has_rate(struct value_type type)
{
    return type.kind != VALUE_GAUGE;
}
