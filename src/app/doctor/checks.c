/* One diagnosis for each source, nearly all from the reasons in an ordinary sample. */
#include <unistd.h>

#include "app/doctor/doctor.h"
#include "backends/accelerator/vendors/vendor.h"
#include "backends/common/cgroup_hierarchy.h"
#include "backends/process/hidepid.h"
#include "backends/trace/tracing.h"

static struct diagnosis *diagnose(struct checkup *checkup, const char *source, enum health health,
                                  const char *format, ...) PRINTF_LIKE(4);

static struct diagnosis *diagnose(struct checkup *checkup, const char *source, enum health health,
                                  const char *format, ...)
{
    char cause[1024];
    FORMAT_ARGUMENTS(cause, format);
    bool ails = health == PARTLY || health == FAILS;
    return vector_push(&checkup->all, (struct diagnosis){xstrdup(source), health, xstrdup(cause),
                                                         ails ? remedy_for(cause, NULL) : NULL});
}

static void prescribe(struct diagnosis *diagnosis, char *command)
{
    free(diagnosis->fix);
    diagnosis->fix = command;
}

static struct value value_of(const struct checkup *checkup, const char *table,
                             const struct row *row, const char *column)
{
    const struct field *field = schema_field(checkup->snapshot->schema, table, column);
    return field_value(checkup->snapshot, field,
                       row_pair_find(checkup->snapshot, field->relation->slot, row->key));
}

static const char *text_of(const struct checkup *checkup, const char *table, const struct row *row,
                           const char *column)
{
    return text_or(value_of(checkup, table, row, column).text, "");
}

static const char *excuse_for(const struct checkup *checkup, const char *table, const char *column)
{
    return field_missing_sentence(checkup->snapshot,
                                  schema_field(checkup->snapshot->schema, table, column));
}

/* A column works, works for some rows, or does not. */
static void check_column(struct checkup *checkup, const char *source, const char *table,
                         const char *column, const char *gives)
{
    const struct table *rows = snapshot_table(checkup->snapshot, table);
    const char *reason = excuse_for(checkup, table, column);
    size_t known = 0;
    for (size_t i = 0; i < table_size(rows); i++)
        known += value_of(checkup, table, rows->rows.items[i], column).known;
    if (reason && strstr(reason, "hidepid") && known)
        diagnose(checkup, source, PARTLY, "only for the processes that hidepid does not hide");
    else if (!reason || (known && known == table_size(rows)))
        diagnose(checkup, source, WORKS, "%s", gives);
    else if (known)
        diagnose(checkup, source, PARTLY, "for %zu of %zu: %s", known, table_size(rows), reason);
    else
        diagnose(checkup, source, FAILS, "%s", reason);
}

static void check_processes(struct checkup *checkup)
{
    static const char source[] = "other users' processes";
    const struct table *processes = snapshot_table(checkup->snapshot, "processes");
    const char *reason = table_reason(processes, WHOLE_TABLE);
    struct hidepid hidepid = hidepid_check(checkup->root);
    if (hidepid.hides && hidepid.group >= 0)
        prescribe(
            diagnose(checkup, source, FAILS, "%s", hidepid.reason),
            xformat("sudo usermod -aG %u $USER  # then log in again", (unsigned)hidepid.group));
    else if (hidepid.hides)
        diagnose(checkup, source, FAILS, "%s", hidepid.reason);
    else if (!table_size(processes))
        diagnose(checkup, source, FAILS, "%s", reason ? reason : "proc/ lists none");
    else if (checkup->root->real_procfs && !sysroot_has_host_pids(checkup->root))
        diagnose(checkup, source, PARTLY, "only the %zu in this pid namespace are in sight",
                 table_size(processes));
    else
        diagnose(checkup, source, WORKS, "all %zu are in sight", table_size(processes));
}

static void check_exits(struct checkup *checkup)
{
    const struct table *processes = snapshot_table(checkup->snapshot, "processes");
    const char *reason = excuse_for(checkup, "processes", "exit_status");
    if (reason && reason != table_reason(processes, WHOLE_TABLE))
        diagnose(checkup, "exit records", strstr(reason, "5.19") ? PARTLY : FAILS, "%s", reason);
    else
        diagnose(checkup, "exit records", WORKS, "short-lived processes, crashes and kills");
}

