/* Opens the stacks, or the job, of what is selected. */
#include "query/job_time.h"
#include "ui/input/handlers.h"
#include "ui/pages/pages.h"
#include "util/path.h"

/* These set the filter and the label, and return false if nothing of their kind is selected. */

static bool choose_cgroup(struct ui *ui, struct filter *filter, char label[PAGE_LABEL_SIZE])
{
    if (ui_page(ui)->ops != &containers_page)
        return false;
    struct shown_row cgroup = selected_row(ui, ui_list(ui));
    const struct text *path = row_fetch(cgroup, "path").text;
    if (!path)
        return false;
    filter_set(&filter->within, path->bytes);
    format_into(label, PAGE_LABEL_SIZE, "%s",
                text_or(row_fetch(cgroup, "container").text, path->bytes));
    return true;
}

static bool choose_group(struct ui *ui, struct filter *filter, char label[PAGE_LABEL_SIZE])
{
    const struct list *list = ui_list(ui);
    if (!list->group_by || !list->count || !equals(list->relation->spec->name, "processes"))
        return false;
    const char *text = text_or(view_value(&list->view, list->selected, list->group_by).text, "");
    filter_set(&filter->same_field, list->group_by->column->name);
    filter_set(&filter->same_text, text);
    format_into(label, PAGE_LABEL_SIZE, "%s", text);
    return true;
}

static bool choose_scope(struct ui *ui, struct filter *filter, char label[PAGE_LABEL_SIZE])
{
    struct buffer words = {0};
    filter_describe(filter, &words);
    format_into(label, PAGE_LABEL_SIZE, "%s",
                drilldown_path(ui) ? path_leaf(drilldown_path(ui)) : words.bytes);
    buffer_free(&words);
    return filter_has_scope(filter);
}

void act_stacks(struct ui *ui, struct command command)
{
    char label[PAGE_LABEL_SIZE];
    struct filter filter = {0};
    bool is_tracing = ui_page(ui)->ops == &trace_page;
    struct row_pair process =
        is_tracing ? row_pair_find_id(ui->shown, schema_slot(ui->schema, "processes"),
                                      (uint64_t)ui->tracing.pid)
                   : selected_process(ui);
    filter_copy(&filter, &ui_page(ui)->scope);
    filter_set(&filter.within, drilldown_path(ui));
    if (!process.now && (choose_cgroup(ui, &filter, label) || choose_group(ui, &filter, label) ||
                         choose_scope(ui, &filter, label))) {
        open_stacks(ui, &filter, (struct key){0}, label);
    } else if (process.now || (process = selected_process(ui)).now) {
        filter_free(&filter);
        vector_push(&filter.pids, (int)process.now->key.id);
        open_stacks(ui, &filter, process.now->key, process_label(label, ui, process));
    } else {
        ui_say(ui, "Select a process or a container first");
    }
    filter_free(&filter);
}

bool has_stacks(struct ui *ui)
{
    const struct page_ops *ops = ui_page(ui)->ops;
    return ops != &stacks_page && (ops == &containers_page || has_process(ui)) &&
           (!shows_history(ui) || table_size(snapshot_table(ui->shown, "thread_stacks")));
}

/* The first process of a job in the selected container, or in the one that has been opened. */
static struct row_pair job_in_cgroup(struct ui *ui)
{
    char label[PAGE_LABEL_SIZE];
    struct filter filter = {0};
    struct view view = {0};
    struct row_pair process = {0};
    filter_set(&filter.within, drilldown_path(ui));
    if (choose_cgroup(ui, &filter, label) || filter.within)
        view_build(&view, ui->shown,
                   &(struct query){schema_relation(ui->schema, JOB_TABLE), &filter});
    if (view.lines.count)
        process = find_process(ui, view_key(&view, 0));
    view_free(&view);
    filter_free(&filter);
    return process;
}

void act_job(struct ui *ui, struct command command)
{
    struct row_pair process = has_process(ui) ? selected_process(ui) : job_in_cgroup(ui);
    if (process.now)
        open_job(ui, process);
    else
        ui_say(ui, "Select a process first, or a container that runs a job");
}

bool has_job(struct ui *ui)
{
    if (ui_page(ui)->ops == &job_page || !table_size(snapshot_table(ui->shown, JOB_TABLE)))
        return false;
    return has_process(ui) ? is_in_job(ui, selected_process(ui).now->key)
                           : job_in_cgroup(ui).now != NULL;
}
