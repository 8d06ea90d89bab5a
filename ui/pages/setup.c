/* Changes settings. Each change is saved at once, and no other setting is written. */
#include "ui/pages/pages.h"
#include "ui/pages/process_views.h"
#include "util/unicode.h"

static void save(const struct ui *ui, const char *section, const char *key, const char *value)
{
    ui->setup->host.save(ui->setup->host.context, section, key, value);
}

static bool flip(struct menu_item *item)
{
    item->mark = item->mark == MARK_ON ? MARK_OFF : MARK_ON;
    return item->mark == MARK_ON;
}

static void choose_theme(void *owner, struct menu_item *chosen)
{
    struct ui *ui = owner;
    struct theme theme;
    string_vector warnings = {0};
    struct buffer problem = {0};
    if (ui->setup->host.load_theme(ui->setup->host.context, &theme, chosen->label, &warnings,
                                   &problem)) {
        vector_each(item, &ui->dialog.items)
            if (item->choose == choose_theme)
                item->mark = item == chosen ? MARK_ON : MARK_OFF;
        terminal_use_theme(&theme);
        FORMAT(ui->settings->theme, "%s", chosen->label);
        save(ui, GENERAL_SECTION, "theme", chosen->label);
    }
    if (problem.length || warnings.count)
        ui_warn(ui, "%s", problem.length ? problem.bytes : warnings.items[0]);
    buffer_free(&problem);
    strings_free(&warnings);
}

static void choose_switch(void *owner, struct menu_item *item)
{
    struct ui *ui = owner;
    if (item->number == SWITCH_ASCII && !locale_is_utf8()) {
        ui_warn(ui, "The locale is not UTF-8, so only ASCII can be drawn; try LANG=C.UTF-8");
        return;
    }
    bool on = ui->settings->switches[item->number] = flip(item);
    save(ui, GENERAL_SECTION, switch_specs[item->number].key, on ? "yes" : "no");
    if (item->number == SWITCH_MOUSE)
        terminal_use_mouse(on);
    else if (item->number == SWITCH_TREE)
        use_process_view(ui, &ui->processes, on ? AS_TREE : AS_LIST);
    else if (item->number == SWITCH_KERNEL_THREADS)
        ui->kernel_threads = on;
    ui_changed(ui);
}

static void show_new_columns(struct ui *ui)
{
    use_process_view(ui, &ui->processes, process_view_of(&ui->processes));
    if (ui_list(ui)->has_views)
        use_process_view(ui, ui_list(ui), process_view_of(ui_list(ui)));
    if (ui->setup->columns.count)
        ui_say(ui, "Saved, but --columns overrides it in this run");
}

static void choose_column(void *owner, struct menu_item *item)
{
    struct ui *ui = owner;
    const struct column *column = item->pointer;
    bool shown = flip(item);
    settings_choose_column(ui->settings, column->name, shown);
    save(ui, "columns", column->name, shown ? "show" : "hide");
    show_new_columns(ui);
}

static bool is_shown_column(const struct menu_item *item)
{
    return item->choose == choose_column && item->mark == MARK_ON;
}

/* Saves the places of the shown columns, as the menu has them. */
static void save_column_order(struct ui *ui)
{
    char number[NUMBER_SIZE];
    int place = 0;
    vector_each(item, &ui->dialog.items) {
        if (!is_shown_column(item))
            continue;
        const struct column *column = item->pointer;
        if (settings_column_place(ui->settings, column->name) == ++place)
            continue;
        settings_place_column(ui->settings, column->name, place);
        save(ui, COLUMN_ORDER_SECTION, column->name, FORMAT(number, "%d", place));
    }
}

