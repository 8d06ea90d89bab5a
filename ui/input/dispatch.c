/* Turns keys and clicks into actions, and runs them. No code after this file sees a key. */
#include "ui/input/handlers.h"
#include "ui/pages/pages.h"

#define WHEEL_LINES 3
#define MOST_CONTEXTS 4

static void act_set_interval(struct ui *ui, struct command command)
{
    open_interval_prompt(ui);
}

static void act_setup(struct ui *ui, struct command command)
{
    open_setup(ui, !command.from_text);
}

static void act_redraw(struct ui *ui, struct command command)
{
    terminal_resync();
}

static void act_help(struct ui *ui, struct command command)
{
    open_help(ui);
}

static void act_quit(struct ui *ui, struct command command)
{
    ui->quit = true;
}

action_handler *handler_of(enum action action)
{
    static action_handler *const handlers[ACTION_COUNT] = {
        [ACTION_GO_TO_TAB] = act_go_to_tab,
        [ACTION_NEXT_TAB] = act_step_tab,
        [ACTION_PREVIOUS_TAB] = act_step_tab,
        [ACTION_TAB_MENU] = act_tab_menu,
        [ACTION_MOVE_UP] = act_move,
        [ACTION_MOVE_DOWN] = act_move,
        [ACTION_PAGE_UP] = act_move,
        [ACTION_PAGE_DOWN] = act_move,
        [ACTION_FIRST_ROW] = act_move,
        [ACTION_LAST_ROW] = act_move,
        [ACTION_FOLLOW] = act_follow,
        [ACTION_MOVE_LEFT] = act_sideways,
        [ACTION_MOVE_RIGHT] = act_sideways,
        [ACTION_OPEN] = act_open,
        [ACTION_BACK] = act_back,
        [ACTION_OPEN_FINDING] = act_open_finding,
        [ACTION_OPEN_CONTAINER] = act_go_to_container,
        [ACTION_NEXT_PANEL] = act_next_panel,
        [ACTION_SEARCH] = act_search,
        [ACTION_SEARCH_NEXT] = act_search,
        [ACTION_SEARCH_PREVIOUS] = act_search,
        [ACTION_SEARCH_PID] = act_search_pid,
        [ACTION_FILTER] = act_filter,
        [ACTION_CHOOSE_USER] = act_user,
        [ACTION_CHOOSE_CONTAINER] = act_container_menu,
        [ACTION_SORT_PREVIOUS] = act_step_sort,
        [ACTION_SORT_NEXT] = act_step_sort,
        [ACTION_SORT_MENU] = act_sort_menu,
        [ACTION_SORT_CPU] = act_quick_sort,
        [ACTION_SORT_MEMORY] = act_quick_sort,
        [ACTION_SORT_TIME] = act_quick_sort,
        [ACTION_SORT_PID] = act_quick_sort,
        [ACTION_SORT_REVERSE] = act_reverse_sort,
        [ACTION_TAG] = act_tag,
        [ACTION_TAG_SUBTREE] = act_tag_subtree,
        [ACTION_TAG_ALL] = act_tag_all,
        [ACTION_TAG_MENU] = act_tag_menu,
        [ACTION_UNTAG_ALL] = act_untag_all,
        [ACTION_SIGNAL] = act_signal,
        [ACTION_TERMINATE] = act_terminate,
        [ACTION_NICE_LOWER] = act_step_nice,
        [ACTION_NICE_RAISE] = act_step_nice,
        [ACTION_RENICE] = act_renice,
        [ACTION_AFFINITY] = act_affinity,
        [ACTION_IO_PRIORITY] = act_io_priority,
        [ACTION_OPEN_FILES] = act_open_files,
        [ACTION_SHOW_ENVIRONMENT] = act_environment,
        [ACTION_VIEW_TREE] = act_view,
        [ACTION_COLLAPSE] = act_fold,
        [ACTION_EXPAND] = act_fold,
        [ACTION_FOLD_ALL] = act_fold_all,
        [ACTION_VIEW_THREADS] = act_view,
        [ACTION_VIEW_PROGRAMS] = act_view,
        [ACTION_VIEW_USERS] = act_view,
        [ACTION_VIEW_NEXT] = act_view,
        [ACTION_KERNEL_THREADS] = act_kernel_threads,
        [ACTION_TRACE] = act_trace,
        [ACTION_STACKS] = act_stacks,
        [ACTION_JOB] = act_job,
        [ACTION_TOGGLE_TOTALS] = act_toggle_totals,
        [ACTION_RESET_TOTALS] = act_reset_totals,
        [ACTION_PAUSE] = act_pause,
        [ACTION_REWIND] = act_step,
        [ACTION_RECORD] = act_record,
        [ACTION_WRITE_REWIND] = act_write_rewind,
        [ACTION_PLAY] = act_play,
        [ACTION_GO_LIVE] = act_live,
        [ACTION_STEP_BACK] = act_step,
        [ACTION_STEP_FORWARD] = act_step,
        [ACTION_NEXT_EVENT] = act_incident,
        [ACTION_PREVIOUS_EVENT] = act_incident,
        [ACTION_MARK] = act_mark,
        [ACTION_TIMELINE_LOAD] = act_timeline_load,
        [ACTION_ZOOM_OUT] = act_zoom,
        [ACTION_ZOOM_IN] = act_zoom,
        [ACTION_GO_TO_TIME] = act_go_to_time,
        [ACTION_MINUTE_BACK] = act_minute,
        [ACTION_MINUTE_FORWARD] = act_minute,
        [ACTION_SLOWER] = act_speed,
        [ACTION_FASTER] = act_speed,
        [ACTION_FIRST_SAMPLE] = act_first_sample,
        [ACTION_LAST_SAMPLE] = act_last_sample,
        [ACTION_SET_INTERVAL] = act_set_interval,
        [ACTION_SETUP] = act_setup,
        [ACTION_REDRAW] = act_redraw,
        [ACTION_HELP] = act_help,
        [ACTION_QUIT] = act_quit,
    };
    return handlers[action];
}

