/* Says where the time of each job went over a whole run, as text and as HTML. */
#include "query/job_time.h"

#include "output/report/report.h"
#include "util/unicode.h"

#define LEAST_SECONDS 2 /* a shorter life has too few samples */
#define IDLE_PERCENT 90
#define MAX_TEXT_JOBS 4
#define MAX_TEXT_RANKS 16
#define MAX_HTML_JOBS 50
#define BAR_WIDTH 20
#define SHARES_WIDTH 32
#define CAVEAT "of each main thread's time, from samples of its stack"

/* Each main process, and then all workers as one. */
struct job_account {
    job_member_vector lines;
    size_t mains;
    double active_seconds; /* without the part "other" */
};

typedef VECTOR(struct job_account) account_vector;

static struct job_account make_account(const struct job_member *members, size_t count)
{
    struct job_account job = {.mains = count_main_members(members, count)};
    for (size_t i = 0; i < job.mains; i++)
        vector_push(&job.lines, members[i]);
    if (count > job.mains)
        vector_push(&job.lines, fold_members(members + job.mains, count - job.mains));
    vector_each(line, &job.lines)
        job.active_seconds += line->seconds * (100 - line->percent[PART_OTHER]) / 100;
    return job;
}

static int compare_accounts(const void *left, const void *right)
{
    const struct job_account *a = left, *b = right;
    return a->active_seconds != b->active_seconds
               ? COMPARE(b->active_seconds, a->active_seconds)
               : COMPARE(a->lines.items->pid, b->lines.items->pid);
}

/* Beside ranks, a single process that sleeps, or works only at the start, is their launcher. */
static bool is_launcher(const struct job_account *job, const struct job_account *busiest)
{
    const struct job_member *only = job->lines.items;
    return job->lines.count == 1 && only->rank < 0 && busiest->mains > 1 &&
           (only->percent[PART_OTHER] >= IDLE_PERCENT ||
            only->seconds < busiest->lines.items->seconds / 2);
}

/* The busiest job comes first. */
static account_vector list_jobs(const struct run_summary *run)
{
    account_vector jobs = {0};
    job_member_vector members = {0};
    if (run->totals)
        job_members_total(&members, run->totals);
    for (size_t first = 0, end = 0; first < members.count; first = end) {
        double seconds = 0;
        for (; end < members.count && members.items[end].job_pid == members.items[first].job_pid;
             end++)
            seconds = fmax(seconds, members.items[end].seconds);
        if (seconds >= LEAST_SECONDS)
            vector_push(&jobs, make_account(members.items + first, end - first));
    }
    vector_free(&members);
    vector_sort(&jobs, compare_accounts);
    for (size_t i = jobs.count; i-- > 1;) {
        if (!is_launcher(&jobs.items[i], jobs.items))
            continue;
        vector_free(&jobs.items[i].lines);
        vector_remove(&jobs, i);
    }
    return jobs;
}

static void free_jobs(account_vector *jobs)
{
    vector_each(job, jobs)
        vector_free(&job->lines);
    vector_free(jobs);
}

static bool has_part(const struct job_account *job, enum time_part part)
{
    vector_each(line, &job->lines)
        if (line->percent[part])
            return true;
    return false;
}

static void add_symbol(struct buffer *out, enum time_part part, bool ascii)
{
    utf8_add(out, ascii ? (unsigned char)time_parts[part].ascii : time_parts[part].symbol);
}

static void add_text_line(struct buffer *out, const struct job_member *member, int label_width,
                          bool ascii)
{
    char label[NUMBER_SIZE];
    enum time_part parts[TIME_PARTS];
    buffer_printf(out, "    %-*s  ", label_width, member_label(label, member));
    for (int cell = 0; cell < BAR_WIDTH; cell++)
        add_symbol(out, part_in_cell(member, cell, BAR_WIDTH), ascii);
    size_t start = out->length;
    for (size_t i = 0, count = rank_parts(member, parts); i < MIN(count, 2); i++)
        buffer_printf(out, i ? ", %d%% %s" : " %3d%% %s", member->percent[parts[i]],
                      time_parts[parts[i]].label);
    if (member->line) {
        buffer_repeat(out, ' ', MAX(SHARES_WIDTH - (int)(out->length - start), 0));
        buffer_printf(out, " %3.0f%% in ", member->line_percent);
        add_displayable(out, member->line, ascii);
    }
    buffer_add_char(out, '\n');
}

