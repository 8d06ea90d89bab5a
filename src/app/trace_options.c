/* --trace, --format folded and --list-traces */
#include <fnmatch.h>
#include <unistd.h>

#include "app/app.h"
#include "backends/trace/tracing.h"
#include "output/trace_text.h"
#include "util/json_writer.h"

static int parse_traces(struct app *app)
{
    trace_vector *traces = &app->collect.traces;
    struct buffer problem = {0};
    vector_each(list, &app->options->traces)
        if (!problem.length)
            traces_parse(traces, *list, &problem);
    vector_each(trace, traces)
        if (!problem.length && app->source->root)
            trace_subject_exists(trace, &problem);
    int status = problem.length ? print_diagnostic(EXIT_USAGE, "--trace: %s (see --list-traces)",
                                                   problem.bytes)
                                : 0;
    buffer_free(&problem);
    return status;
}

/* An impossible trace is an error now, before a command runs or a recording begins. */
static int check_traces(const struct app *app)
{
    const trace_vector *traces = &app->collect.traces;
    bool has_scope =
        filter_picks_processes(&app->filter) || app->filter.scopes.count || app->options->command;
    if (traces_have(traces, TRACE_PTHREAD) && !has_scope)
        return print_diagnostic(EXIT_USAGE, "--trace pthread: " NEEDS_PROCESS);
    if (traces->count && !filter_can_be_traced(&app->filter))
        return print_diagnostic(EXIT_USAGE, "--trace: " TOO_MANY_GLOBS);
    vector_each(trace, traces) {
        struct buffer problem = {0};
        int status =
            trace_is_possible(app->source->root, trace, &problem)
                ? 0
                : print_diagnostic(EXIT_FAILURE, "--trace %s: %s", trace->name, problem.bytes);
        buffer_free(&problem);
        if (status)
            return status;
    }
    return 0;
}

bool prints_trace_totals(const struct app *app, enum format format)
{
    return app->collect.traces.count && format == FORMAT_NONE && options_have_results(app->options);
}

static void name_traced_tables(const struct app *app, struct print_choice *print,
                               enum format format, struct buffer *table_names)
{
    char *names = traced_tables(&app->collect.traces, format);
    buffer_add_string(table_names, names);
    print->tables = table_names->bytes;
    free(names);
}

static int choose_tables(const struct app *app, struct print_choice *print,
                         struct buffer *table_names)
{
    const trace_vector *traces = &app->collect.traces;
    bool is_folded = print->format == FORMAT_FOLDED;
    if (is_folded && source_takes_requests(app->source) && !traces_have(traces, TRACE_PROFILE) &&
        !traces_have(traces, TRACE_OFFCPU))
        return print_diagnostic(EXIT_USAGE,
                                "--format folded needs --trace profile or --trace offcpu");
    if (is_folded && (print->columns || print->sort || print->top))
        return print_diagnostic(EXIT_USAGE, "--format folded takes no --columns, --sort or --top");
    if (is_folded && !traces->count && !print->tables)
        print->tables = "profile";
    if (prints_trace_totals(app, print->format) && !print->tables && !app->options->serve)
        name_traced_tables(app, print, FORMAT_TEXT, table_names);
    if (!traces->count || print->format == FORMAT_NONE || print->tables)
        return 0;
    name_traced_tables(app, print, print->format, table_names);
    if (print->format >= FORMAT_CSV && strchr(print->tables, ','))
        return print_diagnostic(EXIT_USAGE,
                                "this format holds one table; choose among %s with --tables",
                                print->tables);
    return 0;
}

int resolve_traces(struct app *app, struct print_choice *print, struct buffer *table_names)
{
    int status = parse_traces(app);
    if (status == 0)
        status = choose_tables(app, print, table_names);
    if (status == 0 && app->source->root)
        status = check_traces(app);
    if (status == 0 && app->collect.traces.count)
        slots_add_all(&app->collect.slots, traced_slots(app->source->schema));
    return status;
}

struct trace_list {
    const struct app *app;
    const char *pattern, *prefix, *type;
    struct buffer out;
};

static void add_entry(struct trace_list *list, const char *name, const char *type, const char *help)
{
    struct buffer *out = &list->out;
    if (list->app->options->print.format != FORMAT_JSON) {
        buffer_printf(out, "%-*s %s\n", 23, name, help);
        return;
    }
    struct json_writer json = {out};
    json_begin_object(&json, NULL);
    json_string(&json, "name", name);
    json_string(&json, "type", type);
    json_string(&json, "description", help);
    json_end_object(&json);
    json_end_line(&json);
}

static bool matches(const char *pattern, const char *name)
{
    return strcasestr(name, pattern) || fnmatch(pattern, name, FNM_CASEFOLD) == 0;
}

static void add_matching_subject(void *context, const char *subject)
{
    struct trace_list *list = context;
    char name[256];
    FORMAT(name, "%s:%s", list->prefix, subject);
    if (matches(list->pattern, subject) ||
        (strchr(list->pattern, ':') && matches(list->pattern, name)))
        add_entry(list, name, list->type,
                  equals(list->type, "syscall") ? "a system call; size: takes it too"
                                                : "a kernel function");
}

static void add_matching_kind(struct trace_list *list, enum trace_kind kind, bool is_possible)
{
    const struct trace_kind_spec *spec = &trace_kinds[kind];
    char name[64], help[160];
    FORMAT(name, "%s%s%s", spec->name, spec->subject ? ":" : "",
           spec->subject ? spec->subject : "");
    if (matches(list->pattern, spec->name))
        add_entry(list, name, "kind",
                  FORMAT(help, "%s%s", spec->help, is_possible ? "" : " (not here)"));
}

/* The kernel has tens of thousands of functions, so they are listed only for a pattern. */
int list_traces(const struct app *app)
{
    const char *pattern = app->options->list_pattern;
    struct trace_list list = {app, pattern ? pattern : "", "latency", "syscall"};
    struct buffer problems[TRACE_KINDS] = {0};
    for (enum trace_kind kind = 0; kind < TRACE_KINDS; kind++) {
        /* Every kernel has vfs_read, so a failure is about the kind of trace. */
        struct trace trace = {kind, .subject = "vfs_read"};
        trace_is_possible(app->source->root, &trace, &problems[kind]);
        add_matching_kind(&list, kind, !problems[kind].length);
    }
    visit_syscalls(add_matching_subject, &list);
    list.prefix = list.type = "function";
    if (pattern && !problems[TRACE_FUNCTION].length)
        visit_kernel_functions(add_matching_subject, &list);
    fd_write_all(STDOUT_FILENO, list.out.bytes, list.out.length);

    for (enum trace_kind kind = 0; kind < TRACE_KINDS; kind++) {
        bool is_new = problems[kind].length > 0;
        for (enum trace_kind earlier = 0; is_new && earlier < kind; earlier++)
            is_new =
                !problems[earlier].length || !equals(problems[earlier].bytes, problems[kind].bytes);
        if (is_new)
            print_diagnostic(0, "not here: %s", problems[kind].bytes);
    }
    if (!pattern && !problems[TRACE_FUNCTION].length)
        print_diagnostic(0,
                         "kernel functions are listed only for a pattern, such as 'vfs_*' or '*'");
    int status =
        list.out.length ? 0 : print_diagnostic(EXIT_FAILURE, "no trace matches '%s'", pattern);
    array_each(problem, problems)
        buffer_free(problem);
    buffer_free(&list.out);
    return status;
}
