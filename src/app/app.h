/* One run of hwtop: what main prepares, and the loops that it can hand over to. */
#pragma once

#include "app/options.h"
#include "config/settings.h"
#include "config/theme.h"
#include "findings/replay.h"
#include "job/job.h"
#include "source/sampler.h"

/* Something that is given every sample in place of a screen: a report, or the server. */
struct consumer {
    void *state;
    void (*take)(void *state, struct snapshot *snapshot); /* on the main thread */
    int (*finish)(void *state);                           /* frees it; returns an exit status */
};

struct app {
    struct options options;
    struct sysroot root;
    struct schema *own_schema;
    const struct schema *schema; /* in a replay, with what the recordings add */
    struct settings settings;
    struct theme theme;
    char *settings_path;     /* may be NULL */
    string_vector warnings;  /* about the settings, the theme and recordings */
    struct filter filter;    /* from the command line */
    string_vector new_paths; /* that this run creates, and removes again if it cannot start */
    group_vector events;
    struct collect_config collect;
    const char *first_table; /* whose tab the screen starts on; may be NULL */
    VECTOR(struct consumer) consumers;

    struct log *log; /* being replayed; else there is a sampler */
    struct replay_findings *replay_findings;
    int64_t from_ns, to_ns;
    struct saved_process_state saved_state;
    struct job *job; /* may be NULL */
    struct sampler *sampler;
    struct recorder *recorder;
    bool matched_nothing;  /* a replay never had the chosen process or container */
    bool has_stuck_thread; /* which may still use the root and the schema */
    int signal_fd;
    int64_t samples;    /* taken so far that cover an interval */
    int64_t elapsed_ns; /* that they cover */
};

/* Each returns the exit status. */
int run_screen(struct app *app);
int run_printing(struct app *app); /* with no format, it only records */
int run_info(struct app *app);
int run_doctor(struct app *app);

/* counter_options.c: these return an exit status too. */
int resolve_counters(struct app *app);
int list_counters(const struct app *app);

/* results.c: before any thread exists. Adds what they need to the request. */
int start_results(struct app *app, struct request *request);

/* trace_options.c. Resolving needs the filter and the orders, and comes before any output. */
int resolve_traces(struct app *app);
int list_traces(const struct app *app);
void forget_traces(struct app *app);

/* replay.c */
int open_replay(struct app *app);
/* What lies after the last whole frame, unless it is still being written. */
uint64_t torn_bytes(const struct log_source *source);
/* Adds a line for each damaged place that has been found. */
void report_damage(const struct log *log, string_vector *lines);

/* serve/: listens, adds what it needs to the request, and becomes a consumer. */
int start_serving(struct app *app, struct request *request);

/* Prints "hwtop: ..." on stderr, made safe for a terminal, and returns `status`. */
int print_error(int status, const char *format, ...) PRINTF_LIKE(2);
/* Writes it to the standard output and frees it. Returns an exit status. */
int print_and_free(struct buffer *out);

/* Blocks the signals that loops handle, in every thread to come. */
int app_take_signals(struct app *app, enum sampler_mode pace);
/* Starts sampling and recording. */
int app_start(struct app *app, const struct request *request, enum sampler_mode pace);
/* Lets a recorder finish, if there is one, and says what went wrong. Returns the exit status. */
int app_end_recorder(struct app *app, struct recorder **recorder);
/* The next pending signal, or 0. */
int app_signal(const struct app *app);
/* Counts a new sample, and says whether -n or --duration makes it the last. */
bool app_count(struct app *app, const struct snapshot *snapshot);
