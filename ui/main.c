#include "agg/snapshot.h"
#include "base/heap.h"
#include "ui/batch.h"
#include "ui/command/command.h"
#include "ui/host.h"
#include "ui/io/output.h"
#include "ui/io/signals.h"
#include "ui/session/inputs.h"
#include "ui/tui/tui.h"

#include <fcntl.h>
#include <locale.h>

struct program {
    struct options options;
    struct messages messages;
    struct error error;
    struct command *command; // Or nullptr.
    int stop_signal;         // The one that ended the run, or 0.
};

// Otherwise the first files that we open would take the place of closed standard streams.
static void fill_standard_descriptors(void)
{
    int descriptor;
    while ((descriptor = open("/dev/null", O_RDONLY)) >= 0 && descriptor <= STDERR_FILENO)
        continue;
    cleanup_close(&descriptor);
}

static bool create_command(struct program *program)
{
    struct options *options = &program->options;
    enum command_output output = COMMAND_OUTPUT_SHARED;
    if (options->job == OPTIONS_JOB_SCREEN)
        output = COMMAND_OUTPUT_LOGGED;
    else if (!options->output || output_file_parse_descriptor(options->output) == STDOUT_FILENO)
        output = COMMAND_OUTPUT_TO_ERROR;
    program->command = command_create(options->command, output, &program->error);
    if (!program->command)
        return false;

    // Beside another target the command only sets the end, as in `-p 4242 -- sleep 5`.
    struct sampling_target *target = &options->sampling.target;
    if (!target->pids && !target->tids && !target->user && !target->cgroup) {
        target->command = program->command->pid;
        target->command_name = basename(options->command[0]);
    }
    return true;
}

static void describe_run(struct messages *messages, const struct run_info *run)
{
    if (run->is_live)
        messages_print(messages, "target: %s; stacks: %s; %zu ring buffers, %zu KiB in all",
                       run->target, run->call_graph, run->ring_count, run->ring_bytes / KIB);
    for (size_t i = 0; i < run->event_count; i++)
        messages_print(messages, "event %s%s%s", run->events[i].name,
                       *run->events[i].opened_as ? ": " : "", run->events[i].opened_as);
}

// Checks the options that depend on the source's events.
static bool check_run(struct program *program, const struct session *session)
{
    struct options *options = &program->options;
    struct snapshot *snapshot = histogram_take_snapshot(session->sink.histogram);
    const struct run_info *run = &snapshot->run;
    if (options->verbose)
        describe_run(&program->messages, run);
    bool ok = options_check_run(options, run, session->baseline ? &session->baseline->run : nullptr,
                                &program->error);
    options_post_unused_notices(options, run, session->sink.notices);
    snapshot_unref(snapshot);
    return ok;
}

static bool run_session(struct program *program, struct session *session)
{
    const struct options *options = &program->options;
    struct command *command = program->command;
    struct error *error = &program->error;
    if (!check_run(program, session) || (command && !command_release(command, error)))
        return false;
    if (options->job == OPTIONS_JOB_SCREEN) {
        if (command) {
            notices_post(session->sink.notices, "command output",
                         "the command's output is kept in %s until you quit", command->log_path);
            notices_mark_transient(session->sink.notices, "command output");
        }
        return tui_run(session, &program->stop_signal, error);
    }
    bool ok = options->job == OPTIONS_JOB_REPEAT
                  ? batch_repeat(session, error)
                  : batch_report(session, command ? command->launch.control : -1, error);
    program->stop_signal = signals_pending_stop();
    return ok;
}

static bool run_profiler(struct program *program)
{
    const struct options *options = &program->options;
    if (options->output && !output_file_check_path(options->output, &program->error))
        return false;
    if (options->command && !create_command(program))
        return false;
    struct session session;
    bool ok = session_init(&session, options, &program->messages, &program->error) &&
              inputs_read(&session, &program->error) &&
              (options->inputs || session_start_sampling(&session, &program->error)) &&
              run_session(program, &session);
    session_deinit(&session);
    return ok;
}

static bool run_job(struct program *program)
{
    struct error *error = &program->error;
    bool ok = true;
    switch (program->options.job) {
    case OPTIONS_JOB_SCREEN:
    case OPTIONS_JOB_REPEAT:
    case OPTIONS_JOB_REPORT:
        return run_profiler(program);
    case OPTIONS_JOB_DOCTOR:
        ok = host_write_findings(stdout, error);
        break;
    case OPTIONS_JOB_LIST_EVENTS:
        ok = host_write_events(stdout, program->options.event_search, error);
        break;
    case OPTIONS_JOB_HELP:
        options_write_help(stdout);
        break;
    case OPTIONS_JOB_VERSION:
        puts("stacktop " STACKTOP_VERSION);
        break;
    }
    return output_flush(stdout, "standard output", error) && ok;
}

int main(int count, char **arguments)
{
    fill_standard_descriptors();
    setlocale(LC_CTYPE, ""); // Numbers are read and written alike in every locale.

    struct program program = {0};
    bool ok =
        options_parse(&program.options, count, arguments, isatty(STDOUT_FILENO), &program.error);
    heap_init(!program.options.histogram.budget);
    ok = ok && run_job(&program);
    int status = ok ? EXIT_SUCCESS : (int)program.error.kind;
    if (!ok && *program.error.message)
        messages_print(&program.messages, "%s", program.error.message);
    if (program.command) {
        int command_status =
            command_finish(program.command, program.stop_signal, &program.messages);
        status = command_status ? command_status : status;
    }
    messages_deinit(&program.messages);
    options_deinit(&program.options);
    return status;
}
