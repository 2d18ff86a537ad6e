#include "ui/tui/saving.h"

#include "base/text.h"
#include "ui/export/exporters.h"
#include "ui/present/header.h"

#include <sys/stat.h>
#include <time.h>

static constexpr nanos NAME_TIMEOUT = 5 * SECOND;

// The screen has one while a save runs, and after it has failed.
struct save_job {
    const struct exporter *exporter;
    char name[PATH_MAX]; // As typed, or generated.
    bool has_had_input;  // Since the save began.
    struct notices *warnings;

    // The worker's thread owns these while it runs.
    struct export_context context;
    char *text; // Written in place of an export, or nullptr.
    char path[PATH_MAX];
    bool ok;
    struct error error;
};

static void find_unused_name(char *name, size_t size, const struct exporter *exporter)
{
    char stem[32];
    strftime(stem, sizeof stem, "stacktop-%Y%m%d-%H%M%S",
             localtime_r(&(time_t){time(nullptr)}, &(struct tm){0}));
    snprintf(name, size, "%s%s", stem, exporter->extensions[0]);
    for (unsigned number = 2; lstat(name, &(struct stat){0}) == 0; number++)
        snprintf(name, size, "%s-%u%s", stem, number, exporter->extensions[0]);
}

static void run_job(void *argument, const atomic_bool *cancelled)
{
    struct save_job *job = argument;
    struct output_file file = {job->path, .cancelled = cancelled};
    if (job->text) {
        FILE *stream = output_file_open(&file, &job->error);
        if (stream)
            fputs(job->text, stream);
        job->ok = stream && output_file_close(&file, true, &job->error);
    } else {
        job->context.cancelled = cancelled;
        job->ok = exporter_save(job->exporter, file, &job->context, &job->error);
    }
    export_context_deinit(&job->context); // Freeing large profiles is slow too.
    AUTO_FREE char *absolute_path = job->ok ? realpath(job->path, nullptr) : nullptr;
    if (absolute_path)
        TEXT_COPY(job->path, absolute_path);
}

const char *saving_get_running_path(const struct screen *screen)
{
    return screen->save_worker.is_busy ? screen->save->name : nullptr;
}

void saving_discard(struct screen *screen)
{
    struct save_job *job = screen->save;
    if (!job)
        return;
    worker_cancel(&screen->save_worker);
    worker_wait(&screen->save_worker, -1);
    notices_destroy(job->warnings);
    free(job->text);
    free(job);
    screen->save = nullptr;
}

static struct save_job *create_job(struct screen *screen, const struct exporter *exporter)
{
    saving_discard(screen);
    screen->save = ALLOC(struct save_job);
    screen->save->exporter = exporter;
    screen->save->warnings = notices_create();
    return screen->save;
}

static bool check_idle(struct screen *screen)
{
    if (saving_get_running_path(screen))
        screen_show_message(screen, "Only one save can run at a time.");
    return !saving_get_running_path(screen);
}

// Only the file I/O is the worker's, since the text comes from the pane's own state.
void saving_print_screen(struct screen *screen)
{
    struct save_job *job = create_job(screen, exporter_find_by_name("text"));
    size_t size;
    FILE *stream = open_memstream(&job->text, &size);
    if (!stream)
        alloc_abort(BUFSIZ);
    header_print(&screen->view, &screen->result, arrlenu(screen->panes) == 1, screen->charset,
                 stream);
    screen_pane(screen)->ops->print(screen_pane(screen), screen, stream);
    fclose(stream);
    find_unused_name(job->name, sizeof job->name, job->exporter);
    TEXT_COPY(job->path, job->name);
    screen->message[0] = 0;
    worker_submit(&screen->save_worker, run_job, job);
}

void saving_request_print(struct screen *screen)
{
    screen->is_print_pending = check_idle(screen);
    if (screen->is_print_pending)
        screen_show_message(screen, "Writing…");
}

// The menu lists the most complete format first.
static const struct exporter *get_menu_exporter(size_t row)
{
    return &exporter_table[exporter_count - 1 - row];
}

