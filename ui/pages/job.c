/* A job: what is wrong with it, where its time goes, and where its threads are now. */
#include "ui/pages/finding_panel.h"
#include "ui/pages/pages.h"
#include "ui/pages/stack_panel.h"
#include "ui/pages/time_panel.h"

#define MAX_ANCESTORS 8
#define LEAST_STACK_LINES 6

enum {
    TIME,
    STACKS
};

/* The page's `row_key` is the process that it was opened on. */
struct job_state {
    int job_pid; /* stays after that process has ended */
    job_member_vector members;
    struct time_panel time;
    struct stack_panel stacks;
};

static struct shown_row member_row(struct ui *ui, struct key process)
{
    return find_row(ui, JOB_TABLE, process);
}

static bool descends_from(struct ui *ui, struct key process, struct key ancestor)
{
    struct shown_row row = find_row(ui, "processes", process);
    for (int step = 0; row.pair.now && step < MAX_ANCESTORS; step++) {
        uint64_t parent = (uint64_t)to_int(row_fetch(row, "ppid"));
        if (parent == ancestor.id)
            return true;
        row.pair = row_pair_find_id(ui->shown, row.relation->slot, parent);
    }
    return false;
}

/* The job of a launcher, such as torchrun, is that of its ranks. 0 if there is none. */
static int job_of(struct ui *ui, struct key process)
{
    const struct table *members = snapshot_table(ui->shown, JOB_TABLE);
    struct shown_row own = member_row(ui, process);
    for (size_t i = 0; !row_fetch(own, "rank").known && i < table_size(members); i++) {
        struct shown_row other = member_row(ui, members->rows.items[i]->key);
        if (row_fetch(other, "rank").known && descends_from(ui, other.key, process))
            return to_int(row_fetch(other, "job_pid"));
    }
    return own.pair.now ? to_int(row_fetch(own, "job_pid")) : 0;
}

bool is_in_job(struct ui *ui, struct key process)
{
    return job_of(ui, process) != 0;
}

static void set_label(struct ui *ui, struct page *page)
{
    const struct job_state *job = page->state;
    size_t mains = count_main_members(job->members.items, job->members.count);
    char ranks[NUMBER_SIZE] = "";
    if (!job->members.count)
        return;
    struct shown_row process = {ui, schema_relation(ui->schema, "processes")};
    process.pair = row_pair_find_id(ui->shown, process.relation->slot, (uint64_t)job->job_pid);
    const struct text *container = row_fetch(process, "container").text;
    const struct text *user = row_fetch(process, "user").text;
    if (mains > 1)
        FORMAT(ranks, ", %zu ranks", mains);
    FORMAT(page->label, "Job %.40s%s%.30s%s%s%.32s", job->members.items->title,
           container ? " in " : "", text_or(container, ""), ranks, user ? ", user " : "",
           text_or(user, ""));
}

/* The page's scope is the processes that have a line, so the stacks of folded workers cost nothing.
 */
static void find_members(struct ui *ui, struct page *page)
{
    struct job_state *job = page->state;
    int job_pid = job_of(ui, page->row_key);
    job->job_pid = job_pid ? job_pid : job->job_pid;
    job_members_now(&job->members, ui->shown, job->job_pid);
    time_panel_update(&job->time, &job->members);
    set_label(ui, page);
    page->scope.pids.count = 0;
    vector_each(line, &job->time.lines)
        if (line->pid)
            vector_push(&page->scope.pids, line->pid);
    if (!page->scope.pids.count)
        vector_push(&page->scope.pids,
                    find_process(ui, page->row_key).now ? (int)page->row_key.id : -1);
    vector_sort(&page->scope.pids, compare_ints);
}

/* The keys that act on a process take it from the list's selection. */
static void select_member(struct ui *ui, const struct time_panel *time)
{
    list_refresh(ui, time->list);
    for (size_t line = 0; time->lines.count && line < time->list->count; line++)
        if ((int)view_key(&time->list->view, line).id == time->lines.items[time->selected].pid)
            list_select(time->list, line);
}

