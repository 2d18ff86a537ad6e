// The command line, read and checked.
#pragma once

#include "base/string_pool.h"
#include "sampler/sampler.h"
#include "ui/export/exporters.h"

#define OPTIONS_MIN_ENFORCED_MEMORY (28 * MIB)

enum options_job {
    OPTIONS_JOB_SCREEN,
    OPTIONS_JOB_REPEAT, // A report on standard output at each refresh.
    OPTIONS_JOB_REPORT, // One report at the end.
    OPTIONS_JOB_DOCTOR,
    OPTIONS_JOB_LIST_EVENTS,
    OPTIONS_JOB_HELP,
    OPTIONS_JOB_VERSION,
};

// Strings point into the arguments or into `strings`.
struct options {
    enum options_job job;
    struct sampling_options sampling;
    struct objects_options symbols;
    struct histogram_options histogram;
    struct memory_budget budget; // What `histogram` and `symbols` point to.
    struct view view;
    char **command;      // Ends with nullptr. nullptr for none.
    const char **inputs; // stb_ds array.
    const char *output;  // nullptr for standard output.
    const struct exporter *exporter;
    const char *event_search;        // For OPTIONS_JOB_LIST_EVENTS, or nullptr.
    bool is_cap_too_low;             // --max-memory is under OPTIONS_MIN_ENFORCED_MEMORY.
    const char *unused_decay_option; // Given, but only for live displays. Or nullptr.
    bool verbose;
    struct string_pool strings;
};

// `on_terminal` says whether standard output could show the screen.
// Call options_deinit whether or not it succeeds.
bool options_parse(struct options *options, int count, char **arguments, bool on_terminal,
                   struct error *error);
void options_deinit(struct options *options);

// Picks the event that -e names in a file, and checks the options that depend on the events.
bool options_check_run(struct options *options, const struct run_info *run,
                       const struct run_info *baseline, struct error *error);

// Posts a notice for each option that can have no effect on this run.
void options_post_unused_notices(const struct options *options, const struct run_info *run,
                                 struct notices *notices);

void options_write_help(FILE *stream);
