#include "model/request_line.h"

#include <inttypes.h>
#include <limits.h>

#include "util/parse.h"

static void put_pids(const char *name, const int_vector *pids, struct buffer *out)
{
    for (size_t i = 0; i < MIN(pids->count, REQUEST_PID_LIMIT); i++)
        buffer_printf(out, "%s%d", i ? "," : name, pids->items[i]);
}

void put_request_line(const struct request_line *line, const struct schema *schema,
                      struct buffer *out)
{
    const struct request *request = &line->request;
    buffer_printf(out, "interval=%" PRId64 "\ttimeout=%" PRId64 "\ttables=", request->interval_ns,
                  line->timeout_ns);
    slots_each(slot, &request->slots)
        buffer_printf(out, "%s,", schema->specs.items[slot]->name);
    put_pids("\tfocus=", &request->focus, out);
    put_pids("\twatched=", &request->watched, out);
    put_pids("\tstacks=", &request->stack_pids, out);
    vector_each(trace, &request->traces)
        buffer_printf(out, "\ttrace=%.*s", (int)strcspn(trace->name, "\t\n"), trace->name);
    if (request->traced_pid)
        buffer_printf(out, "\ttraced=%d", request->traced_pid);
    if (request->cgroup)
        buffer_printf(out, "\tcgroup=%" PRIu64, request->cgroup);
    buffer_printf(out, "%s%s%s%s\n", request->all_threads ? "\tall_threads" : "",
                  request->nothing_else ? "\tnothing_else" : "",
                  line->is_for_screen ? "\tscreen" : "", line->wants_sample_now ? "\tnow" : "");
}

static void parse_tables(struct slot_set *slots, const struct schema *schema, char *list)
{
    for (const char *name; (name = next_item(&list));) {
        int slot = schema_find_slot(schema, name);
        if (slot >= 0)
            slots_add(slots, slot);
    }
}

static void parse_pids(int_vector *pids, char *list)
{
    int64_t pid;
    for (const char *item; pids->count < REQUEST_PID_LIMIT && (item = next_item(&list));)
        if (parse_integer(item, 1, INT_MAX, &pid))
            vector_push(pids, (int)pid);
}

static void parse_trace(trace_vector *traces, const char *name)
{
    struct buffer ignored = {0};
    traces_parse(traces, name, &ignored);
    buffer_free(&ignored);
}

static void parse_word(struct request_line *line, const struct schema *schema, const char *name,
                       char *value)
{
    struct request *request = &line->request;
    int64_t number = 0;
    bool is_number = parse_integer(value, 0, INT64_MAX, &number);
    if (equals(name, "interval") && is_number)
        request->interval_ns = CLAMP(number, SHORTEST_INTERVAL, LONGEST_INTERVAL);
    else if (equals(name, "timeout") && is_number)
        line->timeout_ns = CLAMP(number, SHORTEST_LINK_TIMEOUT, LONGEST_LINK_TIMEOUT);
    else if (equals(name, "tables"))
        parse_tables(&request->slots, schema, value);
    else if (equals(name, "focus"))
        parse_pids(&request->focus, value);
    else if (equals(name, "watched"))
        parse_pids(&request->watched, value);
    else if (equals(name, "stacks"))
        parse_pids(&request->stack_pids, value);
    else if (equals(name, "trace"))
        parse_trace(&request->traces, value);
    else if (equals(name, "traced") && is_number && number <= INT_MAX)
        request->traced_pid = (int)number;
    else if (equals(name, "cgroup"))
        scan_u64(&(const char *){value}, &request->cgroup);
    request->all_threads |= equals(name, "all_threads");
    request->nothing_else |= equals(name, "nothing_else");
    line->is_for_screen |= equals(name, "screen");
    line->wants_sample_now |= equals(name, "now");
}

void parse_request_line(struct request_line *line, const struct schema *schema, char *text)
{
    request_free(&line->request);
    *line = (struct request_line){{.interval_ns = SECOND}, DEFAULT_LINK_TIMEOUT};
    for (char *word; (word = strsep(&text, "\t"));) {
        const char *name = strsep(&word, "=");
        parse_word(line, schema, name, word ? word : (char[]){""});
    }
    vector_sort(&line->request.stack_pids, compare_ints);
}
