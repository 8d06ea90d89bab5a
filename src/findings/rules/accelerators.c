/* Rules about cards that are wasted, slowed or failing. A client is a process that uses a card. */
#include "findings/rule_api.h"

#define IDLE_PERCENT 2
#define WORKING_PERCENT 10
#define OFTEN_PERCENT 25

static struct short_string client_label(struct rule_row client)
{
    struct rule_row process = process_of(client);
    if (rule_text(client, "container"))
        return short_format("%s", rule_text(client, "container"));
    return process.pair.now ? rule_label(process) : short_format("a process that hwtop cannot see");
}

RULE_CHECK(accelerator_idle_held, client)
{
    struct rule_row card = rule_find(client, "accelerators", client.pair.now->key.id);
    double memory = rule_number(client, "memory_bytes");
    bool idle = rule_number(card, "busy_percent") < IDLE_PERCENT ||
                rule_number(client, "busy_percent") == 0;
    if (!card.pair.now || !idle || !(memory >= rule_threshold(client)) ||
        !rule_condition_met(client))
        return;
    struct short_string held = short_format("held %s of memory on %s for %s without using the GPU",
                                            bytes_text(memory).text, rule_label(card).text,
                                            duration_text(rule_held_seconds(client)).text);
    rule_report(client, SEVERITY_NOTICE, "%s has %s", client_label(client).text, held.text);
    rule_set_closing_text(client, SEVERITY_NOTICE, "%s %s", client_label(client).text, held.text);
}

/* What stops a process from giving its card more work. Empty if nothing does. */
static struct short_string describe_bottleneck(struct rule_row process)
{
    struct rule_row cgroup = cgroup_of(process);
    const char *state = rule_text(process, "state");
    double io_pressure = rule_number(container_of(process), "io_pressure_percent");
    double read = rule_number(process, "read_bytes_per_second");
    if (is_throttled(cgroup, OFTEN_PERCENT))
        return describe_throttling(cgroup);
    if (io_pressure >= OFTEN_PERCENT)
        return short_format("waits for disk %.0f%% of the time", io_pressure);
    if (state && state[0] == 'D' && read > 0)
        return short_format("waits for disk while it reads %s/s", bytes_text(read).text);
    if (rule_number(process, "cpu_wait_percent") >= OFTEN_PERCENT &&
        cpu_wait_share(process) >= OFTEN_PERCENT)
        return short_format("waits for a CPU %.0f%% of the time that it wants to run",
                            cpu_wait_share(process));
    return NO_TEXT;
}

RULE_CHECK(accelerator_starved, card)
{
    double busy = rule_number(card, "busy_percent");
    if (!(busy < rule_threshold(card)))
        return;
    vector_each(client, rule_all_rows(card, "accelerator_clients")) {
        /* A process that only has the device node open is not known to use the card. */
        if (client->pair.now->key.id != card.pair.now->key.id ||
            rule_text_is(*client, "evidence", "open"))
            continue;
        struct short_string bottleneck = describe_bottleneck(process_of(*client));
        if (!bottleneck.text[0])
            continue;
        if (rule_condition_met(card))
            rule_report(card, SEVERITY_WARNING, "%s is only %.0f%% busy; %s, which uses it, %s",
                        rule_label(card).text, busy, client_label(*client).text, bottleneck.text);
        return;
    }
}

/* The power cap is normal at full load, and a clock setting is deliberate. Neither is reported. */
RULE_CHECK(accelerator_throttled, card)
{
    static const struct {
        const char *reason, *text;
    } causes[] = {{"thermal", "heat"},
                  {"power_brake", "a brake signal from the power supply"},
                  {"current", "its limit on electric current"},
                  {"hardware", "its own hardware protection"}};
    const char *reasons = rule_text(card, "throttle_reasons");
    if (!reasons || rule_number(card, "busy_percent") < WORKING_PERCENT)
        return;
    array_each(cause, causes) {
        if (!strstr(reasons, cause->reason))
            continue;
        double degrees = rule_number(card, "temperature_celsius");
        double megahertz = rule_number(card, "clock_hertz") / 1e6;
        if (rule_condition_met(card))
            rule_report(card, SEVERITY_WARNING, "%s is slowed by %s%s%s", rule_label(card).text,
                        cause->text,
                        degrees > 0 ? short_format("; it is at %.0f degrees C", degrees).text : "",
                        megahertz > 0 ? short_format("; its clock is %.0f MHz", megahertz).text
                                      : "");
        return;
    }
}

/*
 * Two cases are normal: an idle card slows its link to save power, and many cards are in a slot
 * that is one PCIe generation older than the card.
 */
RULE_CHECK(accelerator_link_degraded, card)
{
    double lanes = rule_number(card, "pcie_width");
    double most_lanes = rule_number(card, "pcie_max_width");
    double generation = rule_number(card, "pcie_generation");
    double best = rule_number(card, "pcie_max_generation");
    bool narrow = lanes > 0 && lanes < most_lanes;
    bool slow = generation > 0 && generation < best - 1;
    if (!(narrow || slow) || !(rule_number(card, "busy_percent") >= rule_threshold(card)) ||
        !rule_condition_met(card))
        return;
    struct short_string width = short_format("uses only %.0f of its %.0f lanes", lanes, most_lanes);
    struct short_string speed =
        short_format("runs at generation %.0f instead of generation %.0f", generation, best);
    rule_report(card, SEVERITY_WARNING, "%s is under load, but its PCIe link %s%s%s",
                rule_label(card).text, narrow ? width.text : "", narrow && slow ? " and " : "",
                slow ? speed.text : "");
}

static double increase_of(struct rule_row card, const char *name)
{
    return fmax(or_zero(rule_number(card, name) - rule_previous_number(card, name)), 0);
}

RULE_CHECK(accelerator_errors, card)
{
    double corrected = increase_of(card, "ecc_corrected_errors");
    double uncorrected = increase_of(card, "ecc_uncorrected_errors");
    if (corrected + uncorrected == 0)
        return;
    const double *sums = rule_accumulate(card, uncorrected, corrected);
    if (rule_condition_met(card))
        rule_report(card, sums[0] > 0 ? SEVERITY_CRITICAL : SEVERITY_NOTICE,
                    "%s has new ECC memory errors: %.0f uncorrected and %.0f corrected",
                    rule_label(card).text, sums[0], sums[1]);
}
