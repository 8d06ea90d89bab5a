/* The part of the run plan for --summary, --by, --every and --compare. */
#include <unistd.h>

#include "app/run_plan.h"
#include "source/recorded_hosts.h"
#include "util/parse.h"

static const char *summary_tables(const struct options *options, enum format format)
{
    if (format == FORMAT_CSV)
        return "usage";
    return options->compare ? "machine,incidents,usage,profile_functions"
                            : "machine,incidents,usage";
}

static bool names_period_table(const struct schema *schema, const char *tables)
{
    char *copy = xstrdup(tables ? tables : ""), *rest = copy;
    bool found = false;
    for (const char *name; (name = next_item(&rest));) {
        const struct relation *relation = schema_find_relation(schema, name);
        found |= relation && relation->spec->of_period;
    }
    free(copy);
    return found;
}

void plan_period(struct run_plan *plan)
{
    const struct options *options = plan->app->options;
    struct print_choice *print = &plan->print;
    plan->every_ns = options->every_ns;
    if (!options->summary && !options->every_ns) {
        /* Then each sample is a period of its own. */
        plan->every_ns = names_period_table(plan->source->schema, print->tables);
        return;
    }
    print->format = print->format ? print->format : FORMAT_TEXT;
    if (options->every_ns)
        plan->count = 0; /* -n counts the periods */
    /* With traces or counters, the tables are theirs, as in any other run. */
    if (print->tables || print->format == FORMAT_FOLDED || options->traces.count ||
        options->counters.count)
        return;
    print->tables = options->summary    ? summary_tables(options, print->format)
                    : options->by.given ? "usage"
                                        : NULL;
}

enum grouping chosen_grouping(const struct app *app)
{
    const struct options *options = app->options;
    return options->by.given                          ? options->by.grouping
           : options->pids.count                      ? BY_PROCESSES
           : options->command || options->names.count ? BY_PROGRAMS
                                                      : BY_WHAT_FITS;
}

static int open_earlier_period(struct run_plan *plan, struct buffer *problem)
{
    const struct options *options = plan->app->options;
    struct replay_period period;
    struct buffer cause = {0};
    if (!options->replay.count) {
        buffer_printf(problem, "there is no file %s; a time needs --replay FILE", options->compare);
        return EXIT_USAGE;
    }
    vector_copy(&plan->baseline_paths, &options->replay);
    plan->baseline.source =
        replay_open(plan->source->schema, &plan->baseline_paths, false, NULL, problem);
    if (!plan->baseline.source)
        return EXIT_FAILURE;
    bool is_time = replay_parse_start(plan->baseline.source, options->compare, &period, &cause);
    plan->baseline.from_ns = period.from_ns;
    if (!is_time)
        buffer_printf(problem, "there is no file %s, and as a time: %s", options->compare,
                      cause.bytes);
    buffer_free(&cause);
    if (!is_time)
        return EXIT_USAGE;
    /* Across hosts, each host sets the period on its own part. */
    return plan->app->hosts || replay_set_period(plan->baseline.source, period, problem)
               ? 0
               : EXIT_FAILURE;
}

static int open_other_recording(struct run_plan *plan, struct buffer *problem)
{
    vector_push(&plan->baseline_paths, plan->app->options->compare);
    plan->baseline.source = replay_open(plan->source->schema, &plan->baseline_paths, false,
                                        &plan->app->warnings, problem);
    return plan->baseline.source && (plan->app->hosts ||
                                     replay_require_one_host(plan->baseline.source, "it", problem))
               ? 0
               : EXIT_FAILURE;
}

/* A host is compared with itself. But another recording of only one host serves for all. */
static int open_baseline_of_host(struct run_plan *plan, struct buffer *problem)
{
    const struct baseline *all = &plan->app->whole->baseline;
    if (!all->from_ns && count_recorded_hosts(all->source, WHOLE_RECORDING) <= 1)
        return open_other_recording(plan, problem);
    plan->baseline.from_ns = all->from_ns;
    plan->baseline.source = recorded_host_open(
        plan->source->schema, all->source, plan->app->host->name, &plan->baseline_paths, problem);
    return plan->baseline.source &&
                   replay_set_period(plan->baseline.source,
                                     (struct replay_period){all->from_ns, INT64_MAX}, problem)
               ? 0
               : EXIT_FAILURE;
}

int plan_open_baseline(struct run_plan *plan)
{
    struct app *app = plan->app;
    struct buffer problem = {0};
    int status = app->host                                  ? open_baseline_of_host(plan, &problem)
                 : access(app->options->compare, F_OK) == 0 ? open_other_recording(plan, &problem)
                                                            : open_earlier_period(plan, &problem);
    struct source_config config = {SOURCE_BATCH, &app->collect, &app->settings.thresholds,
                                   &plan->request};
    if (status == 0 && !plan->baseline.source->ops->start(plan->baseline.source, &config, &problem))
        status = EXIT_FAILURE;
    if (status == 0 && app->options->redact && !app->hosts)
        plan->baseline.redactor =
            redactor_new(plan->baseline.source->schema, &app->settings.thresholds, &app->filter);
    if (status)
        print_diagnostic(0, "--compare: %s", problem.bytes);
    buffer_free(&problem);
    return status;
}
