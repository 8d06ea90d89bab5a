/*
 * The `numa_placement` table: whether the processes that hold cards run, and keep their memory,
 * near those cards. /proc/PID/numa_maps would tell where a process's memory is, but reading it
 * walks the page tables under the process's memory lock. So the memory's place is the cgroup's.
 */
#include "backends/accelerator/columns.h"
#include "backends/accelerator/numa_nodes.h"
#include "backends/common/cgroup_hierarchy.h"
#include "backends/common/procfs.h"
#include "backends/process/columns.h"
#include "util/parse.h"

#define UNWATCHED_PERIOD (10 * SECOND)
#define THREAD_PERIOD (20 * MILLISECOND) /* each thread makes the period this much longer */
#define MAX_THREADS 512                  /* of one process */

enum {
    PID,
    CARD_NODES,
    CPU_TIME,
    REMOTE_CPU,
    CPU_NODES,
    IS_BOUND_AWAY,
    JOB_MEMORY,
    REMOTE_MEMORY,
    REMOTE_MEMORY_SHARE,
    MEMORY_NODE,
    TITLE,
};

#define THREADS "/proc/PID/task/TID/stat"
#define NUMA_STAT "memory.numa_stat"
#define NOT_RUN \
    "the process has not run since the previous reading, or its cards' nodes have no CPU"
#define NO_CGROUP \
    "the process's cgroup is mostly other programs, or also holds the cards of another node"

// clang-format off
static const struct column columns[] = {
    [PID] = {"pid", "PID", KIND_GAUGE, UNIT_ID,
        "Process id", "/proc", .flags = COLUMN_SEARCHED, .priority = 10},
    [CARD_NODES] = {"card_nodes", "CARD-NODE", KIND_TEXT, UNIT_ID,
        "The NUMA nodes of the cards that the process holds", "sysfs", .priority = 9,
        .holds = HOLDS_NAME},
    [CPU_TIME] = {"cpu_percent", "CPU%", KIND_RATE, UNIT_PERCENT,
        "The CPU use of its threads; 100 is one CPU", THREADS, NOT_RUN, .scale = 1e-7,
        .priority = 3},
    [REMOTE_CPU] = {"remote_cpu_percent", "FAR-CPU%", KIND_RATIO, UNIT_PERCENT,
        "The share of that time that is of threads whose last CPU is far from the cards", THREADS,
        NOT_RUN, .scale = 100, .per = CPU_TIME, .priority = 8},
    [CPU_NODES] = {"allowed_nodes", "MAY-RUN-ON", KIND_TEXT, UNIT_ID,
        "The nodes on which its busiest thread may run", "/proc/PID/task/TID/status",
        "the process has ended", .priority = 5, .holds = HOLDS_NAME},
    [IS_BOUND_AWAY] = {"bound_away", "BOUND", KIND_GAUGE, UNIT_FLAG,
        "Whether that thread may run on no CPU near the cards", "/proc/PID/task/TID/status",
        "the process has ended, or its cards' nodes have no CPU", .flags = COLUMN_WARN_NONZERO},
    [JOB_MEMORY] = {"cgroup_memory_bytes", "JOB-MEM", KIND_GAUGE, UNIT_BYTES,
        "The anonymous memory of the process's cgroup, on nodes that have CPUs", NUMA_STAT,
        NO_CGROUP, .priority = 4},
    [REMOTE_MEMORY] = {"remote_memory_bytes", "FAR-MEM", KIND_GAUGE, UNIT_BYTES,
        "The part of that memory that is far from the cards", NUMA_STAT, NO_CGROUP},
    [REMOTE_MEMORY_SHARE] = {"remote_memory_percent", "FAR-MEM%", KIND_SHARE, UNIT_PERCENT,
        "That part as a share of the whole", NUMA_STAT, NO_CGROUP, .scale = 100,
        .of = REMOTE_MEMORY, .per = JOB_MEMORY, .priority = 7},
    [MEMORY_NODE] = {"memory_node", "MEM-NODE", KIND_GAUGE, UNIT_ID,
        "The node that has most of that memory", NUMA_STAT, NO_CGROUP, .priority = 6},
    [TITLE] = {"title", "TITLE", KIND_TEXT, UNIT_ID,
        "The process's title", "/proc/PID/cmdline", .flags = COLUMN_SEARCHED | COLUMN_LONG,
        .priority = 9, .holds = HOLDS_COMMAND},
};
// clang-format on

