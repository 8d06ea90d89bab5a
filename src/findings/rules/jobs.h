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
