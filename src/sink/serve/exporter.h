/* The state that the main thread, which adds samples, shares with the server's thread. */
#pragma once

#include <pthread.h>

#include "output/metrics/metrics.h"
#include "output/pcm/pcm.h"
#include "sink/serve/cached_response.h"
#include "sink/serve/listener.h"
#include "sink/serve/serve.h"

struct queued_sample {
    struct snapshot *snapshot;
    int64_t taken_ns;
};

typedef VECTOR(struct queued_sample) sample_queue;

struct exporter {
    struct sink sink;
    struct serve_options options;
    struct listen_address address;
    struct http *http;
    int64_t interval_ns;

    pthread_mutex_t queue_lock; /* held only for a moment */
    sample_queue queue;         /* the samples that are not yet in the totals */

    /*
     * Guards the next four members. The server holds it while it writes a response, so the main
     * thread only uses trylock.
     */
    pthread_mutex_t lock;
    struct snapshot *latest;
    int64_t taken_ns;
    struct metrics *metrics;
    struct pcm *pcm;

    /* After the start, only the server's thread uses the members below. */
    struct printer printer;
    struct cached_response metrics_cache, sample_cache;
    struct body *names_body;
};

/* serve.c: adds the queued samples to the totals. The caller holds `lock`. */
void add_queued_samples(struct exporter *exporter);

/* routes.c: the server's handler; the context is an exporter. */
http_handler handle_request;
