// Labels: all that a sample records besides its stack, event, time and values.
//
// The sort keys, the pprof reader and writer, and merging iterate label_descriptors. To add
// a label, give it a label_id and a descriptor, and set it in its producer.
#pragma once

#include "agg/frame.h"

enum label_id : uint8_t {
    // These are sort keys, in the order of --help.
    LABEL_HOST, // Absent for the run's own host.
    LABEL_COMM,
    LABEL_PID,
    LABEL_TID,
    LABEL_USER,
    LABEL_CGROUP,
    LABEL_CONTAINER,
    LABEL_CPU,
    LABEL_STATE,
    LABEL_PARALLELISM,
    LABEL_MEM_LEVEL,
    LABEL_MEM_SNOOP,
    LABEL_MEM_TLB,
    LABEL_DATA_ADDRESS,
    LABEL_BRANCH_FROM,
    LABEL_BRANCH_TO,
    LABEL_PREDICTION,
    LABEL_TRACE,
    LABEL_SORT_KEY_COUNT,
    // These are not.
    LABEL_PROCESS = LABEL_SORT_KEY_COUNT, // The main thread's name.
    LABEL_MODE,
    LABEL_PRUNED, // 1 if it stands for other stacks too, which were merged at a memory limit.
    LABEL_MEM_OP,
    LABEL_WEIGHT1,
    LABEL_WEIGHT2,
    LABEL_WEIGHT3,
    LABEL_COUNT,
};

constexpr int WEIGHT_COUNT = LABEL_WEIGHT3 - LABEL_WEIGHT1 + 1;
constexpr int CPUS_MAX = 4096;

// The values of the enumerated labels. An absent label reads as the first.
enum cpu_mode { MODE_USER, MODE_KERNEL, MODE_GUEST_USER, MODE_GUEST_KERNEL, MODE_COUNT };
enum task_state { STATE_RUNNING, STATE_SLEEPING, STATE_PREEMPTED, STATE_IDLE, STATE_COUNT };
// clang-format off
enum mem_op { MEM_OP_NA, MEM_OP_LOAD, MEM_OP_STORE, MEM_OP_PREFETCH, MEM_OP_EXEC, MEM_OP_COUNT };
enum mem_level {
    MEM_LEVEL_NA, MEM_LEVEL_L1, MEM_LEVEL_FILL_BUFFER, MEM_LEVEL_L2, MEM_LEVEL_L3, MEM_LEVEL_L4,
    MEM_LEVEL_ANY_CACHE, MEM_LEVEL_REMOTE_CACHE, MEM_LEVEL_L1_MISS, MEM_LEVEL_L3_MISS,
    MEM_LEVEL_RAM, MEM_LEVEL_REMOTE_RAM, MEM_LEVEL_PMEM, MEM_LEVEL_CXL, MEM_LEVEL_IO,
    MEM_LEVEL_UNCACHED, MEM_LEVEL_COUNT
};
enum mem_snoop {
    MEM_SNOOP_NA, MEM_SNOOP_NONE, MEM_SNOOP_HIT, MEM_SNOOP_HITM, MEM_SNOOP_MISS, MEM_SNOOP_FORWARD,
    MEM_SNOOP_PEER, MEM_SNOOP_COUNT
};
enum mem_tlb {
    MEM_TLB_NA, MEM_TLB_L1_HIT, MEM_TLB_L2_HIT, MEM_TLB_HIT, MEM_TLB_MISS, MEM_TLB_COUNT
};
// clang-format on
enum prediction { PREDICTION_NA, PREDICTION_RIGHT, PREDICTION_WRONG, PREDICTION_COUNT };

enum label_type : uint8_t {
    LABEL_TYPE_TEXT,
    LABEL_TYPE_NUMBER,
    LABEL_TYPE_ENUM,
    LABEL_TYPE_CODE_ADDRESS,
    LABEL_TYPE_DATA_ADDRESS,
};

