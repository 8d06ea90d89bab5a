#include "ui/input/keymap.h"

#include "ui/pages/pages.h"

static void act_pause(struct ui *ui, int key)
{
    ui_pause(ui, !ui->paused);
}

static bool is_present(struct ui *ui)
{
    return !shows_history(ui);
}

static bool is_rewound(struct ui *ui)
{
    return shows_history(ui) && is_live_run(ui);
}

static void act_kernel_threads(struct ui *ui, int key)
{
    ui->kernel_threads = !ui->kernel_threads;
    ui_say(ui, "%s",
           ui->kernel_threads ? "Kernel threads are shown"
                              : "Kernel threads are hidden unless busy");
    ui_changed(ui);
}

static void act_redraw(struct ui *ui, int key)
{
    terminal_resync();
}

static void act_quit(struct ui *ui, int key)
{
    ui->quit = true;
}

static bool has_panels(struct ui *ui)
{
    const struct page *page = ui_page(ui);
    int shown = 0;
    for (int i = 0; i < page->list_count; i++)
        shown += !page->lists[i]->optional || page->lists[i]->count;
    return shown > 1 && page->ops != &containers_page;
}

static bool is_process_list(struct ui *ui)
{
    return ui_list(ui)->is_process_list;
}

static bool is_tree(struct ui *ui)
{
    return ui_list(ui)->tree;
}

static void act_speed_or_fold(struct ui *ui, int key)
{
    (is_tree(ui) && !ui->playback.playing ? act_fold : act_speed)(ui, key);
}

// clang-format off
const struct binding bindings[] = {
    {"1-9, 0, Tab", {'1', '2', '3', '4', '5', '6', '7', '8', '9', '0', INPUT_TAB}, act_tab,
        "go to a tab, or to the next one", .heading = "Moving"},
    {"Shift-Tab", {INPUT_BACK_TAB}, act_tab, "go to the tab before"},
    {"Up, Down, PgUp, PgDn", {INPUT_UP, INPUT_DOWN, INPUT_PAGE_UP, INPUT_PAGE_DOWN}, act_move,
        "select a row; the selection follows it, and rows hold still while you move"},
    {"Home, End", {INPUT_HOME, INPUT_END}, act_move, "stay on whichever row is first; go to the last"},
    {"Left, Right", {INPUT_LEFT, INPUT_RIGHT}, act_sideways, "scroll a long command"},
    {"Enter", {INPUT_ENTER}, act_open, "open the selected row; on the Trace tab, time a call or zoom in on a frame", "open", can_open},
    {"Esc, Backspace", {INPUT_ESCAPE, INPUT_BACKSPACE}, act_back,
        "clear the filter, or else go back, or out of a container", "back", can_go_back},
    {"!", {'!'}, act_finding, "go to the evidence for the most serious finding", "finding", has_finding},
    {"x", {'x'}, act_trace,
        "trace the selected process or container; on the Trace tab, start or stop a trace", "trace", can_trace},
    {"C", {'C'}, act_go_to_container, "go to the selected process's container, or else its cgroup",
        "container", has_container},
    {"f", {'f'}, act_next_panel, "focus the next panel", "panel", has_panels},

    {"/, F3", {'/', INPUT_F(3)}, act_search, "search; F3 finds the next", "search",
        .heading = "Choosing rows"},
    {"\\, F4", {'\\', INPUT_F(4)}, act_filter, "filter as you type; every word must match", "filter"},
    {"u", {'u'}, act_user, "show one user's processes"},
    {"c", {'c'}, act_container_menu, "narrow every tab to one container"},
    {"< >", {'<', '>', ',', '.'}, act_step_sort, "sort by the column to the left or right", "sort"},
    {"F6, s", {INPUT_F(6), 's'}, act_sort_menu, "choose the column to sort by"},
    {"P, M, T", {'P', 'M', 'T'}, act_quick_sort, "sort by CPU, memory or CPU time"},
    {"I", {'I'}, act_quick_sort, "invert the order"},

    {"k, F9", {'k', INPUT_F(9)}, act_signal, "send a signal, after confirming", "signal", can_signal,
        .heading = "Acting on a process"},
    {"F7, F8", {INPUT_F(7), INPUT_F(8)}, act_renice, "lower or raise the nice value of every thread"},

    {"t, F5", {'t', INPUT_F(5)}, act_arrange, "tree, with subtree totals; on the Containers tab, the cgroup tree", "tree", is_process_list,
        .heading = "Views of the processes"},
    {"- +", {'-', '+', '='}, act_fold, "collapse or expand a subtree", "fold", is_tree},
    {"H", {'H'}, act_arrange, "threads"},
    {"p", {'p'}, act_arrange, "totals by program"},
    {"U", {'U'}, act_arrange, "totals by user"},
    {"v", {'v'}, act_arrange, "go through the views in turn; on the Trace tab, the totals of system calls"},
    {"K", {'K'}, act_kernel_threads, "show idle kernel threads too"},

    {"a", {'a'}, act_totals, "show totals since the start, or only the last interval", "totals", has_totals,
        .heading = "On the Trace tab"},
    {"z", {'z'}, act_totals, "start the totals afresh", "zero", has_totals},

    {"[ ]", {'[', ']'}, act_step, "go back into the rewind buffer, while sampling goes on", "rewind",
        is_present, .heading = "Time"},
    {"Space", {' '}, act_pause, "pause the screen, or go on", "pause", is_present},
    {"Space", {' '}, act_play, "in the past: play, or pause", "play", shows_history,
        .when_away = true, .of_time = true},
    {"l", {'l'}, act_live, "back to live; in a replay, follow the end", "live", is_rewound,
        .of_time = true},
    {"[ ]", {'[', ']'}, act_step, "in the past: a sample back or on", "step", shows_history,
        .when_away = true, .of_time = true},
    {"n N", {'n', 'N'}, act_event, "to the next or previous finding, or event that is more than minor", "event",
        shows_history, .of_time = true},
    {"g", {'g'}, act_go_to_time, "go to a time: 03:14, a date and time, -10m", "go to", shows_history,
        .of_time = true},
    {"{ }", {'{', '}'}, act_minute, "a minute back or on", "minute", shows_history, .of_time = true},
    {"- +", {'-', '+', '='}, act_speed_or_fold,
        "in the past: play slower or faster; a tree that is not playing folds instead", "speed",
        shows_history, .when_away = true, .of_time = true},
    {"Home, End", {INPUT_HOME, INPUT_END}, act_ends, "in the past: to the first or last sample",
        .when_away = true},
    {"r", {'r'}, act_keep, "start or stop recording", "record", is_present},
    {"w", {'w'}, act_keep, "write the rewind buffer to a file", "write", is_rewound,
        .of_time = true},

    {"d", {'d'}, act_interval, "set the interval, and save it", .heading = "General"},
    {"F2, S", {INPUT_F(2), 'S'}, act_setup, "choose columns, theme and options, and save them", "setup"},
    {"Ctrl-L", {INPUT_CONTROL('L')}, act_redraw, "draw the screen afresh"},
    {"?, h, F1", {'?', 'h', INPUT_F(1)}, act_help, "this help, with the meaning of each column",
        "help", .always_hinted = true},
    {"q, F10", {'q', INPUT_F(10)}, act_quit, "quit", "quit", .always_hinted = true},
    {0},
};
// clang-format on

