/* The diagnoses of cgroups and container runtimes. */
#include <errno.h>
#include <unistd.h>

#include "app/doctor/doctor.h"
#include "backends/common/cgroup_hierarchy.h"

static void check_hierarchies(struct checks *checks)
{
    struct hierarchies hierarchies;
    hierarchies_open(&hierarchies, checks->root);
    const char *reason =
        field_missing_sentence(checks->snapshot, schema_field(checks->snapshot->schema, "cgroups",
                                                              "cpu_pressure_percent"));
    if (!hierarchies.count)
        diagnose(checks, "cgroups", FAILS, NULL, "%s",
                 table_reason_sentence(snapshot_table(checks->snapshot, "cgroups"), WHOLE_TABLE));
    else if (hierarchies.of[UNIFIED] < 0)
        diagnose(checks, "cgroups", PARTLY, NULL, "%s, and counts no buffered writes", reason);
    else if (hierarchies.count > 1)
        diagnose(checks, "cgroups", PARTLY, NULL,
                 "hybrid: cgroup version 1 counts no buffered writes, so they are taken from "
                 "processes");
    else
        diagnose(checks, "cgroups", WORKS, NULL, "version 2");
    hierarchies_close(&hierarchies);
}

struct runtime_place {
    const char *name, *socket, *files, *group;
};

static void check_runtime(struct checks *checks, const struct runtime_place *runtime)
{
    const struct table *cgroups = snapshot_table(checks->snapshot, "cgroups");
    const char *reason = field_missing_sentence(
        checks->snapshot, schema_field(checks->snapshot->schema, "cgroups", "container"));
    int running = 0, unnamed = 0, fd = checks->root->fd;
    for (size_t i = 0; i < table_size(cgroups); i++) {
        const struct row *row = cgroups->rows.items[i];
        const char *name = text_of(checks, "cgroups", row, "container");
        const char *id = text_of(checks, "cgroups", row, "container_id");
        if (!*name || !equals(text_of(checks, "cgroups", row, "runtime"), runtime->name))
            continue;
        running++;
        unnamed += reason && strlen(id) > strlen(name) && starts_with(id, name);
    }
    bool installed =
        runtime->socket && (file_exists(fd, runtime->socket) || file_exists(fd, runtime->files));
    bool denied = installed && !running && faccessat(fd, runtime->files, R_OK | X_OK, 0) < 0 &&
                  errno == EACCES &&
                  !(runtime->group && faccessat(fd, runtime->socket, W_OK, 0) == 0);
    if (unnamed)
        diagnose(checks, runtime->name, PARTLY, NULL, "%d of %d containers lack a name; %s",
                 unnamed, running, reason);
    else if (running)
        diagnose(checks, runtime->name, WORKS, NULL, "%d container%s, by name", running,
                 running == 1 ? "" : "s");
    else if (denied)
        diagnose(checks, runtime->name, PARTLY, NULL,
                 "no container is running; their names will need root");
    else if (runtime->socket)
        diagnose(checks, runtime->name, installed ? WORKS : ABSENT, NULL, "%s",
                 installed ? "no container is running" : "it is not installed");
}

static void check_runtimes(struct checks *checks)
{
    /* Those with no place of their own get a line only while they run something. */
    static const struct runtime_place runtimes[] = {
        {"docker", "run/docker.sock", "var/lib/docker", "docker"},
        {"podman", "run/podman/podman.sock", "var/lib/containers/storage"},
        {"containerd", "run/containerd/containerd.sock", "run/containerd"},
        {"cri-o", "run/crio/crio.sock", "run/crio"},
        {"runc"},
        {"lxc"},
        {"libvirt"},
        {"nspawn"},
        {"apptainer"},
        {"slurm"},
        {"unknown"}};
    array_each(runtime, runtimes)
        check_runtime(checks, runtime);
}

void check_cgroups(struct checks *checks)
{
    check_hierarchies(checks);
    check_runtimes(checks);
}
