#include "ui/pages/list_cells.h"

#include "ui/widgets/list_layout.h"
#include "ui/widgets/widgets.h"

#define WIDEST_USER 12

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

/* The program's name is bold, its folder is dim, and its arguments are plain. */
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
    /* In a narrow column, leave out the folder so that the program's name stays visible. */
    if (program &&
        (pen->skip || text_width(pen->canvas, command) <= pen_room(pen) || pen_room(pen) >= 60))
        pen_format(pen, STYLE_DIM, "%.*s", (int)(program + 1 - start), start);
    pen->bold = true;
    pen_text(pen, STYLE_TEXT, program ? program + 1 : start);
    pen->bold = false;
    pen_text(pen, STYLE_TEXT, command + length);
}

/* Puts the title first where an interpreter's command line lacks it, or has it out of sight. */
static void draw_title(struct pen *pen, const char *command, const char *name, const char *title)
{
    char word[128];
    size_t program = strcspn(command, " ");
    if (starts_with(title, "python") ||
        (equals(title, name) && !memmem(command, program, "python", strlen("python"))))
        return;
    const char *found = strstr(command, FORMAT(word, "%.*s", (int)strcspn(title, " "), title));
    const char *folder_end = memrchr(command, '/', program);
    const char *start = folder_end && pen_room(pen) < 60 ? folder_end + 1 : command;
    if (!found || (found > command + program && found + strlen(word) - start > pen_room(pen)))
        pen_format(pen, STYLE_ACCENT, "%s ", title);
}

static void draw_exit_status(struct pen *pen, struct value status, struct value signal)
{
    if (signal.text)
        pen_format(pen, STYLE_CRITICAL, "(%s) ", signal.text->bytes);
    else if (status.known)
        pen_format(pen, status.number != 0 ? STYLE_WARNING : STYLE_DIM, "(exit %d) ",
                   to_int(status));
}

static void draw_long_text(const void *data, struct pen *pen, size_t line,
                           const struct list_column *column, struct value value)
{
    const struct special_fields *special = data;
    const struct view *view = &special->list->view;
    char text[CELL_SIZE];
    if (view_value(view, line, special->stale).number != 0)
        pen_text(pen, STYLE_WARNING, "(stale) ");
    draw_exit_status(pen, view_value(view, line, special->exit_status),
                     view_value(view, line, special->exit_signal));
    pen->skip = special->list->scroll;
    if (column->field == special->command) {
        const char *name = text_or(view_value(view, line, special->name).text, "-");
        const struct text *title = view_value(view, line, special->title).text;
        if (title && value.text)
            draw_title(pen, value.text->bytes, name, title->bytes);
        draw_command(pen, text_or(value.text, name),
                     view_value(view, line, special->kernel_thread).number != 0);
    } else {
        pen_text(pen, style_of_value(column->field->column, value),
                 cell_text(text, special->list, column, value));
    }
}

void use_special_columns(struct list_context *context, struct list *list,
                         struct special_fields *special)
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
        if (equals(column->field->column->name, "command"))
            special->command = column->field;
        else if (equals(column->field->column->name, "user"))
            column->max_text_width = WIDEST_USER;
    }
    context->style_of_cell = cell_style;
    context->draw_long_text = draw_long_text;
    context->data = special;
}