/* Moves the selected column past the next one that is shown. */
static void move_column(void *owner, int step)
{
    struct ui *ui = owner;
    struct dialog *dialog = &ui->dialog;
    int from = dialog->selected, to = from + step;
    if (from == NO_ITEM || !is_shown_column(&dialog->items.items[from])) {
        ui_say(ui, "Select a column that is shown, to move it");
        return;
    }
    while (to >= 0 && (size_t)to < dialog->items.count &&
           !is_shown_column(&dialog->items.items[to]))
        to += step;
    if (to < 0 || (size_t)to == dialog->items.count)
        return;
    struct menu_item moved = dialog->items.items[from];
    vector_remove(&dialog->items, (size_t)from);
    vector_insert(&dialog->items, (size_t)to, moved);
    dialog->selected = to;
    save_column_order(ui);
    show_new_columns(ui);
}

static struct menu_item *add_choice(struct ui *ui, const char *label, const char *detail, bool on,
                                    choice_fn *choose)
{
    struct menu_item *item = menu_add(&ui->dialog, label, detail, choose);
    item->mark = on ? MARK_ON : MARK_OFF;
    return item;
}

void open_setup(struct ui *ui, bool selects_first)
{
    dialog_open(&ui->dialog, DIALOG_MENU, "Setup");
    ui->dialog.stays_open = true;
    ui->dialog.move_item = move_column;
    menu_guard(&ui->dialog);
    if (selects_first)
        ui->dialog.selected = 1;

    string_vector themes = {0};
    ui->setup->host.theme_names(ui->setup->host.context, &themes);
    dialog_add_heading(&ui->dialog, "Theme");
    vector_each(name, &themes)
        add_choice(ui, *name, "", equals(*name, ui->settings->theme), choose_theme);
    strings_free(&themes);

    dialog_add_heading(&ui->dialog, "Options");
    for (int i = 0; i < SWITCH_COUNT; i++)
        add_choice(ui, switch_specs[i].label, "", ui->settings->switches[i], choose_switch)
            ->number = i;

    char heading[128];
    dialog_add_heading(&ui->dialog,
                       FORMAT(heading,
                              "Process columns (%s and %s move one; a narrow screen hides some)",
                              ui_key_name(ui, ACTION_COLUMN_LEFT).text,
                              ui_key_name(ui, ACTION_COLUMN_RIGHT).text));
    field_vector fields = {0};
    order_fields(ui, schema_relation(ui->schema, "processes"), &fields);
    vector_each(field, &fields)
        if (!field_is_internal(*field))
            add_choice(ui, (*field)->column->header, (*field)->column->help,
                       column_is_chosen(ui, *field), choose_column)
                ->pointer = (*field)->column;
    vector_free(&fields);
}

static void set_interval(void *owner, struct menu_item *yes)
{
    struct ui *ui = owner;
    ui->settings->interval_ns = yes->number;
    save(ui, GENERAL_SECTION, "delay", yes->value);
}

static void interval_ended(void *owner, const char *text)
{
    struct ui *ui = owner;
    struct buffer problem = {0};
    char seconds[NUMBER_SIZE];
    int64_t interval_ns;
    if (!text || !*text)
        return;
    if (parse_interval(text, &interval_ns, &problem)) {
        format_exact(seconds, to_seconds(interval_ns), 3);
        confirmation_open(&ui->dialog, "Sample every %s s, and save that setting?", seconds);
        struct menu_item *yes = confirmation_add_answers(&ui->dialog, set_interval);
        yes->number = interval_ns;
        yes->value = xstrdup(seconds);
    } else {
        ui_warn(ui, "%s", problem.bytes);
    }
    buffer_free(&problem);
}

void open_interval_prompt(struct ui *ui)
{
    static const struct prompt prompt = {
        .label = "Seconds between samples",
        .example = "0.02 to 3600",
        .accept_hint = "done",
        .cancel_hint = "cancel",
        .ended = interval_ended,
    };
    if (ui->playback.is_replay)
        ui_say(ui, "A recording has its own interval; %s and %s set the speed",
               ui_key_name(ui, ACTION_SLOWER).text, ui_key_name(ui, ACTION_FASTER).text);
    else if (ui->setup->takes_no_requests)
        ui_say(ui, "The hwtop at the other end of the pipe sets the interval, with -d");
    else
        prompt_open(&ui->dialog, &prompt, "");
}
