/* The rule about jobs that are on another NUMA node than their cards. */
#include "findings/rule_api.h"

#define LEAST_CPU_PERCENT 10
#define LEAST_CARD_PERCENT 10
#define LEAST_REMOTE_BYTES (128 << 20)

static bool runs_far(struct rule_row place)
{
    return rule_number(place, "cpu_percent") >= LEAST_CPU_PERCENT &&
           rule_number(place, "remote_cpu_percent") >= rule_threshold(place);
}

static bool keeps_memory_far(struct rule_row place)
{
    return rule_number(place, "remote_memory_bytes") >= LEAST_REMOTE_BYTES &&
           rule_number(place, "remote_memory_percent") >= rule_threshold(place);
}

/* The first of the process's cards that has work. The place of an idle job costs nothing. */
static struct rule_row busy_card(struct rule_row place)
{
    vector_each(client, rule_all_rows(place, "accelerator_clients")) {
        struct rule_row card = rule_find(place, "accelerators", client->pair.now->key.id);
        if (rule_number(*client, "pid") == rule_number(place, "pid") &&
            !(rule_number(card, "busy_percent") < LEAST_CARD_PERCENT) &&
            rule_number(card, "numa_node") >= 0)
            return card;
    }
    return (struct rule_row){place.evaluation};
}

static bool is_misplaced(struct rule_row place)
{
    return (runs_far(place) || keeps_memory_far(place)) && process_of(place).pair.now &&
           busy_card(place).pair.now;
}

/* The job's other misplaced processes; -1 if one of them has a lower pid, and speaks for all. */
static int count_others(struct rule_row place)
{
    int others = 0;
    vector_each(other, rule_all_rows(place, "numa_placement")) {
        if (other->pair.now == place.pair.now || !is_misplaced(*other) ||
            group_identity(process_of(*other)) != group_identity(process_of(place)))
            continue;
        if (other->pair.now->key.id < place.pair.now->key.id)
            return -1;
        others++;
    }
    return others;
}

RULE_CHECK(numa_misplaced, place)
{
    int others = is_misplaced(place) ? count_others(place) : -1;
    if (others < 0 || !rule_condition_met(place))
        return;
    struct rule_row card = busy_card(place), process = process_of(place);
    const char *allowed = rule_text(place, "allowed_nodes");
    bool is_bound = runs_far(place) && allowed && rule_number(place, "bound_away") == 1;
    struct short_string cpus = NO_TEXT, memory = NO_TEXT, alike = NO_TEXT;
    if (is_bound)
        cpus = short_format("is bound to the CPUs of node%s %s", strchr(allowed, ',') ? "s" : "",
                            allowed);
    else if (runs_far(place))
        cpus = short_format("runs %.0f%% of the time on another socket",
                            rule_number(place, "remote_cpu_percent"));
    if (keeps_memory_far(place))
        memory = short_format("%shas %.0f%% of its %s on another socket", *cpus.text ? " and " : "",
                              rule_number(place, "remote_memory_percent"),
                              bytes_text(rule_number(place, "cgroup_memory_bytes")).text);
    if (others)
        alike = short_format("; %d more of the job's processes %s far from %s", others,
                             others > 1 ? "are" : "is", others > 1 ? "their cards" : "its card");
    double node = rule_number(card, "numa_node");
    rule_report(place, is_bound ? SEVERITY_WARNING : SEVERITY_NOTICE,
                "%s uses %s on NUMA node %.0f, but %s%s%s; try binding it to node %.0f",
                rule_label(process).text, rule_label(card).text, node, cpus.text, memory.text,
                alike.text, node);
    const char *container = rule_text(process, "container"), *title = rule_text(process, "title");
    if (container || title)
        rule_set_subject(place, container ? container : title);
    rule_set_evidence(place, process);
}
