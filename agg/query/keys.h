// Sort keys: the ways to group samples into rows, and to zoom.
#pragma once

#include "agg/label.h"
#include "base/error.h"

// The keys of labels are in the labels' order, with three derived keys inserted among them.
#define KEY_OF_LABEL(label)                                                                        \
    ((label) + ((label) > LABEL_CPU) + ((label) > LABEL_PARALLELISM) +                             \
     ((label) > LABEL_DATA_ADDRESS))

// Every value below KEY_COUNT is a key. A label needs an enumerator only if code refers to its key.
enum sort_key {
    // Of the sample.
    KEY_HOST = KEY_OF_LABEL(LABEL_HOST),
    KEY_COMM = KEY_OF_LABEL(LABEL_COMM),
    KEY_PID = KEY_OF_LABEL(LABEL_PID),
    KEY_TID = KEY_OF_LABEL(LABEL_TID),
    KEY_USER = KEY_OF_LABEL(LABEL_USER),
    KEY_CGROUP = KEY_OF_LABEL(LABEL_CGROUP),
    KEY_CONTAINER = KEY_OF_LABEL(LABEL_CONTAINER),
    KEY_CPU = KEY_OF_LABEL(LABEL_CPU),
    KEY_SOCKET,
    KEY_STATE = KEY_OF_LABEL(LABEL_STATE),
    KEY_PARALLELISM = KEY_OF_LABEL(LABEL_PARALLELISM),
    KEY_PARENT,
    KEY_MEM = KEY_OF_LABEL(LABEL_MEM_LEVEL),
    KEY_SNOOP = KEY_OF_LABEL(LABEL_MEM_SNOOP),
    KEY_TLB = KEY_OF_LABEL(LABEL_MEM_TLB),
    KEY_SYMBOL_DADDR = KEY_OF_LABEL(LABEL_DATA_ADDRESS),
    KEY_DCACHELINE,
    KEY_SYMBOL_FROM = KEY_OF_LABEL(LABEL_BRANCH_FROM),
    KEY_SYMBOL_TO = KEY_OF_LABEL(LABEL_BRANCH_TO),
    KEY_MISPREDICT = KEY_OF_LABEL(LABEL_PREDICTION),
    KEY_TRACE = KEY_OF_LABEL(LABEL_TRACE),
    // Of a frame. With these a row has a total as well as a self.
    KEY_DSO = KEY_OF_LABEL(LABEL_SORT_KEY_COUNT),
    KEY_SYMBOL,
    KEY_SYMOFF,
    KEY_SRCLINE,
    KEY_SRCFILE,
    KEY_RUNTIME,
    KEY_COUNT,
};

const struct label_key_info *key_get_info(enum sort_key key);

// The label that `key` shows or is derived from, or LABEL_COUNT if it depends on the stack.
static inline enum label_id key_get_label(enum sort_key key)
{
    if (key == KEY_PARENT || key >= KEY_DSO)
        return LABEL_COUNT;
    return key - (key >= KEY_SOCKET) - (key >= KEY_PARENT) - (key >= KEY_DCACHELINE);
}

static inline bool key_is_of_frame(enum sort_key key)
{
    return key >= KEY_DSO;
}

constexpr int SORT_KEYS_MAX = 8;

struct sort_keys {
    size_t count;
    enum sort_key keys[SORT_KEYS_MAX];
};

// Reads a list such as "comm,dso,sym", or "+cpu" for one more than those. Names match by prefix.
bool sort_keys_parse(const char *list, struct sort_keys *sort_keys, struct error *error);
bool sort_keys_equal(const struct sort_keys *a, const struct sort_keys *b);
bool sort_keys_have(const struct sort_keys *sort_keys, enum sort_key key);

struct run_info;
// comm,dso,symbol, with what the run calls for: the host, state, trace or branch keys.
struct sort_keys sort_keys_get_default(const struct run_info *run, size_t event);

struct key_value {
    identity id;
    const char *text; // Clean. nullptr where the key does not apply, or a row has several values.
    int64_t number;   // For pid and tid, `text` is "4242:postgres".
};
