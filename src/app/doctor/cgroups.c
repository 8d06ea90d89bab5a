/* The diagnoses of cgroups and container runtimes. */
#include <errno.h>
#include <unistd.h>

#include "app/doctor/doctor.h"
#include "backends/cgroup/hierarchy_status.h"
#include "backends/cgroup/runtimes/runtimes.h"

static void check_hierarchies(struct checks *checks)
{
    const struct kernel_release *kernel = &checks->root->kernel;
    struct hierarchies hierarchies;
    struct reason reason;
    hierarchies_open(&hierarchies, checks->root);
    if (explain_no_cgroups(&hierarchies, kernel, &reason))
        diagnose(checks, "cgroups", FAILS, reason.fix, "%s", reason.sentence);
    else if (explain_no_pressure(&hierarchies, kernel, &reason))
        diagnose(checks, "cgroups", PARTLY, reason.fix, "%s, and counts no buffered writes",
                 reason.sentence);
    else if (explain_no_buffered_writes(&hierarchies, kernel, &reason))
        diagnose(checks, "cgroups", PARTLY, reason.fix,
                 "hybrid: %s, so hwtop adds up the writes of each cgroup's processes",
                 reason.sentence);
    else
        diagnose(checks, "cgroups", WORKS, NULL, "version 2");
    hierarchies_close(&hierarchies);
}

/* For a runtime that has a socket and a folder, and runs no container at present. */
static void check_idle_runtime(struct checks *checks, const struct runtime *runtime)
{
    char socket[PATH_MAX];
    int root = checks->root->fd;
    FORMAT(socket, "run/%s", runtime->socket);
    bool folder_denied = file_access(root, runtime->folder, R_OK | X_OK) == -EACCES;
    bool may_use_socket = runtime->socket_group && file_access(root, socket, W_OK) == 0;
    if (!file_exists(root, socket) && !file_exists(root, runtime->folder)) {
        diagnose(checks, runtime->name, ABSENT, NULL, "it is not installed");
    } else if (folder_denied && !may_use_socket) {
        struct reason reason;
        explain_names_denied(runtime->socket_group, &reason);
        diagnose(checks, runtime->name, PARTLY, reason.fix, "no container is running; %s",
                 reason.sentence);
    } else {
        diagnose(checks, runtime->name, WORKS, NULL, "no container is running");
    }
}

/* A runtime with no socket gets a line only while it runs a container. */
static void check_runtime(struct checks *checks, const struct runtime *runtime)
{
    const struct table *cgroups = snapshot_table(checks->snapshot, "cgroups");
    const struct missing_reason *reason = reason_for(checks, "cgroups", "container");
    int running = 0, unnamed = 0;
    for (size_t i = 0; i < table_size(cgroups); i++) {
        const struct row *row = cgroups->rows.items[i];
        const char *name = text_of(checks, "cgroups", row, "container");
        const char *id = text_of(checks, "cgroups", row, "container_id");
        if (!*name || !equals(text_of(checks, "cgroups", row, "runtime"), runtime->name))
            continue;
        running++;
        /* A container with no name shows the start of its id. */
        unnamed += strlen(id) > strlen(name) && starts_with(id, name);
    }
    if (unnamed && reason)
        diagnose(checks, runtime->name, PARTLY, text_or(reason->fix, NULL),
                 "%d of %d containers lack a name; %s", unnamed, running, reason->sentence->bytes);
    else if (running)
        diagnose(checks, runtime->name, WORKS, NULL, "%d container%s, by name", running,
                 running == 1 ? "" : "s");
    else if (runtime->socket)
        check_idle_runtime(checks, runtime);
}

void check_cgroups(struct checks *checks)
{
    check_hierarchies(checks);
    array_each(runtime, runtimes)
        check_runtime(checks, runtime);
}