static void check_delay_accounting(struct checkup *checkup)
{
    static const char source[] = "delay accounting";
    int64_t on;
    if (!file_read_number(checkup->root->proc, "sys/kernel/task_delayacct", &on))
        diagnose(checkup, source, ABSENT, "this kernel has no switch for it");
    else if (on)
        diagnose(checkup, source, WORKS, "it is switched on");
    else
        diagnose(checkup, source, FAILS,
                 "kernel.task_delayacct is 0; hwtop has waits from schedstat and PSI, and needs it "
                 "for no figure");
}

static void check_cgroups(struct checkup *checkup)
{
    struct hierarchies hierarchies;
    hierarchies_open(&hierarchies, checkup->root);
    const char *reason = excuse_for(checkup, "cgroups", "cpu_pressure_percent");
    if (!hierarchies.count)
        diagnose(checkup, "cgroups", FAILS, "%s",
                 table_reason(snapshot_table(checkup->snapshot, "cgroups"), WHOLE_TABLE));
    else if (hierarchies.of[UNIFIED] < 0)
        diagnose(checkup, "cgroups", PARTLY, "%s, and counts no buffered writes", reason);
    else if (hierarchies.count > 1)
        diagnose(checkup, "cgroups", PARTLY,
                 "hybrid: cgroup version 1 counts no buffered writes, so they are taken from "
                 "processes");
    else
        diagnose(checkup, "cgroups", WORKS, "version 2");
    hierarchies_close(&hierarchies);
}

struct runtime_place {
    const char *name, *socket, *files, *group;
};

static void check_runtime(struct checkup *checkup, const struct runtime_place *runtime)
{
    const struct table *cgroups = snapshot_table(checkup->snapshot, "cgroups");
    const char *reason = excuse_for(checkup, "cgroups", "container");
    int running = 0, unnamed = 0, fd = checkup->root->fd;
    for (size_t i = 0; i < table_size(cgroups); i++) {
        const struct row *row = cgroups->rows.items[i];
        const char *name = text_of(checkup, "cgroups", row, "container");
        const char *id = text_of(checkup, "cgroups", row, "container_id");
        if (!*name || !equals(text_of(checkup, "cgroups", row, "runtime"), runtime->name))
            continue;
        running++;
        unnamed += reason && strlen(id) > strlen(name) && starts_with(id, name);
    }
    bool installed =
        runtime->socket && (file_exists(fd, runtime->socket) || file_exists(fd, runtime->files));
    bool denied = installed && !running && faccessat(fd, runtime->files, R_OK | X_OK, 0) < 0 &&
                  errno == EACCES &&
                  !(runtime->group && faccessat(fd, runtime->socket, W_OK, 0) == 0);
    struct diagnosis *diagnosis = NULL;
    if (unnamed)
        diagnosis = diagnose(checkup, runtime->name, PARTLY, "%d of %d containers lack a name; %s",
                             unnamed, running, reason);
    else if (running)
        diagnose(checkup, runtime->name, WORKS, "%d container%s, by name", running,
                 running == 1 ? "" : "s");
    else if (denied)
        diagnosis = diagnose(checkup, runtime->name, PARTLY,
                             "no container is running; their names will need root");
    else if (runtime->socket)
        diagnose(checkup, runtime->name, installed ? WORKS : ABSENT, "%s",
                 installed ? "no container is running" : "it is not installed");
    if (diagnosis && runtime->group && strstr(diagnosis->cause, "need root"))
        prescribe(diagnosis, xformat("sudo usermod -aG %s $USER  # as good as root; log in again",
                                     runtime->group));
}

static void check_runtimes(struct checkup *checkup)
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
        check_runtime(checkup, runtime);
}

static void check_pmu(struct checkup *checkup)
{
    const char *reason = excuse_for(checkup, "system", "ipc");
    if (system_value(checkup->snapshot, "cycles_per_second").known || !reason)
        diagnose(checkup, "PMU", WORKS, "cycles and instructions are counted");
    else if (strstr(reason, "perf_event_paranoid"))
        diagnose(checkup, "PMU", PARTLY, "counting more than your own processes %s", reason);
    else
        diagnose(checkup, "PMU", FAILS, "%s", reason);
}

