/* The metrics of Intel's pcm-sensor-server that hwtop can measure, under that server's names. */
#pragma once

#include "model/snapshot.h"
#include "output/metrics/exposition.h"

#define PCM_HISTORY_SECONDS 30

enum pcm_kind {
    PCM_AMOUNT,    /* summed over time and over sockets */
    PCM_TICKS,     /* like PCM_AMOUNT, but always reported as a running total */
    PCM_SHARE,     /* averaged over time and over sockets */
    PCM_LEVEL,     /* the current value, summed over sockets */
    PCM_FREQUENCY, /* the current value, never summed */
};

/* The JSON object that holds a metric. All groups but PCM_UNCORE describe cores. */
enum pcm_group {
    PCM_CORE,
    PCM_ENERGY,
    PCM_BANDWIDTH,
    PCM_UNCORE
};

struct pcm_metric {
    const char *name; /* in JSON, spaces replace the underscores */
    enum pcm_group group;
    enum pcm_kind kind;
    const char *help;
    /*
     * The value is `column` less `minus`. Both are columns of `cpu_counters`, `sockets` or
     * `system`.
     */
    const char *column, *minus;
    double factor;
    const char *event; /* without `column`: a PMU event, known only if --counters names it */
    const char *index; /* the number of a C-state */
    bool has_decimals; /* in JSON; a PCM_SHARE always has them */
    /* hwtop does not count this traffic. It is 0 without persistent memory, and unknown with it. */
    bool of_persistent_memory;
};

#define PCM_METRICS 42
#define PCM_TSC 0

/* Metrics with the same name must be adjacent. */
extern const struct pcm_metric pcm_metrics[PCM_METRICS];

/* A hardware thread, a socket or the system. */
struct pcm_object {
    enum {
        PCM_THREAD,
        PCM_SOCKET,
        PCM_SYSTEM
    } scope;
    int socket;
    int core, thread;       /* numbered from 0: cores in a socket, threads in a core */
    int cpu, hardware_core; /* as Linux numbers them */
    uint64_t known;         /* a bit for each metric that has a value */
    double values[PCM_METRICS];
};

/*
 * For each socket, `objects` has its threads in core order and then the socket. The system comes
 * last.
 */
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
 * Reports the last `seconds`, or the running totals if `seconds` is 0. Returns false if the history
 * is still too short. The caller frees `objects`.
 */
bool pcm_report(const struct pcm *pcm, int seconds, struct pcm_report *report);

/*
 * Reports running totals that rise smoothly, one interval late. `age_ns` is the time since the
 * latest sample arrived, and that sample's amounts are added evenly over one interval. Intel's
 * dashboard takes rates over 4 s, so totals that rose in one step for each sample would make its
 * rates swing.
 */
void pcm_report_smoothed(const struct pcm *pcm, int64_t age_ns, struct pcm_report *report);

/* /metrics omits the interval, because its metric name breaks Prometheus's naming rules. */
void expose_pcm(struct exposition *exposition, const struct pcm_report *report, bool with_interval);
void print_pcm_json(struct buffer *out, const struct pcm_report *report);
