#include "sink/check_hosts.h"

/* Beyond this many different answers, only the hosts' names are given. */
#define QUOTED_ANSWERS 4

static int urgency_of(const struct check_result *result)
{
    static const int urgencies[] = {
        [CHECK_CRITICAL] = 4, [CHECK_WARNING] = 3, [CHECK_UNKNOWN] = 2, [CHECK_OK] = 0};
    return urgencies[result->status] +
           (result->status == CHECK_OK && result->counts[SEVERITY_NOTICE]);
}

/* The most urgent come first, and hosts with the same answer are neighbours. */
static int compare_checks(const void *left, const void *right)
{
    const struct host_check *a = left, *b = right;
    int order = COMPARE(urgency_of(b->result), urgency_of(a->result));
    order = order ? order : strcmp(a->result->text.bytes, b->result->text.bytes);
    return order ? order : strverscmp(a->host, b->host);
}

static bool have_same_answer(const struct host_check *a, const struct host_check *b)
{
    return a->result->status == b->result->status &&
           equals(a->result->text.bytes, b->result->text.bytes);
}

/* "a, b: the text; c: cannot tell: the cause". Returns how many hosts it has named. */
static size_t add_answers(struct buffer *out, const host_check_vector *checks)
{
    size_t named = 0, answers = 0;
    for (; named < checks->count && urgency_of(checks->items[named].result); named++) {
        const struct host_check *check = &checks->items[named];
        bool is_unknown = check->result->status == CHECK_UNKNOWN;
        bool begins = !named || !have_same_answer(check - 1, check);
        bool ends = named + 1 == checks->count || !have_same_answer(check, check + 1);
        answers += begins;
        buffer_printf(out, "%s%s", !out->length ? "" : begins ? "; " : ", ", check->host);
        if (ends && answers <= QUOTED_ANSWERS)
            buffer_printf(out, ": %s%s", is_unknown ? "cannot tell: " : "",
                          check->result->text.bytes);
        else if (ends)
            buffer_printf(out, ": %s",
                          is_unknown                                ? "cannot tell"
                          : check->result->status == CHECK_CRITICAL ? "critical"
                          : check->result->status == CHECK_WARNING  ? "warning"
                                                                    : "notice");
    }
    return named;
}

void combine_checks(host_check_vector *checks, struct check_result *combined)
{
    char watched[NUMBER_SIZE];
    vector_sort(checks, compare_checks);
    combined->status = checks->items->result->status;
    combined->hosts = checks->count;
    combined->watched_ns = INT64_MAX;
    vector_each(check, checks) {
        const struct check_result *result = check->result;
        combined->unknown_hosts += result->status == CHECK_UNKNOWN;
        if (result->status == CHECK_UNKNOWN)
            continue;
        combined->watched_ns = MIN(combined->watched_ns, result->watched_ns);
        for (size_t severity = 0; severity < COUNT_OF(result->counts); severity++)
            combined->counts[severity] += result->counts[severity];
    }
    if (combined->status == CHECK_OK)
        buffer_printf(&combined->text, "no warning on %zu host%s in %s", checks->count,
                      checks->count == 1 ? "" : "s",
                      format_duration(watched, to_seconds(combined->watched_ns)));
    size_t well = checks->count - add_answers(&combined->text, checks);
    if (combined->status != CHECK_OK && well)
        buffer_printf(&combined->text, "; no warning on %zu other host%s", well,
                      well == 1 ? "" : "s");
}
