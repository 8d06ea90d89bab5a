/* Where the time of a job's processes goes, for the job page, a command's summary and a report. */
#pragma once

#include "query/view.h"

#define JOB_TABLE "job_processes"
#define ACTIVITY_TABLE "job_activity"

enum time_part {
    PART_RUNNING,
    PART_CARD,
    PART_PEERS,
    PART_DATA,
    PART_LOCK,
    PART_STORAGE,
    PART_CPU_WAIT,
    PART_OTHER,
    TIME_PARTS
};

struct time_part_spec {
    const char *activity; /* in `job_activity` */
    const char *column;   /* of `job_processes` */
    const char *label;
    uint32_t symbol; /* each part has its own, so that a bar needs no colour */
    char ascii;
};

extern const struct time_part_spec time_parts[TIME_PARTS];

/* The time of one process's main thread, or of several. The strings belong to the snapshot. */
struct job_member {
    int pid, job_pid;
    int rank; /* negative if it has none */
    bool is_worker;
    size_t processes;
    const char *title;
    double seconds;          /* what the shares cover; 0 if there are none yet */
    int percent[TIME_PARTS]; /* they add up to 100 */
    const char *line;        /* in the function that takes the most time; may be NULL */
    double line_percent;     /* of that function */
};

/* By job. In each job the main processes come first, and both kinds are sorted by rank. */
typedef VECTOR(struct job_member) job_member_vector;

/* The last minute of one job, from `job_processes`. */
void job_members_now(job_member_vector *members, const struct snapshot *snapshot, int job_pid);
/* Every job in an accumulator's result, from `job_activity`. */
void job_members_total(job_member_vector *members, const struct snapshot *totals);

/* How many of the members, from the first, are main processes of the first one's job. */
size_t count_main_members(const struct job_member *members, size_t count);
/* The members together as one. `count` must not be 0. */
struct job_member fold_members(const struct job_member *members, size_t count);

/* The part that fills this cell of a bar. */
enum time_part part_in_cell(const struct job_member *member, int cell, int width);
/* Lists the parts that have any time, the largest first. Returns how many there are. */
size_t rank_parts(const struct job_member *member, enum time_part parts[TIME_PARTS]);
/* "rank 2", "pid 412" or "8 workers" */
char *member_label(char out[NUMBER_SIZE], const struct job_member *member);
