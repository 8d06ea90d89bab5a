/* The footer: hints for the keys that are useful now, or the prompt. A message goes above it. */
#include "ui/input/handlers.h"
#include "ui/layout.h"
#include "ui/widgets/widgets.h"

#define HINT_GAP 2
#define HINT_KEYS_SIZE (2 * sizeof(struct key_name))

struct hint {
    enum action action;    /* gives the first key and the text, and runs on a click */
    enum action opposite;  /* gives a second key, as in "< > sort"; may be ACTION_NONE */
    ui_predicate *applies; /* NULL if the hint always applies */
};

/* Where Enter opens an incident, its hint comes first. */
static bool has_incident(struct ui *ui)
{
    return ui->periods.visited || is_on_summary(ui);
}

static bool can_open_row(struct ui *ui)
{
    return !has_incident(ui) && can_open(ui);
}

static bool can_go_back_in_page(struct ui *ui)
{
    return can_go_back(ui) && !back_goes_live(ui);
}

static bool has_plain_list(struct ui *ui)
{
    return !ui_page(ui)->ops->has_own_order;
}

static bool has_no_key_to_step_sort(struct ui *ui)
{
    return has_plain_list(ui) && !keymap_key(ui->keymap, ACTION_SORT_PREVIOUS, 0);
}

static bool can_signal_tags(struct ui *ui)
{
    return has_tags(ui) && can_signal(ui);
}

static bool can_signal_row(struct ui *ui)
{
    return !has_tags(ui) && can_signal(ui);
}

/* From left to right. A hint that does not fit is left out. */
static const struct hint hints[] = {
    {ACTION_SIGNAL, .applies = can_signal_tags},
    {ACTION_UNTAG_ALL, .applies = has_tags},
    {ACTION_OPEN, .applies = has_incident},
    {ACTION_MARK, .applies = is_on_summary},
    {ACTION_PLAY, .applies = shows_history},
    {ACTION_GO_LIVE, .applies = is_rewound},
    {ACTION_STEP_BACK, ACTION_STEP_FORWARD, shows_history},
    {ACTION_NEXT_EVENT, ACTION_PREVIOUS_EVENT, shows_history},
    {ACTION_GO_TO_TIME, .applies = shows_history},
    {ACTION_ZOOM_OUT, ACTION_ZOOM_IN, is_past_off_summary},
    {ACTION_MINUTE_BACK, ACTION_MINUTE_FORWARD, shows_history},
    {ACTION_SLOWER, ACTION_FASTER, shows_history},
    {ACTION_WRITE_REWIND, .applies = is_rewound},
    {ACTION_OPEN, .applies = can_open_row},
    {ACTION_BACK, .applies = can_go_back_in_page},
    {ACTION_TERMINATE, .applies = can_end_many},
    {ACTION_OPEN_FINDING, .applies = has_finding},
    {ACTION_JOB, .applies = has_job},
    {ACTION_TRACE, .applies = can_trace},
    {ACTION_STACKS, .applies = has_stacks},
    {ACTION_SHOW_ENVIRONMENT, .applies = can_show_environment},
    {ACTION_OPEN_CONTAINER, .applies = has_container},
    {ACTION_NEXT_PANEL, .applies = has_panels},
    {ACTION_MARK, .applies = is_past_off_summary},
    {ACTION_TIMELINE_LOAD, .applies = is_past_off_summary},
    {ACTION_SEARCH, .applies = has_plain_list},
    {ACTION_FILTER},
    {ACTION_SORT_PREVIOUS, ACTION_SORT_NEXT, has_plain_list},
    {ACTION_SORT_MENU, .applies = has_no_key_to_step_sort},
    {ACTION_SIGNAL, .applies = can_signal_row},
    {ACTION_VIEW_TREE, .applies = has_views},
    {ACTION_COLLAPSE, ACTION_EXPAND, is_tree},
    {ACTION_TAG, .applies = can_tag},
    {ACTION_TOGGLE_TOTALS, .applies = has_totals},
    {ACTION_RESET_TOTALS, .applies = has_totals},
    {ACTION_REWIND, ACTION_STEP_FORWARD, is_live},
    {ACTION_PAUSE, .applies = is_live},
    {ACTION_ZOOM_OUT, ACTION_ZOOM_IN, is_live},
    {ACTION_RECORD, .applies = is_live},
    {ACTION_SETUP},
};

