#include "ui/export/context.h"
#include "ui/present/header.h"
#include "ui/present/printout.h"

bool export_write_text(FILE *stream, struct export_context *context, struct error *error)
{
    enum charset charset = charset_of_locale();
    const struct run_info *run = &context->base_query.snapshot->run;
    const struct view *view = &context->view;
    for (size_t event = 0; event < run->event_count && !ferror(stream); event++) {
        if (run->events[event].leader != event)
            continue;
        struct query query = export_make_query(context, (event_index)event);
        query.needs_table = true;
        if (!export_run_query(context, &query, error))
            return false;
        header_print(view, &context->result, true, charset, stream);
        AUTO_ARRAY struct printout_row *rows = nullptr;
        for (size_t i = 0; i < view_count_rows(view, context->result.table); i++)
            arrput(rows, ((struct printout_row){i, view->show_chains}));
        printout_write(stream, context->result.table, view, rows, charset);
        putc('\n', stream);
    }
    return true;
}