enum label_scope : uint8_t {
    LABEL_SCOPE_SAMPLE,
    LABEL_SCOPE_TASK, // Interned once for a thread. Also read from other programs' pprof files.
    LABEL_SCOPE_COUNT,
};

struct label_key_info {
    const char *name;    // For --sort and JSON.
    const char *heading; // For the screen and text.
    const char *help;
    bool is_number; // JSON has the number, not the text, and rows are ordered by it.
};

struct label_descriptor {
    const char *pprof_key; // Part of the saved format.
    enum label_type type;
    enum label_scope scope;
    // A number or enumerator is present if absent_value < value <= maximum.
    int32_t absent_value;
    int64_t maximum;
    const char *const *value_names; // Of an enumeration. Part of the saved format.
    struct label_key_info sort_key; // Zero from LABEL_SORT_KEY_COUNT on.
};

extern const struct label_descriptor label_descriptors[LABEL_COUNT];

// The enumerator with that name, or 0.
int64_t label_parse_enum(enum label_id label, const char *name);

// Data addresses are also grouped by the first byte of their 64-byte cache line.
static inline struct frame label_get_cache_line(struct frame address)
{
    address.offset -= address.offset % 64;
    return address;
}

// The label's type selects the member. An absent label reads as nullptr or its absent_value.
union label_value {
    int64_t number; // For enumerations too.
    const char *text;
    const struct frame *address; // In an object if a file is mapped there.
};

typedef uint64_t label_mask; // A bit for each label that is present.

static_assert(LABEL_COUNT <= 8 * sizeof(label_mask));

static inline label_mask label_get_bit(enum label_id label)
{
    return (label_mask)1 << label;
}

// Removes the first label from a nonzero `mask`, and returns it.
static inline enum label_id label_mask_pop(label_mask *mask)
{
    enum label_id label = (enum label_id)__builtin_ctzll(*mask);
    *mask &= *mask - 1;
    return label;
}

static inline union label_value label_get_absent_value(enum label_id label)
{
    return (union label_value){.number = label_descriptors[label].absent_value};
}

// Mutable labels, as a producer fills them in. The zero value is empty. Text (raw bytes) and
// addresses are borrowed: the histogram copies them.
struct label_values {
    label_mask mask;
    union label_value values[LABEL_COUNT];
};

static inline void label_values_put(struct label_values *labels, enum label_id label,
                                    union label_value value, bool is_present)
{
    labels->mask = (labels->mask & ~label_get_bit(label)) | (label_mask)is_present << label;
    labels->values[label] = value;
}

// For enumerations too. A `number` outside the descriptor's range removes the label.
static inline void label_values_set_number(struct label_values *labels, enum label_id label,
                                           int64_t number)
{
    const struct label_descriptor *descriptor = &label_descriptors[label];
    label_values_put(labels, label, (union label_value){.number = number},
                     number > descriptor->absent_value && number <= descriptor->maximum);
}

// nullptr removes the label.
static inline void label_values_set_text(struct label_values *labels, enum label_id label,
                                         const char *text)
{
    label_values_put(labels, label, (union label_value){.text = text}, text != nullptr);
}

// nullptr, or address 0 outside all objects, removes the label.
static inline void label_values_set_address(struct label_values *labels, enum label_id label,
                                            const struct frame *address)
{
    label_values_put(labels, label, (union label_value){.address = address},
                     address && (address->object || address->offset));
}

static inline union label_value label_values_get(const struct label_values *labels,
                                                 enum label_id label)
{
    return labels->mask & label_get_bit(label) ? labels->values[label]
                                               : label_get_absent_value(label);
}

// Immutable interned labels. Text is clean. Within one store, equal texts and equal addresses have
// equal pointers.
struct label_set {
    label_mask mask;
    union label_value values[]; // Of the labels that are present, in order.
};

static inline union label_value label_set_get(const struct label_set *set, enum label_id label)
{
    label_mask bit = label_get_bit(label);
    return set->mask & bit ? set->values[__builtin_popcountll(set->mask & (bit - 1))]
                           : label_get_absent_value(label);
}

struct label_values label_set_unpack(const struct label_set *set);