/* Lists the contexts that apply now, in the order to search them. Returns how many there are. */
static int active_contexts(struct ui *ui, enum key_context contexts[MOST_CONTEXTS])
{
    const struct dialog *dialog = &ui->dialog;
    int count = 0;
    switch (dialog->kind) {
    case DIALOG_NONE:
        if (shows_history(ui))
            contexts[count++] = CONTEXT_HISTORY;
        if (ui_page(ui)->ops->key_context != CONTEXT_GLOBAL)
            contexts[count++] = ui_page(ui)->ops->key_context;
        contexts[count++] = CONTEXT_LIST;
        contexts[count++] = CONTEXT_GLOBAL;
        break;
    case DIALOG_MENU:
        if (dialog->guard == GUARD_CONFIRMATION)
            contexts[count++] = CONTEXT_CONFIRMATION;
        contexts[count++] = CONTEXT_MENU;
        break;
    case DIALOG_PAGER:
        contexts[count++] = CONTEXT_PAGER;
        break;
    case DIALOG_PROMPT:
        if (dialog->prompt->search_next)
            contexts[count++] = CONTEXT_SEARCH;
        contexts[count++] = CONTEXT_PROMPT;
        break;
    }
    return count;
}

/* In a paused tree, a key for the speed takes its meaning from a later context, if it has one. */
static bool has_low_priority(struct ui *ui, enum action action)
{
    return (action == ACTION_SLOWER || action == ACTION_FASTER) && is_tree(ui) &&
           !ui->playback.playing;
}

static struct command command_of_key(struct ui *ui, int key)
{
    enum key_context contexts[MOST_CONTEXTS];
    struct command command = {ACTION_NONE, .from_text = key_is_text(key)};
    for (int i = 0, count = active_contexts(ui, contexts); i < count; i++) {
        const struct binding *binding = keymap_find(ui->keymap, contexts[i], key);
        if (!binding)
            continue;
        command.action = binding->action;
        command.argument = binding->argument;
        if (!has_low_priority(ui, binding->action))
            break;
    }
    return command;
}

static bool run_in_page(struct ui *ui, enum action action)
{
    struct page *page = ui_page(ui);
    return page->ops->handle && page->ops->handle(ui, page, action);
}

static void run_in_prompt(struct ui *ui, enum action action)
{
    if (action == ACTION_MOVE_UP || action == ACTION_MOVE_DOWN)
        list_move(ui_list(ui), action == ACTION_MOVE_UP ? -1 : 1);
    else
        prompt_handle(&ui->dialog, action);
}

static void run_in_menu(struct ui *ui, struct command command)
{
    if (dialog_handle(&ui->dialog, command))
        return;
    ui_say(ui,
           "Select with %s and %s, then press %s. Letters do not choose here, "
           "because pasted text could contain them.",
           keymap_name_in(ui->keymap, CONTEXT_MENU, ACTION_MOVE_UP).text,
           keymap_name_in(ui->keymap, CONTEXT_MENU, ACTION_MOVE_DOWN).text,
           ui_key_name(ui, ACTION_CHOOSE).text);
}

void run_action(struct ui *ui, struct command command)
{
    action_handler *handler = handler_of(command.action);
    if (handler && !page_takes(ui, command.action))
        ui_say(ui, "This key works inside a host; %s opens the selected one",
               ui_key_name(ui, ACTION_OPEN).text);
    else if (handler && !run_in_page(ui, command.action))
        handler(ui, command);
}

static void run(struct ui *ui, struct command command)
{
    action_handler *handler = handler_of(command.action);
    if (ui->dialog.kind == DIALOG_PROMPT)
        run_in_prompt(ui, command.action);
    else if (ui->dialog.kind != DIALOG_NONE)
        run_in_menu(ui, command);
    else if (command.action == ACTION_OPEN && ui->periods.visited)
        open_incident(ui, ui->periods.visited);
    else
        run_action(ui, command);
    if (command.action != ACTION_SEARCH_PID)
        ui->typed_pid[0] = '\0';
    if (handler != act_incident)
        forget_incident(&ui->periods);
}

