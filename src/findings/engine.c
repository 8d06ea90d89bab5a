#include "findings/engine.h"

#include "findings/internal.h"

/* Rates over a shorter time are mostly noise, so quicker samples are evaluated together. */
#define EVALUATION_PERIOD (900 * MILLISECOND)
#define DEFAULT_CLEAR_TIME (10 * SECOND)
#define WARM_UP_TIME (3 * SECOND)

struct rule_engine {
    struct evaluation evaluation;
    uint64_t fingerprint;
    struct snapshot *last; /* the latest sample */
    struct snapshot *base; /* the sample of the last evaluation */
    int64_t began_ns;
    bool is_first_evaluation, was_early;
    int findings_slot, changes_slot, fingerprint_slot;
    struct table *findings, *fingerprint_table;
};

/* Checks the rows that have changed, and also the unchanged rows that have an alert state. */
static void run_check(struct evaluation *evaluation, bool is_first_evaluation)
{
    const struct check *check = evaluation->check;
    const struct relation *relation = cached_relation(evaluation, check->table);
    bool all =
        is_first_evaluation || evaluation->rule->flags & RULE_EVERY_ROW || relation->spec->single;
    struct rule_row any = {evaluation, relation};
    vector_each(row, (all ? rule_all_rows : rule_changed_rows)(any, check->table))
        check->run(*row);
    for (size_t i = 0; i < evaluation->alerts.count; i++) {
        struct alert_state *alert = &evaluation->alerts.items[i];
        if (alert->check != check || !alert->by_key)
            continue;
        any.pair = row_pair_find(evaluation->snapshot, relation->slot, alert->key);
        alert->is_gone = !any.pair.now;
        if (!all && any.pair.now && any.pair.now == any.pair.before)
            check->run(any);
    }
}

/* Runs the rules that have all of these flags. */
static void evaluate_rules(struct rule_engine *engine, const struct snapshot *snapshot,
                           unsigned flags)
{
    struct evaluation *evaluation = &engine->evaluation;
    const struct rule *was_over_limit = evaluation->over_limit;
    evaluation->snapshot = snapshot;
    evaluation->number++;
    evaluation->over_limit = NULL;
    for (evaluation->rule = rules; evaluation->rule < rules + rule_count; evaluation->rule++) {
        array_each(check, evaluation->rule->checks) {
            evaluation->check = check;
            if (check->table && (evaluation->rule->flags & flags) == flags &&
                !threshold_of(evaluation, evaluation->rule)->off &&
                cached_relation(evaluation, check->table))
                run_check(evaluation, engine->is_first_evaluation);
        }
    }
    size_t kept = 0;
    vector_each(alert, &evaluation->alerts)
        if ((alert->rule->flags & flags) != flags || alert_update(evaluation, alert))
            evaluation->alerts.items[kept++] = *alert;
    evaluation->alerts.count = kept;
    mark_explained_findings(evaluation);
    evaluation->findings_changed |= evaluation->over_limit != was_over_limit;
    if (engine->is_first_evaluation) /* later evaluations seldom list every process */
        array_each(cache, evaluation->row_caches)
            vector_free(&cache->all);
    engine->is_first_evaluation = false;
}

void evaluation_forget_alerts(struct evaluation *evaluation)
{
    vector_each(alert, &evaluation->alerts) {
        row_unref(alert->finding);
        row_unref(alert->closing);
    }
    evaluation->alerts.count = 0;
}

static void reset(struct rule_engine *engine)
{
    evaluation_forget_alerts(&engine->evaluation);
    engine->evaluation.findings_changed = engine->is_first_evaluation = true;
    engine->evaluation.over_limit = NULL;
    snapshot_unref(engine->base);
    snapshot_unref(engine->last);
    engine->base = engine->last = NULL;
}

static bool command_has_ended(const struct snapshot *snapshot)
{
    const struct row *job = table_find_id(snapshot_table(snapshot, "job"), 0);
    const struct field *state = job ? schema_field(snapshot->schema, "job", "state") : NULL;
    return state && equals(row_string(job, state->index), "ended");
}