static void add_text_job(struct buffer *out, const struct job_account *job, bool ascii)
{
    char label[NUMBER_SIZE];
    int label_width = 0;
    vector_each(line, &job->lines)
        label_width = MAX(label_width, (int)strlen(member_label(label, line)));
    buffer_add_string(out, "  where the time of ");
    add_displayable(out, job->lines.items->title, ascii);
    buffer_add_string(out, " went  [" CAVEAT "]\n");
    for (size_t i = 0; i < job->lines.count; i++)
        if (i < MAX_TEXT_RANKS || i >= job->mains)
            add_text_line(out, &job->lines.items[i], label_width, ascii);
        else if (i == MAX_TEXT_RANKS)
            buffer_printf(out, "    and %zu more; --report has them all\n", job->mains - i);
    buffer_repeat(out, ' ', 4 + label_width);
    for (enum time_part part = 0; part < TIME_PARTS; part++) {
        if (!has_part(job, part))
            continue;
        buffer_add_string(out, "  ");
        add_symbol(out, part, ascii);
        buffer_printf(out, " %s", time_parts[part].label);
    }
    buffer_add_char(out, '\n');
}

void write_job_time_text(const struct run_summary *run, bool ascii, struct buffer *out)
{
    account_vector jobs = list_jobs(run);
    for (size_t i = 0; i < MIN(jobs.count, MAX_TEXT_JOBS); i++)
        add_text_job(out, &jobs.items[i], ascii);
    if (jobs.count > MAX_TEXT_JOBS)
        buffer_printf(out, "  and %zu more; --report has them all\n", jobs.count - MAX_TEXT_JOBS);
    free_jobs(&jobs);
}

/* The figures stand beside the bar, so its colours are not the only way to read it. */
static const char *const part_colors[TIME_PARTS] = {
    [PART_RUNNING] = "#0aa",     [PART_CARD] = "#a5d",  [PART_PEERS] = "#28f",
    [PART_DATA] = "#e90",        [PART_LOCK] = "#d58",  [PART_STORAGE] = "#a52",
    [PART_CPU_WAIT] = "#7878b0", [PART_OTHER] = "#bbb",
};

static void add_html_line(struct buffer *out, const struct job_account *job,
                          const struct job_member *member)
{
    char label[NUMBER_SIZE], time[NUMBER_SIZE];
    buffer_printf(out, "<tr><td>%s</td><td><svg style=\"width:200px;height:1.4em\">",
                  member_label(label, member));
    for (int part = 0, x = 0; part < TIME_PARTS; x += 2 * member->percent[part++])
        if (member->percent[part])
            buffer_printf(out, "<rect x=\"%d\" y=\"5\" width=\"%d\" height=\"12\" fill=\"%s\"/>", x,
                          2 * member->percent[part], part_colors[part]);
    buffer_add_string(out, "</svg></td>");
    for (enum time_part part = 0; part < TIME_PARTS; part++)
        if (has_part(job, part))
            buffer_printf(out, "<td class=\"n\">%d%%</td>", member->percent[part]);
    buffer_printf(out, "<td class=\"n\">%s</td><td class=\"wide\">",
                  format_duration(time, member->seconds));
    html_text(out, member->line ? member->line : "-");
    if (member->line)
        buffer_printf(out, ", %.0f%%", member->line_percent);
    buffer_add_string(out, "</td></tr>\n");
}

static void add_html_job(struct buffer *out, const struct job_account *job)
{
    buffer_add_string(out, "<h2>Where the time of ");
    html_text(out, job->lines.items->title);
    buffer_add_string(out, " went</h2><table><tr><th>Process</th><th>Main thread</th>");
    for (enum time_part part = 0; part < TIME_PARTS; part++)
        if (has_part(job, part))
            buffer_printf(out, "<th class=\"n\"><span style=\"color:%s\">■</span> %s</th>",
                          part_colors[part], time_parts[part].label);
    buffer_add_string(out, "<th class=\"n\">Watched</th><th>Mostly in</th></tr>\n");
    vector_each(line, &job->lines)
        add_html_line(out, job, line);
    buffer_add_string(out, "</table><p class=\"dim\">Shares " CAVEAT ".</p>\n");
}

void write_job_time_html(const struct run_summary *run, struct buffer *out)
{
    account_vector jobs = list_jobs(run);
    for (size_t i = 0; i < MIN(jobs.count, MAX_HTML_JOBS); i++)
        add_html_job(out, &jobs.items[i]);
    if (jobs.count > MAX_HTML_JOBS)
        buffer_printf(out, "<p>%zu more jobs are only in the CSV file " ACTIVITY_TABLE ".</p>\n",
                      jobs.count - MAX_HTML_JOBS);
    free_jobs(&jobs);
}
