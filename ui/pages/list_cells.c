#include "ui/pages/list_cells.h"

#include "ui/pages/command_cell.h"
#include "ui/widgets/list_layout.h"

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

/* Some columns take the colour of their graph when the value is large enough to matter. */
static enum style cell_style(const struct column *declared, struct value value)
{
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

static void draw_command_of(struct special_fields *special, struct pen *pen, size_t line,
                            const struct text *command)
{
    const struct list *list = special->list;
    const char *name = text_or(view_value(&list->view, line, special->name).text, "-");
    if (view_value(&list->view, line, special->kernel_thread).number != 0) {
        pen_text(pen, STYLE_DIM, text_or(command, name));
        return;
    }
    struct command_cell cell = {text_or(command, name), name};
    if (command)
        cell.title = text_or(view_value(&list->view, line, special->title).text, NULL);
    if (command && !pen->skip && (int)strnlen(cell.command, (size_t)pen->end) > pen_room(pen))
        cell.difference = first_difference(&special->long_texts, list, special->command, command);
    draw_command(pen, &cell);
}

static void draw_exit_status(struct pen *pen, struct value status, struct value signal)
{
    if (signal.text)
        pen_format(pen, STYLE_CRITICAL, "(%s) ", signal.text->bytes);
    else if (status.known)
        pen_format(pen, status.number != 0 ? STYLE_WARNING : STYLE_DIM, "(exit %d) ",
                   to_int(status));
}

static void draw_long_text(void *data, struct pen *pen, size_t line,
                           const struct list_column *column, struct value value)
{
    struct special_fields *special = data;
    const struct view *view = &special->list->view;
    char text[CELL_SIZE];
    if (view_value(view, line, special->stale).number != 0)
        pen_text(pen, STYLE_WARNING, "(stale) ");
    draw_exit_status(pen, view_value(view, line, special->exit_status),
                     view_value(view, line, special->exit_signal));
    pen->skip = special->list->scroll;
    if (column->field == special->command)
        draw_command_of(special, pen, line, value.text);
    else if (value.text && !pen->skip && column->field->column->holds == HOLDS_NAME &&
             text_width(pen->canvas, value.text->bytes) > pen_room(pen))
        pen_abbreviated(
            pen, STYLE_TEXT, value.text->bytes,
            first_difference(&special->long_texts, special->list, column->field, value.text));
    else
        pen_text(pen, style_of_value(column->field->column, value),
                 cell_text(text, special->list, column, value));
}

/* The numbers of cards look like a figure, and must not run into the one before them. */
static void use_card_numbers(struct list_column *column, int width)
{
    static const struct cell_format card_numbers = {.margin = 1};
    column->format = &card_numbers;
    column->max_text_width = CLAMP(width / 10, 7, 24);
}

void use_special_columns(struct list_context *context, struct list *list,
                         struct special_fields *special, int width)
{
    *special = (struct special_fields){
        .list = list,
        .name = relation_find_field(list->relation, "name"),
        .title = relation_find_field(list->relation, "title"),
        .kernel_thread = relation_find_field(list->relation, "kernel_thread"),
        .stale = relation_find_field(list->relation, "stale"),
        .exit_status = relation_find_field(list->relation, "exit_status"),
        .exit_signal = relation_find_field(list->relation, "exit_signal"),
    };
    vector_each(column, &list->columns) {
        const char *name = column->field->column->name;
        if (equals(name, "command"))
            special->command = column->field;
        else if (equals(name, "user") || equals(name, "owner"))
            column->max_text_width = CLAMP(width / 10, 9, 32);
        else if (equals(name, "accelerators"))
            use_card_numbers(column, width);
        else if (equals(name, "held_by"))
            column->max_text_width = CLAMP(width / 5, 12, 48);
        else if (equals(name, "container"))
            special->container = column;
    }
    if (special->container && special->command)
        special->container->max_text_width = CLAMP(width / (width < 200 ? 7 : 6), 12, 48);
    context->style_of_cell = cell_style;
    context->draw_long_text = draw_long_text;
    context->data = special;
}

void special_fields_free(struct special_fields *special)
{
    vector_free(&special->long_texts.texts);
}
