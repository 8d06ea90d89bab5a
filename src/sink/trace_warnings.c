#include "sink/trace_warnings.h"

#include <unistd.h>

#include "output/trace_text.h"
#include "query/period/accumulator.h"

#define MAX_NOTES 32
#define NOTABLE_SHARE 0.02

struct trace_warnings {
    struct sink sink;
    const struct print_choice *totals_choice; /* NULL if no totals are printed */
    struct accumulator *totals;
    string_vector shown_notes;
    uint32_t seen; /* a bit for each trace of --trace that a sample has had */
    double lost, python_events, python_dropped, python_partial;
    bool has_failed;
};

static struct value trace_value(const struct snapshot *snapshot, const struct row *row,
                                const char *column)
{
    return field_value(snapshot, schema_field(snapshot->schema, "traces", column),
                       (struct row_pair){row});
}

static void show_note_once(struct trace_warnings *warnings, const char *name, const char *note)
{
    char *line = xformat("--trace %s: %s", name, note);
    bool is_new = warnings->shown_notes.count < MAX_NOTES;
    const char *added = note; /* a note can grow by a clause */
    vector_each(shown, &warnings->shown_notes) {
        is_new &= !equals(*shown, line);
        if (starts_with(line, *shown) && starts_with(line + strlen(*shown), "; "))
            added = line + strlen(*shown) + strlen("; ");
    }
    if (is_new) {
        sink_warn(&warnings->sink, "--trace %s: %s", name, added);
        vector_push(&warnings->shown_notes, line);
    } else {
        free(line);
    }
}

/* Fails for the first trace of the run that is not running. */
static bool check_trace(struct trace_warnings *warnings, const struct snapshot *snapshot,
                        const struct row *row, struct buffer *problem)
{
    const struct sink_context *context = warnings->sink.context;
    const char *name = text_or(trace_value(snapshot, row, "trace").text, "");
    const struct trace *trace = traces_find(context->traces, name);
    warnings->seen |= trace ? 1U << (trace - context->traces->items) : 0;
    warnings->lost += trace_value(snapshot, row, "lost").number;
    warnings->python_events += trace_value(snapshot, row, "python_events").number;
    warnings->python_dropped += trace_value(snapshot, row, "python_dropped").number;
    warnings->python_partial += trace_value(snapshot, row, "python_partial").number;
    /* If this run did not start the trace, its state is part of the data and not a warning. */
    if (!source_takes_requests(context->source))
        return true;

    const struct text *note = trace_value(snapshot, row, "note").text;
    if (warnings->has_failed || trace_value(snapshot, row, "running").number != 0) {
        if (note)
            show_note_once(warnings, name, note->bytes);
        return true;
    }
    warnings->has_failed = true;
    buffer_printf(problem, "--trace %s: %s", name, text_or(note, "the trace is not running"));
    vector_push(&warnings->shown_notes, xstrdup(problem->bytes));
    return false;
}

static bool take(struct sink *sink, struct snapshot *snapshot, struct buffer *problem)
{
    struct trace_warnings *warnings = (struct trace_warnings *)sink;
    const struct table *table = snapshot_table(snapshot, "traces");
    bool succeeded = true;
    for (size_t i = 0; i < table_size(table); i++)
        succeeded &= check_trace(warnings, snapshot, table->rows.items[i], problem);
    if (warnings->totals)
        accumulator_add(warnings->totals, snapshot);
    return succeeded;
}

/* A source that takes no requests has only the traces that were running when it was recorded. */
static bool check_all_were_recorded(const struct trace_warnings *warnings, struct buffer *problem)
{
    const trace_vector *named = warnings->sink.context->traces;
    size_t missing = 0;
    for (size_t i = 0; i < named->count; i++)
        if (!(warnings->seen & 1U << i))
            buffer_printf(problem, "%s%s", missing++ ? "," : "--trace ", named->items[i].name);
    if (missing)
        buffer_printf(problem, " was not recorded; --tables traces lists the recorded traces");
    return !missing;
}

/* Folded stacks have no `traces` table to show these shares. */
static void warn_of_python_frames(struct trace_warnings *warnings)
{
    char share[NUMBER_SIZE];
    double dropped = warnings->python_dropped, partial = warnings->python_partial;
    double all = warnings->python_events;
    if (dropped > NOTABLE_SHARE * all)
        sink_warn(&warnings->sink,
                  "%s%% of the Python stacks have only native frames: their Python frames were "
                  "torn, or read too late",
                  format_fixed(share, 100 * dropped / all, 1));
    if (partial > NOTABLE_SHARE * all)
        sink_warn(
            &warnings->sink,
            "%s%% of the Python stacks lack short calls or native frames, which ended before hwtop "
            "could read them; a profile as root, with BPF, has them",
            format_fixed(share, 100 * partial / all, 1));
}

static bool finish(struct sink *sink, enum run_outcome outcome, struct buffer *problem)
{
    struct trace_warnings *warnings = (struct trace_warnings *)sink;
    char count[NUMBER_SIZE];
    struct buffer out = {0};
    struct snapshot *totals =
        warnings->totals ? accumulator_result(warnings->totals, BY_NOTHING) : NULL;
    if (totals)
        print_totals(totals, sink->context->traces, *warnings->totals_choice,
                     sink->context->filter->where, &out);
    fd_write_all(STDERR_FILENO, out.bytes, out.length);
    if (warnings->lost > 0)
        sink_warn(sink, "%s traced events were lost; a shorter -d or a narrower scope would help",
                  format_grouped(count, warnings->lost));
    warn_of_python_frames(warnings);
    bool succeeded = outcome != RUN_COMPLETE || source_takes_requests(sink->context->source) ||
                     check_all_were_recorded(warnings, problem);
    buffer_free(&out);
    snapshot_unref(totals);
    accumulator_free(warnings->totals);
    strings_free(&warnings->shown_notes);
    free(warnings);
    return succeeded;
}

static const struct sink_ops trace_warnings_ops = {.take = take, .finish = finish};

struct sink *trace_warnings_new(struct sink_context *context, const struct print_choice *totals)
{
    struct trace_warnings *warnings = xcalloc(1, sizeof *warnings);
    *warnings =
        (struct trace_warnings){{&trace_warnings_ops, context, .needs_last_sample = true}, totals};
    const struct schema *schema = context->source->schema;
    if (totals)
        warnings->totals =
            accumulator_new(schema, (struct accumulator_config){.slots = interval_slots(schema)});
    return &warnings->sink;
}