static void evaluate_if_due(struct rule_engine *engine, struct snapshot *snapshot)
{
    int64_t covered_ns =
        engine->base ? snapshot->time_ns - engine->base->time_ns : snapshot->interval_ns;
    if (covered_ns >= EVALUATION_PERIOD) {
        struct snapshot *since = engine->base ? snapshot_since(snapshot, engine->base) : NULL;
        evaluate_rules(engine, since ? since : snapshot, 0);
        snapshot_unref(since);
    } else if (engine->base) {
        /* A command's last sample comes early. Its forecasts must still end with it. */
        if (command_has_ended(snapshot))
            evaluate_rules(engine, snapshot, RULE_WINDOWED);
        return;
    }
    snapshot_unref(engine->base);
    engine->base = snapshot_ref(snapshot);
}

static struct table *list_findings(const struct evaluation *evaluation,
                                   const struct table_spec *spec, int64_t time_ns, bool is_early)
{
    struct table *table = table_new(spec, time_ns, -1);
    vector_each(alert, &evaluation->alerts)
        if (alert->finding)
            table_share(table, alert->finding);
    table_seal(table);
    if (is_early)
        table_set_missing(table, WHOLE_TABLE, REASON_PENDING,
                          "too early to tell: most rules need 3 to 5 seconds of samples");
    if (evaluation->over_limit)
        table_set_missing(table, WHOLE_TABLE, REASON_LIMIT,
                          "only the first %d findings of kind %s are listed",
                          FINDINGS_PER_RULE_LIMIT, evaluation->over_limit->kind);
    return table;
}

/* A table that is not replaced takes no space in a recording. */
static void put_if_changed(struct snapshot *snapshot, int slot, struct table *table)
{
    if (snapshot->now[slot] == table)
        return;
    snapshot_drop(snapshot, slot);
    snapshot_put(snapshot, slot, table_ref(table));
}

void rules_evaluate(struct rule_engine *engine, struct snapshot *snapshot)
{
    const struct schema *schema = snapshot->schema;
    struct evaluation *evaluation = &engine->evaluation;
    if (!engine->fingerprint_table) {
        engine->findings_slot = schema_slot(schema, finding_spec.name);
        engine->changes_slot = schema_slot(schema, finding_change_spec.name);
        engine->fingerprint_slot = schema_slot(schema, rule_fingerprint_spec.name);
        engine->fingerprint_table =
            table_new(schema->specs.items[engine->fingerprint_slot], snapshot->time_ns, -1);
        row_set_counter(table_add(engine->fingerprint_table, (struct key){0}), 0,
                        engine->fingerprint);
    }
    if (!engine->last || !snapshot_follows(engine->last, snapshot)) {
        reset(engine);
        engine->began_ns = snapshot->time_ns - snapshot->interval_ns;
    }
    evaluation->changes =
        table_new(schema->specs.items[engine->changes_slot], snapshot->time_ns, -1);
    evaluate_if_due(engine, snapshot);
    table_seal(evaluation->changes);
    snapshot_put(snapshot, engine->changes_slot, evaluation->changes);

    bool is_early = snapshot->time_ns - engine->began_ns < WARM_UP_TIME - JITTER;
    if (evaluation->findings_changed || is_early != engine->was_early) {
        table_unref(engine->findings);
        engine->findings = list_findings(evaluation, schema->specs.items[engine->findings_slot],
                                         snapshot->time_ns, is_early);
    }
    evaluation->findings_changed = false;
    engine->was_early = is_early;
    put_if_changed(snapshot, engine->findings_slot, engine->findings);
    put_if_changed(snapshot, engine->fingerprint_slot, engine->fingerprint_table);
    snapshot_unref(engine->last);
    engine->last = snapshot_ref(snapshot);
}

/* The first reading of a state says nothing about earlier time, so it does not count. */
static bool has_held_throughout(const struct rule_engine *engine, const struct alert_state *alert)
{
    const struct snapshot *last = engine->last;
    int64_t uncounted_ns = MAX(last->interval_ns, SECOND) + SECOND;
    return alert->suspected_in == engine->evaluation.number ||
           (alert->seen_in == engine->evaluation.number &&
            alert->held_ns >= last->time_ns - engine->began_ns - uncounted_ns);
}

