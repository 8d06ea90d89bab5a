#include "ui/state/drilldown.h"
#include "ui/widgets/list_layout.h"

struct drawing {
    struct ui *ui;
    struct list *list;
    struct layout layout;
    const struct field *stale, *name, *kernel_thread, *exit_status, *exit_signal;
    const struct field
        *first_with_reason; /* the first column in sight with gaps that a back end explains */
};

static bool is_named(const struct list_column *column, const char *name)
{
    return name && equals(column->field->column->name, name);
}

static int width_of(const struct drawing *drawing, const struct list_column *column)
{
    return column == drawing->layout.wide ? drawing->layout.wide_width : column->width;
}

static enum style state_style(const char *state)
{
    static const struct {
        const char *state;
        enum style style;
    } styles[] = {{"R", STYLE_GOOD},      {"D", STYLE_CRITICAL},        {"Z", STYLE_WARNING},
                  {"T", STYLE_WARNING},   {"t", STYLE_WARNING},         {"up", STYLE_GOOD},
                  {"ACTIVE", STYLE_GOOD}, {"no carrier", STYLE_WARNING}};
    array_each(entry, styles)
        if (equals(entry->state, state))
            return entry->style;
    return STYLE_DIM;
}

/* A few columns take the colour of their graph once they are large enough to matter. */
static enum style cell_style(const struct list_column *column, struct value value)
{
    const struct column *declared = column->field->column;
    enum style style = style_of_value(declared, value);
    if (value.text && declared->highlight == HIGHLIGHT_SEVERITY)
        return severity_style(severity_named(value.text));
    if (value.text)
        return declared->highlight == HIGHLIGHT_STATE ? state_style(value.text->bytes) : style;
    if (style != STYLE_TEXT || declared->highlight == HIGHLIGHT_NEVER)
        return style;
    if (declared->highlight == HIGHLIGHT_CPU_WAIT)
        return value.number >= 25 ? STYLE_WARNING : style;
    if (declared->highlight == HIGHLIGHT_CPU)
        return value.number >= 10 ? STYLE_CPU : style;
    if (declared->unit != UNIT_BYTES)
        return style;
    if (!column_is_rate(declared))
        return value.number >= 0x1p30 ? STYLE_MEMORY : style;
    return declared->highlight == HIGHLIGHT_INPUT ? STYLE_IN : STYLE_OUT;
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

/* The program stands out from the folder before it and the arguments after it. */
static void draw_command(struct pen *pen, const char *command, bool faint)
{
    char start[256];
    size_t length = strcspn(command, " ");
    if (faint || length >= sizeof start) {
        pen_text(pen, faint ? STYLE_DIM : STYLE_TEXT, command);
        return;
    }
    FORMAT(start, "%.*s", (int)length, command);
    char *program = start[0] == '/' || start[0] == '.' ? strrchr(start, '/') : NULL;
    /* Where room is short the folder goes, rather than the program's name. */
    if (program &&
        (pen->skip || text_width(pen->canvas, command) <= pen_room(pen) || pen_room(pen) >= 60))
        pen_format(pen, STYLE_DIM, "%.*s", (int)(program + 1 - start), start);
    pen->bold = true;
    pen_text(pen, STYLE_TEXT, program ? program + 1 : start);
    pen->bold = false;
    pen_text(pen, STYLE_TEXT, command + length);
}

static void draw_ending(struct pen *pen, struct value status, struct value signal)
{
    if (signal.text)
        pen_format(pen, STYLE_CRITICAL, "(%s) ", signal.text->bytes);
    else if (status.known)
        pen_format(pen, status.number != 0 ? STYLE_WARNING : STYLE_DIM, "(exit %d) ",
                   to_int(status));
}

static void draw_wide_cell(const struct drawing *drawing, struct pen *pen, size_t line,
                           struct value value)
{
    const struct list *list = drawing->list;
    const struct view *view = &list->view;
    const struct line *span = &view->lines.items[line];
    const struct list_column *column = drawing->layout.wide;
    char text[CELL_SIZE];