static void press(struct ui *ui, int key)
{
    if (ui->dialog.kind != DIALOG_NONE) {
        (ui->dialog.kind == DIALOG_PROMPT ? prompt_input : dialog_input)(ui, key);
        return;
    }
    if (ui->playback.steps && key != '[' && key != ']')
        playback_advance(ui);
    struct page *page = ui_page(ui);
    if (page->ops->take_key && page->ops->take_key(ui, page, key))
        return;
    const struct binding *chosen = NULL;
    for (const struct binding *binding = bindings; binding->label; binding++)
        array_each(bound, binding->keys)
            if (*bound == key && (binding->when_away ? shows_history(ui) : !chosen))
                chosen = binding;
    if (chosen)
        chosen->act(ui, key);
}

static struct list *focus_on(struct ui *ui, const struct list *list)
{
    struct page *page = ui_page(ui);
    for (int i = 0; i < page->list_count; i++)
        if (page->lists[i] == list)
            page->focus = i;
    return ui_list(ui);
}

static void click(struct ui *ui, struct hotspot spot)
{
    bool was_focused = spot.list == ui_list(ui);
    struct list *list = focus_on(ui, spot.list);
    if (spot.kind == HOT_KEY && spot.key) {
        press(ui, spot.key);
    } else if (spot.kind == HOT_TIME && ui->dialog.kind == DIALOG_NONE) {
        click_timeline(ui, spot.line);
    } else if (spot.kind == HOT_FRAME && ui->dialog.kind == DIALOG_NONE) {
        click_frame(ui, spot.line);
    } else if (spot.kind == HOT_MENU_ITEM && ui->dialog.kind == DIALOG_MENU) {
        menu_click(ui, (int)spot.line);
    } else if (spot.kind == HOT_HEADER && spot.field->relation == list->relation) {
        list_sort_by(list, spot.field, spot.field == list->order.field && !list->order.reversed);
    } else if (spot.kind == HOT_ROW && was_focused && list->pinned && spot.line == list->selected) {
        press(ui, INPUT_ENTER);
    } else if (spot.kind == HOT_ROW) {
        list_select(list, spot.line);
    }
}

static void use_mouse(struct ui *ui, struct input input)
{
    struct hotspot spot = {.kind = HOT_KEY};
    vector_each(candidate, &ui->hotspots)
        if (rect_contains(candidate->rect, input.x, input.y))
            spot = *candidate;
    if (input.key == INPUT_CLICK && ui->dialog.kind != DIALOG_PROMPT)
        click(ui, spot);
    else if (input.key != INPUT_CLICK && ui->dialog.kind == DIALOG_NONE && spot.kind != HOT_FRAME)
        list_move(focus_on(ui, spot.list), input.key == INPUT_WHEEL_UP ? -3 : 3);
    else
        press(ui, input.key);
}

bool ui_input(struct ui *ui, struct input input)
{
    if (!input.key)
        return true;
    ui->message[0] = '\0';
    if (input.pasted && ui->dialog.kind == DIALOG_PROMPT)
        prompt_paste(ui, input.key);
    else if (input.pasted)
        ui_say(ui, "Pasted text was ignored. To search for it, press / and paste again.");
    else if (input.key == INPUT_CLICK || input.key == INPUT_WHEEL_UP ||
             input.key == INPUT_WHEEL_DOWN)
        use_mouse(ui, input);
    else
        press(ui, input.key);
    return !ui->quit;
}
