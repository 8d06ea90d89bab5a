/* Prints aligned tables for people to read. No value is shortened to fit. */
#include "output/printer.h"
#include "query/card_use.h"
#include "query/view_reasons.h"
#include "util/unicode.h"

#define HEADER SIZE_MAX
#define BAR_WIDTH 32
/* For a text column in a table of events, whose later rows are unknown. */
#define LEAST_EVENT_WIDTH 16
/* A longer text is printed whole, but the other rows are not padded to its width. */
#define WIDEST_COLUMN 512

static const char *cell_text(char number[NUMBER_SIZE], const struct section *section, size_t line,
                             const struct field *field)
{
    if (line == HEADER)
        return field->column->header;
    const struct view *view = &section->view;
    const char *words = card_value_in_words(view->snapshot, field, view_row_pair(view, line));
    if (words)
        return words;
    struct value value = view_value(view, line, field);
    char digits[TIME_TEXT_SIZE];
    int64_t wall_ns;
    if (value.text && field->column->holds == HOLDS_TIME && parse_utc(value.text->bytes, &wall_ns))
        return format_into(number, NUMBER_SIZE, "%s", format_local(digits, "%F %T", wall_ns));
    if (value.known && field->column->unit == UNIT_CELSIUS)
        return format_into(number, NUMBER_SIZE, "%sC", value_brief(digits, field->column, value));
    return value_brief(number, field->column, value);
}

static void add_bar(struct buffer *out, const struct section *section, size_t line)
{
    const struct field *bar = relation_field(section->relation, section->relation->spec->bar);
    double percent = bar && line != HEADER ? view_value(&section->view, line, bar).number : 0;
    if (!section->by_default || !(percent > 0))
        return;
    buffer_add_char(out, ' ');
    buffer_repeat(out, '#', (int)CLAMP(percent * BAR_WIDTH / 100, 1, BAR_WIDTH));
}

static void add_line(struct buffer *out, const struct section *section, size_t line,
                     const int *widths, bool ascii)
{
    for (size_t i = 0; i < section->fields.count; i++) {
        const struct field *field = section->fields.items[i];
        char number[NUMBER_SIZE];
        const char *text = cell_text(number, section, line, field);
        bool is_text = field->column->kind == KIND_TEXT, is_last = i + 1 == section->fields.count;
        int padding = is_text && is_last ? 0 : MAX(widths[i] - display_width(text, ascii), 0);
        buffer_repeat(out, ' ', (i > 0) + (is_text ? 0 : padding));
        add_displayable(out, text, ascii);
        buffer_repeat(out, ' ', is_text ? padding : 0);
    }
    add_bar(out, section, line);
    buffer_add_char(out, '\n');
}

static void widen_columns(int *widths, const struct section *section, bool ascii)
{
    for (size_t i = 0; i < section->fields.count; i++) {
        char number[NUMBER_SIZE];
        const struct field *field = section->fields.items[i];
        widths[i] = MAX(widths[i], (int)strlen(field->column->header));
        for (size_t line = 0; line < section->count; line++) {
            int width = display_width(cell_text(number, section, line, field), ascii);
            widths[i] = MAX(widths[i], MIN(width, WIDEST_COLUMN));
        }
    }
}

static bool has_unknown(const struct section *section, const struct field *field)
{
    for (size_t line = 0; line < section->count; line++)
        if (!view_value(&section->view, line, field).known)
            return true;
    return false;
}

static void add_note(struct buffer *out, const char *subject, const char *reason, bool ascii)
{
    buffer_printf(out, "# %s: ", subject);
    add_displayable(out, reason, ascii);
    buffer_add_char(out, '\n');
}

static const char *reason_for_gaps(const struct section *section, const struct snapshot *snapshot,
                                   const struct field *field)
{
    const char *reason = view_missing_sentence(&section->view, field);
    return reason && (has_unknown(section, field) || field_fell_back(snapshot, field)) ? reason
                                                                                       : NULL;
}

/* Neighbouring columns with the same reason share a note. */
static void add_column_notes(struct buffer *out, const struct section *section,
                             const struct snapshot *snapshot, const char *whole, bool ascii)
{
    struct buffer headers = {0};
    const char *pending = NULL;
    vector_each(field, &section->fields) {
        const char *reason = reason_for_gaps(section, snapshot, *field);
        if (!reason || reason == whole)
            continue;
        if (pending && !equals(pending, reason)) {
            add_note(out, headers.bytes, pending, ascii);
            buffer_clear(&headers);
        }
        buffer_printf(&headers, "%s%s", headers.length ? ", " : "", (*field)->column->header);
        pending = reason;
    }
    if (pending)
        add_note(out, headers.bytes, pending, ascii);
    buffer_free(&headers);
}

