/* Tags processes, so that one signal or one change reaches all of them. */
#include "ui/input/handlers.h"
#include "ui/state/tags.h"

#define LABEL_SIZE 128

bool has_tags(struct ui *ui)
{
    return ui->tags.count > 0;
}

bool can_tag(struct ui *ui)
{
    return can_signal(ui) && !ui_page(ui)->ops->is_one_process;
}

static void say_tagged(struct ui *ui)
{
    char count[NUMBER_SIZE];
    format_grouped(count, (double)ui->tags.count);
    if (!ui->tags.count)
        ui_say(ui, "No process is tagged");
    else
        ui_say(ui, "%s %s tagged; %s untags all", count,
               ui->tags.count == 1 ? "process is" : "processes are",
               ui_key_name(ui, ACTION_UNTAG_ALL).text);
}

/* Tags the processes, and frees the vector. */
static void tag_found(struct ui *ui, key_vector *found)
{
    keys_add_all(&ui->tags, found);
    if (found->count)
        say_tagged(ui);
    else
        ui_say(ui, "There is no process to tag here");
    vector_free(found);
}

void act_tag(struct ui *ui, struct command command)
{
    key_vector found = {0};
    find_selected(ui, &found);
    bool are_tagged = true;
    vector_each(key, &found)
        are_tagged &= keys_have(&ui->tags, *key);
    (are_tagged ? keys_remove_all : keys_add_all)(&ui->tags, &found);
    if (!found.count)
        ui_say(ui, "There is no process to tag here");
    else if (!ui_page(ui)->ops->is_one_process)
        run_action(ui, (struct command){ACTION_MOVE_DOWN});
    vector_free(&found);
}

void act_tag_subtree(struct ui *ui, struct command command)
{
    key_vector found = {0};
    struct row_pair process = selected_process(ui);
    if (process.now)
        find_in_subtree(ui, process.now->key, &found);
    else
        find_selected(ui, &found);
    tag_found(ui, &found);
}

void act_tag_all(struct ui *ui, struct command command)
{
    key_vector found = {0};
    find_in_list(ui, ui_list(ui), &found);
    tag_found(ui, &found);
}

void act_untag_all(struct ui *ui, struct command command)
{
    ui->tags.count = 0;
    say_tagged(ui);
}

/* An item's processes are those that it counted when the menu was opened. */
static void choose_set(void *owner, struct menu_item *item)
{
    key_vector found = {0};
    vector_resize(&found, (size_t)item->number);
    memcpy(found.items, item->value, found.count * sizeof *found.items);
    tag_found(owner, &found);
}

/* Adds an item for the processes, if there are any, and empties `found`. */
static void add_set(struct ui *ui, const char *label, const char *name, key_vector *found)
{
    char count[NUMBER_SIZE], detail[LABEL_SIZE];
    if (!found->count)
        return;
    FORMAT(detail, "%5s %s  %s", format_grouped(count, (double)found->count),
           found->count == 1 ? "process  " : "processes", name);
    struct menu_item *item = menu_add(&ui->dialog, label, detail, choose_set);
    item->number = (int64_t)found->count;
    item->value = (char *)found->items;
    *found = (key_vector){0};
}

static void add_card_sets(struct ui *ui, struct key process, key_vector *found)
{
    const struct relation *relation = schema_relation(ui->schema, "accelerator_clients");
    const struct table *clients = relation ? ui->shown->now[relation->slot] : NULL;
    uint64_t last_card = UINT64_MAX; /* a process can hold several instances of one card */
    for (size_t i = 0; i < table_size(clients); i++) {
        const struct row *row = clients->rows.items[i];
        struct shown_row client = {ui, relation, row->key, {row}};
        char index[NUMBER_SIZE], name[LABEL_SIZE];
        if (row_fetch(client, "pid").number != (double)process.id || row->key.id == last_card)
            continue;
        find_holders(ui, last_card = row->key.id, found);
        add_set(ui, "its card's holders",
                FORMAT(name, "GPU %s", row_fetch_text(index, client, "index")), found);
    }
}

static void add_process_sets(struct ui *ui, struct key key, key_vector *found)
{
    struct shown_row process = find_row(ui, "processes", key);
    char label[PAGE_LABEL_SIZE];
    find_in_subtree(ui, key, found);
    add_set(ui, "it and its descendants", process_label(label, ui, process.pair), found);

    find_in_job(ui, process.pair, found);
    struct row_pair launcher = add_launcher(ui, process.pair, found);
    if (launcher.now)
        add_set(ui, "its job, with the launcher", process_label(label, ui, launcher), found);
    else
        add_set(ui, "its job's ranks", "", found);

    const char *title = text_or(row_fetch(process, "title").text, "");
    find_in_program(ui, title, found);
    add_set(ui, "its program", title, found);

    const struct text *container = row_fetch(process, "container_path").text;
    if (container) {
        find_in_cgroup(ui, container->bytes, found);
        add_set(ui, "its container", text_or(row_fetch(process, "container").text, ""), found);
    }
    add_card_sets(ui, key, found);
}

void act_tag_menu(struct ui *ui, struct command command)
{
    struct list *list = ui_list(ui);
    struct row_pair process = selected_process(ui);
    key_vector found = {0};
    char name[PAGE_LABEL_SIZE];
    dialog_open(&ui->dialog, DIALOG_MENU, "Tag");
    if (process.now) {
        add_process_sets(ui, process.now->key, &found);
    } else {
        find_selected(ui, &found);
        add_set(ui, "the selected row", selected_set_name(name, ui), &found);
    }
    find_in_list(ui, list, &found);
    add_set(ui, list->filter.words ? "all that the filter matches" : "every row of the list",
            list->filter.words ? list->filter.words : "", &found);
    vector_free(&found);
    if (ui->dialog.items.count)
        return;
    dialog_close(&ui->dialog);
    ui_say(ui, "There is no process to tag here");
}
