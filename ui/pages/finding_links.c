#include "ui/pages/finding_links.h"

#include "findings/findings.h"
#include "query/job_time.h"
#include "ui/pages/pages.h"

/* The stacks of a finding are in a recording within this many samples after its start. */
#define EVIDENCE_SAMPLES 8

size_t findings_in_scope(struct ui *ui, const struct row **findings, size_t most)
{
    const struct relation *relation = schema_relation(ui->schema, finding_spec.name);
    size_t count = 0;
    if (!relation || !table_size(ui->shown->now[relation->slot]))
        return 0;
    struct filter filter = {0};
    struct view view = {0};
    filter_copy(&filter, ui->setup->filter);
    filter_set(&filter.within, drilldown_path(ui));
    view_build(
        &view, ui->shown,
        &(struct query){relation, &filter, {relation_field(relation, relation->spec->order)}});
    for (size_t line = 0; line < view.lines.count; line++) {
        const struct row *finding = view_row_pair(&view, line).now;
        if (line && finding_is_explained(finding))
            continue;
        if (count < most)
            findings[count] = finding;
        count++;
    }
    view_free(&view);
    filter_free(&filter);
    return count;
}

static bool has_stacks_of(const struct snapshot *snapshot, struct key process)
{
    const struct table *stacks = snapshot_table(snapshot, "thread_stacks");
    const struct field *pid = schema_field(snapshot->schema, "thread_stacks", "pid");
    for (size_t i = 0; i < table_size(stacks); i++)
        if (row_counter(stacks->rows.items[i], pid->index) == process.id)
            return true;
    return false;
}

struct evidence_search {
    struct key process;
    int samples_left;
    uint64_t position; /* of the first sample with its stacks */
};

static bool check_for_stacks(void *context, uint64_t position, struct snapshot *snapshot)
{
    struct evidence_search *search = context;
    bool has_stacks = has_stacks_of(snapshot, search->process);
    search->position = has_stacks ? position : search->position;
    return !has_stacks && --search->samples_left > 0;
}

/* Stacks are taken just after a finding has begun, so its first sample lacks them. */
static void advance_to_stacks(struct ui *ui, struct key process)
{
    struct playback *playback = &ui->playback;
    struct evidence_search search = {process, EVIDENCE_SAMPLES, playback->position};
    if (!playback->in_history || has_stacks_of(ui->shown, process))
        return;
    playback->timeline->read(playback->timeline, playback->position + 1, check_for_stacks, &search);
    if (search.position != playback->position)
        playback_seek(ui, search.position, FORWARDS);
}

/* This may free the finding. */
static void open_suspect(struct ui *ui, struct key process,
                         void (*open)(struct ui *ui, struct row_pair process))
{
    advance_to_stacks(ui, process);
    if (find_process(ui, process).now)
        open(ui, find_process(ui, process));
    else
        ui_say(ui, "Process %d is gone", (int)process.id);
}

static void select_in_tab(struct ui *ui, const struct page_ops *ops, const char *table,
                          struct key key)
{
    ui_switch_tab(ui, ui_tab_of(ui, ops));
    struct page *page = ui_page(ui);
    for (int i = 0; i < page->list_count; i++) {
        struct list *list = page->lists[i];
        size_t line;
        if (!list->relation || !equals(list->relation->spec->name, table))
            continue;
        page->focus = i;
        list_refresh(ui, list);
        if (view_find(&list->view, key, &line))
            list_select(list, line);
    }
}

static void show_events_of(struct ui *ui, const char *subject)
{
    ui_switch_tab(ui, ui_tab_of(ui, &events_page));
    struct page *page = ui_page(ui);
    for (int i = 0; i < page->list_count; i++)
        if (equals(page->lists[i]->relation->spec->name, "events"))
            page->focus = i;
    filter_set(&ui_list(ui)->filter.words, subject);
    list_changed(ui_list(ui));
}

void open_finding(struct ui *ui, const struct row *finding)
{
    const char *table = row_string(finding, FINDING_EVIDENCE);
    const char *kind = row_string(finding, FINDING_KIND);
    struct shown_row row =
        find_row(ui, equals(table, JOB_TABLE) ? "processes" : table,
                 (struct key){row_counter(finding, FINDING_EVIDENCE_ID),
                              row_counter(finding, FINDING_EVIDENCE_GENERATION)});
    if (equals(kind, "restart_loop")) /* its starts, stops and exits are the evidence */
        show_events_of(ui, row_string(finding, FINDING_SUBJECT));
    else if (row.pair.now ? equals(table, "cgroups")
                          : cgroup_at(ui->shown, row_string(finding, FINDING_CGROUP)).now &&
                                !row_has(finding, FINDING_PID))
        drilldown_push(ui, row_string(finding, FINDING_CGROUP), true);
    else if (!row.pair.now)
        ui_say(ui, "%s is gone", row_string(finding, FINDING_SUBJECT));
    else if (equals(table, "processes"))
        open_suspect(ui, row.key, open_process);
    else if (equals(table, JOB_TABLE))
        open_suspect(ui, row.key, open_job);
    else if (equals(table, "accelerators"))
        open_accelerator(row);
    else if (equals(table, "disks") || equals(table, "filesystems") ||
             equals(table, "remote_mounts"))
        select_in_tab(ui, &disks_page, table, row.key);
    else if (equals(table, "kernel_log") || ends_with(table, "_errors") ||
             equals(table, "cpu_heat"))
        select_in_tab(ui, &events_page, table, row.key);
    else if (equals(kind, "network_loss") || equals(table, "rdma_ports"))
        select_in_tab(ui, &network_page, table, row.key);
    else
        ui_switch_tab(ui, equals(kind, "cpu_steal") ? ui_tab_of(ui, &cpus_page) : 0);
}