    if (!list->group_by && view_value(view, line, drawing->stale).number != 0)
        pen_text(pen, STYLE_WARNING, "(stale) ");
    if (list->tree && !list->group_by)
        draw_tree_lines(pen, span);
    if (!list->group_by)
        draw_ending(pen, view_value(view, line, drawing->exit_status),
                    view_value(view, line, drawing->exit_signal));
    pen->skip = list->scroll;
    if (list->group_by) {
        pen->bold = true;
        pen_text(pen, STYLE_TEXT, text_or(value.text, "-"));
        pen->bold = false;
        if (span->count > 1)
            pen_format(pen, STYLE_DIM, " %s%s", pen->canvas->ascii ? "x" : "×",
                       format_grouped(text, span->count));
    } else if (is_named(column, "command")) {
        const char *name = text_or(view_value(view, line, drawing->name).text, "-");
        draw_command(pen, text_or(value.text, name),
                     view_value(view, line, drawing->kernel_thread).number != 0);
    } else {
        pen_text(pen, style_of_value(column->field->column, value),
                 cell_text(text, list, column, value));
    }
}

static void draw_cell(struct drawing *drawing, struct rect rect, size_t line,
                      const struct list_column *column)
{
    struct pen pen = pen_in(&drawing->ui->canvas, rect);
    struct value value = cell_value(drawing->list, line, column);
    char text[CELL_SIZE];
    if ((!value.known || value.partial || column->field->column->flags & COLUMN_FALLS_BACK) &&
        !drawing->first_with_reason && field_missing_sentence(drawing->ui->shown, column->field))
        drawing->first_with_reason = column->field;

    if (column == drawing->layout.wide)
        draw_wide_cell(drawing, &pen, line, value);
    else if (column->subtree && drawing->list->view.lines.items[line].count == 1)
        return;
    else if (column->field->column->kind == KIND_TEXT)
        pen_text(&pen, cell_style(column, value), cell_text(text, drawing->list, column, value));
    else
        pen_right(&pen, cell_style(column, value), cell_text(text, drawing->list, column, value));
}

static void draw_header_cell(const struct drawing *drawing, struct rect rect,
                             const struct list_column *column)
{
    struct list *list = drawing->list;
    struct pen pen = pen_in(&drawing->ui->canvas, rect);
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
    ui_hotspot(drawing->ui, (struct hotspot){rect, HOT_HEADER, list, .field = column->field});
    request_field(&drawing->ui->request, column->field);
}

static void draw_trend(const struct drawing *drawing, struct rect rect, size_t line)
{
    struct ui *ui = drawing->ui;
    const struct list *list = drawing->list;
    const struct field *field = relation_field(list->relation, list->trend);
    if (rect_is_empty(rect) || !field)
        return;
    if (line == SIZE_MAX) {
        char span[NUMBER_SIZE], label[64];
        struct pen pen = pen_in(&ui->canvas, rect);
        pen_right(
            &pen, STYLE_DIM,
            FORMAT(label, "%s over %s", field->column->header, ui_span(span, ui, rect.width)));
        return;
    }
    const struct series *series = series_get(&ui->series, field, view_key(&list->view, line));
    draw_graph(&ui->canvas, rect,
               &(struct graph){&ui->series, series, .style = STYLE_CPU, .top = 100,
                               .without_scale = true});
}

/* A row, or the header if `line` is SIZE_MAX. */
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
                &drawing->ui->canvas, cell,
                &(struct segment){value.number / 100, list->relation->spec->bar
                                                          ? STYLE_CPU
                                                          : style_of_fill(value.number, STYLE_CPU)},
                1);
    }
    draw_trend(drawing, cut_left(&rect, layout->trend_width), line);
}

