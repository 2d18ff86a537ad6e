#include "ui/session/session.h"

#include "ui/io/signals.h"

bool session_init(struct session *session, const struct options *options, struct messages *messages,
                  struct error *error)
{
    *session = (struct session){
        .options = options,
        .messages = messages,
        .sink.histogram = histogram_create(options->histogram),
        .sink.notices = notices_create(),
        .signals = signals_open(options->job == OPTIONS_JOB_SCREEN, error),
    };
    struct sink *sink = &session->sink;
    if (session->signals < 0 || !wakeup_init(&session->changed, error))
        return false;
    sink->changed = &session->changed;
    sink->objects = objects_create(&options->symbols, sink->notices, sink->changed, error);
    return sink->objects;
}

bool session_start_sampling(struct session *session, struct error *error)
{
    session->sampler = sampler_start(&session->options->sampling, &session->sink, error);
    return session->sampler;
}

void session_stop_sampling(struct session *session)
{
    sampler_stop(session->sampler);
    session->sampler = nullptr;
}

void session_deinit(struct session *session)
{
    session_stop_sampling(session);
    snapshot_unref(session->baseline);
    histogram_destroy(session->sink.histogram);
    objects_destroy(session->sink.objects);
    notices_destroy(session->sink.notices);
    if (session->sink.changed)
        wakeup_deinit(&session->changed);
    cleanup_close(&session->signals);
}
