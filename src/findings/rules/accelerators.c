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
    bool idle = (rule_number(card, "busy_percent") < IDLE_PERCENT &&
                 !(rule_number(card, "video_busy_percent") >= IDLE_PERCENT)) ||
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

static bool is_any_of(const char *name, const char *const names[])
{
    while (name && *names && !equals(name, *names))
        names++;
    return name && *names;
}

/*
 * What shows that the process has outlived its job, or NULL. A program started with nohup has init
 * as its parent too, so only those count that never run without the process that started them.
 */
static const char *describe_leftover(struct rule_row process)
{
    static const char *const inits[] = {"systemd",   "init",  "tini", "docker-init", "dumb-init",
                                        "catatonit", "sleep", "tail", "pause",       NULL};
    static const char *const shells[] = {"bash", "sh", NULL}; /* a container's first process */
    static const char *const workers[] = {"pt_data_worker", "VLLM::Engine", "VLLM::Worker"};
    const char *name = rule_text(process, "name"), *command = rule_text(process, "command");
    const char *parent = rule_text(parent_of(process), "name");
    bool is_worker = command && strstr(command, "--multiprocessing-fork");
    array_each(worker, workers)
        is_worker |= name && starts_with(name, *worker);
    if (is_worker && (is_any_of(parent, inits) || is_any_of(parent, shells)))
        return "a worker whose parent has ended";
    if (rule_number(process, "local_rank") >= 0 && is_any_of(parent, inits))
        return "a rank whose launcher has ended";
    return NULL;
}

/* A job that goes on without its launcher is not reported while its card works. */
RULE_CHECK(accelerator_leftover, client)
{
    struct rule_row card = rule_find(client, "accelerators", client.pair.now->key.id);
    double memory = rule_number(client, "memory_bytes");
    bool is_unused = rule_text_is(card, "activity", "idle") ||
                     rule_text_is(card, "activity", "waiting") ||
                     rule_number(client, "busy_percent") == 0;
    if (!is_unused || !(memory >= rule_threshold(client)))
        return;
    struct rule_row process = process_of(client);
    const char *what = describe_leftover(process), *user = rule_text(client, "user");
    if (what && rule_condition_met(client))
        rule_report(client, SEVERITY_WARNING,
                    "%s still holds %s of memory on %s, but it is %s; %s can end it to free the "
                    "memory",
                    rule_label(process).text, bytes_text(memory).text, rule_label(card).text, what,
                    user ? user : "its user");
}

RULE_CHECK(accelerator_unhealthy, card)
{
    const char *action = rule_text(card, "action"), *note = rule_text(card, "note");
    if (!note || !(action || rule_text_is(card, "state", "fault")) || !rule_condition_met(card))
        return;
    rule_report(card, rule_text_is(card, "state", "warning") ? SEVERITY_WARNING : SEVERITY_CRITICAL,
                "%s has a fault: %s%s%s", rule_label(card).text, note, action ? "; " : "",
                action ? action : "");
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
    bool is_waiting = rule_text_is(card, "activity", "waiting");
    if (!(busy < rule_threshold(card)) && !is_waiting)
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
            rule_report(card, SEVERITY_WARNING, "%s %s; %s, which uses it, %s",
                        rule_label(card).text,
                        is_waiting ? short_format("shows %.0f%% busy, but only waits", busy).text
                                   : short_format("is only %.0f%% busy", busy).text,
                        client_label(*client).text, bottleneck.text);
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

RULE_CHECK(accelerator_errors, card)
{
    double corrected = rule_increase(card, "ecc_corrected_errors");
    double uncorrected = rule_increase(card, "ecc_uncorrected_errors");
    if (corrected + uncorrected == 0)
        return;
    const double *sums = rule_accumulate(card, uncorrected, corrected);
    if (rule_condition_met(card))
        rule_report(card, sums[0] > 0 ? SEVERITY_CRITICAL : SEVERITY_NOTICE,
                    "%s has new ECC memory errors: %.0f uncorrected and %.0f corrected",
                    rule_label(card).text, sums[0], sums[1]);
}