static void draw_rows(struct drawing *drawing, struct rect rect, bool focused)
{
    struct ui *ui = drawing->ui;
    struct list *list = drawing->list;
    for (size_t line = list->top; line < list->count && rect.height > 0; line++) {
        struct rect row = cut_top(&rect, 1);
        draw_line(drawing, row, line);
        if (line == list->selected && focused)
            canvas_select(&ui->canvas, (struct rect){row.x - 1, row.y, row.width + 2, 1});
        ui_hotspot(ui, (struct hotspot){row, HOT_ROW, list, .line = line});
        if (!list->group_by)
            ui_watch(ui, list->relation, view_row_pair(&list->view, line));
    }
}

static void scroll_to_selection(struct list *list)
{
    size_t rows = (size_t)MAX(list->rows_shown, 1);
    list->top = MIN(list->top, list->count > rows ? list->count - rows : 0);
    list->top =
        CLAMP(list->top, list->selected >= rows ? list->selected - rows + 1 : 0, list->selected);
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
    pen_format(top, STYLE_DIM, "%s ", format_grouped(count, (double)list->view.lines.count));
    if (list->relation && has_cgroup_scope(drawing->ui) && !filter_can_narrow(list->relation) &&
        list->relation->spec->kind != TABLE_INTERVAL)
        pen_text(top, STYLE_DIM, "of the whole machine ");
    if (list->filter.words)
        panel_note(top, STYLE_WARNING, FORMAT(note, "filter: %s", list->filter.words));
    if (list->filter.by_user)
        panel_note(top, STYLE_WARNING, FORMAT(note, "user: %s", drawing->ui->user));
}

static void draw_reason(const struct drawing *drawing, struct pen *bottom)
{
    const struct snapshot *snapshot = drawing->ui->shown;
    const struct list *list = drawing->list;
    const struct table *table = (list->source ? list->source : snapshot)->now[list->relation->slot];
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

static const char *why_empty(const struct ui *ui, const struct list *list)
{
    const struct table *table = list->relation ? ui->shown->now[list->relation->slot] : NULL;
    if (!table)
        return ui->paused || ui->playback.in_history || !list->relation ? "Not collected"
                                                                        : "Reading...";
    if (list->filter.words || list->filter.by_user)
        return "Nothing matches; Esc clears the filter";
    if (has_cgroup_scope(ui) && equals(list->relation->spec->name, "cgroups"))
        return "None within what the screen is narrowed to";
    const char *reason = table_reason_sentence(table, WHOLE_TABLE);
    return reason ? reason : list->empty ? list->empty : "Nothing to show";
}

void list_draw(struct ui *ui, struct list *list, struct rect rect, bool focused)
{
    list_refresh(ui, list);
    struct drawing drawing = {
        ui,
        list,
        .stale = relation_field(list->relation, "stale"),
        .name = relation_field(list->relation, "name"),
        .exit_status = relation_field(list->relation, "exit_status"),
        .exit_signal = relation_field(list->relation, "exit_signal"),
        .kernel_thread = relation_field(list->relation, "kernel_thread"),
    };
    /* On a very small screen the frame gives way to the rows. */
    struct panel panel = {rect, {&ui->canvas}, {&ui->canvas}};
    if (rect.height >= 4 && rect.width >= 24)
        panel = draw_panel(&ui->canvas, rect, list->title, focused && ui_page(ui)->list_count > 1);
    ui_hotspot(ui, (struct hotspot){rect, HOT_LIST, list});
    draw_title(&drawing, &panel.top);

    struct rect rows = panel.inside, header = cut_top(&rows, rows.height > 1);
    list->rows_shown = rows.height;
    if (list->relation) {
        scroll_to_selection(list);
        drawing.layout = lay_out(&ui->canvas, list, rows.width);
        draw_line(&drawing, header, SIZE_MAX);
        draw_rows(&drawing, rows, focused);
        draw_scrollbar(&ui->canvas, list, rows);
        draw_reason(&drawing, &panel.bottom);
        slots_add(&ui->request.slots, list->relation->slot);
    }
    if (!list->count) {
        struct pen pen = pen_in(&ui->canvas, rows);
        pen_text(&pen, STYLE_DIM, why_empty(ui, list));
    }
}
