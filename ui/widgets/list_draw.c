#include "ui/widgets/list_draw.h"

#include <math.h>

#include "query/view_reasons.h"
#include "ui/widgets/abbreviation.h"
#include "ui/widgets/graph.h"
#include "ui/widgets/list_layout.h"
#include "ui/widgets/widgets.h"

struct drawing {
    const struct list_context *context;
    struct canvas *canvas;
    struct list *list;
    struct layout layout;
    /* The first visible column that has both a missing value and a reason for it. */
    const struct field *first_with_reason;
    field_vector hidden_terms;  /* the columns that count for the order, but are not shown */
    struct nearby_texts *texts; /* for each column */
};

static int bar_room(const struct drawing *drawing, const struct list_column *column)
{
    int width = drawing->layout.meter_width;
    return width && column_has_bar(drawing->list, column) ? width + 1 : 0;
}

static int width_of(const struct drawing *drawing, const struct list_column *column)
{
    return column == drawing->layout.wide ? drawing->layout.wide_width
                                          : bar_room(drawing, column) + column->width;
}

static bool is_left(const struct list_column *column)
{
    return column->format ? column->format->is_left : column->field->column->kind == KIND_TEXT;
}

static void find_hidden_terms(struct drawing *drawing)
{
    const struct list *list = drawing->list;
    if (!list->order.field || !list->order.busiest)
        return;
    array_each(name, list->order.field->column->ranks_with) {
        const struct field *field = relation_find_field(list->relation, *name);
        bool is_shown = false;
        vector_each(column, &list->columns)
            is_shown |= column->shown && column->field == field;
        if (field && !is_shown)
            vector_push(&drawing->hidden_terms, field);
    }
}

/* Without these figures, the row would seem to be out of order. */
static void draw_hidden_terms(const struct drawing *drawing, struct pen *pen, size_t line)
{
    char number[NUMBER_SIZE];
    vector_each(field, &drawing->hidden_terms) {
        struct value value = view_value(&drawing->list->view, line, *field);
        if (style_of_value((*field)->column, value) != STYLE_DIM)
            pen_format(pen, STYLE_DIM, "(%s %s) ", (*field)->column->header,
                       value_brief(number, (*field)->column, value));
    }
}

static void draw_tree_lines(struct pen *pen, const struct line *line)
{
    uint32_t depth = MIN(line->depth, (uint32_t)CLAMP(pen_room(pen) / 4, 1, MAX_INDENT));
    for (uint32_t level = 1; level <= depth; level++) {
        bool goes_on = line->branches >> (level - 1) & 1, capped = line->depth > depth;
        if (level < depth)
            pen_symbol(pen, STYLE_BORDER, goes_on ? SYMBOL(U'│', '|') : BLANK);
        else
            pen_symbol(pen, STYLE_BORDER,
                       capped    ? SYMBOL(U'┊', ':')
                       : goes_on ? SYMBOL(U'├', '|')
                                 : SYMBOL(U'└', '`'));
        pen_symbol(pen, STYLE_BORDER, level == depth && !capped ? SYMBOL(U'─', '-') : BLANK);
    }
    if (line->summed)
        pen_format(pen, STYLE_ACCENT, "+%u ", line->count - 1);
}

static void draw_wide_cell(const struct drawing *drawing, struct pen *pen, size_t line,
                           struct value value)
{
    const struct list *list = drawing->list;
    const struct line *rows = &list->view.lines.items[line];
    char count[NUMBER_SIZE];
    if (list->tree && !list->group_by)
        draw_tree_lines(pen, rows);
    draw_hidden_terms(drawing, pen, line);
    if (!list->group_by) {
        drawing->context->draw_long_text(drawing->context->data, pen, line, drawing->layout.wide,
                                         value);
        return;
    }
    pen->skip = list->scroll;
    pen->bold = true;
    pen_text(pen, STYLE_TEXT, text_or(value.text, "-"));
    pen->bold = false;
    if (rows->count > 1)
        pen_format(pen, STYLE_DIM, " %s%s", pen->canvas->ascii ? "x" : "×",
                   format_grouped(count, rows->count));
}

static const struct snapshot *snapshot_of(const struct drawing *drawing)
{
    return drawing->list->source ? drawing->list->source : drawing->context->snapshot;
}

static void draw_text(const struct drawing *drawing, struct pen *pen, enum style style,
                      const struct list_column *column, const struct text *text)
{
    const struct list *list = drawing->list;
    struct nearby_texts *nearby = &drawing->texts[column - list->columns.items];
    if (text_width(pen->canvas, text->bytes) > pen_room(pen))
        pen_abbreviated(pen, style, text->bytes,
                        first_difference(nearby, list, column->field, text));
    else if (is_left(column))
        pen_text(pen, style, text->bytes);
    else
        pen_right(pen, style, text->bytes);
}