void print_text_section(struct buffer *out, const struct section *section,
                        const struct snapshot *snapshot, bool ascii)
{
    int *widths = xcalloc(section->fields.count, sizeof *widths);
    widen_columns(widths, section, ascii);
    add_line(out, section, HEADER, widths, ascii);
    for (size_t line = 0; line < section->count; line++)
        add_line(out, section, line, widths, ascii);
    free(widths);

    const struct table *table = snapshot->now[section->relation->slot];
    const char *whole = table ? table_reason_sentence(table, WHOLE_TABLE) : "not collected";
    if (whole)
        add_note(out, section->relation->spec->name, whole, ascii);
    add_column_notes(out, section, snapshot, whole, ascii);
}

/* A `printed_with` table is omitted when it has no rows, and no reason why rows are missing. */
static bool is_idle_follower(const struct printer *printer, const struct section *section,
                             const struct snapshot *snapshot)
{
    const struct table *table = snapshot->now[section->relation->slot];
    const char *follower =
        section > printer->sections.items ? section[-1].relation->spec->printed_with : NULL;
    return follower && equals(follower, section->relation->spec->name) && !section->count &&
           table && !table_reason_sentence(table, WHOLE_TABLE);
}

static const char *whole_reason(const struct section *section, const struct snapshot *snapshot)
{
    const struct table *table = snapshot->now[section->relation->slot];
    return table ? table_reason_sentence(table, WHOLE_TABLE) : "not collected";
}

static bool is_omitted(const struct printer *printer, const struct section *section,
                       const struct snapshot *snapshot)
{
    bool has_no_event =
        spec_is_momentary(section->relation->spec) && !whole_reason(section, snapshot);
    return (!section->count && (section->if_any || has_no_event)) ||
           is_idle_follower(printer, section, snapshot);
}

bool text_is_empty(const struct printer *printer, const struct snapshot *snapshot)
{
    vector_each(section, &printer->sections)
        if (section->count || (!printer->printed && whole_reason(section, snapshot)))
            return false;
    return true;
}

static int least_event_width(const struct column *column)
{
    return column->holds == HOLDS_TIME               ? (int)strlen("2026-03-02 03:14:07")
           : column->highlight == HIGHLIGHT_SEVERITY ? (int)strlen("critical")
           : column->kind == KIND_TEXT               ? LEAST_EVENT_WIDTH
                                                     : (int)strlen("4194304");
}

/* Each line starts with the sample's time and host. Columns only ever become wider. */
static void add_event_lines(const struct printer *printer, struct section *section,
                            const struct snapshot *snapshot, bool with_header, struct buffer *out)
{
    char time[TIME_TEXT_SIZE];
    bool ascii = printer->ascii;
    const char *host = host_name(printer->host, snapshot, "-");
    int_vector *widths = printer->shared ? &printer->shared->widths : &section->widths;
    int own_width = display_width(host, ascii);
    int host_width =
        MAX(printer->shared ? printer->shared->host_width : own_width, (int)strlen("HOST"));
    if (printer->shared && with_header)
        widths->count = 0;
    while (widths->count < section->fields.count) {
        int width = least_event_width(section->fields.items[widths->count]->column);
        vector_push(widths, width);
    }
    widen_columns(widths->items, section, ascii);
    format_zoned(time, snapshot->wall_ns);
    if (with_header) {
        buffer_printf(out, "%-*s %-*s ", (int)strlen(time), "TIME", host_width, "HOST");
        add_line(out, section, HEADER, widths->items, ascii);
    }
    for (size_t line = 0; line < section->count; line++) {
        buffer_printf(out, "%s ", time);
        add_displayable(out, host, ascii);
        buffer_repeat(out, ' ', 1 + host_width - own_width);
        add_line(out, section, line, widths->items, ascii);
    }
}

void print_event_text(struct printer *printer, const struct snapshot *snapshot, struct buffer *out)
{
    const char **headed = printer->shared ? &printer->shared->headed : &printer->headed;
    vector_each(section, &printer->sections) {
        const char *reason = whole_reason(section, snapshot), *name = section->relation->spec->name;
        bool needs_header = !*headed || (section->count && !equals(name, *headed));
        buffer_repeat(out, '\n', needs_header && *headed);
        if (needs_header || section->count)
            add_event_lines(printer, section, snapshot, needs_header, out);
        *headed = needs_header ? name : *headed;
        if (reason && !section->had_reason) {
            char *note =
                printer->host ? xformat("on %s: %s", printer->host, reason) : xstrdup(reason);
            add_note(out, name, note, printer->ascii);
            free(note);
        }
        section->had_reason = reason != NULL;
    }
}

void print_text(const struct printer *printer, const struct snapshot *snapshot, struct buffer *out)
{
    char time[TIME_TEXT_SIZE], interval[NUMBER_SIZE];
    buffer_repeat(out, '\n', printer_continues(printer));
    buffer_printf(out, "%s  ", format_zoned(time, snapshot->wall_ns));
    add_displayable(out, host_name(printer->host, snapshot, "-"), printer->ascii);
    buffer_printf(out, "  over %s\n", format_duration(interval, to_seconds(snapshot->interval_ns)));
    vector_each(section, &printer->sections) {
        if (is_omitted(printer, section, snapshot))
            continue;
        buffer_add_char(out, '\n');
        print_text_section(out, section, snapshot, printer->ascii);
    }
}
