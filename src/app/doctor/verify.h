/* --doctor --verify: hwtop's figures beside those of the vendors' tools and of `perf stat`. */
#pragma once

#include "app/doctor/tool.h"
#include "source/source.h"
#include "util/json_writer.h"

/* A figure moves between two readings, so one that differs is compared again, this often in all. */
#define VERIFY_ROUNDS 3
/* Short, so that hwtop's samples are close in time to what the tool reads. */
#define VERIFY_INTERVAL (100 * MILLISECOND)

enum verdict {
    AGREES,
    DIFFERS,
    ONLY_HWTOP,
    ONLY_TOOL,
    VERDICTS
};

/* A number, a text, or neither if the figure is unknown. */
struct figure_value {
    double number; /* NAN if it is not a number */
    char text[96];
};

struct comparison {
    char subject[48];
    const struct column *column;
    struct figure_value ours, theirs;
    enum verdict verdict;
    char reason[256]; /* why hwtop lacks the figure */
};

struct tool_report {
    const char *tool;
    bool is_installed;
    char failure[384];             /* empty if the tool ran well */
    struct buffer command, output; /* of its last run */
    VECTOR(struct comparison) comparisons;
};

struct verification {
    struct sample_source *source; /* it has been started */
    VECTOR(struct tool_report) reports;
};

/* verify.c */
void verify(struct verification *verification);
void verification_free(struct verification *verification);
size_t count_verdicts(const struct tool_report *report, enum verdict verdict);
/* The first sample that is taken after this monotonic time. NULL if reading the machine hangs. */
struct snapshot *take_sample_after(struct sample_source *source, int64_t time_ns);
/* Replaces an earlier comparison of the same figure, unless that one agreed. */
void add_comparison(struct tool_report *report, const struct comparison *comparison);
/* Keeps the command, the output and the failure of a run that has finished, and frees the run. */
void keep_run(struct tool_report *report, const char *const *argv, struct tool_run *run);

/* verify_cards.c and verify_perf.c */
void verify_cards(struct verification *verification);
void verify_perf(struct verification *verification);

/* verify_output.c */
void add_verification_text(struct buffer *out, const struct verification *verification, bool ascii);
void add_verification_json(struct json_writer *json, const struct verification *verification);
