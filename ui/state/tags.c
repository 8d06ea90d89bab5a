#include "ui/state/tags.h"

#include "ui/state/shown_row.h"
#include "ui/state/ui_state.h"
#include "util/path.h"

bool keys_have(const key_vector *keys, struct key key)
{
    return vector_search(keys, &key, compare_keys) != NULL;
}

static void sort_keys(key_vector *keys)
{
    size_t kept = 0;
    vector_sort(keys, compare_keys);
    vector_each(key, keys)
        if (!kept || !key_equal(*key, keys->items[kept - 1]))
            keys->items[kept++] = *key;
    keys->count = kept;
}

void keys_add_all(key_vector *keys, const key_vector *more)
{
    vector_each(key, more)
        vector_push(keys, *key);
    sort_keys(keys);
}

void keys_remove_all(key_vector *keys, const key_vector *unwanted)
{
    size_t kept = 0;
    vector_each(key, keys)
        if (!keys_have(unwanted, *key))
            keys->items[kept++] = *key;
    keys->count = kept;
}

void tags_drop_ended(struct ui *ui)
{
    size_t kept = 0;
    vector_each(key, &ui->tags)
        if (table_find(snapshot_table(ui->live, "processes"), *key))
            ui->tags.items[kept++] = *key;
    ui->tags.count = kept;
}

/* One search through processes. */
struct search {
    struct ui *ui;
    const struct relation *processes;
    const struct field *state;
    struct filter filter;
    struct compiled_filter compiled;
    key_vector *found;
    bool wants_one_tag; /* only a tagged process is wanted, and one is enough */
};

/* `cgroup` may be NULL. A search never leaves the container that the user has opened. */
static void begin_search(struct search *search, const char *cgroup)
{
    const char *opened = drilldown_path(search->ui);
    if (opened && (!cgroup || path_within(opened, cgroup)))
        cgroup = opened;
    search->processes = schema_relation(search->ui->schema, "processes");
    search->state = relation_field(search->processes, "state");
    filter_copy(&search->filter, search->ui->setup->filter);
    filter_set(&search->filter.within, cgroup);
    filter_compile(&search->compiled, &search->filter, search->ui->shown, search->processes);
}

static void end_search(struct search *search)
{
    compiled_filter_free(&search->compiled);
    filter_free(&search->filter);
    sort_keys(search->found);
}

static void offer(struct search *search, struct row_pair process)
{
    const struct ui *ui = search->ui;
    if (!process.now || (search->wants_one_tag &&
                         (search->found->count || !keys_have(&ui->tags, process.now->key))))
        return;
    int pid = (int)process.now->key.id;
    const char *state = text_or(field_value(ui->shown, search->state, process).text, "?");
    if (pid != 1 && pid != ui->setup->own_pid && state[0] != 'X' && state[0] != 'Z' &&
        field_value(ui->shown, relation_field(search->processes, "kernel_thread"), process)
                .number == 0 &&
        filter_keeps_owner(&search->compiled, process))
        vector_push(search->found, process.now->key);
}

/* With a `title`, only the processes that have it. */
static void offer_all(struct search *search, const char *title)
{
    struct ui *ui = search->ui;
    const struct table *table = ui->shown->now[search->processes->slot];
    const struct field *field = relation_field(search->processes, "title");
    size_t count = search->wants_one_tag ? ui->tags.count : table_size(table);
    for (size_t i = 0; i < count && !(search->wants_one_tag && search->found->count); i++) {
        struct row_pair process =
            row_pair_find(ui->shown, search->processes->slot,
                          search->wants_one_tag ? ui->tags.items[i] : table->rows.items[i]->key);
        if (!title || equals(text_or(field_value(ui->shown, field, process).text, ""), title))
            offer(search, process);
    }
}

static void offer_holders(struct search *search, uint64_t card)
{
    const struct snapshot *shown = search->ui->shown;
    const struct field *pid = schema_field(shown->schema, "accelerator_clients", "pid");
    const struct table *clients = pid ? shown->now[pid->slot] : NULL;
    for (size_t i = table_lower_bound(clients, (struct key){card});
         i < table_size(clients) && clients->rows.items[i]->key.id == card; i++) {
        struct value holder = field_value(shown, pid, (struct row_pair){clients->rows.items[i]});
        if (holder.known)
            offer(search,
                  row_pair_find_id(shown, search->processes->slot, (uint64_t)to_int(holder)));
    }
}

static bool is_table(const struct list *list, const char *name)
{
    return list->relation && !list->source && equals(list->relation->spec->name, name);
}

bool lists_sets(const struct list *list)
{
    return is_table(list, "cgroups") || is_table(list, "accelerators") ||
           (is_table(list, "processes") && list->group_by);
}

static void search_set(struct search *search, const struct list *list, size_t line)
{
    const struct line *members = &list->view.lines.items[line];
    bool is_cgroup = is_table(list, "cgroups");
    const struct text *path =
        is_cgroup ? view_value(&list->view, line, relation_field(list->relation, "path")).text
                  : NULL;
    begin_search(search, text_or(path, NULL));
    if (path)
        offer_all(search, NULL);
    else if (list->group_by)
        for (size_t i = 0; i < members->count; i++)
            offer(search, list->view.rows.items[members->first + i]);
    else if (!is_cgroup)
        offer_holders(search, view_key(&list->view, line).id);
    end_search(search);
}

