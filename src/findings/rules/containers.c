/* Rules about containers that do not run. */
#include "findings/rule_api.h"
#include "util/parse.h"

#define SIGKILL_STATUS 137

static bool is_frozen(struct rule_row cgroup)
{
    return rule_number(cgroup, "frozen") == 1 && rule_number(cgroup, "processes") != 0;
}

bool is_paused(struct rule_row process)
{
    if (is_frozen(cgroup_of(process)))
        return true;
    /* In version 1, a process can be frozen through a cgroup other than its main one. */
    for (const char *paths = rule_text(process, "cgroup_paths"); paths; paths = next_line(paths))
        if (is_frozen(
                cgroup_named(process, short_format("%.*s", (int)strcspn(paths, "\n"), paths).text)))
            return true;
    return false;
}

/* Gives "; try: docker VERB NAME" for a runtime whose command is known. */
static struct short_string suggest_command(struct rule_row container, const char *verb)
{
    const char *name = rule_text(container, "container");
    /* A name is the choice of another user, and the reader may paste this into a shell. */
    bool is_plain = name && *name != '-' &&
                    !name[strspn(name, "abcdefghijklmnopqrstuvwxyz"
                                       "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-")];
    if (!is_plain || rule_text(container, "pod") ||
        !(rule_text_is(container, "runtime", "docker") ||
          rule_text_is(container, "runtime", "podman")))
        return NO_TEXT;
    return short_format("; try: %s %s %s", rule_text(container, "runtime"), verb, name);
}

RULE_CHECK(container_paused, cgroup)
{
    if (!is_limit_owner(cgroup, "frozen", is_frozen) || !rule_condition_met(cgroup))
        return;
    double processes = rule_number(cgroup, "processes");
    rule_report(cgroup, SEVERITY_NOTICE, "%s is paused%s%s", rule_label(cgroup).text,
                processes > 1 ? short_format(", with its %.0f processes", processes).text : "",
                suggest_command(cgroup, "unpause").text);
    rule_set_closing_text(cgroup, SEVERITY_NOTICE, "%s was paused", rule_label(cgroup).text);
}

static struct short_string describe_exits(struct rule_row series)
{
    double status = rule_number(series, "exit_status");
    if (isnan(status))
        return NO_TEXT;
    return short_format(", %s with status %.0f%s",
                        rule_number(series, "same_exit_status") == 1 ? "each time" : "last", status,
                        status == SIGKILL_STATUS ? " (killed, often for lack of memory)" : "");
}

RULE_CHECK(restart_loop, series)
{
    double restarts = rule_number(series, "restarts"), age = rule_number(series, "age_seconds");
    if (!(restarts >= rule_threshold(series)) || !rule_condition_met(series))
        return;
    /* The words change only with the count, so that the time in them ends at the last restart. */
    if (rule_has_finding(series) && restarts == rule_previous_number(series, "restarts"))
        return;
    /* Without a status, this may be a batch job that succeeds each time. */
    enum severity severity =
        isnan(rule_number(series, "exit_status")) ? SEVERITY_NOTICE : SEVERITY_WARNING;
    struct short_string what = short_format(
        "restarted %s%s%s%s", count_text(restarts, "time").text, age >= 0 ? " in " : "",
        age >= 0 ? duration_text(age).text : "", describe_exits(series).text);
    const char *pod = rule_text(series, "pod");
    struct short_string label =
        short_format("%s%s%s", rule_label(series).text, pod ? " in pod " : "", pod ? pod : "");
    rule_report(series, severity, "%s has %s%s", label.text, what.text,
                pod ? "; try kubectl logs --previous" : suggest_command(series, "logs").text);
    rule_set_closing_text(series, severity, "%s %s", label.text, what.text);
}
