#include "ui/pages/counters.h"

struct value row_peek(struct shown_row row, const char *name)
{
    return field_value(row.ui->shown, relation_field(row.relation, name), row.pair);
}

static const char *row_peek_text(char out[NUMBER_SIZE], struct shown_row row, const char *name)
{
    const struct column *column = relation_field(row.relation, name)->column;
    return with_unit(out, column, row_peek(row, name));
}

void note_ipc(struct pen *border, struct shown_row row)
{
    char text[NUMBER_SIZE], note[NUMBER_SIZE + 8];
    if (row_peek(row, "ipc").known)
        panel_note(border, STYLE_TEXT, FORMAT(note, "IPC %s", row_peek_text(text, row, "ipc")));
}

/* Draws this row's --counters events, and returns their number. A NULL pen only counts them. */
static int pen_events(struct pen *pen, struct shown_row row)
{
    const struct relation *counters = schema_relation(row.ui->schema, "counters");
    const struct table *table = counters ? row.ui->shown->now[counters->slot] : NULL;
    const struct text *path = row_has_column(row, "path") ? row_peek(row, "path").text : NULL;
    char pid[NUMBER_SIZE], text[NUMBER_SIZE];
    const char *target = path ? path->bytes : format_fixed(pid, (double)(int)row.key.id, 0);
    int found = 0;
    for (size_t i = 0; i < table_size(table); i++) {
        struct shown_row count = {row.ui, counters, .pair = {table->rows.items[i]}};
        const char *event = text_or(row_peek(count, "event").text, "");
        if (!equals(text_or(row_peek(count, "scope").text, ""), path ? "cgroup" : "process") ||
            !equals(text_or(row_peek(count, "target").text, ""), target) ||
            equals(event, "cycles") || equals(event, "instructions"))
            continue;
        found++;
        if (pen)
            pen_labeled(pen, event, STYLE_TEXT, row_peek_text(text, count, "count_per_second"));
    }
    return found;
}

static const struct text *counter_note(struct shown_row row)
{
    return row_has_column(row, "counter_note") ? row_peek(row, "counter_note").text : NULL;
}

bool has_counters(struct shown_row row)
{
    return row.pair.now &&
           (row_peek(row, "cycles_per_second").known || counter_note(row) || pen_events(NULL, row));
}

void draw_counter_line(struct shown_row row, struct rect line)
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
    struct pen pen = pen_in(&row.ui->canvas, line);
    const struct text *note = counter_note(row);
    pen_labeled(&pen, "IPC", STYLE_CPU, row_peek_text(text, row, "ipc"));
    if (note)
        pen_format(&pen, STYLE_DIM, "(%s)  ", note->bytes);
    if (value_or(row_peek(row, "counter_running_percent"), 100) < 99.5)
        pen_labeled(&pen, "counted", STYLE_WARNING,
                    row_peek_text(text, row, "counter_running_percent"));
    pen_events(&pen, row);
    array_each(figure, figures)
        if (row_peek(row, (*figure)[1]).known)
            pen_labeled(&pen, (*figure)[0], STYLE_TEXT, row_peek_text(text, row, (*figure)[1]));
}
