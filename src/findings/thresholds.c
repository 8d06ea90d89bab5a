/* The [findings] section of the settings. */
#include <ctype.h>

#include "findings/rule_api.h"
#include "util/parse.h"
#include "util/suggest.h"

/* Raise this when the logic of a rule changes, so that older recordings are evaluated again. */
#define RULES_VERSION 5
#define LONGEST_WINDOW DAY
#define AFTER "_after"

static bool parse_window(const char *value, int64_t *ns, struct buffer *problem)
{
    int64_t parsed;
    if (!parse_duration(value, &parsed) || parsed < SECOND || parsed > LONGEST_WINDOW) {
        buffer_printf(problem, "'%s' is not a time from 1s to 24h", value);
        return false;
    }
    *ns = parsed;
    return true;
}

static double parse_threshold(enum unit unit, const char *value)
{
    int64_t ns;
    uint64_t bytes;
    double number;
    if (unit == UNIT_SECONDS)
        return parse_duration(value, &ns) ? to_seconds(ns) : 0;
    if (unit == UNIT_BYTES)
        return parse_size(value, &bytes) ? (double)bytes : 0;
    if (!scan_decimal(&value, &number))
        return 0;
    if (unit == UNIT_PERCENT)
        scan_literal(&value, "%");
    return *value || (unit == UNIT_PERCENT && number > 100) ? 0 : number;
}

static bool set_switch(struct threshold *threshold, const char *value)
{
    bool on;
    if (isdigit((unsigned char)*value) || !parse_yes_or_no(value, &on))
        return false;
    threshold->off = !on;
    return true;
}

static bool set_threshold(struct threshold *threshold, const struct rule *rule, const char *value,
                          struct buffer *problem)
{
    if (set_switch(threshold, value))
        return true;
    double number = rule->threshold != 0 ? parse_threshold(rule->unit, value) : 0;
    if (number > 0) {
        threshold->value = number;
        threshold->off = false;
    } else if (rule->threshold == 0) {
        buffer_printf(problem,
                      "%s has no threshold, so it can only be on or off; %s" AFTER
                      " sets how long its condition must last",
                      rule->kind, rule->kind);
    } else {
        buffer_printf(problem, "'%s' is not on, off or %s", value,
                      rule->unit == UNIT_PERCENT   ? "a percentage above 0 and up to 100"
                      : rule->unit == UNIT_SECONDS ? "a time such as 50ms or 30m"
                      : rule->unit == UNIT_BYTES   ? "a size such as 512M"
                                                   : "a number above 0");
    }
    return number > 0;
}

static bool set_all(struct thresholds *thresholds, const char *value, struct buffer *problem)
{
    array_each(threshold, thresholds->of) {
        if (!set_switch(threshold, value)) {
            buffer_printf(problem, "'%s' is not on or off", value);
            return false;
        }
    }
    return true;
}

bool thresholds_set(struct thresholds *thresholds, const char *key, const char *value,
                    struct buffer *problem)
{
    struct suggestion suggestion = {.typed = key};
    char hint[96];
    if (equals(key, "all"))
        return set_all(thresholds, value, problem);
    if (equals(key, "clear" AFTER))
        return parse_window(value, &thresholds->clear_after_ns, problem);
    for (size_t i = 0; i < rule_count; i++) {
        if (equals(key, rules[i].kind))
            return set_threshold(&thresholds->of[i], &rules[i], value, problem);
        if (starts_with(key, rules[i].kind) && equals(key + strlen(rules[i].kind), AFTER))
            return parse_window(value, &thresholds->of[i].after_ns, problem);
        suggestion_offer(&suggestion, rules[i].kind);
    }
    suggestion_offer(&suggestion, "clear" AFTER);
    buffer_printf(problem, "unknown finding '%s'%s", key,
                  suggestion_hint(&suggestion, hint, sizeof hint));
    return false;
}

bool thresholds_have_on(const struct thresholds *thresholds, const char *kind)
{
    for (size_t i = 0; i < rule_count; i++)
        if (equals(kind, rules[i].kind))
            return !thresholds->of[i].off;
    return false;
}

uint64_t thresholds_fingerprint(const struct thresholds *thresholds)
{
    struct buffer all = {0};
    buffer_printf(&all, "%d %lld", RULES_VERSION, (long long)thresholds->clear_after_ns);
    for (size_t i = 0; i < rule_count; i++) {
        const struct threshold *own = &thresholds->of[i];
        buffer_printf(&all, " %s %d %g %lld", rules[i].kind, own->off,
                      own->value != 0 ? own->value : rules[i].threshold,
                      (long long)(own->after_ns ? own->after_ns : rules[i].after_ns));
    }
    uint64_t fingerprint = hash_string(all.bytes);
    buffer_free(&all);
    return fingerprint;
}
