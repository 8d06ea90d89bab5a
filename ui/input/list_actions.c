/* Searching, filtering, sorting and arranging the focused list. */
#include "ui/input/keymap.h"
#include "ui/pages/pages.h"
#include "ui/pages/process_views.h"

static void search_from(struct ui *ui, const char *text, size_t ahead)
{
    struct list *list = ui_list(ui);
    ui->dialog.typed_is_bad = !list_search(list, text, list->selected + ahead);
}

static void search_edited(struct ui *ui, const char *text)
{
    search_from(ui, text, 0);
}

static void search_again(struct ui *ui, const char *text)
{
    search_from(ui, text, 1);
}

static void search_ended(struct ui *ui, const char *text)
{
    FORMAT(ui->search, "%s", text ? text : "");
}

void act_search(struct ui *ui, int key)
{
    static const struct prompt prompt = {"Search", "F3 next  Enter done  Esc cancel", search_edited,
                                         search_ended, search_again};
    struct list *list = ui_list(ui);
    if (key == '/' || !ui->search[0])
        prompt_open(ui, &prompt, "");
    else if (!list_search(list, ui->search, list->selected + 1))
        ui_say(ui, "Nothing matches '%s'", ui->search);
}

static void set_filter(struct ui *ui, const char *text)
{
    struct list *list = ui_list(ui);
    if (equals(text ? text : "", list->filter.words ? list->filter.words : ""))
        return;
    filter_set(&list->filter.words, text);
    list_unpin(list);
}

void act_filter(struct ui *ui, int key)
{
    static const struct prompt prompt = {"Filter", "Enter keep  Esc clear", set_filter, set_filter};
    prompt_open(ui, &prompt, ui_list(ui)->filter.words);
}

static void choose_user(struct ui *ui, struct menu_item *item)
{
    struct list *list = ui_list(ui);
    list->filter.by_user = item->number >= 0;
    list->filter.uid = item->number;
    FORMAT(ui->user, "%s", item->label);
    list_unpin(list);
}

void act_user(struct ui *ui, int key)
{
    const struct list *list = ui_list(ui);
    const struct field *user = schema_field(ui->schema, "processes", "user");
    if (!user || !relation_field(list->relation, "pid")) {
        ui_say(ui, "These rows belong to no user");
        return;
    }
    struct view users = {0};
    view_build(&users, ui->shown,
               &(struct query){user->relation, &ui_page(ui)->scope, {user}, .group_by = user});
    dialog_open(ui, DIALOG_MENU, "Enter choose  Esc cancel", "Show the processes of");
    menu_add(ui, "everyone", "", choose_user)->number = -1;
    for (size_t line = 0; line < users.lines.count; line++) {
        char count[NUMBER_SIZE];
        struct value uid = view_value(&users, line, relation_field(user->relation, "uid"));
        if (!uid.known)
            continue;
        menu_add(ui, text_or(view_value(&users, line, user).text, "-"),
                 format_grouped(count, users.lines.items[line].count), choose_user)
            ->number = (int64_t)uid.number;
        if (list->filter.by_user && list->filter.uid == (int64_t)uid.number)
            ui->dialog.selected = (int)ui->dialog.items.count - 1;
    }
    view_free(&users);
}

static void sort_by(struct ui *ui, const struct field *field)
{
    struct list *list = ui_list(ui);
    list_sort_by(list, field, false);
    if (list->is_process_list) /* brings the column in if it is not among those chosen */
        use_process_view(ui, list, process_view_of(list));
}

void act_step_sort(struct ui *ui, int key)
{
    struct list *list = ui_list(ui);
    field_vector shown = {0};
    size_t at = 0;
    vector_each(column, &list->columns) {
        if (!column->shown || column->subtree)
            continue;
        if (column->field == list->order.field)
            at = shown.count;
        vector_push(&shown, column->field);
    }
    if (shown.count)
        sort_by(ui,
                shown.items[(at + (key == '>' || key == '.' ? 1 : shown.count - 1)) % shown.count]);
    vector_free(&shown);
}

static void choose_sort(struct ui *ui, struct menu_item *item)
{
    sort_by(ui, item->pointer);
}

static void add_sort_item(struct ui *ui, const struct list *list, const struct field *field)
{
    if (field == list->order.field)
        ui->dialog.selected = (int)ui->dialog.items.count;
    menu_add(ui, field->column->header, field->column->help, choose_sort)->pointer = field;
}

void act_sort_menu(struct ui *ui, int key)
{
    const struct list *list = ui_list(ui);
    if (!list->relation)
        return;
    dialog_open(ui, DIALOG_MENU, "Enter choose  Esc cancel", "Sort by");
    if (list->is_process_list && !list->group_by) {
        vector_each(field, &list->relation->fields)
            if (!field_is_internal(field))
                add_sort_item(ui, list, field);
        return;
    }
    vector_each(column, &list->columns)
        if (!column->subtree)
            add_sort_item(ui, list, column->field);
}

void act_quick_sort(struct ui *ui, int key)
{
    static const struct {
        int key;
        const char *name;
    } columns[] = {{'P', "cpu_percent"},
                   {'P', "busy_percent"},
                   {'M', "rss_bytes"},
                   {'M', "memory_bytes"},
                   {'T', "cpu_time_seconds"}};
    struct list *list = ui_list(ui);
    if (key == 'I')
        list_sort_by(list, list->order.field, !list->order.reversed);
    array_each(column, columns)
        if (column->key == key && relation_field(list->relation, column->name))
            sort_by(ui, relation_field(list->relation, column->name));
}

void act_arrange(struct ui *ui, int key)
{
    struct list *list = ui_list(ui);
    if (ui_page(ui)->ops == &containers_page) {
        act_next_panel(ui, key);
        return;
    }
    if (!list->is_process_list) {
        ui_say(ui, "That key is for the process list, on tabs 1 and 2");
        return;
    }
    enum process_view current = process_view_of(list);
    enum process_view wanted = key == 'H'   ? AS_THREADS
                               : key == 'p' ? BY_PROGRAM
                               : key == 'U' ? BY_USER
                                            : AS_TREE;
    if (key == 'v')
        wanted = (current + 1) % PROCESS_VIEW_COUNT;
    use_process_view(ui, list, wanted == current ? AS_LIST : wanted);
}

void act_fold(struct ui *ui, int key)
{
    if (ui_list(ui)->tree)
        list_collapse(ui_list(ui), key == '-');
}