static void check_library(struct checkup *checkup, const struct row *card, const char *source)
{
    const char *state = text_of(checkup, "accelerators", card, "state");
    const char *version = text_of(checkup, "accelerators", card, "driver_version");
    const struct vendor *vendor = vendor_with_id(
        (unsigned)strtoul(text_of(checkup, "accelerators", card, "pci_id"), NULL, 16));
    char name[96];
    FORMAT(name, "%s library", source);
    if (!vendor)
        diagnose(checkup, name, WORKS, "it is read through sysfs, and needs none");
    else if (equals(state, "no driver") || equals(state, "vfio") || equals(state, "asleep"))
        diagnose(checkup, name, ABSENT, "%s is not loaded for such a card", vendor->files[0]);
    else if (!equals(state, "no library") && !equals(state, "stale") &&
             !equals(state, "unreadable") && !equals(state, "starting"))
        diagnose(checkup, name, WORKS, "%s%s%s", vendor->files[0], *version ? ", driver " : "",
                 version);
    else {
        const char *note = text_of(checkup, "accelerators", card, "note");
        prescribe(diagnose(checkup, name, FAILS, "%s", note),
                  remedy_for(note, text_of(checkup, "accelerators", card, "vendor")));
    }
}

static void check_card(struct checkup *checkup, const struct row *card)
{
    char source[32], what[256];
    const char *state = text_of(checkup, "accelerators", card, "state");
    const char *note = text_of(checkup, "accelerators", card, "note");
    const char *lacking = !value_of(checkup, "accelerators", card, "busy_percent").known
                              ? "busy_percent"
                          : !value_of(checkup, "accelerators", card, "holders").known ? "holders"
                                                                                      : NULL;
    const char *reason = lacking ? excuse_for(checkup, "accelerators", lacking) : NULL;
    FORMAT(source, "GPU %d", to_int(value_of(checkup, "accelerators", card, "index")));
    FORMAT(what, "%s at %s", text_of(checkup, "accelerators", card, "name"),
           text_of(checkup, "accelerators", card, "bus_id"));
    if (!equals(state, "available"))
        prescribe(diagnose(checkup, source,
                           equals(state, "asleep") || equals(state, "resting") ||
                                   equals(state, "warning") || equals(state, "no library")
                               ? PARTLY
                               : FAILS,
                           "%s: %s", what, *note ? note : state),
                  remedy_for(note, text_of(checkup, "accelerators", card, "vendor")));
    else if (reason)
        diagnose(checkup, source, PARTLY, "%s: no %s: %s", what, lacking, reason);
    else
        diagnose(checkup, source, WORKS, "%s", what);
    check_library(checkup, card, source);
}

static void check_accelerators(struct checkup *checkup)
{
    const struct table *cards = snapshot_table(checkup->snapshot, "accelerators");
    const char *reason = cards ? table_reason(cards, WHOLE_TABLE) : NULL;
    if (reason || !table_size(cards))
        diagnose(checkup, "accelerators", reason ? FAILS : ABSENT, "%s",
                 reason ? reason : "none is on the PCI bus");
    for (size_t i = 0; i < table_size(cards); i++)
        check_card(checkup, cards->rows.items[i]);
}

static void check_bpf(struct checkup *checkup)
{
    const char *advice, *obstacle = tracing_obstacle(checkup->root, &advice);
    if (obstacle)
        prescribe(diagnose(checkup, "BPF", FAILS, "%s; %s", obstacle, advice),
                  remedy_for(obstacle, NULL));
    else
        diagnose(checkup, "BPF", WORKS, "system calls, files and waits can be traced");
}

void run_checkups(struct checkup *checkup)
{
    check_processes(checkup);
    check_column(checkup, "I/O counters", "processes", "read_bytes_per_second",
                 "every process's reads and writes");
    check_column(checkup, "CPU waits", "processes", "cpu_wait_percent",
                 "every process's wait for a CPU");
    check_column(checkup, "TCP by process", "processes", "receive_bytes_per_second",
                 "every process's connections");
    check_exits(checkup);
    check_delay_accounting(checkup);
    check_column(checkup, "PSI", "system", "cpu_pressure_percent",
                 "pressure on CPUs, memory and I/O");
    check_cgroups(checkup);
    check_runtimes(checkup);
    check_pmu(checkup);
    check_accelerators(checkup);
    check_bpf(checkup);
}