static void write_cell(const struct drawing *drawing, struct formatted_cell *cell, size_t line,
                       const struct list_column *column, struct value value)
{
    const struct list *list = drawing->list;
    const struct column *declared = column->field->column;
    bool is_bad_when_full = declared->flags & COLUMN_SATURATION;
    cell->style = drawing->context->style_of_cell(declared, value);
    cell->bar =
        (struct segment){value_or(value, NAN) / 100,
                         is_bad_when_full ? style_of_fill(value.number, STYLE_CPU) : STYLE_CPU};
    if (column->format && column->format->write)
        column->format->write(cell, list, line);
}

/* Returns the scale for the column's history. */
static double draw_cell(struct drawing *drawing, struct rect rect, size_t line,
                        const struct list_column *column)
{
    int margin = cut_left(&rect, column->format ? column->format->margin : 0).width;
    struct pen pen = pen_in(drawing->canvas, rect);
    struct value value = cell_value(drawing->list, line, column);
    struct formatted_cell cell = {0};
    if ((!value.known || value.partial || column->field->column->flags & COLUMN_FALLS_BACK) &&
        !drawing->first_with_reason && field_missing_sentence(snapshot_of(drawing), column->field))
        drawing->first_with_reason = column->field;

    if (column->format && column->format->draw) {
        column->format->draw(&pen, drawing->list, line);
        return 0;
    }
    if (column == drawing->layout.wide) {
        draw_wide_cell(drawing, &pen, line, value);
        return 0;
    }
    if (column->subtree && drawing->list->view.lines.items[line].count == 1)
        return 0;
    write_cell(drawing, &cell, line, column, value);
    bool is_written = column->format && column->format->write;
    const char *text = is_written ? cell.text : cell_text(cell.text, drawing->list, column, value);
    if (bar_room(drawing, column))
        draw_labeled_meter(drawing->canvas, rect,
                           &(struct labeled_meter){cell.bar, text, cell.style,
                                                   column->width - margin, is_left(column)});
    else if (value.text && !is_written && column->field->column->holds != HOLDS_TIME)
        draw_text(drawing, &pen, cell.style, column, value.text);
    else if (is_left(column))
        pen_text(&pen, cell.style, text);
    else
        pen_right(&pen, cell.style, text);
    return cell.history_top;
}

static void draw_header_cell(const struct drawing *drawing, struct rect rect,
                             const struct list_column *column)
{
    struct list *list = drawing->list;
    struct pen pen = pen_in(drawing->canvas, rect);
    pen.x += column->format ? column->format->margin : 0;
    char text[CELL_SIZE];
    const char *header = header_text(text, pen.canvas, column);
    enum sort_role role = sort_role_of(list, column);
    if (!is_left(column) && !bar_room(drawing, column))
        pen.x = MAX(pen.x, pen.end - text_width(pen.canvas, header) - (role != NOT_SORTED));
    pen.bold = role == SORTED;
    if (role == ADDED_TO_SORTED)
        pen_symbol(&pen, STYLE_ACCENT, SYMBOL('+', '+'));
    pen_text(&pen, role == NOT_SORTED ? STYLE_HEADER : STYLE_ACCENT, header);
    if (role == SORTED) /* the mark is dim while the rows hold still, and may be out of order */
        pen_symbol(&pen, list->held.count ? STYLE_DIM : STYLE_ACCENT,
                   order_descends(&list->order) ? SYMBOL(U'▾', 'v') : SYMBOL(U'▴', '^'));
    add_hotspot(&drawing->context->surface,
                (struct hotspot){rect, HOT_HEADER, list, .field = column->field});
}

static void draw_history(const struct drawing *drawing, struct rect rect, size_t line,
                         const struct field *field, double top)
{
    const struct list_context *context = drawing->context;
    if (rect_is_empty(rect) || !field)
        return;
    if (line == SIZE_MAX) {
        char span[NUMBER_SIZE];
        struct pen pen = pen_in(drawing->canvas, rect);
        pen_format(&pen, STYLE_HEADER, "LAST %s",
                   graph_duration(span, context->series, context->interval_ns));
        return;
    }
    const struct series *series =
        series_to_draw(context->series, field, view_key(&drawing->list->view, line));
    draw_sparkline(
        drawing->canvas, rect,
        &(struct graph){context->series, series, .style = STYLE_CPU, .top = top, .least_top = 100});
}

/* Draws a row, or the header if `line` is SIZE_MAX. */
static void draw_line(struct drawing *drawing, struct rect rect, size_t line)
{
    const struct list *list = drawing->list;
    const struct layout *layout = &drawing->layout;
    vector_each(column, &list->columns) {
        if (!column->shown)
            continue;
        double top = 0;
        struct rect cell = cut_left(&rect, width_of(drawing, column));
        cut_left(&rect, layout->gap);
        if (line == SIZE_MAX)
            draw_header_cell(drawing, cell, column);
        else
            top = draw_cell(drawing, cell, line, column);
        struct pen rest = pen_in(drawing->canvas, rect);
        if (line != SIZE_MAX && list->draw_instead && list->draw_instead(&rest, list, line))
            return;
        if (column->format && column->format->has_history && layout->trend_width) {
            draw_history(drawing, cut_left(&rect, layout->trend_width), line, column->field, top);
            cut_left(&rect, layout->gap);
        }
    }
    draw_history(drawing, cut_left(&rect, layout->trend_width), line,
                 relation_field(list->relation, list->trend), 100);
}

