// A running source and all that the screen or a report reads from it. Main thread only.
#pragma once

#include "agg/sink.h"
#include "ui/io/messages.h"
#include "ui/options/options.h"

struct session {
    const struct options *options;
    struct messages *messages;
    struct sink sink;          // `changed` says when to refresh: the screen needs no timer.
    struct sampler *sampler;   // nullptr when the samples come from files.
    struct snapshot *baseline; // From --baseline, or nullptr.
    int signals;               // A signalfd for INT, TERM, HUP, QUIT, WINCH, TSTP and CONT; or -1.
    struct wakeup changed;     // What the sink points to.
};

// Blocks signals, so no thread may have started before. `options` and `messages` outlive the
// session. Call session_deinit even if it fails.
bool session_init(struct session *session, const struct options *options, struct messages *messages,
                  struct error *error);
void session_deinit(struct session *session);

bool session_start_sampling(struct session *session, struct error *error);
void session_stop_sampling(struct session *session); // After it, a snapshot holds every sample.
