/* The life of one condition: first seen, lasting long enough to be a finding, and over. */

#include "findings/engine.h"
#include "findings/internal.h"

/* Words that changed in every sample would be hard to read, and costly to record. */
#define REWORD_EVERY (5 * SECOND)
#define MOST_DOCKETS 8192

double level(struct item item)
{
    return threshold_of(item.review, item.review->rule)->level;
}

/* NULL if there are too many. */
static struct docket *docket_for(struct item item)
{
    struct review *review = item.review;
    struct key key = item.identity ? (struct key){item.identity} : item.pair.now->key;
    uint64_t parts[] = {hash_string(review->rule->kind), hash_string(item.relation->spec->name),
                        key.id, key.generation};
    uint64_t id = hash_bytes(parts, sizeof parts);
    size_t at = vector_lower_bound(&review->dockets, &id, compare_u64s);
    if (at < review->dockets.count && review->dockets.items[at].id == id)
        return &review->dockets.items[at];
    if (review->dockets.count == MOST_DOCKETS)
        return NULL;
    bool by_key = !item.identity && item.relation == known_relation(review, review->check->table);
    vector_insert(&review->dockets, at,
                  (struct docket){id, review->rule, review->check, key, by_key});
    return &review->dockets.items[at];
}

/* The time that a new reading adds. Some tables are read less often than they are reviewed. */
static int64_t weigh_reading(struct review *review, struct docket *docket)
{
    int slot = known_relation(review, docket->check->table)->slot;
    const struct table *now = review->snapshot->now[slot], *before = review->snapshot->before[slot];
    int64_t since = docket->read_ns;
    if (!now)
        return 0;
    if (!since)
        since = before && !(docket->rule->traits & OF_A_MOMENT) ? before->time_ns : now->time_ns;
    docket->read_ns = now->time_ns;
    return MAX(now->time_ns - since, 0);
}

bool holds(struct item item)
{
    struct review *review = item.review;
    const struct snapshot *snapshot = review->snapshot;
    struct docket *docket = docket_for(item);
    if (!docket)
        return false;
    int64_t lasts_ns = threshold_of(review, docket->rule)->lasts_ns;
    docket->held_ns += weigh_reading(review, docket);
    if (docket->rule->traits & BY_TRAIL && !docket->finding)
        docket->held_ns = MAX(snapshot->time_ns - docket->trail.times_ns[0], lasts_ns);
    if (!docket->first_wall_ns)
        docket->first_wall_ns = MAX(snapshot->wall_ns - docket->held_ns, 1);
    docket->seen_in = review->number;
    docket->seen_ns = snapshot->time_ns;
    docket->last_wall_ns = snapshot->wall_ns;
    if (docket->finding)
        return !lasts_ns || snapshot->time_ns - docket->spoke_ns >= REWORD_EVERY - JITTER;

    size_t others = 0;
    if (docket->held_ns < lasts_ns - JITTER)
        return false;
    vector_each(other, &review->dockets)
        if ((others += other->rule == docket->rule && other->finding) == MOST_OF_A_KIND)
            break;
    if (others == MOST_OF_A_KIND)
        review->crowded = docket->rule;
    return others < MOST_OF_A_KIND;
}

void keep_watching(struct item item)
{
    struct docket *docket = docket_for(item);
    if (docket)
        docket->followed_in = item.review->number;
}

double held_for(struct item item)
{
    return to_seconds(docket_for(item)->held_ns);
}

void say(struct item item, enum severity severity, const char *format, ...)
{
    char text[1024], time[TIME_TEXT_SIZE];
    FORMAT_ARGUMENTS(text, format);

    struct review *review = item.review;
    struct docket *docket = docket_for(item);
    struct row *row =
        row_new(review->changes->spec, (struct key){docket->id, (uint64_t)docket->first_wall_ns});
    row_set_string(row, FINDING_SEVERITY, severity_name(severity));
    row_set_string(row, FINDING_KIND, docket->rule->kind);
    row_set_string(row, FINDING_STARTED, format_utc(time, docket->first_wall_ns));
    row_set(row, FINDING_RANK, (int64_t)(severity + 1) * RULE_LIMIT - (docket->rule - rules));
    row_set_string(row, FINDING_TEXT, text);
    describe_subject(row, item);
    if (!docket->finding || severity > docket->worst)
        table_share(review->changes, row);
    row_unref(docket->finding);
    docket->finding = row;
    docket->worst = MAX(docket->worst, severity);
    docket->spoke_ns = review->snapshot->time_ns;
    review->reworded = true;
}

void blame(struct item item, const char *subject)
{
    row_set_string(docket_for(item)->finding, FINDING_SUBJECT, subject);
}

const struct trail *follow(struct item item, double value)
{
    struct review *review = item.review;
    struct docket *docket = docket_for(item);
    if (!docket)
        return NULL;
    struct trail *trail = &docket->trail;
    int64_t now_ns = review->snapshot->time_ns;
    int64_t step_ns = threshold_of(review, docket->rule)->lasts_ns / (TRAIL_LENGTH - 1);
    if (docket->followed_in + 1 < review->number)
        trail->count = 0;
    docket->followed_in = review->number;
    if (!trail->count || now_ns - trail->times_ns[trail->count - 1] >= step_ns - JITTER) {
        for (int i = 1; trail->count == TRAIL_LENGTH && i < TRAIL_LENGTH; i++) {
            trail->values[i - 1] = trail->values[i];
            trail->times_ns[i - 1] = trail->times_ns[i];
        }
        trail->count = MIN(trail->count + 1, TRAIL_LENGTH);
        trail->values[trail->count - 1] = value;
        trail->times_ns[trail->count - 1] = now_ns;
    }
    return trail->count == TRAIL_LENGTH ? trail : NULL;
}

const double *add_up(struct item item, double first, double second)
{
    static const double nothing[2];
    struct docket *docket = docket_for(item);
    if (!docket)
        return nothing;
    docket->sums[0] += first;
    docket->sums[1] += second;
    return docket->sums;
}

static void end_finding(struct review *review, struct docket *docket)
{
    char time[TIME_TEXT_SIZE];
    struct row *row = row_edit(&docket->finding);
    row_set_string(row, FINDING_ENDED, format_utc(time, docket->last_wall_ns));
    row_set(row, FINDING_END_NS, docket->last_wall_ns);
    table_take(review->changes, row);
    docket->finding = NULL;
    review->reworded = true;
}

/* A reading without the condition takes back what one with it added. */
bool docket_settle(struct review *review, struct docket *docket)
{
    if (docket->seen_in == review->number)
        return true;
    int64_t missed_ns = weigh_reading(review, docket);
    bool unbroken = docket->rule->traits & UNBROKEN;
    if (docket->finding) {
        if (!docket->is_gone && !unbroken &&
            review->snapshot->time_ns - docket->seen_ns < clears_ns(review, docket->rule) - JITTER)
            return true;
        end_finding(review, docket);
    } else if (!docket->is_gone && !unbroken && (docket->held_ns -= missed_ns) > 0 &&
               !(docket->rule->traits & BY_TRAIL)) {
        return true;
    }
    docket->held_ns = docket->first_wall_ns = docket->read_ns = 0;
    docket->worst = SEVERITY_NONE;
    return docket->followed_in == review->number;
}
