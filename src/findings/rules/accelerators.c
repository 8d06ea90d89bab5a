/* Cards that are wasted, slowed or failing. */
#include "findings/rule_api.h"

#define IDLE_PERCENT 2
#define WORKING_PERCENT 10
#define OFTEN_PERCENT 25

static struct phrase holder_label(struct item client)
{
    struct item process = process_of(client);
    if (word(client, "container"))
        return phrase("%s", word(client, "container"));
    return process.pair.now ? label(process) : phrase("a process that is not in sight");
}

void accelerator_idle_held(struct item client)
{
    struct item card = item_find(client, "accelerators", client.pair.now->key.id);
    double memory = figure(client, "memory_bytes");
    bool idle = figure(card, "busy_percent") < IDLE_PERCENT || figure(client, "busy_percent") == 0;
    if (card.pair.now && idle && memory >= level(client) && holds(client))
        say(client, SEVERITY_NOTICE, "%s has held %s on %s for %s without using it",
            holder_label(client).text, in_bytes(memory).text, label(card).text,
            in_time(held_for(client)).text);
}

/* What keeps a holder from feeding its card; empty if nothing does. */
static struct phrase hindrance(struct item process)
{
    struct item cgroup = cgroup_of(process), container = container_of(process);
    const char *state = word(process, "state");
    double for_disk = figure(container, "io_pressure_percent");
    if (is_throttled(cgroup, OFTEN_PERCENT))
        return phrase(
            "is throttled in %.0f%% of periods%s", figure(cgroup, "throttled_percent"),
            figure(cgroup, "cpu_limit_percent") > 0
                ? phrase(" by its limit of %s", in_cpus(figure(cgroup, "cpu_limit_percent")).text)
                      .text
                : "");
    if (for_disk >= OFTEN_PERCENT)
        return phrase("waits for disk %.0f%% of the time", for_disk);
    if (state && state[0] == 'D' && figure(process, "read_bytes_per_second") > 0)
        return phrase("waits for disk, reading %s/s",
                      in_bytes(figure(process, "read_bytes_per_second")).text);
    if (figure(process, "cpu_wait_percent") >= OFTEN_PERCENT &&
        waiting_share(process) >= OFTEN_PERCENT)
        return phrase("waits for a CPU %.0f%% of the time", waiting_share(process));
    return (struct phrase){""};
}

void accelerator_starved(struct item card)
{
    double busy = figure(card, "busy_percent");
    if (!(busy < level(card)))
        return;
    vector_each(client, all_items(card, "accelerator_clients")) {
        const char *evidence = word(*client, "evidence");
        if (client->pair.now->key.id != card.pair.now->key.id ||
            (evidence && equals(evidence, "open")))
            continue;
        struct phrase why = hindrance(process_of(*client));
        if (!why.text[0])
            continue;
        if (holds(card))
            say(card, SEVERITY_WARNING, "%s is %.0f%% busy while its holder %s %s",
                label(card).text, busy, holder_label(*client).text, why.text);
        return;
    }
}

/* Reaching the power cap is what a card at full load does, and a setting is somebody's choice. */
void accelerator_throttled(struct item card)
{
    static const char *const causes[][2] = {{"thermal", "heat"},
                                            {"power_brake", "the power supply's brake"},
                                            {"current", "its limit on current"},
                                            {"hardware", "a hardware slowdown"}};
    const char *reasons = word(card, "throttle_reasons");
    if (!reasons || figure(card, "busy_percent") < WORKING_PERCENT)
        return;
    array_each(cause, causes) {
        if (!strstr(reasons, (*cause)[0]))
            continue;
        double degrees = figure(card, "temperature_celsius"), clock = figure(card, "clock_hertz");
        if (holds(card))
            say(card, SEVERITY_WARNING, "%s is slowed by %s%s%s", label(card).text, (*cause)[1],
                degrees > 0 ? phrase(", at %.0fC", degrees).text : "",
                clock > 0 ? phrase(", to %.0f MHz", clock / 1e6).text : "");
        return;
    }
}

/* An idle card slows its link to save power, and many sit in a slot of one generation less. */
void accelerator_link_degraded(struct item card)
{
    double lanes = figure(card, "pcie_width"), most_lanes = figure(card, "pcie_max_width");
    double generation = figure(card, "pcie_generation"), best = figure(card, "pcie_max_generation");
    bool narrow = lanes > 0 && lanes<most_lanes, slow = generation> 0 && generation < best - 1;
    if (!(narrow || slow) || !(figure(card, "busy_percent") >= level(card)) || !holds(card))
        return;
    say(card, SEVERITY_WARNING, "%s runs at %s%s%s under load", label(card).text,
        narrow ? phrase("x%.0f of x%.0f", lanes, most_lanes).text : "",
        narrow && slow ? " and " : "",
        slow ? phrase("PCIe generation %.0f of %.0f", generation, best).text : "");
}

static double risen(struct item card, const char *name)
{
    return fmax(or_zero(figure(card, name) - figure_before(card, name)), 0);
}

void accelerator_errors(struct item card)
{
    double corrected = risen(card, "ecc_corrected_errors");
    double uncorrected = risen(card, "ecc_uncorrected_errors");
    if (corrected + uncorrected == 0)
        return;
    const double *sums = add_up(card, corrected, uncorrected);
    if (holds(card))
        say(card, sums[1] > 0 ? SEVERITY_CRITICAL : SEVERITY_NOTICE,
            "%s has new ECC errors: %.0f uncorrected and %.0f corrected", label(card).text, sums[1],
            sums[0]);
}
