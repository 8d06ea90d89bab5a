#include "ui/widgets/list_layout.h"

#include "util/clock.h"

#define WIDEST_TEXT 48

#define LEAST_WIDE_COLUMN 16
#define SORTED_PRIORITY 1000
#define MINOR_PRIORITY 10 /* a column below this gives way to a long text that is above it */
#define WIDEST_BAR 24
#define WIDEST_HISTORY 40
#define WIDTH_FOR_BARS 44
#define WIDTH_FOR_HISTORY 110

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
    const char *header = column->format && column->format->header ? column->format->header
                                                                  : column->field->column->header;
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

bool column_has_bar(const struct list *list, const struct list_column *column)
{
    return column->format ? column->format->has_bar
                          : list->meter && equals(column->field->column->name, list->meter);
}

/* A tree is sorted by the totals of its subtrees. */
static bool shows_sorted_totals(const struct list *list)
{
    vector_each(column, &list->columns)
        if (column->subtree && column->field == list->order.field)
            return true;
    return false;
}

enum sort_role sort_role_of(const struct list *list, const struct list_column *column)
{
    if (column->field == list->order.field)
        return column->subtree == shows_sorted_totals(list) ? SORTED : NOT_SORTED;
    if (list->order.field && list->order.busiest && !column->subtree)
        array_each(name, list->order.field->column->ranks_with)
            if (*name && equals(*name, column->field->column->name))
                return ADDED_TO_SORTED;
    return NOT_SORTED;
}

static int cell_width(const struct canvas *canvas, const struct list *list,
                      const struct list_column *column, size_t line, struct value value, int width)
{
    struct formatted_cell cell;
    if (is_wide(list, column))
        return (int)strnlen(text_or(value.text, ""), (size_t)width);
    if (column->format && column->format->write) {
        column->format->write(&cell, list, line);
        return text_width(canvas, cell.text);
    }
    int needed = text_width(canvas, cell_text(cell.text, list, column, value));
    int most = column->max_text_width ? column->max_text_width : CLAMP(width / 4, 8, WIDEST_TEXT);
    return value.text ? MIN(needed, most) : needed;
}

static void measure(const struct canvas *canvas, const struct list *list,
                    struct list_column *column, int width)
{
    static const struct cell_format plain;
    char text[CELL_SIZE];
    const struct column *declared = column->field->column;
    const struct cell_format *format = column->format ? column->format : &plain;
    enum sort_role role = sort_role_of(list, column);
    int widest = MAX(text_width(canvas, header_text(text, canvas, column)) + (role != NOT_SORTED),
                     MAX(usual_width(declared), format->least_width));
    size_t end = MIN(list->count, list->top + (size_t)list->rows_shown);
    for (size_t line = list->top; line < end; line++) {
        struct value value = cell_value(list, line, column);
        int needed = cell_width(canvas, list, column, line, value, width);
        column->seen |= value.known;
        widest = MAX(widest, needed);
    }
    column->width = MAX(column->width, widest + format->margin);
    column->shown =
        column->seen || column->is_chosen || !(declared->flags & COLUMN_OPTIONAL) || role == SORTED;
}

/* Whether the two names differ only in their direction, as READ/s and WRITE/s do. */
static bool are_opposites(const struct list_column *in, const struct list_column *out)
{
    static const char *const directions[][2] = {{"read", "write"}, {"receive", "transmit"}};
    const char *a = in->field->column->name, *b = out->field->column->name;
    for (; *a && *a == *b; a++)
        b++;
    array_each(pair, directions)
        if (starts_with(a, (*pair)[0]) && starts_with(b, (*pair)[1]))
            return equals(a + strlen((*pair)[0]), b + strlen((*pair)[1]));
    return false;
}

/* The neighbour that stays or leaves together with this column; or the column itself. */
static struct list_column *partner_of(const struct list *list, struct list_column *column)
{
    size_t at = (size_t)(column - list->columns.items);
    if (at + 1 < list->columns.count && are_opposites(column, column + 1))
        return column + 1;
    return at > 0 && are_opposites(column - 1, column) ? column - 1 : column;
}

static int priority_of(const struct list *list, const struct list_column *column)
{
    bool essential = column->field == list->order.field || column->field == list->group_by;
    return essential ? SORTED_PRIORITY : column->is_redundant ? 0 : column->priority;
}

