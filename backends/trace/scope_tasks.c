/* The pids, users and names of a scope, in the form in which the BPF programs test them. */
#include <unistd.h>

#include "backends/job_facts.h"
#include "backends/process/columns.h"
#include "backends/trace/bpf_object.h"
#include "backends/trace/glob_compiler.h"
#include "backends/trace/libbpf.h"

/* Like the filter, this uses only as much of a name as the kernel keeps. */
static union task_name task_name_of(const char *text)
{
    union task_name name = {0};
    memcpy(name.bytes, text, strnlen(text, TASK_NAME_SIZE - 1));
    return name;
}

static void configure_names(struct trace_bpf *bpf, const struct filter *filter)
{
    struct trace_settings *settings = &bpf->settings;
    vector_each(name, &filter->names)
        name_patterns_add(&bpf->names, *name);
    vector_each(pattern, &bpf->names)
        if (pattern->is_glob && !name_globs_add(&settings->globs, pattern->text))
            bpf->globs_can_miss = true;
    settings->by_name = bpf->names.count > 0;
    settings->has_only_name = bpf->names.count == 1 && !settings->globs.count;
    if (settings->has_only_name)
        settings->only_name = task_name_of(bpf->names.items[0].text);
}

void trace_bpf_configure_scope(struct trace_bpf *bpf, const struct filter *filter)
{
    struct trace_settings *settings = &bpf->settings;
    settings->own_pid = (uint32_t)getpid();
    settings->ancestor = (uint32_t)filter->ancestor;
    settings->subreaper_name = task_name_of(SUBREAPER_NAME);
    settings->by_pid = filter->pids.count > 0;
    settings->only_pid = filter->pids.count == 1 ? (uint32_t)filter->pids.items[0] : 0;
    settings->by_user = filter->users.count > 0;
    settings->has_only_uid = filter->users.count == 1;
    settings->only_uid = settings->has_only_uid ? (uint32_t)filter->users.items[0].uid : 0;
    settings->by_cgroup = filter->scopes.count || filter->within;
    configure_names(bpf, filter);
}

static int add_key(const struct trace_bpf *bpf, enum scope_key_kind kind, uint32_t id)
{
    return libbpf.bpf_map_update_elem(trace_bpf_map_fd(bpf, "scope_keys"),
                                      &(struct scope_key){kind, id}, &(uint8_t){1}, BPF_ANY);
}

static int add_name(const struct trace_bpf *bpf, union task_name name)
{
    return libbpf.bpf_map_update_elem(trace_bpf_map_fd(bpf, "scope_names"), &name, &(uint8_t){1},
                                      BPF_ANY);
}

int trace_bpf_add_tasks(const struct trace_bpf *bpf, const struct filter *filter)
{
    int result = 0;
    for (size_t i = 0; result == 0 && i < filter->pids.count; i++)
        result = add_key(bpf, SCOPE_PROCESS, (uint32_t)filter->pids.items[i]);
    for (size_t i = 0; result == 0 && i < filter->users.count; i++)
        result = add_key(bpf, SCOPE_USER, (uint32_t)filter->users.items[i].uid);
    /* A glob also matches the process that has exactly the glob's text as its name. */
    for (size_t i = 0; result == 0 && i < bpf->names.count; i++)
        result = add_name(bpf, task_name_of(bpf->names.items[i].text));
    return result;
}

static void add_missed_names(struct tracer *tracer, const struct table *processes)
{
    const struct trace_bpf *bpf = tracer->bpf;
    for (size_t i = 0; i < table_size(processes); i++) {
        const char *text = row_string(processes->rows.items[i], PROCESS_NAME);
        union task_name name = task_name_of(text);
        if (!name_globs_match(&bpf->settings.globs, name.words[0], name.words[1]) &&
            name_patterns_match(&bpf->names, name.bytes) && add_name(bpf, name) < 0)
            tracer_omit(tracer, REASON_LIMIT,
                        "--name matches too many different names, so some are not traced");
    }
}

static void update_titles(struct tracer *tracer, const struct table *processes)
{
    struct trace_bpf *bpf = tracer->bpf;
    scope_key_vector now = {0};
    for (size_t i = 0; i < table_size(processes); i++) {
        const struct row *process = processes->rows.items[i];
        if (name_patterns_match_title(&bpf->names, row_text(process, PROCESS_NAME),
                                      row_text(process, PROCESS_TITLE)) &&
            !name_patterns_match(&bpf->names, row_string(process, PROCESS_NAME)))
            vector_push(&now, (struct scope_key){SCOPE_TITLE, process->key.id});
    }
    if (!trace_bpf_replace_keys(bpf, &bpf->titles, &now))
        tracer_omit(tracer, REASON_LIMIT, "--name matches too many titles, so some are not traced");
    bpf->state->has_titles = bpf->titles.count > 0;
}

void trace_bpf_update_names(struct tracer *tracer, const struct trace_scope *scope)
{
    if (!tracer->bpf->settings.by_name)
        return;
    const struct table *processes = snapshot_table(scope->snapshot, "processes");
    if (tracer->bpf->globs_can_miss)
        add_missed_names(tracer, processes);
    update_titles(tracer, processes);
}