static const struct table_spec spec = {
    .name = "numa_placement",
    .help = "On a machine with several NUMA nodes: each process that holds a card, and how much of "
            "its work and memory is far from the card. A node is far if its distance is 20 or "
            "more, as that of another socket is.",
    COLUMNS(columns),
};

struct thread_time {
    int tid;
    uint64_t ticks;
};

typedef VECTOR(struct thread_time) thread_time_vector;

struct card_user {
    struct key key;
    const struct row *process; /* NULL until it is seen in this reading */
    node_set card_nodes;
    thread_time_vector threads; /* at the previous reading */
    uint64_t cpu_ns, remote_cpu_ns;
    char *cgroup; /* of the memory controller */
};

struct state {
    struct numa_nodes nodes;
    struct hierarchies hierarchies;
    bool has_read_nodes, has_hierarchies;
    VECTOR(struct card_user) users;
    int64_t read_ns;
};

static void free_user(struct card_user *user)
{
    vector_free(&user->threads);
    free(user->cgroup);
}

static struct card_user *user_of(struct state *state, struct key key)
{
    vector_each(user, &state->users)
        if (key_equal(user->key, key))
            return user;
    return vector_push(&state->users, (struct card_user){key});
}

static void list_users(struct state *state, const struct sample_context *ctx)
{
    const struct table *clients = sample_latest(ctx, &client_spec);
    vector_each(user, &state->users) {
        user->process = NULL;
        user->card_nodes = 0;
    }
    for (size_t i = 0; i < table_size(clients); i++) {
        const struct row *client = clients->rows.items[i];
        const struct row *card = table_find_id(sample_latest(ctx, &card_spec), client->key.id);
        const struct row *process =
            table_find_id(sample_latest(ctx, &process_spec), row_counter(client, CLIENT_PID));
        if (!card || !process || !row_has(card, CARD_NUMA_NODE) ||
            row_counter(card, CARD_NUMA_NODE) >= NODE_LIMIT)
            continue;
        struct card_user *user = user_of(state, process->key);
        user->process = process;
        user->card_nodes |= BIT(row_counter(card, CARD_NUMA_NODE));
    }
    for (size_t i = state->users.count; i--;) {
        if (!state->users.items[i].process) {
            free_user(&state->users.items[i]);
            vector_remove(&state->users, i);
        }
    }
}

/* Gives each thread's time since the previous reading to its last CPU. Returns the busiest. */
static int count_cpu_time(struct card_user *user, const struct numa_nodes *nodes, node_set near,
                          const struct sysroot *root)
{
    struct task_files files = {root->proc, (int)user->key.id};
    thread_time_vector times = {0};
    int_vector tids = {0};
    int busiest = files.pid;
    uint64_t most = 0;
    list_threads(&files, &tids);
    tids.count = MIN(tids.count, MAX_THREADS);
    vector_each(tid, &tids) {
        char text[TASK_TEXT_SIZE];
        struct task_stat stat;
        if (read_thread_file(&files, *tid, FILE_STAT, text) <= 0 || !parse_stat(text, &stat))
            continue;
        const struct thread_time *before = vector_search(&user->threads, tid, compare_ints);
        uint64_t ns = before ? rise(before->ticks, stat.cpu_ticks) * (uint64_t)root->tick_ns : 0;
        node_set node = node_of_cpu(nodes, stat.last_cpu);
        user->cpu_ns += ns;
        user->remote_cpu_ns += node && !(node & near) ? ns : 0;
        busiest = ns > most ? *tid : busiest;
        most = MAX(most, ns);
        vector_push(&times, (struct thread_time){*tid, stat.cpu_ticks});
    }
    vector_sort(&times, compare_ints);
    vector_swap(&times, &user->threads);
    vector_free(&times);
    vector_free(&tids);
    return busiest;
}