void find_in_line(struct ui *ui, const struct list *list, size_t line, key_vector *found)
{
    if (line >= list->count)
        return;
    if (lists_sets(list))
        search_set(&(struct search){ui, .found = found}, list, line);
    else if (process_of_line(ui, list, line).now)
        vector_push(found, process_of_line(ui, list, line).now->key);
    sort_keys(found);
}

void find_in_list(struct ui *ui, const struct list *list, key_vector *found)
{
    struct search search = {ui, .found = found};
    begin_search(&search, NULL);
    for (size_t line = 0; line < list->count; line++) {
        const struct line *rows = &list->view.lines.items[line];
        if (is_table(list, "processes")) /* a group or a collapsed subtree has many rows */
            for (size_t i = 0; i < (rows->summed ? rows->count : 1); i++)
                offer(&search, list->view.rows.items[rows->first + i]);
        else if (!lists_sets(list))
            offer(&search, process_of_line(ui, list, line));
        else if (rows->depth == 0) /* a cgroup's processes include those of its children */
            find_in_line(ui, list, line, found);
    }
    end_search(&search);
}

static void find_in_subtrees(struct ui *ui, const key_vector *roots, key_vector *found)
{
    struct search search = {ui, .found = found};
    struct view tree = {0};
    begin_search(&search, NULL);
    const struct field *by_pid = relation_field(search.processes, "pid");
    view_build(&tree, ui->shown,
               &(struct query){search.processes, .order = {by_pid}, .tree = true});
    vector_each(line, &tree.lines)
        if (keys_have(roots, tree.rows.items[line->first].now->key))
            for (size_t i = 0; i < line->count; i++)
                offer(&search, tree.rows.items[line->first + i]);
    view_free(&tree);
    end_search(&search);
}

void find_in_subtree(struct ui *ui, struct key root, key_vector *found)
{
    find_in_subtrees(ui, &(key_vector){&root, 1}, found);
}

static bool have_same(const struct ui *ui, const char *column, struct row_pair one,
                      struct row_pair other)
{
    const struct field *field = schema_field(ui->schema, "processes", column);
    struct value a = field_value(ui->shown, field, one), b = field_value(ui->shown, field, other);
    return a.known && b.known && a.number == b.number && text_equal(a.text, b.text);
}

void find_in_job(struct ui *ui, struct row_pair member, key_vector *found)
{
    key_vector ranks = {0};
    vector_each(row, &snapshot_table(ui->shown, "processes")->rows) {
        struct row_pair other = {*row};
        if (have_same(ui, "launcher_pid", member, other) &&
            have_same(ui, "launch", member, other) && have_same(ui, "uid", member, other))
            vector_push(&ranks, (*row)->key);
    }
    find_in_subtrees(ui, &ranks, found);
    vector_free(&ranks);
}

/*
 * The parent of the ranks is not always their launcher. It can be a user's shell, a daemon, the
 * init that has adopted them, or by now another process with the same pid.
 */
struct row_pair add_launcher(struct ui *ui, struct row_pair member, key_vector *job)
{
    const struct relation *processes = schema_relation(ui->schema, "processes");
    struct value pid = field_value(ui->shown, relation_field(processes, "launcher_pid"), member);
    struct row_pair parent = row_pair_find_id(ui->shown, processes->slot, (uint64_t)to_int(pid));
    if (!job->count || !parent.now || !have_same(ui, "uid", member, parent))
        return (struct row_pair){0};
    key_vector family = {0};
    find_in_subtree(ui, parent.now->key, &family);
    bool has_whole_job = family.count == job->count + 1;
    keys_remove_all(&family, job);
    bool is_launcher =
        has_whole_job && family.count == 1 && key_equal(family.items[0], parent.now->key);
    if (is_launcher)
        keys_add_all(job, &family);
    vector_free(&family);
    return is_launcher ? parent : (struct row_pair){0};
}

void find_in_program(struct ui *ui, const char *title, key_vector *found)
{
    struct search search = {ui, .found = found};
    begin_search(&search, NULL);
    offer_all(&search, title);
    end_search(&search);
}

void find_in_cgroup(struct ui *ui, const char *path, key_vector *found)
{
    struct search search = {ui, .found = found};
    begin_search(&search, path);
    offer_all(&search, NULL);
    end_search(&search);
}

void find_holders(struct ui *ui, uint64_t card, key_vector *found)
{
    struct search search = {ui, .found = found};
    begin_search(&search, NULL);
    offer_holders(&search, card);
    end_search(&search);
}

bool line_has_tag(struct ui *ui, const struct list *list, size_t line)
{
    if (!lists_sets(list)) {
        const struct row *process = process_of_line(ui, list, line).now;
        return process && keys_have(&ui->tags, process->key);
    }
    key_vector found = {0};
    search_set(&(struct search){ui, .found = &found, .wants_one_tag = true}, list, line);
    bool has_tag = found.count > 0;
    vector_free(&found);
    return has_tag;
}

bool pid_has_tag(const struct ui *ui, int pid)
{
    const struct row *process =
        ui->tags.count ? table_find_id(snapshot_table(ui->shown, "processes"), (uint64_t)pid)
                       : NULL;
    return process && keys_have(&ui->tags, process->key);
}
