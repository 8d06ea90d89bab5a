/* Searches, filters and sorts the focused list, and changes its view. */
#include "ui/input/handlers.h"
#include "ui/pages/process_views.h"

#define LONGEST_PID 7 /* digits */

static void search_from(struct ui *ui, const char *text, size_t ahead)
{
    struct list *list = ui_list(ui);
    ui->dialog.has_no_match = !list_search(list, text, list->selected + ahead, false);
}

static void search_edited(void *owner, const char *text)
{
    struct ui *ui = owner;
    search_from(ui, text, 0);
}

static void search_again(void *owner, const char *text)
{
    struct ui *ui = owner;
    search_from(ui, text, 1);
}

static void search_ended(void *owner, const char *text)
{
    struct ui *ui = owner;
    FORMAT(ui->search, "%s", text ? text : "");
}

void act_search(struct ui *ui, struct command command)
{
    static const struct prompt prompt = {
        .label = "Search",
        .accept_hint = "done",
        .cancel_hint = "cancel",
        .edited = search_edited,
        .ended = search_ended,
        .search_next = search_again,
    };
    struct list *list = ui_list(ui);
    bool backwards = command.action == ACTION_SEARCH_PREVIOUS;
    if (command.action == ACTION_SEARCH || !ui->search[0])
        prompt_open(&ui->dialog, &prompt, "");
    else if (!list_search(list, ui->search, list->selected + (backwards ? list->count - 1 : 1),
                          backwards))
        ui_say(ui, "Nothing matches '%s'", ui->search);
}

/* Selects the process with the pid typed so far, or else the first whose pid starts so. */
void act_search_pid(struct ui *ui, struct command command)
{
    struct list *list = ui_list(ui);
    const struct field *field = relation_find_field(list->relation, "pid");
    size_t length = strlen(ui->typed_pid) % LONGEST_PID, found = SIZE_MAX;
    format_into(ui->typed_pid + length, 2, "%d", command.argument);
    for (size_t line = list->count; line--;) {
        char text[NUMBER_SIZE];
        struct value pid = view_value(&list->view, line, field);
        if (pid.known && starts_with(format_fixed(text, pid.number, 0), ui->typed_pid))
            found = line;
        if (found == line && equals(text, ui->typed_pid))
            break;
    }
    if (found != SIZE_MAX)
        list_select(list, found);
    ui_say(ui, found != SIZE_MAX ? "Pid %s" : "No pid here starts with %s", ui->typed_pid);
    if (found == SIZE_MAX)
        ui->typed_pid[0] = '\0';
}

static void set_filter(void *owner, const char *text)
{
    struct ui *ui = owner;
    struct list *list = ui_list(ui);
    if (equals(text ? text : "", list->filter.words ? list->filter.words : ""))
        return;
    filter_set(&list->filter.words, text);
    list_unpin(list);
}

/* The rows of the last valid expression stay while the user types the rest of a longer one. */
static void filter_edited(void *owner, const char *text)
{
    struct ui *ui = owner;
    const struct list *list = ui_list(ui);
    struct mistake mistake;
    field_vector compared = {0};
    bool is_wrong = expression_has_mistake(text, list->relation, true, &mistake);
    ui->dialog.mistake = is_wrong ? mistake : (struct mistake){0};
    if (is_wrong)
        expression_fields(list->filter.words, list->relation, &compared);
    if (!compared.count)
        set_filter(ui, text);
    vector_free(&compared);
}

void act_filter(struct ui *ui, struct command command)
{
    static const struct prompt prompt = {
        .label = "Filter",
        .example = "words, or rss>1G and user!=root",
        .accept_hint = "keep",
        .cancel_hint = "clear",
        .edited = filter_edited,
        .ended = set_filter,
    };
    prompt_open(&ui->dialog, &prompt, ui_list(ui)->filter.words);
}

static void choose_user(void *owner, struct menu_item *item)
{
    struct ui *ui = owner;
    struct list *list = ui_list(ui);
    list->filter.by_user = item->number >= 0;
    list->filter.uid = item->number;
    FORMAT(list->user_name, "%s", item->label);
    list_unpin(list);
}

