/* --doctor: what hwtop can see here, what it cannot, and the command that would change that. */
#pragma once

#include "backends/sysroot.h"
#include "model/value.h"

enum health {
    WORKS,
    PARTLY,
    FAILS,
    ABSENT, /* this machine has nothing of the kind */
};

/* One line of the output. */
struct diagnosis {
    char *source;
    enum health health;
    char *cause;
    char *fix; /* a command; NULL if none is needed, or if no command helps */
};

/* The sample that is examined, and the diagnoses so far. */
struct checks {
    const struct sysroot *root;
    const struct snapshot *snapshot;
    VECTOR(struct diagnosis) all;
};

/* checks.c */
void run_checks(struct checks *checks);

/* Adds a diagnosis. `fix` may be NULL or empty, and is shown only with PARTLY and FAILS. */
void diagnose(struct checks *checks, const char *source, enum health health, const char *fix,
              const char *format, ...) PRINTF_LIKE(5);
/* The same, with the sentence and the fix of a back end's reason. */
void diagnose_reason(struct checks *checks, const char *source, enum health health,
                     const struct missing_reason *reason);
/* Says whether a column is known for all rows, for some or for none. `gives` describes it. */
void check_column(struct checks *checks, const char *source, const char *table, const char *column,
                  const char *gives);

struct value value_of(const struct checks *checks, const char *table, const struct row *row,
                      const char *column);
/* "" if the text is unknown. */
const char *text_of(const struct checks *checks, const char *table, const struct row *row,
                    const char *column);
/* NULL if the back end gave no reason. */
const struct missing_reason *reason_for(const struct checks *checks, const char *table,
                                        const char *column);

/* Each is in the file of that name. */
void check_processes(struct checks *checks);
void check_cgroups(struct checks *checks);
void check_pmu(struct checks *checks);
void check_accelerators(struct checks *checks);
void check_machine_health(struct checks *checks);
void check_tracing(struct checks *checks);
void check_kernel(struct checks *checks);