/* The room that a long text gets: at the least, or if minor columns can give way. */
static int long_text_width(const struct list *list, const struct list_column *column, int width,
                           bool is_generous)
{
    int least = CLAMP(width / (list->tree ? 3 : 4), LEAST_WIDE_COLUMN, WIDEST_TEXT);
    bool is_sentence = column->field->column->holds == HOLDS_SENTENCE;
    int share = !is_generous ? width * 3 / 10 : is_sentence ? width * 2 / 3 : width * 2 / 5;
    return column->priority > MINOR_PRIORITY ? MAX(least, MIN(column->width, share)) : least;
}

static int narrowest_bar(int list_width)
{
    return CLAMP(list_width / 20, 6, 12);
}

static int narrowest_history(int list_width)
{
    return CLAMP(list_width / 10, 10, 24);
}

static bool has_history(const struct list_column *column, int width)
{
    return column->format && column->format->has_history && width >= WIDTH_FOR_HISTORY;
}

/* The room that the shown columns leave, with the narrowest of their own bars and histories. */
static int spare_room(const struct list *list, int width, bool is_generous)
{
    int spare = width + 1;
    vector_each(column, &list->columns) {
        if (!column->shown)
            continue;
        spare -= 1 + (is_wide(list, column) ? long_text_width(list, column, width, is_generous)
                                            : column->width);
        if (column->format && column->format->has_bar && width >= WIDTH_FOR_BARS)
            spare -= 1 + narrowest_bar(width);
        if (has_history(column, width))
            spare -= 1 + narrowest_history(width);
    }
    return spare;
}

/* Drops the least important columns below a priority, until the rest fit. */
static void drop_columns(struct list *list, int width, int below)
{
    while (spare_room(list, width, below == MINOR_PRIORITY) < 0) {
        struct list_column *least = NULL;
        int lowest = below - 1;
        vector_each(column, &list->columns) {
            if (!column->shown || priority_of(list, column) > lowest)
                continue;
            int priority =
                MAX(priority_of(list, column), priority_of(list, partner_of(list, column)));
            least = priority <= lowest ? column : least;
            lowest = MIN(lowest, priority);
        }
        if (!least)
            return;
        least->shown = partner_of(list, least)->shown = false;
    }
}

/* Takes up to `most` cells from `*spare` for each of `count` things, and returns how many. */
static int take_room(int *spare, int most, int count)
{
    int each = count ? CLAMP(*spare / count, 0, MAX(most, 0)) : 0;
    *spare -= each * count;
    return each;
}

struct layout lay_out(const struct canvas *canvas, struct list *list, int width)
{
    vector_each(column, &list->columns) {
        if (list->layout_width != width)
            column->width = 0;
        measure(canvas, list, column, width);
    }
    list->layout_width = width;
    drop_columns(list, width, MINOR_PRIORITY);
    drop_columns(list, width, SORTED_PRIORITY + 1);

    struct layout layout = {.gap = 1};
    int shown = 0, bars = 0, histories = 0, spare = MAX(spare_room(list, width, false), 0);
    vector_each(column, &list->columns) {
        if (!column->shown)
            continue;
        layout.wide = !layout.wide && is_wide(list, column) ? column : layout.wide;
        shown++;
        bars += column->format && column->format->has_bar && width >= WIDTH_FOR_BARS;
        histories += has_history(column, width);
    }
    if (layout.wide) {
        layout.wide_width = long_text_width(list, layout.wide, width, false);
        layout.wide_width += take_room(
            &spare, long_text_width(list, layout.wide, width, true) - layout.wide_width, 1);
    }
    int gaps = shown + histories - 1;
    if (spare > gaps + (layout.wide || list->meter || list->trend ? 12 : 0))
        layout.gap += take_room(&spare, 1, gaps);

    if (bars)
        layout.meter_width =
            narrowest_bar(width) +
            take_room(&spare, MIN(spare / (bars + 2), WIDEST_BAR - narrowest_bar(width)), bars);
    else if (list->meter && spare >= 8)
        layout.meter_width =
            take_room(&spare, MIN(spare / (list->trend && spare > 30 ? 2 : 1), WIDEST_BAR + 1), 1) -
            1;
    if (histories)
        layout.trend_width = narrowest_history(width) +
                             take_room(&spare, layout.wide ? spare / 2 : spare, histories);
    else if (list->trend && spare >= 10)
        layout.trend_width =
            take_room(&spare, layout.wide ? MIN(spare / 2, WIDEST_HISTORY) : spare, 1) - layout.gap;
    layout.wide_width += layout.wide ? spare : 0;
    return layout;
}