static void refresh(struct ui *ui, struct page *page)
{
    struct job_state *job = page->state;
    if (page->drawn_in != ui->generation) {
        page->drawn_in = ui->generation;
        find_members(ui, page);
        list_changed(page->lists[TIME]);
        list_changed(page->lists[STACKS]);
    }
    select_member(ui, &job->time);
    stack_panel_refresh(ui, &job->stacks);
}

static const char *why_no_members(struct ui *ui, const struct page *page)
{
    const struct table *table = snapshot_table(ui->shown, JOB_TABLE);
    const char *reason = table ? table_reason_sentence(table, WHOLE_TABLE) : NULL;
    if (ints_contain(&page->scope.pids, -1))
        return shows_history(ui) ? "The job is not in this sample." : "The job has ended.";
    return reason              ? reason
           : shows_history(ui) ? "hwtop did not watch this process at this time."
           : ui->paused        ? "The screen is paused, so the job is not being watched."
                               : "Sampling...";
}

static void draw_job(struct ui *ui, struct page *page, struct rect rect)
{
    struct job_state *job = page->state;
    refresh(ui, page);
    bool has_processes = !ints_contain(&page->scope.pids, -1);
    if (has_processes) {
        vector_push(&ui->request.focus, job->members.count ? job->job_pid : (int)page->row_key.id);
        slots_add(&ui->request.slots, schema_slot(ui->schema, JOB_TABLE));
        request_stacks(ui, &page->scope.pids);
        draw_findings_of(ui, &page->scope, &rect);
    }
    int most =
        MAX(rect.height - MAX(LEAST_STACK_LINES, rect.height * 2 / 5), LIST_BORDER_LINES + 1);
    time_panel_draw(ui, &job->time, cut_top(&rect, MIN(time_panel_height(&job->time), most)),
                    why_no_members(ui, page));
    stack_panel_draw(ui, &job->stacks, rect, has_processes ? NULL : "");
}

static bool handle_action(struct ui *ui, struct page *page, enum action action)
{
    struct job_state *job = page->state;
    refresh(ui, page);
    bool is_for_stacks = action == ACTION_VIEW_NEXT || action == ACTION_SEARCH ||
                         action == ACTION_SEARCH_NEXT || action == ACTION_FILTER;
    page->focus = action == ACTION_FILTER ? STACKS : page->focus;
    if (page->focus == STACKS || is_for_stacks)
        return stack_panel_handle(ui, &job->stacks, action) || action == ACTION_JOB;
    return time_panel_handle(ui, &job->time, action) || action == ACTION_JOB;
}

static void click_line(struct ui *ui, struct page *page, size_t line)
{
    struct job_state *job = page->state;
    refresh(ui, page);
    if (page->focus == STACKS)
        stack_panel_click(&job->stacks, line);
    else if (line != job->time.selected)
        time_panel_select(&job->time, line);
    else if (!time_panel_handle(ui, &job->time, ACTION_OPEN) && has_process(ui))
        open_process(ui, selected_process(ui));
}

static void open_page(struct ui *ui, struct page *page)
{
    struct job_state *job = page->state = xcalloc(1, sizeof *job);
    const struct text *role = row_fetch(member_row(ui, page->row_key), "role").text;
    filter_free(&page->scope);
    job->time = (struct time_panel){page_add_list(ui, page, "Time", JOB_TABLE, NULL),
                                    .shows_workers = equals(text_or(role, ""), "worker"),
                                    .selected_pid = (int)page->row_key.id};
    job->stacks.list = page_add_list(ui, page, "Stacks", STACK_TABLE, NULL);
    job->stacks.view.is_brief = true;
}

static void close_page(struct page *page)
{
    struct job_state *job = page->state;
    vector_free(&job->members);
    vector_free(&job->time.lines);
    stack_view_free(&job->stacks.view);
    free(job);
}

const struct page_ops job_page = {
    .name = "Job",
    .table = JOB_TABLE,
    .open = open_page,
    .draw = draw_job,
    .handle = handle_action,
    .click = click_line,
    .close = close_page,
    .has_own_order = true,
};

void open_job(struct ui *ui, struct row_pair process)
{
    char name[PAGE_LABEL_SIZE], label[PAGE_LABEL_SIZE];
    FORMAT(label, "Job of %s", process_label(name, ui, process));
    refresh(ui, ui_open_page(ui, &job_page, process.now->key, label));
}
