#include "findings/hosts/host_findings.h"

#include "findings/hosts/verdicts.h"
#include "findings/internal.h"
#include "findings/rules/jobs.h"
#include "query/job_time.h"
#include "query/launches.h"

/* A host's latest sample counts for this long, and two intervals. */
#define SAMPLE_LIFETIME (10 * SECOND)
/* A host gets an added finding only if its own rule has not reported one this much later. */
#define HEAD_START (3 * SECOND)
/* No hwtop watches more on one host, but a host can send any number. */
#define MOST_RANKS 512

static const struct {
    const char *kind;
    judge_fn *judge;
} judges[] = {{"job_stalled", judge_stall}, {"job_straggler", judge_straggler}};

/* A host's own finding, and what is shown in its place. */
struct rewording {
    struct row *own, *shown;
    struct text *closing_text; /* may be NULL */
};

struct watched_host {
    const char *name;
    struct snapshot *sample; /* the latest; NULL before the first */
    int64_t taken_ns;
    launched_rank_vector ranks;   /* the main processes in that sample */
    struct evaluation evaluation; /* reads that sample, and keeps the state of added findings */
    VECTOR(struct rewording) rewordings;
};

struct host_findings {
    VECTOR(struct watched_host) hosts;
    launched_rank_vector ranks; /* of all hosts that have a recent sample */
    const struct rule *rules[COUNT_OF(judges)];
};

static struct rule_row job_row(struct watched_host *host, int pid)
{
    return rule_find((struct rule_row){&host->evaluation}, JOB_TABLE, (uint64_t)pid);
}

static int whole_number(struct rule_row row, const char *column)
{
    return to_int((struct value){.number = or_zero(rule_number(row, column))});
}

/* Lightning's rank 0 has no variables, so it takes the launch of another rank of its job. */
static void borrow_launch(struct watched_host *host, struct launched_rank *rank)
{
    int job_pid = whole_number(job_row(host, rank->pid), "job_pid");
    vector_each(other, &host->ranks) {
        if (rank->launch || whole_number(job_row(host, other->pid), "job_pid") != job_pid)
            continue;
        struct launched_rank own = *rank;
        *rank = *other;
        rank->pid = own.pid;
        rank->rank = own.rank;
    }
}

static void list_ranks(struct watched_host *host, size_t index)
{
    host->ranks.count = 0;
    vector_each(row, rule_all_rows((struct rule_row){&host->evaluation}, JOB_TABLE)) {
        if (!rule_text_is(*row, "role", "main") || !(rule_number(*row, "rank") >= 0) ||
            host->ranks.count == MOST_RANKS)
            continue;
        struct launched_rank rank = {index, whole_number(*row, "pid"), whole_number(*row, "rank")};
        rank_read_launch(&rank, host->sample, host->taken_ns);
        vector_push(&host->ranks, rank);
    }
    vector_each(rank, &host->ranks)
        if (!rank->launch)
            borrow_launch(host, rank);
}

static int compare_places(const void *left, const void *right)
{
    const struct launched_rank *a = left, *b = right;
    return a->job != b->job     ? COMPARE(a->job, b->job)
           : a->host != b->host ? COMPARE(a->host, b->host)
                                : COMPARE(a->rank, b->rank);
}

static void join_recent_ranks(struct host_findings *all, int64_t now_ns)
{
    all->ranks.count = 0;
    vector_each(host, &all->hosts)
        if (host->sample && to_seconds(llabs(now_ns - host->taken_ns) - SAMPLE_LIFETIME) <=
                                2 * to_seconds(host->sample->interval_ns))
            vector_each(rank, &host->ranks)
                vector_push(&all->ranks, *rank);
    ranks_join(&all->ranks);
    vector_sort(&all->ranks, compare_places);
}

/* A job's findings are reported on its first main process. */
static struct row *own_finding(const struct watched_host *host, const char *kind, int job_pid)
{
    const struct table *findings = snapshot_table(host->sample, finding_spec.name);
    for (size_t i = 0; i < table_size(findings); i++) {
        struct row *finding = findings->rows.items[i];
        if (row_number(finding, FINDING_PID) == job_pid &&
            equals(row_string(finding, FINDING_KIND), kind))
            return finding;
    }
    return NULL;
}

static struct rewording *find_rewording(const struct watched_host *host, struct key key)
{
    vector_each(rewording, &host->rewordings)
        if (key_equal(rewording->own->key, key))
            return rewording;
    return NULL;
}

static void rewording_free(struct rewording *rewording)
{
    row_unref(rewording->own);
    row_unref(rewording->shown);
    text_unref(rewording->closing_text);
}