static void read_cpus(struct row *row, struct card_user *user, const struct numa_nodes *nodes,
                      const struct sysroot *root)
{
    char path[48], list[NODE_LIST_SIZE];
    struct buffer status = {0};
    node_set near = nodes_near(nodes, user->card_nodes) & nodes->with_cpus;
    int busiest = count_cpu_time(user, nodes, near, root);
    file_read_all(root->proc, FORMAT(path, "%d/task/%d/status", (int)user->key.id, busiest),
                  &status, FILE_SIZE_LIMIT);
    node_set allowed = nodes_of_cpus(nodes, after_key(status.bytes, "Cpus_allowed_list:"));
    buffer_free(&status);
    row_set_counter(row, CPU_TIME, user->cpu_ns);
    if (near)
        row_set_counter(row, REMOTE_CPU, user->remote_cpu_ns);
    if (allowed)
        row_set_string(row, CPU_NODES, format_nodes(list, allowed));
    if (allowed && near)
        row_set(row, IS_BOUND_AWAY, !(allowed & near));
}

static void find_cgroup(struct card_user *user, const struct hierarchies *hierarchies, int proc)
{
    char path[PATH_MAX];
    struct buffer text = {0};
    file_read_all(proc, FORMAT(path, "%d/cgroup", (int)user->key.id), &text, FILE_SIZE_LIMIT);
    enum controller line = controller_is_v2(hierarchies, MEMORY) ? UNIFIED : MEMORY;
    free(user->cgroup);
    user->cgroup = proc_cgroup_path(hierarchies, text.bytes, line, path) ? xstrdup(path) : NULL;
    buffer_free(&text);
}

static uint64_t private_bytes(const struct row *process)
{
    return rise(row_counter(process, PROCESS_SHARED), row_counter(process, PROCESS_RSS));
}

/*
 * The memory of the cgroup's card users and their children, such as loader workers. It is 0 if the
 * users' cards are not near the same nodes, for then the cgroup's memory belongs on several.
 */
static uint64_t job_bytes(const struct state *state, const struct card_user *user,
                          const struct table *processes)
{
    node_set near = nodes_near(&state->nodes, user->card_nodes);
    int_vector pids = {0};
    bool is_mixed = false;
    uint64_t bytes = 0;
    vector_each(other, &state->users) {
        if (other->cgroup && equals(other->cgroup, user->cgroup)) {
            is_mixed |= nodes_near(&state->nodes, other->card_nodes) != near;
            vector_push(&pids, (int)other->key.id);
        }
    }
    for (size_t i = 0; !is_mixed && i < processes->rows.count; i++) {
        const struct row *process = processes->rows.items[i];
        if (ints_contain(&pids, (int)process->key.id) ||
            ints_contain(&pids, (int)row_number(process, PROCESS_PPID)))
            bytes += private_bytes(process);
    }
    vector_free(&pids);
    return bytes;
}

