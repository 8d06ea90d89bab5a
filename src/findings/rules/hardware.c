/* Rules about faults of the machine itself. */
#include "findings/rule_api.h"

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