struct undecided_rule rules_find_undecided(const struct rule_engine *engine, double seconds_seen)
{
    struct undecided_rule quickest = {0};
    vector_each(alert, &engine->evaluation.alerts) {
        int64_t after_ns = threshold_of(&engine->evaluation, alert->rule)->after_ns;
        if (!alert->finding && alert->held_ns < after_ns - JITTER &&
            !(alert->rule->flags & RULE_ONLY_NOTICE) && to_seconds(after_ns) + 2 > seconds_seen &&
            has_held_throughout(engine, alert) && (!quickest.kind || after_ns < quickest.needs_ns))
            quickest = (struct undecided_rule){alert->rule->kind, after_ns};
    }
    return quickest;
}

const struct table *rules_find_late_table(const struct rule_engine *engine,
                                          const struct snapshot *snapshot)
{
    for (const struct rule *rule = rules; rule < rules + rule_count; rule++) {
        const struct table *table = snapshot_table(snapshot, rule->checks[0].table);
        if (table && !threshold_of(&engine->evaluation, rule)->off)
            vector_each(missing, &table->missing_reasons)
                if (missing->code == REASON_TIMED_OUT)
                    return table;
    }
    return NULL;
}

bool rules_are_on(const struct rule_engine *engine)
{
    for (size_t i = 0; i < rule_count; i++)
        if (!engine->evaluation.thresholds.of[i].off)
            return true;
    return false;
}

bool rules_match_recording(const struct rule_engine *engine, const struct snapshot *snapshot)
{
    const struct row *row = table_find_id(snapshot_table(snapshot, rule_fingerprint_spec.name), 0);
    return row && row_counter(row, 0) == engine->fingerprint;
}

int64_t rules_window_ns(const struct rule_engine *engine, const struct snapshot *snapshot)
{
    int64_t longest = 0;
    for (const struct rule *rule = rules; rule < rules + rule_count; rule++) {
        const struct threshold *threshold = threshold_of(&engine->evaluation, rule);
        /* The margins: a sample window moves in steps, and file systems are read every 10 s. */
        int64_t window =
            threshold->after_ns * 5 / 4 + clear_after_ns(&engine->evaluation, rule) + 20 * SECOND;
        if (!threshold->off && table_size(snapshot_table(snapshot, rule->checks[0].table)))
            longest = MAX(longest, window);
    }
    return longest;
}

void evaluation_set_thresholds(struct evaluation *evaluation, const struct thresholds *thresholds)
{
    struct thresholds *own = &evaluation->thresholds;
    *own = *thresholds;
    own->clear_after_ns = own->clear_after_ns ? own->clear_after_ns : DEFAULT_CLEAR_TIME;
    for (size_t i = 0; i < rule_count; i++) {
        own->of[i].value = own->of[i].value != 0 ? own->of[i].value : rules[i].threshold;
        own->of[i].after_ns = own->of[i].after_ns ? own->of[i].after_ns : rules[i].after_ns;
    }
}

void evaluation_free(struct evaluation *evaluation)
{
    evaluation_forget_alerts(evaluation);
    vector_free(&evaluation->alerts);
    array_each(cache, evaluation->row_caches) {
        vector_free(&cache->all);
        vector_free(&cache->changed);
    }
}

struct rule_engine *rule_engine_new(const struct thresholds *thresholds)
{
    struct rule_engine *engine = xcalloc(1, sizeof *engine);
    engine->fingerprint = thresholds_fingerprint(thresholds);
    evaluation_set_thresholds(&engine->evaluation, thresholds);
    return engine;
}

void rule_engine_free(struct rule_engine *engine)
{
    if (!engine)
        return;
    reset(engine);
    evaluation_free(&engine->evaluation);
    table_unref(engine->findings);
    table_unref(engine->fingerprint_table);
    free(engine);
}
