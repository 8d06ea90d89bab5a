/* Cards that are wasted, slowed or failing. */
#include "findings/rule_api.h"

#define IDLE_PERCENT 2
#define WORKING_PERCENT 10
#define OFTEN_PERCENT 25

static struct short_string client_label(struct rule_row client)
{
    struct rule_row process = process_of(client);
    if (rule_text(client, "container"))
        return short_format("%s", rule_text(client, "container"));
    return process.pair.now ? rule_label(process) : short_format("a process that is not in sight");
}

void accelerator_idle_held(struct rule_row client)
{
    struct rule_row card = rule_find(client, "accelerators", client.pair.now->key.id);
    double memory = rule_number(client, "memory_bytes");
    bool idle = rule_number(card, "busy_percent") < IDLE_PERCENT ||
                rule_number(client, "busy_percent") == 0;
    if (card.pair.now && idle && memory >= rule_threshold(client) && rule_condition_met(client))
        rule_report(client, SEVERITY_NOTICE, "%s has held %s on %s for %s without using it",
                    client_label(client).text, bytes_text(memory).text, rule_label(card).text,
                    duration_text(rule_held_seconds(client)).text);
}

/* What keeps a holder from feeding its card; empty if nothing does. */
static struct short_string describe_bottleneck(struct rule_row process)
{
    struct rule_row cgroup = cgroup_of(process), container = container_of(process);
    const char *state = rule_text(process, "state");
    double for_disk = rule_number(container, "io_pressure_percent");
    if (is_throttled(cgroup, OFTEN_PERCENT))
        return short_format(
            "is throttled in %.0f%% of periods%s", rule_number(cgroup, "throttled_percent"),
            rule_number(cgroup, "cpu_limit_percent") > 0
                ? short_format(" by its limit of %s",
                               cpus_text(rule_number(cgroup, "cpu_limit_percent")).text)
                      .text
                : "");
    if (for_disk >= OFTEN_PERCENT)
        return short_format("waits for disk %.0f%% of the time", for_disk);
    if (state && state[0] == 'D' && rule_number(process, "read_bytes_per_second") > 0)
        return short_format("waits for disk, reading %s/s",
                            bytes_text(rule_number(process, "read_bytes_per_second")).text);
    if (rule_number(process, "cpu_wait_percent") >= OFTEN_PERCENT &&
        cpu_wait_share(process) >= OFTEN_PERCENT)
        return short_format("waits for a CPU %.0f%% of the time", cpu_wait_share(process));
    return (struct short_string){""};
}

void accelerator_starved(struct rule_row card)
{
    double busy = rule_number(card, "busy_percent");
    if (!(busy < rule_threshold(card)))
        return;
    vector_each(client, rule_all_rows(card, "accelerator_clients")) {
        const char *evidence = rule_text(*client, "evidence");
        if (client->pair.now->key.id != card.pair.now->key.id ||
            (evidence && equals(evidence, "open")))
            continue;
        struct short_string why = describe_bottleneck(process_of(*client));
        if (!why.text[0])
            continue;
        if (rule_condition_met(card))
            rule_report(card, SEVERITY_WARNING, "%s is %.0f%% busy while its holder %s %s",
                        rule_label(card).text, busy, client_label(*client).text, why.text);
        return;
    }
}

/* Reaching the power cap is what a card at full load does, and a setting is somebody's choice. */
void accelerator_throttled(struct rule_row card)
{
    static const char *const causes[][2] = {{"thermal", "heat"},
                                            {"power_brake", "the power supply's brake"},
                                            {"current", "its limit on current"},
                                            {"hardware", "a hardware slowdown"}};
    const char *reasons = rule_text(card, "throttle_reasons");
    if (!reasons || rule_number(card, "busy_percent") < WORKING_PERCENT)
        return;
    array_each(cause, causes) {
        if (!strstr(reasons, (*cause)[0]))
            continue;
        double degrees = rule_number(card, "temperature_celsius"),
               clock = rule_number(card, "clock_hertz");
        if (rule_condition_met(card))
            rule_report(card, SEVERITY_WARNING, "%s is slowed by %s%s%s", rule_label(card).text,
                        (*cause)[1], degrees > 0 ? short_format(", at %.0fC", degrees).text : "",
                        clock > 0 ? short_format(", to %.0f MHz", clock / 1e6).text : "");
        return;
    }
}

/* An idle card slows its link to save power, and many sit in a slot of one generation less. */
void accelerator_link_degraded(struct rule_row card)
{
    double lanes = rule_number(card, "pcie_width"),
           most_lanes = rule_number(card, "pcie_max_width");
    double generation = rule_number(card, "pcie_generation"),
           best = rule_number(card, "pcie_max_generation");
    bool narrow = lanes > 0 && lanes<most_lanes, slow = generation> 0 && generation < best - 1;
    if (!(narrow || slow) || !(rule_number(card, "busy_percent") >= rule_threshold(card)) ||
        !rule_condition_met(card))
        return;
    rule_report(card, SEVERITY_WARNING, "%s runs at %s%s%s under load", rule_label(card).text,
                narrow ? short_format("x%.0f of x%.0f", lanes, most_lanes).text : "",
                narrow && slow ? " and " : "",
                slow ? short_format("PCIe generation %.0f of %.0f", generation, best).text : "");
}

static double increase_of(struct rule_row card, const char *name)
{
    return fmax(or_zero(rule_number(card, name) - rule_previous_number(card, name)), 0);
}

void accelerator_errors(struct rule_row card)
{
    double corrected = increase_of(card, "ecc_corrected_errors");
    double uncorrected = increase_of(card, "ecc_uncorrected_errors");
    if (corrected + uncorrected == 0)
        return;
    const double *sums = rule_accumulate(card, corrected, uncorrected);
    if (rule_condition_met(card))
        rule_report(card, sums[1] > 0 ? SEVERITY_CRITICAL : SEVERITY_NOTICE,
                    "%s has new ECC errors: %.0f uncorrected and %.0f corrected",
                    rule_label(card).text, sums[1], sums[0]);
}
