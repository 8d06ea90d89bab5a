#include "findings/engine.h"

#include "findings/internal.h"

/* Shorter rates are mostly noise, so quicker samples are reviewed together. */
#define REVIEW_EVERY (900 * MILLISECOND)
#define USUALLY_CLEARS (10 * SECOND)
#define WARMING_UP (3 * SECOND)

struct rule_engine {
    struct review review;
    uint64_t fingerprint;
    struct snapshot *last; /* the latest sample */
    struct snapshot *base; /* the one of the last review */
    int64_t began_ns;
    bool is_first_review, was_early;
    int findings_slot, changes_slot, judged_by_slot;
    struct table *findings, *judged_by;
};

/* Of the rows that have not changed, only those with a docket are tested. */
static void run_check(struct review *review, bool is_first_review)
{
    const struct check *check = review->check;
    const struct relation *relation = known_relation(review, check->table);
    bool all = is_first_review || review->rule->traits & EVERY_ROW || relation->spec->single;
    struct item any = {review, relation};
    vector_each(item, (all ? all_items : changed_items)(any, check->table))
        check->test(*item);
    for (size_t i = 0; i < review->dockets.count; i++) {
        struct docket *docket = &review->dockets.items[i];
        if (docket->check != check || !docket->by_key)
            continue;
        any.pair = row_pair_find(review->snapshot, relation->slot, docket->key);
        docket->is_gone = !any.pair.now;
        if (!all && any.pair.now && any.pair.now == any.pair.before)
            check->test(any);
    }
}

static void hold_review(struct rule_engine *engine, const struct snapshot *snapshot)
{
    struct review *review = &engine->review;
    const struct rule *was_crowded = review->crowded;
    review->snapshot = snapshot;
    review->number++;
    review->crowded = NULL;
    for (review->rule = rules; review->rule < rules + rule_count; review->rule++) {
        array_each(check, review->rule->checks) {
            review->check = check;
            if (check->table && !threshold_of(review, review->rule)->off &&
                known_relation(review, check->table))
                run_check(review, engine->is_first_review);
        }
    }
    size_t kept = 0;
    vector_each(docket, &review->dockets)
        if (docket_settle(review, docket))
            review->dockets.items[kept++] = *docket;
    review->dockets.count = kept;
    review->reworded |= review->crowded != was_crowded;
    if (engine->is_first_review) /* no other review needs a list of every process */
        array_each(listing, review->listings)
            vector_free(&listing->all);
    engine->is_first_review = false;
}

static void forget(struct rule_engine *engine)
{
    vector_each(docket, &engine->review.dockets)
        row_unref(docket->finding);
    engine->review.dockets.count = 0;
    engine->review.reworded = engine->is_first_review = true;
    engine->review.crowded = NULL;
    snapshot_unref(engine->base);
    snapshot_unref(engine->last);
    engine->base = engine->last = NULL;
}

static void review_if_due(struct rule_engine *engine, struct snapshot *snapshot)
{
    int64_t covered_ns =
        engine->base ? snapshot->time_ns - engine->base->time_ns : snapshot->interval_ns;
    if (covered_ns >= REVIEW_EVERY) {
        struct snapshot *since = engine->base ? snapshot_since(snapshot, engine->base) : NULL;
        hold_review(engine, since ? since : snapshot);
        snapshot_unref(since);
    } else if (engine->base) {
        return;
    }
    snapshot_unref(engine->base);
    engine->base = snapshot_ref(snapshot);
}

static struct table *list_findings(const struct review *review, const struct table_spec *spec,
                                   int64_t time_ns, bool is_early)
{
    struct table *table = table_new(spec, time_ns, -1);
    vector_each(docket, &review->dockets)
        if (docket->finding)
            table_share(table, docket->finding);
    table_seal(table);
    if (is_early)
        table_set_missing(table, WHOLE_TABLE, REASON_PENDING,
                          "too early to tell: most need 3 to 5 s of samples");
    if (review->crowded)
        table_set_missing(table, WHOLE_TABLE, REASON_LIMIT, "only %d of kind %s are listed",
                          MOST_OF_A_KIND, review->crowded->kind);
    return table;
}

