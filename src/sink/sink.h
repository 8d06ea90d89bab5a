/*
 * A sink takes the snapshots of a run, and says what it needs from the source. Its constructor
 * checks the options and changes nothing on the machine, so a failure there is a usage error.
 */
#pragma once

#include <poll.h>

#include "source/source.h"

struct shared_output;

/* What the sinks of one run share. It outlives them. */
struct sink_context {
    struct sample_source *source;
    const struct filter *filter;
    const trace_vector *traces; /* of --trace */
    int64_t interval_ns;
    int signal_fd;         /* readable when a signal is pending; set before `prepare` */
    struct launch *launch; /* how the command will be run; NULL without one, and after `prepare` */
    struct job *job;       /* NULL without a command; set before `start` */
    int64_t samples;       /* how many the sinks have been given that cover an interval */
    bool was_interrupted;  /* a signal has asked the run to end */
    bool feeds_screen;     /* a sink sets this in `open` if its reader is another hwtop's screen */
    bool has_stuck_thread; /* a sink sets this if it leaves behind a thread that uses snapshots */
    /* The source's `recorded_filter`, without what --redact removes. Set before each `take`. */
    struct buffer recorded_filter;

    /* For the sinks of one host in a run across hosts; otherwise NULL. */
    const char *host;
    struct shared_output *shared_output; /* also NULL if nothing is printed */
    int64_t
        taken_ns; /* the wall time of the sample on this machine's clock. Set before each `take` */

    /* Shows a line on the screen, or else on the standard error. */
    void (*warn)(void *warn_context, const char *message);
    void *warn_context;
};

enum run_outcome {
    RUN_COMPLETE,
    RUN_FAILED, /* an error ended the run; the samples so far are valid */
    RUN_EMPTY,  /* the command could not start, or the filter matched nothing: keep no result */
};

#define SINK_FDS 2

struct sink;

/*
 * The functions are called on the main thread, in this order. Only `take` and `finish` are
 * required. When one returns false, `problem` is shown and hwtop's exit status becomes 1.
 */
struct sink_ops {
    void (*add_needs)(struct sink *sink, struct request *request);

    /* A failure of one of these three ends the run before its first sample. */
    /* Ctrl-C still kills hwtop, so this may wait without limit, as for the reader of a FIFO. */
    bool (*open)(struct sink *sink, struct buffer *problem);
    /* Signals are blocked. The job's processes will inherit what this opens. No thread may start.
     */
    bool (*prepare)(struct sink *sink, struct buffer *problem);
    /* The job's processes have been forked, so this may start threads and listen on sockets. */
    bool (*start)(struct sink *sink, struct buffer *problem);

    /* After a failure of `take` or `update` the run goes on, unless the sink sets `ends_run`. */
    /* To keep the snapshot, take a reference. */
    bool (*take)(struct sink *sink, struct snapshot *snapshot, struct buffer *problem);
    /* Before each poll. Entries that it does not fill are ignored. */
    void (*fill_fds)(struct sink *sink, struct pollfd fds[SINK_FDS]);
    /* After each poll, even if none of its descriptors is ready. */
    bool (*update)(struct sink *sink, const struct pollfd fds[SINK_FDS], struct buffer *problem);

    /* Writes the results and frees the sink. It is called even if the earlier steps were not. */
    bool (*finish)(struct sink *sink, enum run_outcome outcome, struct buffer *problem);
};

/* The first member of each kind of sink. */
struct sink {
    const struct sink_ops *ops;
    struct sink_context *context;
    bool needs_last_sample; /* after a signal, it wants one more sample for the time up to then */
    bool is_busy; /* a run without a screen takes no sample, and does not end, meanwhile */
    bool ends_run;
};

void sink_warn(const struct sink *sink, const char *format, ...) PRINTF_LIKE(2);