/* Steps wait for the next drawing, but any other action must act on the sample that they reach. */
static void finish_steps_before(struct ui *ui, enum action action)
{
    if (ui->playback.steps && handler_of(action) != act_step)
        playback_advance(ui);
}

static void press(struct ui *ui, int key)
{
    finish_steps_before(ui, command_of_key(ui, key).action);
    /* The steps may have entered or left the history, which changes what a key means. */
    struct command command = command_of_key(ui, key);
    if (ui->dialog.kind == DIALOG_PROMPT && command.action == ACTION_NONE)
        prompt_type(&ui->dialog, key);
    else if (ui->dialog.kind == DIALOG_NONE && command.action == ACTION_NONE)
        ui_say(ui, "%s does nothing here; %s lists the keys", key_name(key).text,
               ui_key_name(ui, ACTION_HELP).text);
    else
        run(ui, command);
}

static struct hotspot hotspot_at(const struct ui *ui, int x, int y)
{
    struct hotspot found = {.kind = HOT_NOTHING};
    vector_each(hotspot, &ui->hotspots)
        if (rect_contains(hotspot->rect, x, y))
            found = *hotspot;
    return found;
}

static struct list *focus_on(struct ui *ui, const struct list *list)
{
    struct page *page = ui_page(ui);
    for (int i = 0; i < page->list_count; i++)
        if (page->lists[i] == list)
            page->focus = i;
    return ui_list(ui);
}

static void run_clicked(struct ui *ui, struct command command)
{
    finish_steps_before(ui, command.action);
    run(ui, command);
}

static void click(struct ui *ui, struct hotspot spot)
{
    bool was_focused = spot.list == ui_list(ui);
    struct list *list = focus_on(ui, spot.list);
    if (spot.kind != HOT_ACTION)
        forget_incident(&ui->periods);
    ui_page(ui)->focus_is_chosen |= spot.list != NULL;
    if (spot.kind == HOT_ACTION)
        run_clicked(ui, spot.command);
    else if (spot.kind == HOT_TIME)
        click_timeline(ui, spot.line);
    else if (spot.kind == HOT_FRAME)
        ui_page(ui)->ops->click(ui, ui_page(ui), spot.line);
    else if (spot.kind == HOT_MENU_ITEM)
        menu_click(&ui->dialog, (int)spot.line);
    else if (spot.kind == HOT_HEADER && spot.field->relation == list->relation)
        list_sort_by(list, spot.field, spot.field == list->order.field && !list->order.reversed);
    else if (spot.kind == HOT_ROW && was_focused && list->pinned && spot.line == list->selected)
        run_clicked(ui, (struct command){ACTION_OPEN});
    else if (spot.kind == HOT_ROW)
        list_select(list, spot.line);
}

static void turn_wheel(struct ui *ui, struct hotspot spot, bool up)
{
    int lines = up ? -WHEEL_LINES : WHEEL_LINES;
    forget_incident(&ui->periods);
    if (ui->dialog.kind != DIALOG_NONE)
        dialog_scroll(&ui->dialog, lines);
    else if (spot.kind == HOT_FRAME)
        run_in_page(ui, up ? ACTION_MOVE_UP : ACTION_MOVE_DOWN);
    else
        list_move(focus_on(ui, spot.list), lines);
}

/* Another view can have another order, which the user has not chosen. */
static bool has_new_order(const struct list *before, const struct list *now)
{
    return before->title == now->title && (before->order.field != now->order.field ||
                                           before->order.reversed != now->order.reversed);
}

bool ui_input(struct ui *ui, struct input input)
{
    if (!input.key)
        return true;
    unsigned dialog_serial = ui->dialog.serial;
    bool in_prompt = ui->dialog.kind == DIALOG_PROMPT;
    struct list before = ui->processes; /* only to compare its order and its view */
    saved_sort_note_input(&ui->saved_sort, input);
    if (!shows_history(ui) && !ui->playback.steps)
        ui->playback.live_depth = navigation_depth(ui);
    ui->message[0] = '\0';
    if (input.pasted && in_prompt)
        prompt_paste(&ui->dialog, input.key);
    else if (input.pasted)
        ui_say(ui, "Pasted text was ignored. To search for it, press %s and paste again.",
               ui_key_name(ui, ACTION_SEARCH).text);
    else if (input.key == INPUT_WHEEL_UP || input.key == INPUT_WHEEL_DOWN)
        turn_wheel(ui, hotspot_at(ui, input.x, input.y), input.key == INPUT_WHEEL_UP);
    else if (input.key != INPUT_CLICK)
        press(ui, input.key);
    else if (!in_prompt)
        click(ui, hotspot_at(ui, input.x, input.y));
    if (has_new_order(&before, &ui->processes))
        saved_sort_note_change(&ui->saved_sort, ui->processes.order);
    /* A click that comes before the next drawing must not hit an item of the previous dialog. */
    if (ui->dialog.serial != dialog_serial)
        ui->hotspots.count = 0;
    return !ui->quit;
}