/* A table that stays the same costs a recording nothing. */
static void put_lasting(struct snapshot *snapshot, int slot, struct table *table)
{
    if (snapshot->now[slot] == table)
        return;
    snapshot_drop(snapshot, slot);
    snapshot_put(snapshot, slot, table_ref(table));
}

void rules_evaluate(struct rule_engine *engine, struct snapshot *snapshot)
{
    const struct schema *schema = snapshot->schema;
    struct review *review = &engine->review;
    if (!engine->judged_by) {
        engine->findings_slot = schema_slot(schema, finding_spec.name);
        engine->changes_slot = schema_slot(schema, finding_change_spec.name);
        engine->judged_by_slot = schema_slot(schema, judged_by_spec.name);
        engine->judged_by =
            table_new(schema->specs.items[engine->judged_by_slot], snapshot->time_ns, -1);
        row_set_counter(table_add(engine->judged_by, (struct key){0}), 0, engine->fingerprint);
    }
    if (!engine->last || !snapshot_follows(engine->last, snapshot)) {
        forget(engine);
        engine->began_ns = snapshot->time_ns - snapshot->interval_ns;
    }
    review->changes = table_new(schema->specs.items[engine->changes_slot], snapshot->time_ns, -1);
    review_if_due(engine, snapshot);
    table_seal(review->changes);
    snapshot_put(snapshot, engine->changes_slot, review->changes);

    bool is_early = snapshot->time_ns - engine->began_ns < WARMING_UP - JITTER;
    if (review->reworded || is_early != engine->was_early) {
        table_unref(engine->findings);
        engine->findings = list_findings(review, schema->specs.items[engine->findings_slot],
                                         snapshot->time_ns, is_early);
    }
    review->reworded = false;
    engine->was_early = is_early;
    put_lasting(snapshot, engine->findings_slot, engine->findings);
    put_lasting(snapshot, engine->judged_by_slot, engine->judged_by);
    snapshot_unref(engine->last);
    engine->last = snapshot_ref(snapshot);
}

bool rules_match_recording(const struct rule_engine *engine, const struct snapshot *snapshot)
{
    const struct row *row = table_find_id(snapshot_table(snapshot, judged_by_spec.name), 0);
    return row && row_counter(row, 0) == engine->fingerprint;
}

int64_t rules_window_ns(const struct rule_engine *engine, const struct snapshot *snapshot)
{
    int64_t longest = 0;
    for (const struct rule *rule = rules; rule < rules + rule_count; rule++) {
        const struct threshold *threshold = threshold_of(&engine->review, rule);
        /* A trail is sampled in steps, and a file system read every 10 s. */
        int64_t window =
            threshold->lasts_ns * 5 / 4 + clears_ns(&engine->review, rule) + 20 * SECOND;
        if (!threshold->off && table_size(snapshot_table(snapshot, rule->checks[0].table)))
            longest = MAX(longest, window);
    }
    return longest;
}

struct rule_engine *rule_engine_new(const struct thresholds *thresholds)
{
    struct rule_engine *engine = xcalloc(1, sizeof *engine);
    struct thresholds *own = &engine->review.thresholds;
    engine->fingerprint = thresholds_fingerprint(thresholds);
    *own = *thresholds;
    own->clears_ns = own->clears_ns ? own->clears_ns : USUALLY_CLEARS;
    for (size_t i = 0; i < rule_count; i++) {
        own->of[i].level = own->of[i].level != 0 ? own->of[i].level : rules[i].level;
        own->of[i].lasts_ns = own->of[i].lasts_ns ? own->of[i].lasts_ns : rules[i].lasts_ns;
    }
    return engine;
}

void rule_engine_free(struct rule_engine *engine)
{
    if (!engine)
        return;
    forget(engine);
    vector_free(&engine->review.dockets);
    array_each(listing, engine->review.listings) {
        vector_free(&listing->all);
        vector_free(&listing->changed);
    }
    table_unref(engine->findings);
    table_unref(engine->judged_by);
    free(engine);
}
