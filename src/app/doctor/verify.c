/* What the comparisons with all tools share. */
#include "app/doctor/verify.h"

#include <poll.h>

#define SAMPLE_TIMEOUT (15 * SECOND)

struct snapshot *take_sample_after(struct sample_source *source, int64_t time_ns)
{
    int64_t deadline_ns = monotonic_ns() + SAMPLE_TIMEOUT;
    while (monotonic_ns() < deadline_ns) {
        poll(&(struct pollfd){source->ready_fd, POLLIN, 0}, 1, 100);
        struct snapshot *snapshot = source->ops->take(source);
        if (snapshot && snapshot->time_ns > time_ns)
            return snapshot;
        snapshot_unref(snapshot);
    }
    return NULL;
}

void add_comparison(struct tool_report *report, const struct comparison *comparison)
{
    vector_each(earlier, &report->comparisons) {
        if (earlier->column != comparison->column || !equals(earlier->subject, comparison->subject))
            continue;
        if (earlier->verdict != AGREES)
            *earlier = *comparison;
        return;
    }
    vector_push(&report->comparisons, *comparison);
}

size_t count_verdicts(const struct tool_report *report, enum verdict verdict)
{
    size_t count = 0;
    vector_each(comparison, &report->comparisons)
        count += comparison->verdict == verdict;
    return count;
}

void keep_run(struct tool_report *report, const char *const *argv, struct tool_run *run)
{
    buffer_clear(&report->command);
    for (; *argv; argv++)
        buffer_printf(&report->command, "%s%s", report->command.length ? " " : "", *argv);
    buffer_free(&report->output);
    report->output = run->output;
    run->output = (struct buffer){0};

    const char *said = report->output.bytes + strspn(report->output.bytes, " \n");
    if (starts_with(said, "Error:\n")) /* perf gives the cause on the next line */
        said += strlen("Error:\n");
    *report->failure = '\0';
    if (*run->failure)
        FORMAT(report->failure, "%s%s%.*s", run->failure, *said ? ": " : "",
               (int)strcspn(said, "\n"), said);
}

void verify(struct verification *verification)
{
    verify_cards(verification);
    verify_perf(verification);
}

void verification_free(struct verification *verification)
{
    vector_each(report, &verification->reports) {
        buffer_free(&report->command);
        buffer_free(&report->output);
        vector_free(&report->comparisons);
    }
    vector_free(&verification->reports);
}
