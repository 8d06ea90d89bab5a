#include "model/request.h"

#include "util/units.h"

bool parse_interval(const char *text, int64_t *ns, struct buffer *problem)
{
    int64_t parsed;
    if (!parse_duration(text, &parsed) || parsed < SHORTEST_INTERVAL || parsed > LONGEST_INTERVAL) {
        buffer_printf(problem, "'%s' is not a number of seconds from 0.02 to 3600%s", text,
                      strchr(text, ',') ? " (the decimal mark is a dot)" : "");
        return false;
    }
    *ns = parsed;
    return true;
}

void request_copy(struct request *to, const struct request *from)
{
    to->interval_ns = from->interval_ns;
    to->slots = from->slots;
    to->all_threads = from->all_threads;
    to->cgroup = from->cgroup;
    vector_copy(&to->focus, &from->focus);
    vector_copy(&to->watched, &from->watched);
    vector_copy(&to->traces, &from->traces);
    to->traced_pid = from->traced_pid;
    vector_copy(&to->stack_pids, &from->stack_pids);
    to->nothing_else = from->nothing_else;
}

void request_free(struct request *request)
{
    vector_free(&request->focus);
    vector_free(&request->watched);
    vector_free(&request->traces);
    vector_free(&request->stack_pids);
}

void request_unnamed_field(struct request *request, const struct field *field)
{
    if (!(field->column->flags & COLUMN_OPT_IN))
        request_field(request, field);
}

struct slot_set recorded_slots(const struct schema *schema)
{
    struct request request = {0};
    vector_each(relation, &schema->relations)
        vector_each(field, &relation->fields)
            if (schema->specs.items[field->slot]->always_recorded)
                request_field(&request, field);
            else if (!relation->spec->on_request)
                request_unnamed_field(&request, field);
    return request.slots;
}

/* Stopping a trace is as urgent as starting one. */
static bool traces_differ(const struct request *a, const struct request *b)
{
    vector_each(trace, &a->traces)
        if (!traces_find(&b->traces, trace->name))
            return true;
    return a->traces.count != b->traces.count ||
           (a->traces.count && (a->traced_pid != b->traced_pid || a->cgroup != b->cgroup));
}

bool request_asks_more(const struct request *request, const struct request *earlier)
{
    if (!slots_have_all(&earlier->slots, &request->slots) ||
        request->all_threads > earlier->all_threads ||
        (request->cgroup && request->cgroup != earlier->cgroup) || traces_differ(request, earlier))
        return true;
    vector_each(pid, &request->focus)
        if (!ints_contain(&earlier->focus, *pid))
            return true;
    vector_each(pid, &request->stack_pids)
        if (!vector_search(&earlier->stack_pids, pid, compare_ints))
            return true;
    return false;
}
