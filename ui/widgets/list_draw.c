#include "ui/widgets/list_draw.h"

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
};

static bool is_named(const struct list_column *column, const char *name)
{
    return name && equals(column->field->column->name, name);
}

static int width_of(const struct drawing *drawing, const struct list_column *column)
{
    return column == drawing->layout.wide ? drawing->layout.wide_width : column->width;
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
    if (!list->group_by) {
        if (list->tree)
            draw_tree_lines(pen, rows);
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

static void draw_cell(struct drawing *drawing, struct rect rect, size_t line,
                      const struct list_column *column)
{
    struct pen pen = pen_in(drawing->canvas, rect);
    struct value value = cell_value(drawing->list, line, column);
    char text[CELL_SIZE];
    if ((!value.known || value.partial || column->field->column->flags & COLUMN_FALLS_BACK) &&
        !drawing->first_with_reason && field_missing_sentence(snapshot_of(drawing), column->field))
        drawing->first_with_reason = column->field;

    if (column == drawing->layout.wide)
        draw_wide_cell(drawing, &pen, line, value);
    else if (column->subtree && drawing->list->view.lines.items[line].count == 1)
        return;
    else if (column->field->column->kind == KIND_TEXT)
        pen_text(&pen, drawing->context->style_of_cell(column->field->column, value),
                 cell_text(text, drawing->list, column, value));
    else
        pen_right(&pen, drawing->context->style_of_cell(column->field->column, value),
                  cell_text(text, drawing->list, column, value));
}

static void draw_header_cell(const struct drawing *drawing, struct rect rect,
                             const struct list_column *column)
{
    struct list *list = drawing->list;
    struct pen pen = pen_in(drawing->canvas, rect);
    char text[CELL_SIZE];
    const char *header = header_text(text, pen.canvas, column);
    bool sorted = column->field == list->order.field && !column->subtree;
    if (column->field->column->kind != KIND_TEXT)
        pen.x = MAX(pen.x, pen.end - text_width(pen.canvas, header) - sorted);
    pen.bold = sorted;
    pen_text(&pen, sorted ? STYLE_ACCENT : STYLE_HEADER, header);
    if (sorted)
        pen_symbol(&pen, STYLE_ACCENT,
                   order_descends(&list->order) ? SYMBOL(U'▾', 'v') : SYMBOL(U'▴', '^'));
    add_hotspot(&drawing->context->surface,
                (struct hotspot){rect, HOT_HEADER, list, .field = column->field});
}

static void draw_trend(const struct drawing *drawing, struct rect rect, size_t line)
{
    const struct list_context *context = drawing->context;
    const struct list *list = drawing->list;
    const struct field *field = relation_field(list->relation, list->trend);
    if (rect_is_empty(rect) || !field)
        return;
    if (line == SIZE_MAX) {
        char span[NUMBER_SIZE], label[64];
        struct pen pen = pen_in(drawing->canvas, rect);
        pen_right(
            &pen, STYLE_DIM,
            FORMAT(label, "%s over %s", field->column->header,
                   graph_duration(span, context->series, graph_samples(drawing->canvas, rect.width),
                                  context->interval_ns)));
        return;
    }
    const struct series *series =
        series_to_draw(context->series, field, view_key(&list->view, line));
    draw_graph(drawing->canvas, rect,
               &(struct graph){context->series, series, .style = STYLE_CPU, .top = 100,
                               .without_scale = true});
}

/* Draws a row, or the header if `line` is SIZE_MAX. */
static void draw_line(struct drawing *drawing, struct rect rect, size_t line)
{
    const struct list *list = drawing->list;
    const struct layout *layout = &drawing->layout;
    vector_each(column, &list->columns) {
        if (!column->shown)
            continue;
        struct rect cell = cut_left(&rect, width_of(drawing, column));
        cut_left(&rect, layout->gap);
        if (line == SIZE_MAX)
            draw_header_cell(drawing, cell, column);
        else
            draw_cell(drawing, cell, line, column);
        if (!layout->meter_width || !is_named(column, list->meter))
            continue;
        cell = cut_left(&rect, layout->meter_width);
        cut_left(&rect, layout->gap);
        struct value value = line == SIZE_MAX ? (struct value){0} : cell_value(list, line, column);
        if (value.known)
            draw_meter(
                drawing->canvas, cell,
                &(struct segment){value.number / 100, list->relation->spec->bar
                                                          ? STYLE_CPU
                                                          : style_of_fill(value.number, STYLE_CPU)},
                1);
    }
    draw_trend(drawing, cut_left(&rect, layout->trend_width), line);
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
        vector_each(column, &list->columns) {
            const char *other = column->shown && !column->subtree
                                    ? field_missing_sentence(snapshot, column->field)
                                    : NULL;
            if (other && equals(other, reason)) {
                pen_format(bottom, STYLE_DIM, "%s%s", separator, column->field->column->header);
                separator = ", ";
            }
        }
        pen_format(bottom, STYLE_DIM, ": %s ", reason);
    }
}

void list_draw(const struct list_context *context, struct list *list, struct rect rect)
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
        draw_line(&drawing, header, SIZE_MAX);
        draw_rows(&drawing, rows);
        draw_scrollbar(canvas, list, rows);
        draw_reason(&drawing, &panel.bottom);
    }
    if (!list->count) {
        struct pen pen = pen_in(canvas, rows);
        pen_text(&pen, STYLE_DIM, context->empty);
    }
}
