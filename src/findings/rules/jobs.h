/* What the rules about jobs share. Their rows are those of `job_processes`. */
#pragma once

#include "findings/rule_api.h"

/* A job's findings are reported on the row of its first main process. */
bool is_first_of_job(struct rule_row row);
/* These fill an empty vector, which the caller frees. */
void list_main_processes(struct rule_row job, rule_row_vector *mains);
void list_workers(struct rule_row primary, rule_row_vector *workers);

/* "train.py", or "train.py in train-7b" */
struct short_string job_label(struct rule_row row);
/* "rank 2", or "process 4242" if it has no rank */
struct short_string rank_text(struct rule_row primary);
/* "rank 2", "ranks 0, 2 and 3" or "7 ranks" */
struct short_string ranks_text(const rule_row_vector *mains);
/* " in tokenize (data.py:41)", or nothing if the column is unknown */
struct short_string in_line_text(struct rule_row row, const char *column);
/* After rule_report(): names the job as the subject, and makes Enter open `evidence`. */
void set_job_subject(struct rule_row job, struct rule_row evidence);

/* What hosts/ shares with the rules. The rows can be from the samples of several hosts. */

/* job_stalls.c. Whether the main thread waits for its peers or its card. */
bool waits_for_job(struct rule_row primary);
/* 0 if it is unknown. A process that waits for data makes progress while one of its workers does.
 */
double still_seconds(struct rule_row primary);
/* "is reading /data/shard-7 in read_shard (dataset.py:88)" */
struct short_string describe_place(struct rule_row primary);

/* job_waits.c. The rank that most others wait for in each step, if any. It fills `waiters`. */
struct rule_row find_straggler(const rule_row_vector *mains, double threshold,
                               rule_row_vector *waiters);
/* "is in tokenize (data.py:41)" */
struct short_string describe_straggler(struct rule_row slow);
double mean_of(const rule_row_vector *rows, const char *column);
