/*
 * A source gives snapshots, with their findings, and says what else it can do. Code outside a
 * source never asks which kind it has: it asks for the ability that it needs.
 */
#pragma once

#include "backends/backend.h"
#include "findings/findings.h"
#include "job/job.h"
#include "model/process_change.h"
#include "model/timeline.h"

enum source_mode {
    /* For a screen: the first snapshot comes at once, and the reader may fall behind. */
    SOURCE_INTERACTIVE,
    /* Each snapshot covers a whole interval, and the source waits until it has been taken. */
    SOURCE_BATCH,
};

/* The source copies the request. Everything else that this points to must outlive the source. */
struct source_config {
    enum source_mode mode;
    const struct collect_config *collect;
    const struct thresholds *thresholds; /* for findings */
    const struct request *request;
    struct job *job; /* may be NULL; the source starts it once there is a base for rates */
};

/* Receives each new sample on the source's own thread, even while the main thread is blocked. */
struct sample_callback {
    void (*take)(void *context, struct snapshot *snapshot); /* must not block; NULL for none */
    void *context;
    struct slot_set slots; /* tables to collect while the callback is set */
};

struct sample_source;

struct source_ops {
    /* Call it with the handled signals blocked, because it may start threads. */
    bool (*start)(struct sample_source *source, const struct source_config *config,
                  struct buffer *problem);
    /* Returns the next snapshot, whose reference the caller owns, or NULL if none is ready. */
    struct snapshot *(*take)(struct sample_source *source);
    /* Frees the source. False if a thread is stuck in the kernel and may still use the config. */
    bool (*close)(struct sample_source *source);

    /* Each function below is NULL in a source that cannot do it. */

    /* Seeking. The timeline exists once the source has started. */
    struct timeline *(*timeline)(struct sample_source *source);
    /* Adds samples that have appeared since the last call to the timeline, and updates `name`. */
    void (*refresh)(struct sample_source *source);
    /* Does a few milliseconds of background work. Returns whether more is left. */
    bool (*work_while_idle)(struct sample_source *source, bool *needs_redraw);

    /* Requests. A request applies to the next sample; newly wanted detail is read at once. */
    void (*request)(struct sample_source *source, const struct request *request);
    /* Ends the current interval early. */
    void (*sample_now)(struct sample_source *source);

    /* A source that cannot seek must have this, so that a screen can record it. */
    void (*set_callback)(struct sample_source *source, struct sample_callback callback);

    /* Signals a process, or changes its scheduling and then fills `now`. Returns 0 or -errno. */
    int (*change)(struct sample_source *source, struct key process,
                  const struct process_change *change, struct scheduling *now);

    /*
     * A process's environment, which is in no snapshot: NAME=VALUE entries with NULs between them.
     * `remark` says why it is missing. False if the read is slow; call again for its answer.
     */
    bool (*environment)(struct sample_source *source, struct key process,
                        struct buffer *environment, struct buffer *remark);

    /* Adds a line for each piece of lost data, unless nothing has changed since the last call. */
    void (*list_damage)(struct sample_source *source, string_vector *lines);
};

/* The first member of each kind of source. Only the main thread may call a source's functions. */
struct sample_source {
    const struct source_ops *ops;
    const struct schema *schema;
    const struct sysroot *root;  /* the machine's files; NULL if the source has no access to them */
    const char *name;            /* for the screen's header; NULL for this machine */
    const char *recorded_filter; /* what the last snapshot was narrowed by; NULL or "" for none */
    int ready_fd;                /* readable when there is a snapshot; -1 if `take` never waits */
    int64_t monotonic_offset_ns; /* added to a new snapshot's `time_ns`, it gives this machine's */
    bool is_finite;              /* it ends by itself */
    bool has_ended;              /* `take` has given the last snapshot */
};

static inline bool source_can_seek(const struct sample_source *source)
{
    return source->ops->timeline != NULL;
}

static inline bool source_takes_requests(const struct sample_source *source)
{
    return source->ops->request != NULL;
}

/* These two do nothing if the source takes no requests. */
static inline void source_request(struct sample_source *source, const struct request *request)
{
    if (source_takes_requests(source))
        source->ops->request(source, request);
}

static inline void source_sample_now(struct sample_source *source)
{
    if (source_takes_requests(source))
        source->ops->sample_now(source);
}

static inline void source_list_damage(struct sample_source *source, string_vector *lines)
{
    if (source->ops->list_damage)
        source->ops->list_damage(source, lines);
}