// The name's extension selects the format, or else the menu's cursor does.
static bool accept_name(struct screen *screen, const char *name)
{
    struct save_job *job = create_job(screen, exporter_find_by_path(name)
                                                  ?: get_menu_exporter(screen->dialog.list.cursor));
    const char *home = strncmp(name, "~/", 2) == 0 ? getenv("HOME") : nullptr;
    TEXT_COPY(job->name, name);
    snprintf(job->path, sizeof job->path, "%s%s", home ?: "", home ? name + 1 : name);
    job->context = (struct export_context){
        .view = screen->view,
        .base_query = {.snapshot = snapshot_ref(history_snapshot(&screen->history)),
                       .baseline = snapshot_ref(screen->history.baseline),
                       .baseline_window = screen->history.baseline_window,
                       .name_timeout = NAME_TIMEOUT,
                       .objects = screen->session->sink.objects},
        .notices = screen->session->sink.notices,
        .warnings = job->warnings,
    };
    job->context.view.columns.trend = false;
    worker_submit(&screen->save_worker, run_job, job);
    return true;
}

// After a failure, the prompt has that save's name and format.
void saving_open_prompt(struct screen *screen)
{
    if (!check_idle(screen))
        return;
    const struct save_job *failed = screen->save && !screen->save->text ? screen->save : nullptr;
    struct dialog *dialog = &screen->dialog;
    dialog_open_menu(dialog, "Save: pick a format, or type a name");
    for (size_t row = 0; row < exporter_count; row++) {
        const struct exporter *exporter = get_menu_exporter(row);
        struct dialog_choice choice = {0};
        find_unused_name(choice.text, sizeof choice.text, exporter);
        struct line_buffer *line = dialog_add(dialog, choice);
        line_addf(line, STYLE_STRONG, "%-7s", exporter->name);
        line_addf(line, STYLE_FAINT, "%-8s %s", exporter->extensions[0], exporter->description);
        if (failed && failed->exporter == exporter)
            dialog->list.cursor = row;
    }
    screen->prompt = (struct prompt){"save as:", .accept = accept_name};
    prompt_suggest(&screen->prompt, failed ? failed->name : dialog->choices[0].text);
}

bool saving_finish(struct screen *screen, struct error *error)
{
    if (!saving_get_running_path(screen))
        return true;
    struct save_job *job = screen->save;
    worker_wait(&screen->save_worker, -1);
    if (atomic_load(&screen->save_worker.cancelled)) {
        if (job->ok)
            unlink(job->path); // It finished before it saw the flag.
        screen_show_message(screen, "Cancelled saving %s", job->name);
    } else if (job->ok) {
        struct notice warnings[NOTICES_MAX];
        screen_show_message(screen, "Saved to %s as %s", job->path, job->exporter->name);
        for (size_t i = 0, count = notices_read(job->warnings, warnings); i < count; i++)
            screen_show_message(screen, "%s; %s", screen->message, warnings[i].text);
    } else {
        *error = job->error;
        screen->has_quit = false;
        // A prompt that opened while the user is typing would take keys meant for something else.
        if (!job->has_had_input && !job->text)
            saving_open_prompt(screen);
        return false;
    }
    saving_discard(screen);
    return true;
}

bool saving_handle_input(struct screen *screen, struct input_event event)
{
    if (!screen->save)
        return false;
    screen->save->has_had_input = true;
    if (event.key != INPUT_ESCAPE)
        return false;
    bool is_for_dialog = screen->prompt.label || screen->dialog.title;
    if (!saving_get_running_path(screen) &&
        (!is_for_dialog || screen->prompt.accept == accept_name))
        saving_discard(screen);
    else if (!is_for_dialog)
        worker_cancel(&screen->save_worker);
    return !is_for_dialog;
}

void saving_add_status(const struct screen *screen, struct line_buffer *line)
{
    const struct save_job *job = screen->save;
    if (!job)
        return;
    AUTO_FREE char *text = text_clean(screen->save_worker.is_busy ? job->name : job->error.message);
    if (!screen->save_worker.is_busy) {
        line_add(line, STYLE_WARNING, text);
        if (!screen->prompt.label)
            line_addf(line, STYLE_PLAIN, "  %c retries, Esc dismisses", job->text ? 'P' : 'W');
    } else if (atomic_load(&screen->save_worker.cancelled)) {
        line_addf(line, STYLE_STRONG, "Cancelling %s…", text);
    } else {
        line_addf(line, STYLE_STRONG, "Saving %s%s…", text,
                  screen->has_quit ? " before quitting" : "");
        line_addf(line, STYLE_PLAIN, "  %s cancels", screen->has_quit ? "Ctrl-C" : "Esc");
    }
}
