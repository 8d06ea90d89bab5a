/* Marks each finding that another explains. rules/explanations.c says which kinds can. */
#include "findings/internal.h"

static struct rule_row subject_of(struct evaluation *evaluation, const struct alert_state *alert)
{
    return (struct rule_row){
        evaluation, alert->subject_relation,
        row_pair_find(evaluation->snapshot, alert->subject_relation->slot, alert->subject_key)};
}

static bool explains(struct evaluation *evaluation, const struct alert_state *cause,
                     const struct alert_state *effect, const struct explanation *explanation)
{
    if (!cause->finding || !equals(cause->rule->kind, explanation->cause))
        return false;
    /* Nothing less may push a critical finding down the list. */
    if (finding_severity(effect->finding) == SEVERITY_CRITICAL &&
        finding_severity(cause->finding) != SEVERITY_CRITICAL)
        return false;
    struct rule_row its = subject_of(evaluation, cause), own = subject_of(evaluation, effect);
    return its.pair.now && own.pair.now && explanation->covers(its, own);
}

static const char *find_cause(struct evaluation *evaluation, const struct alert_state *effect)
{
    for (size_t i = 0; i < explanation_count; i++)
        if (equals(explanations[i].effect, effect->rule->kind))
            vector_each(cause, &evaluation->alerts)
                if (explains(evaluation, cause, effect, &explanations[i]))
                    return explanations[i].cause;
    return NULL;
}

void set_finding_order(struct row *finding, const struct alert_state *alert)
{
    int64_t level = alert->cause ? 1 : finding_severity(finding) + 1;
    row_set_string(finding, FINDING_EXPLAINED_BY, alert->cause);
    row_set(finding, FINDING_RANK, level * RULE_LIMIT - (alert->rule - rules));
}

void mark_explained_findings(struct evaluation *evaluation)
{
    vector_each(alert, &evaluation->alerts) {
        if (!alert->finding)
            continue;
        const char *cause = find_cause(evaluation, alert);
        /* A finding that is only waiting to end stays explained, even if its cause has ended. */
        if (cause == alert->cause || (!cause && alert->seen_in != evaluation->number))
            continue;
        alert->cause = cause;
        /* A row of this evaluation is not published yet, and `changes` must get the mark too. */
        bool is_new = alert->reported_ns == evaluation->snapshot->time_ns;
        set_finding_order(is_new ? alert->finding : row_edit(&alert->finding), alert);
        evaluation->findings_changed = true;
    }
}
