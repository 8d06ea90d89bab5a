/* Only the variables that this file names are kept. docs/processes.md lists them for users. */
#include "backends/process/launch_variables.h"

#include "backends/common/text_limits.h"
#include "backends/process/environment.h"
#include "util/parse.h"

#define DEVICES_SUFFIX "_VISIBLE_DEVICES"
#define ID_PARTS 3

struct launcher {
    const char *name;
    const char *rank, *local_rank;
    const char *world_size[2]; /* the first that is set */
    const char *id[ID_PARTS];  /* together, these tell one launch from another */
    bool (*applies)(const struct buffer *environment);
};

/* NULL if `name` is NULL or is not set. */
static const char *variable(const struct buffer *environment, const char *name)
{
    size_t length = name ? strlen(name) : 0;
    if (length)
        environment_each(entry, environment) if (entry[0] == name[0] &&
                                                 strncmp(entry, name, length) == 0 &&
                                                 entry[length] == '=') return entry +
            length + 1;
    return NULL;
}

static bool number_variable(const struct buffer *environment, const char *name, int64_t *number)
{
    const char *value = variable(environment, name);
    return value && parse_integer(value, 0, INT32_MAX, number);
}

/* srun sets PMIx's variables too, but only Slurm's own give the world size. */
static bool is_not_from_srun(const struct buffer *environment)
{
    const char *namespace = variable(environment, "PMIX_NAMESPACE");
    return !namespace || !starts_with(namespace, "slurm.pmix.");
}

/* A batch script has SLURM_PROCID=0 and no step. The shell of salloc has a step above INT32_MAX. */
static bool is_slurm_task(const struct buffer *environment)
{
    int64_t number;
    if (variable(environment, "SLURM_STEP_ID"))
        return number_variable(environment, "SLURM_STEP_ID", &number);
    return !variable(environment, "SLURM_JOB_ID") ||
           (number_variable(environment, "SLURM_PROCID", &number) && number > 0);
}

/* Lightning sets no RANK. On the first node, that equals the local rank. */
static bool is_first_node(const struct buffer *environment)
{
    int64_t node;
    return !number_variable(environment, "NODE_RANK", &node) || node == 0;
}

/*
 * One launcher often starts another, as when srun starts torchrun on each node, and the ranks then
 * have the variables of both. So the launchers that are usually innermost come first.
 */
// clang-format off
static const struct launcher launchers[] = {
    {"torch", "RANK", "LOCAL_RANK", {"WORLD_SIZE"},
        {"MASTER_ADDR", "MASTER_PORT", "TORCHELASTIC_RUN_ID"}},
    {"openmpi", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_LOCAL_RANK", {"OMPI_COMM_WORLD_SIZE"},
        {"PMIX_NAMESPACE"}},
    {"mvapich", "MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_LOCAL_RANK", {"MV2_COMM_WORLD_SIZE"}},
    {"horovod", "HOROVOD_RANK", "HOROVOD_LOCAL_RANK", {"HOROVOD_SIZE"},
        {"HOROVOD_GLOO_RENDEZVOUS_ADDR", "HOROVOD_GLOO_RENDEZVOUS_PORT"}},
    {"paddle", "PADDLE_TRAINER_ID", "PADDLE_LOCAL_RANK", {"PADDLE_TRAINERS_NUM"},
        {"PADDLE_MASTER"}},
    {"flux", "FLUX_TASK_RANK", "FLUX_TASK_LOCAL_ID", {"FLUX_JOB_SIZE"}, {"FLUX_JOB_ID"}},
    {"pals", "PALS_RANKID", "PALS_LOCAL_RANKID", {"PMI_SIZE"}, {"PALS_APID"}},
    {"pmi", "PMI_RANK", "MPI_LOCALRANKID", {"PMI_SIZE"}, {"PMI_JOBID"}},
    {"pmix", "PMIX_RANK", .id = {"PMIX_NAMESPACE"}, .applies = is_not_from_srun},
    {"slurm", "SLURM_PROCID", "SLURM_LOCALID", {"SLURM_STEP_NUM_TASKS", "SLURM_NTASKS"},
        {"SLURM_JOB_ID", "SLURM_STEP_ID"}, is_slurm_task},
    {"torch", "LOCAL_RANK", "LOCAL_RANK", {"WORLD_SIZE"}, {"MASTER_ADDR", "MASTER_PORT"},
        is_first_node},
};
// clang-format on

/* These start ranks. A rank in their own environment numbers the node, and would mislead. */
static bool starts_ranks(const char *title)
{
    static const char *const titles[] = {"torchrun",      "accelerate launch",
                                         "deepspeed",     "deepspeed.launcher.launch",
                                         "mpirun",        "mpiexec",
                                         "orterun",       "prterun",
                                         "orted",         "prted",
                                         "srun",          "hydra_pmi_proxy",
                                         "mpiexec.hydra", "horovodrun"};
    array_each(known, titles)
        if (equals(title, *known))
            return true;
    return false;
}

static void set_launch_id(struct row *row, const struct buffer *environment,
                          const struct launcher *launcher)
{
    struct buffer id = {0};
    buffer_add_string(&id, launcher->name);
    array_each(name, launcher->id) {
        const char *part = variable(environment, *name);
        if (part && *part && !equals(part, "none")) /* torchrun's default id */
            buffer_printf(&id, ":%s", part);
    }
    row_set_name(row, LAUNCH_ID, id.bytes);
    buffer_free(&id);
}

static void set_rank(struct row *row, const struct buffer *environment)
{
    int64_t number;
    array_each(launcher, launchers) {
        if (!number_variable(environment, launcher->rank, &number) ||
            (launcher->applies && !launcher->applies(environment)))
            continue;
        row_set(row, LAUNCH_RANK, number);
        if (number_variable(environment, launcher->local_rank, &number))
            row_set(row, LAUNCH_LOCAL_RANK, number);
        if (number_variable(environment, launcher->world_size[0], &number) ||
            number_variable(environment, launcher->world_size[1], &number))
            row_set(row, LAUNCH_WORLD_SIZE, number);
        set_launch_id(row, environment, launcher);
        return;
    }
}

static void set_visible_devices(struct row *row, const struct buffer *environment)
{
    const size_t suffix = strlen(DEVICES_SUFFIX);
    struct buffer list = {0};
    environment_each(entry, environment)
    {
        size_t length = strcspn(entry, "=");
        if (entry[length] && length > suffix &&
            memcmp(entry + length - suffix, DEVICES_SUFFIX, suffix) == 0)
            buffer_printf(&list, "%s%s", list.length ? " " : "", entry);
    }
    row_set_name(row, LAUNCH_VISIBLE_DEVICES, list.bytes);
    buffer_free(&list);
}

void launch_variables_apply(struct row *row, const struct buffer *environment, const char *title)
{
    if (!starts_ranks(title))
        set_rank(row, environment);
    set_visible_devices(row, environment);

    /* A list such as "8,2" has a number for each level of nesting. */
    const char *threads = variable(environment, "OMP_NUM_THREADS");
    uint64_t count;
    if (threads && scan_u64(&threads, &count) && count && count <= INT32_MAX)
        row_set_counter(row, LAUNCH_OMP_THREADS, count);
}