static void draw_rows(struct drawing *drawing, struct rect rect)
{
    struct list *list = drawing->list;
    for (size_t line = list->top; line < list->count && rect.height > 0; line++) {
        struct rect row = cut_top(&rect, 1);
        draw_line(drawing, row, line);
        if (line == list->selected && drawing->context->shows_selection)
            canvas_select(drawing->canvas, (struct rect){row.x - 1, row.y, row.width + 2, 1});
        add_hotspot(&drawing->context->surface, (struct hotspot){row, HOT_ROW, list, .line = line});
    }
}

static void draw_scrollbar(struct canvas *canvas, const struct list *list, struct rect rows)
{
    size_t height = (size_t)MAX(rows.height, 0);
    if (list->count <= height || height < 3)
        return;
    size_t length = MAX(height * height / list->count, 1);
    size_t offset = (height - length) * list->top / (list->count - height);
    canvas_fill(canvas,
                (struct rect){rows.x + rows.width + 1, rows.y + (int)offset, 1, (int)length},
                SYMBOL(U'┃', '#'), STYLE_DIM);
}

static void draw_title(const struct drawing *drawing, struct pen *top)
{
    const struct list *list = drawing->list;
    char count[NUMBER_SIZE], note[160];
    bool is_read = list->relation && snapshot_of(drawing)->now[list->relation->slot];
    if (list->write_counts)
        list->write_counts(top, list);
    else if (is_read) /* the number of rows is otherwise unknown, not 0 */
        pen_format(top, STYLE_DIM, "%s %s", format_grouped(count, (double)list->view.lines.count),
                   drawing->context->title_note);
    if (list->filter.words)
        panel_note(top, STYLE_WARNING, FORMAT(note, "filter: %s", list->filter.words));
    const struct where *where = drawing->context->where;
    if (where && list->relation && where_narrows(where, list->relation))
        panel_note(top, STYLE_WARNING, FORMAT(note, "where: %s", where->text));
    if (list->filter.by_user)
        panel_note(top, STYLE_WARNING, FORMAT(note, "user: %s", list->user_name));
}

static void draw_reason(const struct drawing *drawing, struct pen *bottom)
{
    const struct snapshot *snapshot = snapshot_of(drawing);
    const struct list *list = drawing->list;
    const struct table *table = snapshot->now[list->relation->slot];
    const char *whole = table ? table_reason_sentence(table, WHOLE_TABLE) : NULL;
    if (whole && list->count) {
        pen_format(bottom, STYLE_DIM, " %s ", whole);
    } else if (drawing->first_with_reason) {
        const char *reason = field_missing_sentence(snapshot, drawing->first_with_reason),
                   *separator = " ";
        const char *words = drawing->context->is_narrowed
                                ? view_missing_sentence(&list->view, drawing->first_with_reason)
                                : reason;
        if (!words)
            return;
        vector_each(column, &list->columns) {
            const char *other = column->shown && !column->subtree
                                    ? field_missing_sentence(snapshot, column->field)
                                    : NULL;
            if (other && equals(other, reason)) {
                pen_format(bottom, STYLE_DIM, "%s%s", separator, column->field->column->header);
                separator = ", ";
            }
        }
        pen_format(bottom, STYLE_DIM, ": %s ", words);
    }
}

struct panel list_draw(const struct list_context *context, struct list *list, struct rect rect)
{
    struct canvas *canvas = context->surface.canvas;
    struct drawing drawing = {context, canvas, list};
    /* A very small list has no border, which leaves more room for rows. */
    struct panel panel = {rect, {canvas}, {canvas}};
    if (rect.height >= 4 && rect.width >= 24)
        panel = draw_panel(canvas, rect, list->title, context->highlights_border);
    add_hotspot(&context->surface, (struct hotspot){rect, HOT_LIST, list});
    draw_title(&drawing, &panel.top);

    struct rect rows = panel.inside, header = cut_top(&rows, rows.height > 1);
    list->rows_shown = rows.height;
    if (list->relation) {
        list_scroll_to_selection(list);
        drawing.layout = lay_out(canvas, list, rows.width);
        drawing.texts = xcalloc(list->columns.count + 1, sizeof *drawing.texts);
        find_hidden_terms(&drawing);
        draw_line(&drawing, header, SIZE_MAX);
        draw_rows(&drawing, rows);
        draw_scrollbar(canvas, list, rows);
        draw_reason(&drawing, &panel.bottom);
        for (size_t i = 0; i < list->columns.count; i++)
            vector_free(&drawing.texts[i].texts);
        free(drawing.texts);
        vector_free(&drawing.hidden_terms);
    }
    if (!list->count) {
        struct pen pen = pen_in(canvas, rows);
        pen_text(&pen, STYLE_DIM, context->empty);
    }
    return panel;
}
