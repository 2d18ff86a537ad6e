// The one table of columns, for the screen, text, JSON and HTML.
#pragma once

#include "agg/query/keys.h"

enum column_kind : uint8_t {
    COLUMN_SELF,
    COLUMN_TOTAL,
    COLUMN_CPU_PERCENT, // Of self. 100 is one CPU.
    COLUMN_CHANGE,      // From the baseline: in CPU%, or in points of self where one lacks that.
    COLUMN_LATENCY,
    COLUMN_USER,
    COLUMN_KERNEL,
    COLUMN_GUEST_USER,
    COLUMN_GUEST_KERNEL,
    COLUMN_SAMPLES,
    COLUMN_PERIOD,
    COLUMN_RATIO,  // A member's period over the leader's, such as IPC.
    COLUMN_WEIGHT, // The average. `variant` is which of a sample's weights.
    COLUMN_MEM_OP, // Shares of the row's samples. `variant` is the enum's value.
    COLUMN_MEM_LEVEL,
    COLUMN_MEM_SNOOP,
    COLUMN_MEM_TLB,
    COLUMN_TREND,
    COLUMN_KEY, // `variant` is the sort key.
    COLUMN_KIND_COUNT,
};

struct column {
    enum column_kind kind;
    uint8_t variant;
    uint8_t member; // Of the event's group: an index into profile_summary.members.
};

static inline bool column_equals(struct column a, struct column b)
{
    return a.kind == b.kind && a.variant == b.variant && a.member == b.member;
}

constexpr size_t COLUMNS_MAX = 96;

struct columns {
    size_t count;
    struct column columns[COLUMNS_MAX];
};

struct column_options {
    struct columns fields; // From --fields. With none, those that suit the event.
    bool samples, period, cpu_modes;
    bool trend;
    double scale; // Periods are divided by it, if it is not 0.
    char scale_unit[16];
};

void columns_add(struct columns *columns, struct column column); // Unless it is there, or full.

// Reads --fields. A name such as "mem_level" stands for all its columns.
bool columns_parse(const char *list, struct columns *columns, struct error *error);

struct column_text {
    char text[64];
};

// A number as it is shown: "23.3%", "+4.1", "1.52us", "N/A".
struct column_text column_format(struct column column, double number,
                                 const struct column_options *options);

// For the manual and for completion. The name is nullptr for COLUMN_KEY.
struct column_info {
    const char *name;
    const char *heading;
    const char *help;
};

const struct column_info *column_get_info(enum column_kind kind);
