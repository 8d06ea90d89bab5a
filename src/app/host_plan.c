#include "app/host_plan.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "app/run.h"

/* With the hash, the suffix and the number of a rotated file, a name stays below NAME_MAX. */
#define LONGEST_FILE_STEM 200

static bool start_nothing(struct sample_source *source, const struct source_config *config,
                          struct buffer *problem)
{
    return true;
}

static struct snapshot *take_nothing(struct sample_source *source)
{
    return NULL;
}

static bool close_nothing(struct sample_source *source)
{
    free(source);
    return true;
}

static void ignore_request(struct sample_source *source, const struct request *request)
{
}

void plan_use_hosts(struct app *app, struct host_set *hosts, const struct schema *schema)
{
    static const struct source_ops empty_ops = {.start = start_nothing,
                                                .take = take_nothing,
                                                .close = close_nothing,
                                                .request = ignore_request};
    app->hosts = hosts;
    if (app->source)
        return;
    app->source = xcalloc(1, sizeof *app->source);
    *app->source = (struct sample_source){&empty_ops, schema, .ready_fd = -1};
}

bool create_record_folder(const struct run_plan *whole, struct buffer *problem)
{
    const char *folder = whole->app->options->record;
    struct stat status;
    if (!folder || mkdir(folder, 0700) == 0)
        return true;
    if (errno != EEXIST)
        buffer_printf(problem, "--record: cannot create the folder %s: %s", folder,
                      strerror(errno));
    else if (stat(folder, &status) < 0 || !S_ISDIR(status.st_mode))
        buffer_printf(problem, "--record: %s is not a folder; each host needs a file of its own",
                      folder);
    return !problem->length;
}

static bool is_plain_in_file_name(char c, bool is_first)
{
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') ||
           (!is_first && strchr("._-@", c));
}

/* Other bytes are written as in a URL, so that no name leaves the folder or meets another. */
static char *record_path_of(const char *folder, const char *name)
{
    struct buffer path = {0};
    buffer_printf(&path, "%s%s", folder, ends_with(folder, "/") ? "" : "/");
    size_t end = path.length + LONGEST_FILE_STEM;
    const char *at = name;
    for (; *at && path.length < end; at++)
        buffer_printf(&path, is_plain_in_file_name(*at, at == name) ? "%c" : "%%%02X",
                      (unsigned char)*at);
    if (*at)
        buffer_printf(&path, "+%016" PRIx64, hash_string(name));
    buffer_add_string(&path, ".hwtop");
    return path.bytes;
}

static void warn_of_host(void *context, const char *message)
{
    struct host_plan *plan = context;
    char *line = xformat("%s: %s", plan->host->name, message);
    plan->whole->context.warn(plan->whole->context.warn_context, line);
    free(line);
    buffer_clear(&plan->last_warning);
    buffer_add_string(&plan->last_warning, message);
}

/* What plan_create fills in begins empty. The rest still belongs to the whole run. */
static void copy_app(struct host_plan *plan)
{
    const struct app *whole = plan->whole->app;
    struct app *app = &plan->app;
    *app = *whole;
    app->options = &plan->options;
    app->source = plan->host->source;
    app->hosts = NULL;
    app->whole = plan->whole;
    app->host = plan->host;
    app->warnings = (string_vector){0};
    app->check = (struct check_result){0};
    app->filter.where = (struct where){0};
    app->collect = (struct collect_config){.filter = &app->filter, .events = whole->collect.events};
}

int host_plan_start(struct host_plan *plan, struct run_plan *whole, const struct host *host)
{
    *plan = (struct host_plan){.whole = whole, .host = host, .options = *whole->app->options};
    if (plan->options.record)
        plan->options.record = plan->record_path = record_path_of(plan->options.record, host->name);
    plan->options.output = NULL;
    plan->options.print.format = whole->print.format;
    copy_app(plan);

    set_diagnostic_subject(host->name);
    int status = plan_create(&plan->plan, &plan->app);
    plan->plan.context.warn = warn_of_host;
    plan->plan.context.warn_context = plan;
    if (status == 0)
        status = run_start(&plan->plan);
    if (status)
        buffer_add_string(&plan->last_warning, last_diagnostic());
    set_diagnostic_subject(NULL);
    return status;
}

int host_plan_finish(struct host_plan *plan, int status)
{
    plan->app.source = NULL; /* the set closes it */
    status = run_finish(&plan->plan, status);
    plan->whole->app->has_stuck_thread |= plan->app.has_stuck_thread;
    return status;
}

void host_plan_free(struct host_plan *plan)
{
    vector_free(&plan->app.collect.traces);
    strings_free(&plan->app.warnings);
    buffer_free(&plan->app.check.text);
    buffer_free(&plan->last_warning);
    free(plan->record_path);
}
