#include "sampler/source/source.h"

bool source_open(struct source_driver *source, struct error *error)
{
    if (!source->ops->open(source, error))
        return false;
    source_publish_run_info(source);
    source->collector = collector_create(&source->collector_options, source->sink);
    source->ops->register_streams(source);
    return true;
}

void source_run(struct source_driver *source)
{
    source_close_slice(source, source->ops->read(source));
    source->run.has_ended = true;
    source_publish_run_info(source);
    wakeup_signal(source->sink->changed);
}

void source_destroy(struct source_driver *source)
{
    collector_destroy(source->collector); // First, since it borrows from the implementation.
    source->ops->destroy(source);
}

void source_begin(struct source_driver *source, nanos time)
{
    histogram_begin(source->sink->histogram, time);
    source->slice_start = time;
}

void source_close_slice(struct source_driver *source, nanos end)
{
    struct interval_counts counts = {};
    if (source->ops->measure_slice)
        counts = source->ops->measure_slice(source, end);
    collector_close_slice(source->collector, end, counts);
    source->slice_start = end;
}

void source_publish_run_info(const struct source_driver *source)
{
    histogram_set_run_info(source->sink->histogram, &source->run);
}
