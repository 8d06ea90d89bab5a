/* The figures of Intel's pcm-sensor-server that hwtop has, under that server's names. */
#pragma once

#include "model/snapshot.h"
#include "output/metrics/exposition.h"

#define PCM_HISTORY_SECONDS 30

enum pcm_kind {
    PCM_AMOUNT,    /* adds up over time and over places */
    PCM_TICKS,     /* the same, but always given as a running total */
    PCM_SHARE,     /* a mean over time and over sockets */
    PCM_LEVEL,     /* as it is now, added up over sockets */
    PCM_FREQUENCY, /* as it is now, and never added up */
};

/* The JSON object that a figure is in. All but the last are of the cores. */
enum pcm_group {
    PCM_CORE,
    PCM_ENERGY,
    PCM_BANDWIDTH,
    PCM_UNCORE
};

struct pcm_metric {
    const char *name; /* JSON has spaces for its underscores */
    enum pcm_group group;
    enum pcm_kind kind;
    const char *help;
    const char *column, *minus; /* of `cpu_counters` and `sockets`; the second is subtracted */
    double factor;
    const char *event; /* or else an event, if --counters names it */
    const char *index; /* of a C-state */
    bool has_decimals; /* in JSON; a PCM_SHARE always has them */
    /* hwtop does not count this traffic. It is 0 without persistent memory, and unknown with it. */
    bool of_persistent_memory;
};

#define PCM_METRICS 42
#define PCM_TSC 0

/* Those of one name follow each other. */
extern const struct pcm_metric pcm_metrics[PCM_METRICS];

/* A hardware thread, a socket or the system. */
struct pcm_object {
    enum {
        PCM_THREAD,
        PCM_SOCKET,
        PCM_SYSTEM
    } scope;
    int socket;
    int core, thread;       /* counted from 0 within the socket and the core */
    int cpu, hardware_core; /* as Linux numbers them */
    uint64_t known;         /* a bit for each figure */
    double values[PCM_METRICS];
};

/* Each socket's threads by core, then that socket; the system comes last. */
struct pcm_report {
    VECTOR(struct pcm_object) objects;
    int sockets;
    int64_t interval_ns;
};

struct pcm;

struct pcm *pcm_new(bool lacks_persistent_memory);
void pcm_free(struct pcm *pcm);
void pcm_add(struct pcm *pcm, const struct snapshot *snapshot);

/*
 * What the last `seconds` added, or for 0 the running totals. False if there is not yet that much
 * history. The caller frees `places`.
 */
bool pcm_report(const struct pcm *pcm, int seconds, struct pcm_report *report);

/*
 * The running totals as they stood one interval ago, `age_ns` after the latest sample arrived: the
 * latest interval's amounts are added evenly over the same length of time. Intel's dashboard takes
 * rates over 4 s, and totals that rose in one step for each sample would make those rates swing.
 */
void pcm_report_smoothed(const struct pcm *pcm, int64_t age_ns, struct pcm_report *report);

/* Prometheus's conventions forbid the interval's name, so /metrics goes without it. */
void expose_pcm(struct exposition *exposition, const struct pcm_report *report, bool with_interval);
void print_pcm_json(struct buffer *out, const struct pcm_report *report);
