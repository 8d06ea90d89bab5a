/* A line to type, in place of the footer. */
#include "ui/state.h"
#include "util/unicode.h"

#define LONGEST_TYPED 120

void prompt_open(struct ui *ui, const struct prompt *prompt, const char *text)
{
    dialog_open(ui, DIALOG_PROMPT, prompt->hint, "%s", prompt->label);
    ui->dialog.prompt = prompt;
    buffer_add_string(&ui->dialog.typed, text ? text : "");
}

static void finish(struct ui *ui, bool accepted)
{
    const struct prompt *prompt = ui->dialog.prompt;
    char *text = xstrdup(ui->dialog.typed.bytes);
    dialog_close(ui);
    prompt->ended(ui, accepted ? text : NULL);
    free(text);
}

static bool edit(struct buffer *typed, int key)
{
    size_t length = typed->length;
    if (key == INPUT_BACKSPACE) {
        while (length && (typed->bytes[--length] & 0xc0) == 0x80)
            continue;
        buffer_set_length(typed, length);
    } else if (key == INPUT_CONTROL('U')) {
        buffer_clear(typed);
    } else if (key >= ' ' && key < INPUT_UP && length < LONGEST_TYPED) {
        utf8_add(typed, (uint32_t)key);
    } else {
        return false;
    }
    return true;
}

void prompt_input(struct ui *ui, int key)
{
    struct dialog *dialog = &ui->dialog;
    const struct prompt *prompt = dialog->prompt;
    if (key == INPUT_ENTER || key == INPUT_ESCAPE)
        finish(ui, key == INPUT_ENTER);
    else if (prompt->again && (key == INPUT_F(3) || key == INPUT_DOWN))
        prompt->again(ui, dialog->typed.bytes);
    else if (key == INPUT_UP || key == INPUT_DOWN)
        list_move(ui_list(ui), key == INPUT_UP ? -1 : 1);
    else if (edit(&dialog->typed, key) && prompt->edited)
        prompt->edited(ui, dialog->typed.bytes);
}

void prompt_paste(struct ui *ui, int character)
{
    struct dialog *dialog = &ui->dialog;
    if (character < ' ' || character == INPUT_BACKSPACE) {
        dialog->pasted_line_end = dialog->typed.length > 0;
        return;
    }
    if (dialog->pasted_line_end)
        edit(&dialog->typed, ' ');
    dialog->pasted_line_end = false;
    prompt_input(ui, character);
}

void prompt_draw(struct ui *ui, struct rect line)
{
    const struct dialog *dialog = &ui->dialog;
    struct pen pen = pen_in(&ui->canvas, line);
    pen_format(&pen, STYLE_TITLE, " %s: ", dialog->title);
    pen.skip = text_width(&ui->canvas, dialog->typed.bytes) + 1 - pen_room(&pen);
    pen_text(&pen, dialog->typed_is_bad ? STYLE_CRITICAL : STYLE_TEXT, dialog->typed.bytes);
    pen_symbol(&pen, STYLE_SELECTED, BLANK);
    if (dialog->typed_is_bad)
        pen_text(&pen, STYLE_DIM, " no match");
    panel_note(&pen, STYLE_DIM, dialog->hint);
}
