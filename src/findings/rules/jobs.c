#include "findings/rules/jobs.h"

#include "util/buffer.h"

#define MAX_LISTED_RANKS 4

bool is_first_of_job(struct rule_row row)
{
    return rule_number(row, "pid") == rule_number(row, "job_pid");
}

void list_main_processes(struct rule_row job, rule_row_vector *mains)
{
    vector_each(row, rule_all_rows(job, "job_processes"))
        if (rule_number(*row, "job_pid") == rule_number(job, "job_pid") &&
            rule_text_is(*row, "role", "main"))
            vector_push(mains, *row);
}

void list_workers(struct rule_row primary, rule_row_vector *workers)
{
    vector_each(row, rule_all_rows(primary, "job_processes"))
        if (rule_number(*row, "owner_pid") == rule_number(primary, "pid"))
            vector_push(workers, *row);
}

static const char *title_of(struct rule_row row)
{
    const char *title = rule_text(process_of(row), "title");
    return title ? title : "a job";
}

struct short_string job_label(struct rule_row row)
{
    const char *container = rule_text(process_of(row), "container");
    return short_format("%s%s%s", title_of(row), container ? " in " : "",
                        container ? container : "");
}

struct short_string rank_text(struct rule_row primary)
{
    double rank = rule_number(primary, "rank");
    return rank >= 0 ? short_format("rank %.0f", rank)
                     : short_format("process %.0f", rule_number(primary, "pid"));
}

static int compare_doubles(const void *a, const void *b)
{
    return COMPARE(*(const double *)a, *(const double *)b);
}

struct short_string ranks_text(const rule_row_vector *mains)
{
    double ranks[MAX_LISTED_RANKS];
    size_t count = mains->count;
    if (count == 1)
        return rank_text(*mains->items);
    for (size_t i = 0; i < count; i++)
        if (i == MAX_LISTED_RANKS || isnan(ranks[i] = rule_number(mains->items[i], "rank")))
            return count_text((double)count, "rank");
    qsort(ranks, count, sizeof *ranks, compare_doubles);
    struct short_string text = {"ranks"};
    for (size_t i = 0; i < count; i++)
        text = short_format("%s%s %.0f", text.text,
                            !i              ? ""
                            : i + 1 < count ? ","
                                            : " and",
                            ranks[i]);
    return text;
}

struct short_string in_line_text(struct rule_row row, const char *column)
{
    const char *line = rule_text(row, column);
    return line ? short_format(" in %.160s", line) : NO_TEXT;
}

void set_job_subject(struct rule_row job, struct rule_row evidence)
{
    const char *container = rule_text(process_of(job), "container");
    rule_set_subject(job, container ? container : title_of(job));
    rule_set_evidence(job, evidence);
}
