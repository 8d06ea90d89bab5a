/* What a source of tables looks like to the sampler. */
#pragma once

#include "backends/job_facts.h"
#include "backends/pmu_event.h"
#include "backends/sysroot.h"
#include "model/request.h"
#include "model/snapshot.h"
#include "query/filter.h"
#include "util/background_read.h"
#include "util/timed_call.h"

/* What the command line named. It holds for the whole run, whatever is being shown. */
struct collect_config {
    const struct filter *filter;
    const group_vector *events;  /* of --counters */
    const struct job_facts *job; /* NULL if no command is run */
    bool targets_only; /* `processes` has only the job, or those of -p; the slow back ends rest */
    struct slot_set slots; /* tables on request that are collected whatever is shown */
    bool has_screen;       /* the samples are drawn, not printed */
    bool real_time;        /* sampling goes before all ordinary work */
    trace_vector traces;   /* of --trace */
    bool periodic_stacks;  /* `thread_stacks` is read now and then, and no sample waits for it */
    bool keeps_evidence;   /* stacks are taken for findings, and as memory runs out */
    bool ignores_jobs;     /* `job_processes` stays empty, and no job is read for it */
    bool requested_only;   /* a back end with a `min_period_ns` runs only for a requested table */
};

/* One round of sampling. Back ends run in the order of `backends`, on the sampler's thread. */
struct sample_context {
    const struct sysroot *root;
    struct timed_calls *timed_calls; /* for reads that can hang */
    const struct collect_config *collect;
    const struct request *request;
    struct snapshot *snapshot; /* being filled; holds the previous reading of what is to come */
    int64_t uptime_ns;
    int64_t budget_ns; /* how long a back end may spend on work that a later pass could do */
    /*
     * Set by the process back end in its first sample, if its reader can tell: the pids of
     * the processes that are in exactly the same cgroups as their parents.
     */
    const int_vector *in_parents_cgroups;
    bool
        wants_mid_interval; /* set by a back end, to have `halfway` called before the next sample */
};

struct backend {
    /* If all are `on_request`, the back end is open only while one of them is asked for. */
    const struct table_spec *tables[13];
    /* With `targets_only`, the back end runs at most once in this time. 0: in every sample. */
    int64_t min_period_ns;
    bool follows_focus; /* what it reads depends on the request's focus */
    bool runs_unasked;  /* it stays open, and drops its tables on request itself */
    size_t state_size;  /* zeroed memory, passed to each function */
    void (*open)(void *state, const struct sysroot *root);
    /* Tables that it does not begin keep their previous reading. */
    void (*sample)(void *state, struct sample_context *ctx);
    /* Between samples, when more is asked for: starts what the next sample will read. */
    void (*prepare)(void *state, const struct sample_context *ctx);
    void (*mid_interval)(void *state);
    void (*close)(void *state);
};

extern const struct backend *const backends[];
extern const size_t backend_count;

/* The tables of all back ends, followed by the tables of findings. */
struct schema *backends_schema(void);

/* Begins a new reading, timed now. The sampler seals it when the back end returns. */
struct table *sample_begin(struct sample_context *ctx, const struct table_spec *spec);
/* Adds a row with the caller's reference, or the previous reading's if that is equal. */
void sample_take_row(const struct sample_context *ctx, struct table *table, struct row *row);
/* For a table on request that nobody wants, of a back end that stays open. */
void sample_drop(struct sample_context *ctx, const struct table_spec *spec);
/* The newest reading, or the one before that; NULL if there is none. */
struct table *sample_latest(const struct sample_context *ctx, const struct table_spec *spec);
const struct table *sample_earlier(const struct sample_context *ctx, const struct table_spec *spec);
/* Whether a table is being shown or printed. */
bool sample_wants(const struct sample_context *ctx, const struct table_spec *spec);

/* Whether `period_ns` has gone by since `*last_ns`, which then becomes the time of this pass. */
bool sample_due(const struct sample_context *ctx, int64_t *last_ns, int64_t period_ns);

/* How long this pass may wait for a background read. */
int64_t sample_wait_ns(const struct sample_context *ctx);
/* After a background read has run this long, its earlier rates are withdrawn. */
#define BACKGROUND_OVERDUE (5 * SECOND)

/* Sets a cell to `factor` times the number after `key`, if the text has such a line. */
bool row_set_keyed(struct row *row, int column, const char *text, const char *key, uint64_t factor);

/* Gives "cannot read PATH: why" as the reason for the columns from `first` to `last`. */
void table_set_unreadable(struct table *table, int first, int last, const char *path, int error);

/* The reason for a permission error on another user's process, which root can meet too. */
const struct reason *process_denied_reason(void);

/*
 * For a permission error that root would not meet. For root it is REASON_DENIED, with no fix. For
 * anybody else it is REASON_NEEDS_ROOT, and the fix is sudo.
 */
void reason_set_denied(struct reason *reason, const char *format, ...) PRINTF_LIKE(2);

/* Fixes that several back ends give. */
#define FIX_SHARE_THE_HOST "docker run --pid=host --network=host --cgroupns=host --privileged ..."
#define FIX_BOOT_OPTION(option)                                                       \
    "sudo sed -i 's/^GRUB_CMDLINE_LINUX=\"/&" option " /' /etc/default/grub && sudo " \
    "update-grub && sudo reboot"
