/* A line to type, in place of the footer. */
#include "ui/widgets/dialog.h"
#include "ui/widgets/widgets.h"
#include "util/unicode.h"

#define LONGEST_TYPED 120

void prompt_open(struct dialog *dialog, const struct prompt *prompt, const char *text)
{
    dialog_open(dialog, DIALOG_PROMPT, "%s", prompt->label);
    dialog->prompt = prompt;
    buffer_add_string(&dialog->typed, text ? text : "");
}

static void finish(struct dialog *dialog, bool accepted)
{
    const struct prompt *prompt = dialog->prompt;
    char *text = xstrdup(dialog->typed.bytes);
    dialog_close(dialog);
    prompt->ended(dialog->owner, accepted ? text : NULL);
    free(text);
}

static void report_edit(struct dialog *dialog)
{
    if (dialog->prompt->edited)
        dialog->prompt->edited(dialog->owner, dialog->typed.bytes);
}

static size_t start_of_last_character(const struct buffer *typed)
{
    size_t length = typed->length;
    while (length && (typed->bytes[--length] & 0xc0) == 0x80)
        continue;
    return length;
}

void prompt_handle(struct dialog *dialog, enum action action)
{
    struct buffer *typed = &dialog->typed;
    if (action == ACTION_ACCEPT || action == ACTION_CANCEL) {
        finish(dialog, action == ACTION_ACCEPT);
    } else if (action == ACTION_SEARCH_NEXT && dialog->prompt->search_next) {
        dialog->prompt->search_next(dialog->owner, typed->bytes);
    } else if (action == ACTION_DELETE_CHARACTER || action == ACTION_CLEAR_LINE) {
        buffer_set_length(typed, action == ACTION_CLEAR_LINE ? 0 : start_of_last_character(typed));
        report_edit(dialog);
    }
}

void prompt_type(struct dialog *dialog, int character)
{
    if (!key_is_printable(character) || dialog->typed.length >= LONGEST_TYPED)
        return;
    utf8_add(&dialog->typed, (uint32_t)character);
    report_edit(dialog);
}

void prompt_paste(struct dialog *dialog, int character)
{
    if (!key_is_printable(character)) {
        dialog->pasted_line_end = dialog->typed.length > 0;
        return;
    }
    if (dialog->pasted_line_end)
        prompt_type(dialog, ' ');
    dialog->pasted_line_end = false;
    prompt_type(dialog, character);
}

static void add_hint(struct buffer *hints, struct key_name key, const char *hint)
{
    buffer_printf(hints, "%s%s %s", hints->length ? "  " : "", key.text, hint);
}

static void draw_hints(struct pen *pen, const struct keymap *keymap, const struct prompt *prompt)
{
    struct buffer hints = {0};
    buffer_add_string(&hints, prompt->example ? prompt->example : "");
    if (prompt->search_next)
        add_hint(&hints, keymap_name_in(keymap, CONTEXT_SEARCH, ACTION_SEARCH_NEXT),
                 action_specs[ACTION_SEARCH_NEXT].hint);
    if (prompt->accept_hint) {
        add_hint(&hints, keymap_name(keymap, ACTION_ACCEPT), prompt->accept_hint);
        add_hint(&hints, keymap_name(keymap, ACTION_CANCEL), prompt->cancel_hint);
    }
    panel_note(pen, STYLE_DIM, hints.bytes);
    buffer_free(&hints);
}

static void draw_with_mistake(struct pen *pen, const char *typed, const struct mistake *mistake)
{
    char part[LONGEST_TYPED + 8];
    pen_text(pen, STYLE_TEXT, FORMAT(part, "%.*s", (int)mistake->at, typed));
    pen_text(pen, STYLE_CRITICAL, FORMAT(part, "%.*s", (int)mistake->length, typed + mistake->at));
    pen_text(pen, STYLE_TEXT, typed + mistake->at + mistake->length);
    pen_symbol(pen, STYLE_SELECTED, BLANK);
    pen_format(pen, STYLE_WARNING, " %s", mistake->sentence);
}

void prompt_draw(const struct surface *surface, const struct dialog *dialog, struct rect line)
{
    struct pen pen = pen_in(surface->canvas, line);
    pen_format(&pen, STYLE_TITLE, " %s: ", dialog->title);
    pen.skip = text_width(pen.canvas, dialog->typed.bytes) + 1 - pen_room(&pen);
    if (dialog->mistake.sentence[0]) {
        draw_with_mistake(&pen, dialog->typed.bytes, &dialog->mistake);
        return;
    }
    pen_text(&pen, dialog->has_no_match ? STYLE_CRITICAL : STYLE_TEXT, dialog->typed.bytes);
    pen_symbol(&pen, STYLE_SELECTED, BLANK);
    if (dialog->has_no_match)
        pen_text(&pen, STYLE_DIM, " no match");
    draw_hints(&pen, surface->keymap, dialog->prompt);
}
