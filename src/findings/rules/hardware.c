/* Rules about faults of the machine itself. */
#include "findings/rule_api.h"

/* A single short episode is normal when a core boosts its clock. */
#define LEAST_THROTTLES_PER_SECOND 2

static bool is_listed_card(struct rule_row logged)
{
    const char *device = rule_text(logged, "device");
    vector_each(card, rule_all_rows(logged, "accelerators"))
        if (device && rule_text_is(*card, "bus_id", device))
            return true;
    return false;
}

/* A listed card has the fault in its own state, and accelerator_unhealthy reports it. */
RULE_CHECK(kernel_fault, logged)
{
    const char *label = rule_text(logged, "label"), *problem = rule_text(logged, "problem");
    const char *action = rule_text(logged, "action"), *mount = rule_text(logged, "mount_point");
    if (rule_number(logged, "lasting") != 1 || !label || !problem || !action ||
        is_listed_card(logged) || !rule_condition_met(logged))
        return;
    rule_report(logged, SEVERITY_CRITICAL, "the kernel logged %s ago that %s%s %s; %s",
                duration_text(or_zero(rule_number(logged, "age_seconds"))).text, label,
                mount ? short_format(" (mounted at %s)", mount).text : "", problem, action);
}

/* "GPU 3", or the bus id. */
static struct short_string pcie_label(struct rule_row any, const char *bus_id)
{
    vector_each(card, rule_all_rows(any, "accelerators"))
        if (rule_text_is(*card, "bus_id", bus_id))
            return short_format("%s at %s", rule_label(*card).text, bus_id);
    return short_format("the device at %s", bus_id);
}

static struct short_string describe_pcie_device(struct rule_row device)
{
    const char *below = rule_text(device, "leads_to"), *driver = rule_text(device, "driver");
    struct short_string own = rule_label(device);
    if (below)
        return short_format("the port at %s, which leads to %s,", own.text,
                            pcie_label(device, below).text);
    return short_format("%s%s", pcie_label(device, own.text).text,
                        driver ? short_format(" (%s)", driver).text : "");
}

/*
 * These tables are read less often than the rules run. So a sum only remembers that something worse
 * has happened during the finding, and the sentences give the totals since boot.
 */
RULE_CHECK(pcie_errors, device)
{
    double fatal = or_zero(rule_number(device, "fatal_errors_per_second"));
    double uncorrected = or_zero(rule_number(device, "uncorrected_errors_per_second"));
    double corrected = or_zero(rule_number(device, "corrected_errors_per_second"));
    if (fatal + uncorrected == 0 && corrected < rule_threshold(device))
        return;
    const double *sums = rule_accumulate(device, fatal, uncorrected);
    if (rule_condition_met(device))
        rule_report(device, sums[0] > 0 ? SEVERITY_CRITICAL : SEVERITY_WARNING,
                    "%s has new %s PCIe errors; since boot it has had %.0f fatal, %.0f uncorrected "
                    "and %.0f corrected",
                    describe_pcie_device(device).text,
                    sums[0] > 0   ? "fatal"
                    : sums[1] > 0 ? "uncorrected"
                                  : "corrected",
                    or_zero(rule_number(device, "fatal_errors")),
                    or_zero(rule_number(device, "uncorrected_errors")),
                    or_zero(rule_number(device, "corrected_errors")));
}

RULE_CHECK(memory_errors, controller)
{
    double uncorrected = or_zero(rule_number(controller, "uncorrected_errors_per_second"));
    double corrected = or_zero(rule_number(controller, "corrected_errors_per_second"));
    const char *module = rule_text(controller, "worst_module");
    if (uncorrected + corrected == 0)
        return;
    const double *sums =
        rule_accumulate(controller, uncorrected, corrected >= rule_threshold(controller));
    if (rule_condition_met(controller))
        rule_report(controller,
                    sums[0] > 0   ? SEVERITY_CRITICAL
                    : sums[1] > 0 ? SEVERITY_WARNING
                                  : SEVERITY_NOTICE,
                    "memory controller %s has new %s memory errors; since boot it has had %.0f "
                    "uncorrected and %.0f corrected%s%s",
                    rule_label(controller).text, sums[0] > 0 ? "uncorrected" : "corrected",
                    or_zero(rule_number(controller, "uncorrected_errors")),
                    or_zero(rule_number(controller, "corrected_errors")),
                    module ? ", and its worst module is " : "", module ? module : "");
}

RULE_CHECK(cpu_overheating, package)
{
    double percent = or_zero(rule_number(package, "throttled_percent"));
    double episodes = fmax(rule_number(package, "throttles_per_second"),
                           rule_number(package, "core_throttles_per_second"));
    if (!(percent >= rule_threshold(package) || episodes >= LEAST_THROTTLES_PER_SECOND) ||
        !rule_condition_met(package))
        return;
    struct short_string name = short_format("package %.0f", rule_number(package, "package"));
    rule_report(package, SEVERITY_WARNING, "CPU %s is throttled by heat %s; check the cooling",
                name.text,
                percent >= rule_threshold(package)
                    ? short_format("%.0f%% of the time", fmin(percent, 100)).text
                    : short_format("%s per second", count_text(episodes, "time").text).text);
    rule_set_subject(package, name.text);
}