/* "anon N0=BYTES N1=BYTES" in version 2, and "hierarchical_anon=PAGES N0=PAGES ..." in version 1 */
static void read_memory(struct row *row, const struct state *state, const struct card_user *user,
                        const struct sample_context *ctx)
{
    const struct hierarchy *hierarchy = &state->hierarchies.all[state->hierarchies.of[MEMORY]];
    const char *directory = hierarchy_directory(hierarchy, user->cgroup);
    node_set near = nodes_near(&state->nodes, user->card_nodes);
    uint64_t own = job_bytes(state, user, sample_latest(ctx, &process_spec));
    char path[PATH_MAX + 32];
    struct buffer text = {0};
    if (!directory || !own)
        return;
    file_read_all(hierarchy->fd, FORMAT(path, "%s/memory.numa_stat", directory), &text,
                  FILE_SIZE_LIMIT);
    const char *at = after_key(text.bytes, hierarchy->is_v2 ? "anon " : "hierarchical_anon=");
    uint64_t unit = hierarchy->is_v2 ? 1 : (uint64_t)ctx->root->page_bytes;
    uint64_t node, amount, total = 0, remote = 0, largest = 0, largest_node = 0;
    node_set with_memory = 0;
    if (at && !hierarchy->is_v2)
        scan_u64(&at, &amount);
    while (at && scan_literal(&at, "N") && scan_u64(&at, &node) && scan_literal(&at, "=") &&
           scan_u64(&at, &amount)) {
        /* A node without CPUs is a card's own memory, or CXL memory. Nobody uses it by accident. */
        if (node >= NODE_LIMIT || !(state->nodes.with_cpus & BIT(node)))
            continue;
        with_memory |= BIT(node);
        total += amount * unit;
        remote += near & BIT(node) ? 0 : amount * unit;
        largest_node = amount > largest ? node : largest_node;
        largest = MAX(largest, amount);
    }
    buffer_free(&text);
    if (!total || own < total / 2 || !(with_memory & near))
        return;
    row_set_counter(row, JOB_MEMORY, total);
    row_set_counter(row, REMOTE_MEMORY, remote);
    row_set_counter(row, MEMORY_NODE, largest_node);
}

static void add_users(struct state *state, struct sample_context *ctx, struct table *table)
{
    char list[NODE_LIST_SIZE];
    if (!state->has_hierarchies)
        hierarchies_open(&state->hierarchies, ctx->root);
    state->has_hierarchies = true;
    if (state->hierarchies.of[MEMORY] >= 0)
        vector_each(user, &state->users)
            find_cgroup(user, &state->hierarchies, ctx->root->proc);
    vector_each(user, &state->users) {
        struct row *row = row_new(&spec, user->key);
        row_set_counter(row, PID, user->key.id);
        row_copy_cell(row, TITLE, user->process, PROCESS_TITLE);
        row_set_string(row, CARD_NODES, format_nodes(list, user->card_nodes));
        read_cpus(row, user, &state->nodes, ctx->root);
        if (user->cgroup)
            read_memory(row, state, user, ctx);
        sample_take_row(ctx, table, row);
    }
}

static void sample_placement(void *memory, struct sample_context *ctx)
{
    struct state *state = memory;
    bool has_clients = table_size(sample_latest(ctx, &client_spec)) > 0;
    if (has_clients && !state->has_read_nodes) {
        numa_nodes_read(&state->nodes, ctx->root);
        state->has_read_nodes = true;
    }
    bool matters = has_clients && state->nodes.has_far_nodes;
    const struct table *latest = sample_latest(ctx, &spec);
    if (!matters && latest && !latest->rows.count)
        return;
    int64_t period_ns = sample_wants(ctx, &spec) ? SECOND : UNWATCHED_PERIOD;
    vector_each(user, &state->users)
        period_ns = MIN(period_ns + (int64_t)user->threads.count * THREAD_PERIOD, UNWATCHED_PERIOD);
    if (matters && !sample_due(ctx, &state->read_ns, period_ns))
        return;
    struct table *table = sample_begin(ctx, &spec);
    list_users(state, ctx);
    if (matters)
        add_users(state, ctx, table);
}

static void close_placement(void *memory)
{
    struct state *state = memory;
    vector_each(user, &state->users)
        free_user(user);
    vector_free(&state->users);
    numa_nodes_free(&state->nodes);
    if (state->has_hierarchies)
        hierarchies_close(&state->hierarchies);
}

const struct backend placement_backend = {
    .tables = {&spec},
    .min_period_ns = UNWATCHED_PERIOD,
    .state_size = sizeof(struct state),
    .sample = sample_placement,
    .close = close_placement,
};