/* These come last, and the other hints leave room for them. */
static const struct hint essential_hints[] = {{ACTION_HELP}, {ACTION_QUIT}};

/* Writes the hint's keys. Returns the width of the whole hint, or 0 if its action has no key. */
static int measure_hint(const struct ui *ui, const struct hint *hint, char keys[HINT_KEYS_SIZE])
{
    int key = keymap_key(ui->keymap, hint->action, 0);
    if (!key)
        return 0;
    int second = hint->opposite ? keymap_key(ui->keymap, hint->opposite, 0) : 0;
    char *end = stpcpy(keys, key_name(key).text);
    if (second)
        stpcpy(stpcpy(end, " "), key_name(second).text);
    return text_width(&ui->canvas, keys) + 1 + (int)strlen(action_specs[hint->action].hint);
}

static void draw_hint(struct ui *ui, struct pen *pen, const struct hint *hint, int reserved)
{
    char keys[HINT_KEYS_SIZE];
    if (pen_room(pen) <= reserved || !page_takes(ui, hint->action) ||
        (hint->applies && !hint->applies(ui)))
        return;
    int width = measure_hint(ui, hint, keys);
    if (!width || width + reserved > pen_room(pen))
        return;
    ui_action_hotspot(ui, (struct rect){pen->x, pen->y, width, 1}, hint->action);
    pen_text(pen, STYLE_ACCENT, keys);
    pen->x++;
    pen_text(pen, STYLE_DIM, action_specs[hint->action].hint);
    pen->x += HINT_GAP;
}

static void draw_hints(struct ui *ui, struct rect rect)
{
    char keys[HINT_KEYS_SIZE];
    struct pen pen = pen_in(&ui->canvas, rect);
    int reserved = 0;
    pen.x++;
    if (has_tags(ui)) { /* on every page, because tags take over the keys that act */
        pen_format(&pen, STYLE_WARNING, "%zu tagged", ui->tags.count);
        pen.x += HINT_GAP;
    }
    array_each(hint, essential_hints)
        reserved += measure_hint(ui, hint, keys) + HINT_GAP;
    array_each(hint, hints)
        draw_hint(ui, &pen, hint, reserved);
    array_each(hint, essential_hints) {
        reserved -= measure_hint(ui, hint, keys) + HINT_GAP;
        draw_hint(ui, &pen, hint, reserved);
    }
}

static void draw_message(struct ui *ui, struct rect *rect)
{
    const int indent = 3;
    int lines =
        paragraph_lines(&ui->canvas, ui->message, rect->width - indent, MIN(3, rect->height / 3));
    struct rect area = cut_bottom(rect, lines);
    if (lines && ui->message_style == STYLE_WARNING)
        canvas_put(&ui->canvas, area.x + 1, area.y, SYMBOL('!', '!'), STYLE_WARNING);
    draw_paragraph(&ui->canvas, &area, ui->message_style, ui->message, indent, lines);
}

void draw_footer(struct ui *ui, struct rect *rect)
{
    struct surface surface = ui_surface(ui);
    bool prompting = ui->dialog.kind == DIALOG_PROMPT;
    struct rect last = cut_bottom(rect, rect->height >= 6 || prompting);
    if (prompting)
        prompt_draw(&surface, &ui->dialog, last);
    else if (ui->dialog.kind == DIALOG_NONE)
        draw_hints(ui, last);
    if (ui->message[0] && monotonic_ns() < ui->message_until_ns)
        draw_message(ui, rect);
}
