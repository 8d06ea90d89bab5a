#include "ui/pages/process_activity.h"

#include "query/job_time.h"

#define WORKING_PERCENT 1
#define NOTABLE_WAIT_PERCENT 10
#define NOTABLE_BYTES_PER_SECOND 1024

static const char *words_for_state(char state)
{
    switch (state) {
    case 'R':
        return "Running";
    case 'D':
        return "Blocked";
    case 'T':
        return "Stopped by a signal";
    case 't':
        return "Stopped by a debugger";
    case 'Z':
        return "Ended, and not yet reaped by its parent";
    case 'X':
        return "Ended";
    default:
        return "Sleeping";
    }
}

static void add_cpu_use(struct buffer *out, double percent)
{
    char number[NUMBER_SIZE];
    if (percent >= 105)
        buffer_printf(out, "%s CPUs", format_fixed(number, percent / 100, 1));
    else
        buffer_printf(out, "%s%% of a CPU", format_fixed(number, percent, 0));
}

static void add_figure(struct buffer *out, struct shown_row process, const char *column,
                       double least, const char *before, const char *after)
{
    char number[NUMBER_SIZE];
    if (row_fetch(process, column).number >= least)
        buffer_printf(out, "; %s %s%s", before, row_fetch_text(number, process, column), after);
}

static void add_cards(struct buffer *out, struct shown_row process)
{
    char size[NUMBER_SIZE];
    const struct text *cards = row_fetch(process, "accelerators").text;
    if (cards && row_fetch(process, "accelerator_memory_bytes").known)
        buffer_printf(out, "; holds %s on GPU %s",
                      row_fetch_text(size, process, "accelerator_memory_bytes"), cards->bytes);
    else if (cards)
        buffer_printf(out, "; holds GPU %s", cards->bytes);
}

/* Only a job that hwtop watches anyway has these figures. */
static void add_job_time(struct buffer *out, struct shown_row process)
{
    struct ui *ui = process.ui;
    struct shown_row row = find_row(ui, JOB_TABLE, process.key);
    job_member_vector members = {0};
    if (row.pair.now)
        job_members_now(
            &members, ui->shown,
            to_int(field_value(ui->shown, relation_field(row.relation, "job_pid"), row.pair)));
    vector_each(member, &members) {
        enum time_part parts[TIME_PARTS];
        if (member->pid != (int)process.key.id || !(member->seconds > 0) ||
            !rank_parts(member, parts))
            continue;
        if (parts[0] != PART_RUNNING && parts[0] != PART_OTHER)
            buffer_printf(out, "; waits %s %d%% of the time", time_parts[parts[0]].label,
                          member->percent[parts[0]]);
        if (member->line)
            buffer_printf(out, "; mostly in %s", member->line);
    }
    vector_free(&members);
}

enum style describe_activity(struct buffer *out, struct shown_row process, struct shown_row details)
{
    char state = *text_or(row_fetch(process, "state").text, "S");
    const struct text *channel = row_fetch(process, "blocked_thread").known
                                     ? row_fetch(process, "blocked_in").text
                                     : row_fetch(details, "wait_channel").text;
    double cpu = row_fetch(process, "cpu_percent").number;
    bool is_usual = strchr("RSI", state) != NULL, is_working = cpu >= WORKING_PERCENT;
    if (!is_usual || !is_working)
        buffer_add_string(out, words_for_state(state));
    if (channel && (state == 'D' || (is_usual && !is_working)))
        buffer_printf(out, " in %s", channel->bytes);
    if (is_working) {
        buffer_add_string(out, is_usual ? "Using " : "; used ");
        add_cpu_use(out, cpu);
    }
    add_figure(out, process, "exited_children_cpu_percent", WORKING_PERCENT,
               "its ended children used", " of a CPU");
    add_job_time(out, process);
    add_figure(out, process, "cpu_wait_percent", NOTABLE_WAIT_PERCENT, "waits", " for a CPU");
    add_figure(out, process, "read_bytes_per_second", NOTABLE_BYTES_PER_SECOND, "reads", "");
    add_figure(out, process, "write_bytes_per_second", NOTABLE_BYTES_PER_SECOND, "writes", "");
    add_cards(out, process);
    return is_usual ? STYLE_TITLE : STYLE_WARNING;
}
