#include "sink/print.h"

#include "sink/shared_output.h"

struct print_sink {
    struct output_sink output;
    struct printer printer;
    bool has_told_reason;
    bool only_stacks, has_printed_stacks;
    int64_t stacks_ns; /* the time of the latest reading of stacks */
};

static void add_needs(struct sink *sink, struct request *request)
{
    printer_request(&((struct print_sink *)sink)->printer, request);
}

/* CSV has no place for the reason why processes are missing from the list, as under hidepid. */
static void tell_why_processes_are_missing(struct print_sink *print,
                                           const struct snapshot *snapshot)
{
    const struct relation *relation = print->printer.sections.items[0].relation;
    if (print->has_told_reason || print->printer.format != FORMAT_CSV ||
        relation != schema_relation(snapshot->schema, "processes"))
        return;
    const struct table *table = snapshot->now[relation->slot];
    const char *sentence = table ? table_reason_sentence(table, WHOLE_TABLE) : NULL;
    if (sentence)
        sink_warn(&print->output.sink, "%s: %s", relation->spec->name, sentence);
    print->has_told_reason = sentence != NULL;
}

/* Most samples of a recording have no stacks, or still have those of an earlier sample. */
static bool skips_for_stacks(struct print_sink *print, const struct snapshot *snapshot)
{
    const struct relation *relation = print->printer.sections.items[0].relation;
    const struct table *table = snapshot->now[relation->slot];
    if (!table || table->time_ns == print->stacks_ns)
        return true;
    struct view view = {0};
    view_build(&view, snapshot, &(struct query){relation, print->printer.filter});
    /* Evidence stays in the table. It is new if it was taken after the table's previous reading. */
    double since_seconds = to_seconds(table->time_ns - print->stacks_ns);
    bool has_rows = false;
    for (size_t line = 0; line < view.lines.count; line++) {
        struct value kept = view_value(&view, line, relation_field(relation, "kept_seconds"));
        has_rows |= !kept.known || !print->has_printed_stacks || since_seconds < 0 ||
                    kept.number < since_seconds;
    }
    view_free(&view);
    print->stacks_ns = table->time_ns;
    print->has_printed_stacks |= has_rows;
    if (!has_rows && !print->has_told_reason && table_reason(table, WHOLE_TABLE)) {
        sink_warn(&print->output.sink, "%s", table_reason_sentence(table, WHOLE_TABLE));
        print->has_told_reason = true;
    }
    return !has_rows;
}

void explain_no_stacks(const struct sink_context *context, bool has_told_reason,
                       struct buffer *problem)
{
    buffer_printf(problem, "--stacks: %s",
                  has_told_reason              ? "no stack could be read"
                  : context->source->is_finite ? "the recording has no stacks of these processes"
                                               : "no process matches");
}

/* Across hosts, one host with stacks is enough, so the shared output decides. */
static bool finish_stacks(struct print_sink *print, enum run_outcome outcome,
                          struct buffer *problem)
{
    const struct sink_context *context = print->output.sink.context;
    struct shared_stacks *shared = context->shared_output ? &context->shared_output->stacks : NULL;
    if (shared) {
        shared->has_stacks |= print->has_printed_stacks;
        shared->has_told_reason |= print->has_told_reason;
        shared_stacks_flush(shared, &print->output.pending);
        return output_flush(&print->output, problem);
    }
    if (outcome != RUN_COMPLETE || print->has_printed_stacks)
        return true;
    explain_no_stacks(context, print->has_told_reason, problem);
    return false;
}

static bool take(struct sink *sink, struct snapshot *snapshot, struct buffer *problem)
{
    struct print_sink *print = (struct print_sink *)sink;
    if (print->only_stacks && skips_for_stacks(print, snapshot))
        return true;
    tell_why_processes_are_missing(print, snapshot);
    const struct sink_context *context = sink->context;
    if (context->shared_output && print->printer.groups_stacks &&
        print->printer.format == FORMAT_TEXT)
        shared_stacks_add(
            &context->shared_output->stacks,
            (struct held_stacks){context->host, snapshot, context->filter, context->taken_ns},
            &print->output.pending);
    else
        printer_print(&print->printer, snapshot, &print->output.pending);
    output_send(&print->output);
    return true;
}

static bool finish(struct sink *sink, enum run_outcome outcome, struct buffer *problem)
{
    struct print_sink *print = (struct print_sink *)sink;
    bool has_output = !print->only_stacks || finish_stacks(print, outcome, problem);
    bool succeeded = output_close(&print->output, outcome == RUN_COMPLETE && has_output, problem);
    printer_free(&print->printer);
    free(print);
    return has_output && succeeded;
}

static const struct sink_ops print_ops = {
    .add_needs = add_needs,
    .open = output_open,
    .take = take,
    .fill_fds = output_fill_fds,
    .update = output_update,
    .finish = finish,
};

struct sink *print_sink_new(struct sink_context *context, const struct print_choice *choice,
                            const char *path, struct buffer *problem)
{
    struct print_sink *print = xcalloc(1, sizeof *print);
    *print = (struct print_sink){output_sink_for(&print_ops, context, path),
                                 .only_stacks = choice->stacks};
    if (printer_init(&print->printer, context->source->schema, choice, context->filter, problem) &&
        output_check_path(path, problem))
        return &print->output.sink;
    finish(&print->output.sink, RUN_EMPTY, problem);
    return NULL;
}
