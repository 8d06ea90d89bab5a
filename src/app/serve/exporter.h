/* What the main thread, which adds samples, shares with the server's, which answers from them. */
#pragma once

#include <pthread.h>

#include "app/serve/http.h"
#include "output/metrics/metrics.h"
#include "output/pcm/pcm.h"

/* A large answer is made once for each sample, however often it is asked for. */
struct edition {
    uint64_t sequence;
    struct body *plain, *gzipped;
};

struct exporter {
    struct http *http;
    int64_t interval_ns;
    int64_t trimmed_ns; /* the main thread's */

    pthread_mutex_t lock; /* guards these four */
    struct snapshot *latest;
    int64_t taken_ns;
    struct metrics *metrics;
    struct pcm *pcm;

    struct printer printer; /* the server's thread has the rest */
    struct edition of_metrics, of_sample;
    struct body *of_names;
};

/* routes.c: the server's handler; the context is an exporter. */
http_handler answer_route;
void edition_free(struct edition *edition);