/* Unless the text is shared, it changes only when the host's own does. The severity never falls. */
static void reword(struct watched_host *host, struct row *own, const struct verdict *verdict)
{
    struct rewording *known = find_rewording(host, own->key);
    if (known && known->own == own &&
        (!verdict->is_shared || equals(row_string(known->shown, FINDING_TEXT), verdict->text)))
        return;
    struct row *shown = row_copy(own);
    row_set_string(shown, FINDING_TEXT, verdict->text);
    if (verdict->severity > finding_severity(own)) {
        row_set_string(shown, FINDING_SEVERITY, severity_name(verdict->severity));
        set_finding_order(shown, &(struct alert_state){.rule = host->evaluation.rule});
    }
    if (known)
        rewording_free(known);
    else
        known = vector_push(&host->rewordings, (struct rewording){0});
    *known = (struct rewording){row_ref(own), shown,
                                *verdict->closing_text ? text_from(verdict->closing_text) : NULL};
}

static void report(struct watched_host *host, struct rule_row job, const struct verdict *verdict)
{
    struct row *own = own_finding(host, host->evaluation.rule->kind, whole_number(job, "pid"));
    if (own) {
        rule_end_finding(job);
        reword(host, own, verdict);
        return;
    }
    if (verdict->culprit.evaluation != &host->evaluation)
        return;
    if (*verdict->closing_text)
        rule_set_closing_text(job, verdict->severity, "%s", verdict->closing_text);
    if (!rule_condition_met(job))
        return;
    rule_report(job, verdict->severity, "%s", verdict->text);
    set_job_subject(job, verdict->culprit);
}

/* The ranks are those of one job. */
static void judge_job(struct host_findings *all, struct watched_host *host,
                      const struct launched_rank *ranks, size_t count)
{
    struct spread_job job = {.world_size = ranks->world_size};
    struct rule_row own_part = {0};
    for (const struct launched_rank *rank = ranks; rank < ranks + count; rank++) {
        struct watched_host *its = &all->hosts.items[rank->host];
        struct rule_row row = *vector_push(&job.mains, job_row(its, rank->pid));
        vector_push(&job.hosts, its->name);
        job.is_stalled |= own_finding(its, "job_stalled", rank->pid) != NULL;
        if (its == host)
            own_part = job_row(host, whole_number(row, "job_pid"));
    }
    for (size_t i = 0; own_part.pair.now && i < COUNT_OF(judges); i++) {
        struct verdict verdict;
        host->evaluation.rule = all->rules[i];
        host->evaluation.check = all->rules[i]->checks;
        if (!threshold_of(&host->evaluation, all->rules[i])->off &&
            judges[i].judge(&job, rule_threshold(own_part), &verdict))
            report(host, own_part, &verdict);
    }
    vector_free(&job.mains);
    vector_free(&job.hosts);
}

static void judge_jobs(struct host_findings *all, size_t index)
{
    struct watched_host *host = &all->hosts.items[index];
    join_recent_ranks(all, host->taken_ns);
    const struct launched_rank *ranks = all->ranks.items;
    for (size_t first = 0, end = 0; first < all->ranks.count; first = end) {
        bool is_here = false;
        for (; end < all->ranks.count && ranks[end].job == ranks[first].job; end++)
            is_here |= ranks[end].host == index;
        if (is_here && ranks[first].job && ranks[first].host != ranks[end - 1].host)
            judge_job(all, host, ranks + first, end - first);
    }
}

static void update_added_findings(struct watched_host *host)
{
    struct evaluation *evaluation = &host->evaluation;
    size_t kept = 0;
    vector_each(alert, &evaluation->alerts) {
        alert->is_gone = !table_find(snapshot_table(host->sample, JOB_TABLE), alert->key);
        if (alert_update(evaluation, alert))
            evaluation->alerts.items[kept++] = *alert;
    }
    evaluation->alerts.count = kept;
}

/* Returns a new reference to the row that is shown in place of a host's own. */
static struct row *shown_row(const struct watched_host *host, struct row *own)
{
    const struct rewording *rewording = find_rewording(host, own->key);
    if (!rewording)
        return row_ref(own);
    if (!row_has(own, FINDING_ENDED))
        return row_ref(rewording->shown);
    struct row *ended = row_copy(own);
    row_copy_cell(ended, FINDING_SEVERITY, rewording->shown, FINDING_SEVERITY);
    row_copy_cell(ended, FINDING_TEXT, rewording->shown, FINDING_TEXT);
    if (rewording->closing_text)
        row_set_text(ended, FINDING_TEXT, rewording->closing_text);
    return ended;
}

