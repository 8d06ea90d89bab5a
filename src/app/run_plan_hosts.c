/* --hosts and --ssh */
#include "app/app.h"
#include "source/ssh/ssh_hosts.h"

/* These choose whose stacks are read, and what is traced and counted. Only the host can do that. */
static void list_remote_options(const struct options *options, string_vector *words)
{
    vector_each(pid, &options->pids)
        vector_push(words, xformat("--pid=%d", *pid));
    vector_each(user, &options->users)
        vector_push(words, xformat("--user=%s", *user));
    vector_each(name, &options->names)
        vector_push(words, xformat("--name=%s", *name));
    vector_each(scope, &options->scopes)
        vector_push(words, xformat("--%s=%s", scope->kind == BY_CONTAINER ? "container" : "cgroup",
                                   scope->pattern));
    vector_each(list, &options->counters)
        vector_push(words, xformat("--counters=%s", *list));
}

int resolve_hosts(struct app *app)
{
    const struct options *options = app->options;
    string_vector remote_options = {0};
    struct buffer problem = {0};
    list_remote_options(options, &remote_options);
    struct ssh_options ssh = {
        .names = &options->hosts,
        .ssh = options->ssh ? options->ssh : app->settings.hosts.ssh,
        .command = app->settings.hosts.command,
        .remote_options = &remote_options,
        .timeout_ns = app->settings.hosts.timeout_ns,
        .saved_state = &app->saved_state,
    };
    app->hosts = ssh_hosts_open(app->source->schema, &ssh, &problem);
    strings_free(&remote_options);
    return app->hosts ? 0 : print_problem(EXIT_USAGE, &problem);
}
