#include "ui/pages/counters.h"

struct value counted_value(struct subject subject, const char *name)
{
    return field_value(subject.ui->shown, relation_field(subject.relation, name), subject.pair);
}

static const char *counted_text(char out[NUMBER_SIZE], struct subject subject, const char *name)
{
    const struct column *column = relation_field(subject.relation, name)->column;
    return with_unit(out, column, counted_value(subject, name));
}

void note_ipc(struct pen *border, struct subject subject)
{
    char text[NUMBER_SIZE], note[NUMBER_SIZE + 8];
    if (counted_value(subject, "ipc").known)
        panel_note(border, STYLE_TEXT, FORMAT(note, "IPC %s", counted_text(text, subject, "ipc")));
}

/* Writes the events of --counters that are the subject's, if there is a pen; returns how many. */
static int pen_events(struct pen *pen, struct subject subject)
{
    const struct relation *counters = schema_relation(subject.ui->schema, "counters");
    const struct table *table = counters ? subject.ui->shown->now[counters->slot] : NULL;
    const struct text *path = counted_value(subject, "path").text;
    char pid[NUMBER_SIZE], text[NUMBER_SIZE];
    const char *target = path ? path->bytes : format_fixed(pid, (double)(int)subject.key.id, 0);
    int found = 0;
    for (size_t i = 0; i < table_size(table); i++) {
        struct subject count = {subject.ui, counters, .pair = {table->rows.items[i]}};
        const char *event = text_or(counted_value(count, "event").text, "");
        if (!equals(text_or(counted_value(count, "scope").text, ""), path ? "cgroup" : "process") ||
            !equals(text_or(counted_value(count, "target").text, ""), target) ||
            equals(event, "cycles") || equals(event, "instructions"))
            continue;
        found++;
        if (pen)
            pen_figure(pen, event, STYLE_TEXT, counted_text(text, count, "count_per_second"));
    }
    return found;
}

bool has_counters(struct subject subject)
{
    return subject.pair.now &&
           (counted_value(subject, "cycles_per_second").known ||
            counted_value(subject, "counter_note").known || pen_events(NULL, subject));
}

void draw_counter_line(struct subject subject, struct rect line)
{
    static const char *const figures[][2] = {
        {"", "real_frequency_hertz"},
        {"LLC miss", "cache_miss_percent"},
        {"branch miss", "branch_miss_percent"},
        {"instructions", "instructions_per_second"},
        {"MPKI", "cache_misses_per_thousand_instructions"},
        {"back-end stalls", "backend_stall_percent"},
        {"front-end stalls", "frontend_stall_percent"},
    };
    char text[NUMBER_SIZE];
    struct pen pen = pen_in(&subject.ui->canvas, line);
    const struct text *note = counted_value(subject, "counter_note").text;
    pen_figure(&pen, "IPC", STYLE_CPU, counted_text(text, subject, "ipc"));
    if (note)
        pen_format(&pen, STYLE_DIM, "(%s)  ", note->bytes);
    if (value_or(counted_value(subject, "counter_running_percent"), 100) < 99.5)
        pen_figure(&pen, "counted", STYLE_WARNING,
                   counted_text(text, subject, "counter_running_percent"));
    pen_events(&pen, subject);
    array_each(figure, figures)
        if (counted_value(subject, (*figure)[1]).known)
            pen_figure(&pen, (*figure)[0], STYLE_TEXT, counted_text(text, subject, (*figure)[1]));
}