/* `table` has the added rows. This adds the host's own, and puts it into the copy. */
static void replace_table(const struct watched_host *host, struct snapshot *copy, int slot,
                          struct table *table)
{
    const struct table *own = host->sample->now[slot];
    for (size_t i = 0; i < table_size(own); i++)
        table_take(table, shown_row(host, own->rows.items[i]));
    if (own)
        table_copy_missing_reasons(table, own);
    table_seal(table);
    snapshot_drop(copy, slot);
    snapshot_put(copy, slot, table);
}

static struct table *new_table(const struct snapshot *sample, int slot)
{
    return table_new(sample->schema->specs.items[slot], sample->time_ns, -1);
}

/* Forgets the words for each finding that the host has refreshed without a new verdict. */
static void forget_rewordings(struct watched_host *host, bool also_ended)
{
    const struct table *findings = snapshot_table(host->sample, finding_spec.name);
    for (size_t i = host->rewordings.count; i--;) {
        struct rewording *rewording = &host->rewordings.items[i];
        const struct row *own = table_find(findings, rewording->own->key);
        if (own ? row_cell_equal(own, rewording->own, FINDING_AS_OF_NS) : !also_ended)
            continue;
        rewording_free(rewording);
        vector_remove(&host->rewordings, i);
    }
}

static struct snapshot *evaluate(struct host_findings *all, size_t index)
{
    struct watched_host *host = &all->hosts.items[index];
    struct snapshot *sample = host->sample;
    int findings_slot = schema_slot(sample->schema, finding_spec.name);
    int changes_slot = schema_slot(sample->schema, finding_change_spec.name);
    struct table *findings = new_table(sample, findings_slot);
    struct table *changes = host->evaluation.changes = new_table(sample, changes_slot);
    judge_jobs(all, index);
    update_added_findings(host);
    forget_rewordings(host, false);
    vector_each(alert, &host->evaluation.alerts)
        if (alert->finding)
            table_share(findings, alert->finding);
    if (!table_size(findings) && !table_size(changes) && !host->rewordings.count) {
        table_unref(findings);
        table_unref(changes);
        return snapshot_ref(sample);
    }
    struct snapshot *copy = snapshot_copy(sample);
    replace_table(host, copy, findings_slot, findings);
    replace_table(host, copy, changes_slot, changes);
    forget_rewordings(host, true);
    return copy;
}

static void forget_findings(struct watched_host *host)
{
    evaluation_forget_alerts(&host->evaluation);
    vector_each(rewording, &host->rewordings)
        rewording_free(rewording);
    host->rewordings.count = 0;
}

struct snapshot *host_findings_add(struct host_findings *all, size_t host, const char *name,
                                   struct snapshot *sample, int64_t taken_ns)
{
    struct watched_host *watched = &all->hosts.items[host];
    struct snapshot *earlier = watched->sample;
    if (earlier && !snapshot_follows(earlier, sample) && !snapshot_same_sample(earlier, sample))
        forget_findings(watched);
    watched->name = name;
    watched->evaluation.snapshot = watched->sample = snapshot_ref(sample);
    watched->evaluation.number++;
    watched->taken_ns = taken_ns;
    snapshot_unref(earlier);
    list_ranks(watched, host);
    return watched->ranks.count || watched->evaluation.alerts.count || watched->rewordings.count
               ? evaluate(all, host)
               : snapshot_ref(sample);
}

struct host_findings *host_findings_new(const struct thresholds *thresholds, size_t host_count)
{
    struct host_findings *all = xcalloc(1, sizeof *all);
    for (size_t i = 0; i < COUNT_OF(judges); i++)
        for (all->rules[i] = rules; !equals(all->rules[i]->kind, judges[i].kind);)
            all->rules[i]++;
    while (all->hosts.count < host_count) {
        struct evaluation *evaluation =
            &vector_push(&all->hosts, (struct watched_host){0})->evaluation;
        evaluation_set_thresholds(evaluation, thresholds);
        array_each(rule, all->rules)
            evaluation->thresholds.of[*rule - rules].after_ns += HEAD_START;
    }
    return all;
}

void host_findings_free(struct host_findings *all)
{
    if (!all)
        return;
    vector_each(host, &all->hosts) {
        forget_findings(host);
        evaluation_free(&host->evaluation);
        snapshot_unref(host->sample);
        vector_free(&host->ranks);
        vector_free(&host->rewordings);
    }
    vector_free(&all->hosts);
    vector_free(&all->ranks);
    free(all);
}
