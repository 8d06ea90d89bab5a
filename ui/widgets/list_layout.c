#include "ui/widgets/list_layout.h"

#include "util/clock.h"

#define WIDEST_TEXT 48

#define LEAST_WIDE_COLUMN 16
#define SORTED_PRIORITY 1000

struct value cell_value(const struct list *list, size_t line, const struct list_column *column)
{
    return (column->subtree ? view_total : view_value)(&list->view, line, column->field);
}

/* In the local zone. A time on the day of the sample needs no date. */
static const char *time_text(char out[CELL_SIZE], const char *utc, int64_t now_ns)
{
    char text[TIME_TEXT_SIZE], today[TIME_TEXT_SIZE];
    int64_t wall_ns;
    if (!parse_utc(utc, &wall_ns))
        return utc;
    bool is_today = equals(format_local(text, "%F", wall_ns), format_local(today, "%F", now_ns));
    return format_into(out, CELL_SIZE, "%s",
                       format_local(text, is_today ? "%T" : "%F %R", wall_ns));
}

const char *cell_text(char out[CELL_SIZE], const struct list *list,
                      const struct list_column *column, struct value value)
{
    const struct column *declared = column->field->column;
    if (value.text && declared->holds == HOLDS_TIME)
        return time_text(out, value.text->bytes, list->view.snapshot->wall_ns);
    /* These values are absent, not unknown: no limit is set, or a group's members differ. */
    if (!value.known &&
        (declared->flags & (COLUMN_NULL_IS_UNLIMITED | COLUMN_OPTIONAL) || list->group_by) &&
        declared->kind == KIND_TEXT)
        return "";
    if (!value.known && declared->flags & COLUMN_OPTIONAL && declared->unit == UNIT_ID)
        return "";
    if (declared->flags & COLUMN_SPARSE &&
        !field_missing_sentence(list->view.snapshot, column->field))
        return value.known ? value_brief(out, declared, value) : "";
    if (!value.known && declared->flags & COLUMN_NULL_IS_UNLIMITED &&
        !field_missing_sentence(list->view.snapshot, column->field))
        return "none";
    if (!value.known || !value.partial)
        return value_brief(out, declared, value);
    char number[NUMBER_SIZE];
    return format_into(out, CELL_SIZE, ">%s", value_brief(number, declared, value));
}

const char *header_text(char out[CELL_SIZE], const struct canvas *canvas,
                        const struct list_column *column)
{
    const char *header = column->field->column->header;
    return column->subtree ? format_into(out, CELL_SIZE, "%s%s", canvas->ascii ? "+" : "Σ", header)
                           : header;
}

/* A width that fits most values, so that columns seldom have to move. */
static int usual_width(const struct column *column)
{
    if (column->kind == KIND_TEXT || column->unit == UNIT_ID || column->unit == UNIT_FLAG)
        return 1;
    return column->unit == UNIT_SECONDS ? 6 : column->unit == UNIT_COUNT ? 3 : 5;
}

static bool is_wide(const struct list *list, const struct list_column *column)
{
    bool is_long = column->field->column->flags & COLUMN_LONG;
    return list->group_by ? column->field == list->group_by : is_long;
}

static void measure(const struct canvas *canvas, const struct list *list,
                    struct list_column *column, int width)
{
    char text[CELL_SIZE];
    const struct column *declared = column->field->column;
    bool sorted = column->field == list->order.field && !column->subtree;
    int widest =
        MAX(text_width(canvas, header_text(text, canvas, column)) + sorted, usual_width(declared));
    size_t end = MIN(list->count, list->top + (size_t)list->rows_shown);
    for (size_t line = list->top; line < end; line++) {
        struct value value = cell_value(list, line, column);
        column->seen |= value.known;
        if (is_wide(list, column))
            continue;
        int needed = text_width(canvas, cell_text(text, list, column, value));
        if (value.text)
            needed = MIN(needed, column->max_text_width ? column->max_text_width
                                                        : CLAMP(width / 4, 8, WIDEST_TEXT));
        widest = MAX(widest, needed);
    }
    column->width = is_wide(list, column)
                        ? CLAMP(width / (list->tree ? 3 : 4), LEAST_WIDE_COLUMN, 48)
                        : MAX(column->width, widest);
    column->shown = column->seen || !(declared->flags & COLUMN_OPTIONAL) || sorted;
}

static int priority_of(const struct list *list, const struct list_column *column)
{
    bool essential =
        (column->field == list->order.field && !column->subtree) || column->field == list->group_by;
    return essential ? SORTED_PRIORITY : column->priority;
}

/* Drops the least important columns until the rest fit, and returns the room left over. */
static int fit(struct list *list, int width, int *shown)
{
    for (;;) {
        struct list_column *least = NULL;
        int spare = width + 1;
        *shown = 0;
        vector_each(column, &list->columns) {
            if (!column->shown)
                continue;
            ++*shown;
            spare -= column->width + 1;
            if (!least || priority_of(list, column) <= priority_of(list, least))
                least = column;
        }
        if (spare >= 0 || !least)
            return MAX(spare, 0);
        least->shown = false;
    }
}

struct layout lay_out(const struct canvas *canvas, struct list *list, int width)
{
    vector_each(column, &list->columns) {
        if (list->layout_width != width)
            column->width = 0;
        measure(canvas, list, column, width);
    }
    list->layout_width = width;

    int shown, spare = fit(list, width, &shown);
    struct layout layout = {.gap = 1};
    vector_each(column, &list->columns)
        if (column->shown && is_wide(list, column) && !layout.wide)
            layout.wide = column;
    if (spare >= shown + (layout.wide || list->meter || list->trend ? 12 : 0)) {
        layout.gap = 2;
        spare -= shown - 1;
    }
    if (list->meter && spare >= 8) {
        layout.meter_width = MIN(spare / (list->trend && spare > 30 ? 2 : 1) - layout.gap, 24);
        spare -= layout.meter_width + layout.gap;
    }
    if (list->trend && spare >= 10) {
        layout.trend_width = layout.wide ? MIN(spare / 2, 40) : spare - layout.gap;
        spare -= layout.trend_width + layout.gap;
    }
    layout.wide_width = layout.wide ? layout.wide->width + spare : 0;
    return layout;
}
