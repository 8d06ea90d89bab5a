#include "model/trace_spec.h"

#include "util/parse.h"
#include "util/suggest.h"
#include "util/units.h"

// clang-format off
const struct trace_kind_spec trace_kinds[TRACE_KINDS] = {
    [TRACE_SYSCALLS] = {"syscalls", NULL, "calls, errors and time, by process and system call",
        {"syscalls"}},
    [TRACE_LATENCY] = {"latency", "CALL", "a histogram of one system call's duration",
        {"histograms"}, true},
    [TRACE_SIZE] = {"size", "CALL", "a histogram of one system call's return value",
        {"histograms"}, true},
    [TRACE_OPENS] = {"opens", NULL, "each file opened", {"opens"}},
    [TRACE_EXECS] = {"execs", NULL, "each program started", {"execs"}},
    [TRACE_PROFILE] = {"profile", NULL, "stacks on a CPU, sampled at 100 Hz",
        {"profile", "profile_functions"}},
    [TRACE_OFFCPU] = {"offcpu", NULL, "time blocked by stack, and waits for a CPU",
        {"offcpu", "histograms"}, true},
    [TRACE_DISK] = {"disk", NULL, "block I/O latency by device", {"histograms"}, true,
        .ignores_scope = true},
    [TRACE_PTHREAD] = {"pthread", NULL, "calls and time in pthread functions; slows each call",
        {"pthread"}},
    [TRACE_FUNCTION] = {"function", "NAME", "calls and latency of one kernel function",
        {"kernel_functions", "histograms"}, true},
};
// clang-format on

const struct trace_kind_spec *trace_kind_of(const char *name)
{
    size_t length = strcspn(name, ":");
    array_each(kind, trace_kinds)
        if (strlen(kind->name) == length && strncmp(kind->name, name, length) == 0)
            return kind;
    return NULL;
}

static bool find_kind(const char *name, enum trace_kind *kind, struct buffer *problem)
{
    struct suggestion suggestion = {.typed = name};
    char hint[128];
    for (*kind = 0; *kind < TRACE_KINDS; ++*kind) {
        if (equals(name, trace_kinds[*kind].name))
            return true;
        suggestion_offer(&suggestion, trace_kinds[*kind].name);
    }
    buffer_printf(problem, "no kind of trace is called '%s'%s", name,
                  suggestion_hint(&suggestion, hint, sizeof hint));
    return false;
}

/* The unit is required. Elsewhere a bare number means seconds, which is too large for a step. */
static bool parse_time_step(const char *text, uint64_t *ns)
{
    static const struct {
        const char *name;
        double ns;
    } units[] = {{"ns", 1}, {"us", 1e3}, {"ms", 1e6}, {"s", 1e9}};
    double number;
    if (!scan_decimal(&text, &number))
        return false;
    array_each(unit, units)
        if (equals(text, unit->name) && number > 0 && number * unit->ns < 1e15)
            *ns = (uint64_t)(number * unit->ns + 0.001);
    return *ns > 0;
}

static bool parse_step(struct trace *trace, const char *text, struct buffer *problem)
{
    bool is_size = trace->kind == TRACE_SIZE;
    if (is_size ? parse_size(text, &trace->step) && trace->step && trace->step < BIT(50)
                : parse_time_step(text, &trace->step))
        return true;
    buffer_printf(problem, "%s: '%s' is not a step such as %s", trace->name, text,
                  is_size ? "512 or 4K" : "500ns, 100us or 5ms");
    return false;
}

static bool parse_trace(struct trace *trace, char *text, struct buffer *problem)
{
    if (strlen(text) >= TRACE_NAME_SIZE) {
        buffer_printf(problem, "'%.24s...' is too long for the name of a trace", text);
        return false;
    }
    FORMAT(trace->name, "%s", text);
    if (!find_kind(strsep(&text, ":"), &trace->kind, problem))
        return false;
    const struct trace_kind_spec *spec = &trace_kinds[trace->kind];
    FORMAT(trace->subject, "%s", spec->subject && text ? strsep(&text, ":") : "");
    if (spec->subject && !*trace->subject) {
        buffer_printf(problem, "%s needs a name, as in %s:%s", spec->name, spec->name,
                      trace->kind == TRACE_FUNCTION ? "vfs_read" : "read");
        return false;
    }
    if (text && !spec->has_histogram) {
        buffer_printf(problem, "%s takes nothing after a colon", spec->name);
        return false;
    }
    return !text || parse_step(trace, text, problem);
}

bool traces_parse(trace_vector *traces, const char *list, struct buffer *problem)
{
    char *copy = xstrdup(list), *rest = copy;
    bool valid = true, named = false;
    for (char *item; valid && (item = next_item(&rest)); named = true) {
        struct trace trace = {0};
        valid = parse_trace(&trace, item, problem);
        if (!valid || traces_find(traces, trace.name))
            continue;
        /* Two traces that fill the same rows would count every event twice. */
        const struct trace *duplicate = NULL;
        vector_each(other, traces)
            if (other->kind == trace.kind && equals(other->subject, trace.subject) &&
                !equals(trace_kinds[trace.kind].tables[0], "histograms"))
                duplicate = other;
        valid = !duplicate && traces->count < TRACE_LIMIT;
        if (valid)
            vector_push(traces, trace);
        else if (duplicate)
            buffer_printf(problem, "%s and %s cannot both run", duplicate->name, trace.name);
        else
            buffer_printf(problem, "at most %d traces can run at once", TRACE_LIMIT);
    }
    if (!named)
        buffer_printf(problem, "no kind of trace is named");
    free(copy);
    return valid && named;
}

struct trace *traces_find(const trace_vector *traces, const char *name)
{
    vector_each(trace, traces)
        if (equals(trace->name, name))
            return trace;
    return NULL;
}

bool traces_have(const trace_vector *traces, enum trace_kind kind)
{
    vector_each(trace, traces)
        if (trace->kind == kind)
            return true;
    return false;
}

struct slot_set traced_slots(const struct schema *schema)
{
    struct slot_set slots = {0};
    vector_each(relation, &schema->relations)
        if (spec_is_trace(relation->spec))
            slots_add(&slots, relation->slot);
    return slots;
}
