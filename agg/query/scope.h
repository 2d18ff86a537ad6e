// Which samples a query sees, and how they are weighted and named. A plain value.
#pragma once

#include "agg/frame_mode.h"
#include "agg/query/keys.h"

// The slices whose middle is in the span. {0} is the whole snapshot with no decay.
struct window {
    struct span span; // A bound of 0 is open.
    nanos half_life;  // Weights fade from the window's end. 0 for none.
};

struct slice_range {
    size_t first, end;
};

struct slice_range window_find_slices(struct window window, const struct snapshot *snapshot);

enum filter_kind : uint8_t {
    FILTER_KEY,     // `key` has the value `id`; a frame's key is taken from the leaf.
    FILTER_KERNEL,  // The leaf is in the kernel.
    FILTER_THROUGH, // The function `id` is anywhere in the stack.
};

struct filter {
    enum filter_kind kind;
    enum sort_key key;
    identity id;
    char label[96]; // Clean text, for the breadcrumb.
};

constexpr size_t ZOOM_MAX = 16;

struct zoom {
    size_t depth;
    struct filter filters[ZOOM_MAX];
};

// The index of an equal filter, or -1.
ptrdiff_t zoom_find(const struct zoom *zoom, const struct filter *filter);
bool zoom_push(struct zoom *zoom, const struct filter *filter); // False when full.
void zoom_remove(struct zoom *zoom, size_t index);

struct scope {
    event_index event; // The other members of its group come along.
    struct window window;
    struct zoom zoom;

    bool hide_kernel, hide_user;
    const char *comms, *dsos, *symbols; // Comma-separated names to keep, or nullptr.

    enum frame_mode frames;
    bool inlines;               // Inlined calls are frames of their own.
    bool lines;                 // Find source lines too; the keys srcline and srcfile need it.
    const char *ignore_callees; // A regular expression: a stack's callers of a match are dropped.
    const char *parent;         // A regular expression for KEY_PARENT. nullptr: the direct caller.
};

// A filter that the options set, in words: "comms", "postgres". The value is raw text.
struct scope_filter {
    const char *label, *value;
};

constexpr size_t SCOPE_FILTERS_MAX = 5;

size_t scope_list_filters(const struct scope *scope,
                          struct scope_filter filters[SCOPE_FILTERS_MAX]);

// The zoom and the filters, as "4242:postgres › libc.so.6, hidden: kernel". Clean text, to free.
char *scope_describe(const struct scope *scope);

// Checks the regular expressions.
bool scope_check(const struct scope *scope, struct error *error);