void act_user(struct ui *ui, struct command command)
{
    const struct list *list = ui_list(ui);
    const struct field *user = schema_field(ui->schema, "processes", "user");
    if (!user || !relation_find_field(list->relation, "pid")) {
        ui_say(ui, "These rows belong to no user");
        return;
    }
    struct view users = {0};
    view_build(&users, ui->shown,
               &(struct query){user->relation, &ui_page(ui)->scope, {user}, .group_by = user});
    dialog_open(&ui->dialog, DIALOG_MENU, "Show the processes of");
    menu_add(&ui->dialog, "everyone", "", choose_user)->number = -1;
    for (size_t line = 0; line < users.lines.count; line++) {
        char count[NUMBER_SIZE];
        struct value uid = view_value(&users, line, relation_field(user->relation, "uid"));
        if (!uid.known)
            continue;
        menu_add(&ui->dialog, text_or(view_value(&users, line, user).text, "-"),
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
    if (list->has_views) /* this adds the sort column, if it is not shown */
        use_process_view(ui, list, process_view_of(list));
}

void act_step_sort(struct ui *ui, struct command command)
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
        sort_by(ui, shown.items[(at + (command.action == ACTION_SORT_NEXT ? 1 : shown.count - 1)) %
                                shown.count]);
    else
        ui_say(ui, "No list with columns is shown here");
    vector_free(&shown);
}

static void choose_sort(void *owner, struct menu_item *item)
{
    struct ui *ui = owner;
    sort_by(ui, item->pointer);
}

static void add_sort_item(struct ui *ui, const struct list *list, const struct field *field)
{
    if (field == list->order.field)
        ui->dialog.selected = (int)ui->dialog.items.count;
    menu_add(&ui->dialog, field->column->header, field->column->help, choose_sort)->pointer = field;
}

void act_sort_menu(struct ui *ui, struct command command)
{
    const struct list *list = ui_list(ui);
    if (!list->relation)
        return;
    dialog_open(&ui->dialog, DIALOG_MENU, "Sort by");
    if (list->has_views && !list->group_by) {
        vector_each(field, &list->relation->fields)
            if (!field_is_internal(field))
                add_sort_item(ui, list, field);
        return;
    }
    vector_each(column, &list->columns)
        if (!column->subtree)
            add_sort_item(ui, list, column->field);
}

void act_quick_sort(struct ui *ui, struct command command)
{
    static const struct {
        enum action action;
        const char *name;
    } columns[] = {{ACTION_SORT_CPU, "cpu_percent"},         {ACTION_SORT_CPU, "busy_percent"},
                   {ACTION_SORT_MEMORY, "rss_bytes"},        {ACTION_SORT_MEMORY, "memory_bytes"},
                   {ACTION_SORT_TIME, "cpu_time_seconds"},   {ACTION_SORT_PID, "pid"},
                   {ACTION_SORT_MEMORY, "memory_used_bytes"}};
    struct list *list = ui_list(ui);
    const struct field *field = NULL;
    array_each(column, columns)
        if (column->action == command.action && relation_find_field(list->relation, column->name))
            field = relation_find_field(list->relation, column->name);
    if (field)
        sort_by(ui, field);
    else
        ui_say(ui, "This list has no such column; %s lists those that it has",
               ui_key_name(ui, ACTION_SORT_MENU).text);
}

void act_reverse_sort(struct ui *ui, struct command command)
{
    struct list *list = ui_list(ui);
    list_sort_by(list, list->order.field, !list->order.reversed);
}

bool has_views(struct ui *ui)
{
    return ui_list(ui)->has_views;
}

/* Asking for the view that is already shown returns to the plain list. */
void act_view(struct ui *ui, struct command command)
{
    struct list *list = ui_list(ui);
    if (!list->has_views) {
        ui_say(ui, "That key is for the process list, on the Overview and Processes tabs");
        return;
    }
    enum process_view current = process_view_of(list);
    enum process_view wanted = command.action == ACTION_VIEW_THREADS    ? AS_THREADS
                               : command.action == ACTION_VIEW_PROGRAMS ? BY_PROGRAM
                               : command.action == ACTION_VIEW_USERS    ? BY_USER
                                                                        : AS_TREE;
    if (command.action == ACTION_VIEW_NEXT)
        wanted = (current + 1) % PROCESS_VIEW_COUNT;
    use_process_view(ui, list, wanted == current ? AS_LIST : wanted);
}

bool is_tree(struct ui *ui)
{
    return ui_list(ui)->tree;
}

static bool require_tree(struct ui *ui)
{
    if (!is_tree(ui))
        ui_say(ui, "That key is for a tree; %s shows one on the tabs of processes and containers",
               ui_key_name(ui, ACTION_VIEW_TREE).text);
    return is_tree(ui);
}

void act_fold(struct ui *ui, struct command command)
{
    if (require_tree(ui))
        list_collapse(ui_list(ui), command.action == ACTION_COLLAPSE);
}

/* The roots stay open, as in htop, or the whole tree would be one or two rows. */
void act_fold_all(struct ui *ui, struct command command)
{
    struct list *list = ui_list(ui);
    bool expands = list->collapsed.count > 0;
    if (!require_tree(ui))
        return;
    list->collapsed.count = 0;
    for (size_t line = 0; !expands && line < list->count; line++)
        if (list->view.lines.items[line].depth == 1 && list->view.lines.items[line].count > 1)
            vector_push(&list->collapsed, view_key(&list->view, line));
    list_changed(list);
}

void act_kernel_threads(struct ui *ui, struct command command)
{
    ui->kernel_threads = !ui->kernel_threads;
    ui_say(ui, "%s",
           ui->kernel_threads ? "Kernel threads are shown"
                              : "Kernel threads are hidden unless busy");
    ui_changed(ui);
}
