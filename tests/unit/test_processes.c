/* The process collector's rereading, and the scan of a process's descriptors. */
#include <fcntl.h>
#include <unistd.h>

#include "backends/common/fd_scan.h"
#include "backends/process/collector.h"
#include "tests/unit/unit.h"

TEST(every_process_column_says_when_it_is_reread_and_has_a_reader)
{
    uint64_t from_exit_records = BIT(PROCESS_EXIT_STATUS) | BIT(PROCESS_EXIT_SIGNAL) |
                                 BIT(PROCESS_END) | BIT(PROCESS_PEAK_AT_EXIT);
    for (int i = 0; i < process_spec.column_count; i++) {
        const struct column *column = &process_spec.columns[i];
        if (!column_has_cell(column))
            continue;
        if (column->reread == REREAD_UNSET)
            fail_msg("processes.%s needs a .reread in columns.c", column->name);
        if (!((columns_with_reader() | from_exit_records) & BIT(i)))
            fail_msg("processes.%s needs a line in `steps` in accounting.c", column->name);
    }
}

TEST(the_reread_plan_follows_the_declarations)
{
    static const struct column columns[] = {
        {.reread = REREAD_ALWAYS},   {.reread = REREAD_PERIODIC}, {.reread = REREAD_WITH_STAT},
        {.reread = REREAD_WHEN_RUN}, {.reread = REREAD_ONCE},     {.kind = KIND_TOTAL},
    };
    struct reread_plan plan = plan_rereads(&(struct table_spec){COLUMNS(columns)});
    assert_int_equal(plan.due[READ_STAT_ONLY], 0);
    assert_int_equal(plan.due[READ_ALWAYS], BIT(0));
    assert_int_equal(plan.due[READ_PERIODIC], BIT(0) | BIT(1));
    assert_int_equal(plan.due[READ_RUNNING], BIT(0) | BIT(1) | BIT(2) | BIT(3));
    assert_int_equal(plan.due[READ_FULLY], plan.due[READ_RUNNING]);
    assert_int_equal(plan.once, BIT(4));
}

TEST(no_process_column_is_read_for_every_sleeper_in_every_sample)
{
    assert_int_equal(plan_rereads(&process_spec).due[READ_ALWAYS], 0);
}

static void add_process(struct collector *collector, int pid, int ppid, uint64_t cpu_ns)
{
    struct process *process = vector_push(&collector->processes, (struct process){pid, ppid});
    process->row = row_new(&process_spec, (struct key){(uint64_t)pid});
    row_set(process->row, PROCESS_EXITED_CPU, 0);
    process_state_of(collector, process)->last_usage.of[USAGE_CPU_NS] = cpu_ns;
}

static void end_last_process(struct collector *collector)
{
    collector->sample_number++;
    release_process(collector, &collector->processes.items[--collector->processes.count]);
    account_reaped_children(collector);
}

TEST(a_child_counts_once_if_its_parent_exits_before_it_is_read_again)
{
    struct sample_context ctx = {.root = &(struct sysroot){.tick_ns = 10 * MILLISECOND},
                                 .request = &(struct request){.interval_ns = SECOND}};
    struct collector collector = {.ctx = &ctx};
    add_process(&collector, 1, 0, 0);
    add_process(&collector, 2, 1, 1 * SECOND);
    add_process(&collector, 3, 2, 5 * SECOND);
    end_last_process(&collector);

    struct process *reaper = collector.processes.items;
    children_of(reaper->state)->reaped_usage.of[USAGE_CPU_NS] = 6 * SECOND + 7;
    reaper->flags |= HAS_REAPED_USAGE;
    end_last_process(&collector);
    assert_int_equal(row_counter(reaper->row, PROCESS_EXITED_CPU), 7);

    end_last_process(&collector);
    vector_free(&collector.processes);
    vector_free(&collector.exited_processes);
}

#define THREADS 40

static void write_schedstat(const char *folder, int tid, int run_ns, int wait_ns)
{
    char path[128], text[64];
    FORMAT(text, "%d %d 1\n", run_ns, wait_ns);
    FORMAT(path, "%s/1/task/%d/schedstat", folder, tid);
    assert_int_equal(file_replace(path, text, strlen(text)), 0);
}

TEST(threads_that_take_turns_lose_no_wait_and_a_busy_one_is_read_in_every_sample)
{
    char folder[] = "/tmp/hwtop-threads-XXXXXX", path[128];
    assert_non_null(mkdtemp(folder));
    struct task_files files = {directory_open(AT_FDCWD, folder), 1};
    struct thread_totals totals = {0};
    struct thread_turns turns = {.count = 1};
    for (int sample = 0; sample < 7; sample++) {
        for (int tid = 2; sample < 2 && tid <= THREADS; tid++)
            write_schedstat(folder, tid, 1 + sample, sample);
        write_schedstat(folder, 1, 1 + sample, sample * 200000000);
        turns.demand = 4000;
        thread_turns_advance(&turns, SECOND);
        assert_int_equal(turns.count, 4);
        uint64_t waited_ns = 0;
        assert_true(thread_totals_update(&totals, &files, THREADS, false, &turns, &waited_ns));
        assert_int_equal(totals.is_partial, sample > 0);
        assert_in_range(waited_ns % 200000000, sample >= 1 && sample <= 4 ? 9 : 0,
                        sample <= 4 ? 10 : 0);
        if (sample > 4)
            assert_int_equal(waited_ns, 200000000);
    }
    vector_each(thread, &totals.threads) {
        assert_int_equal(thread->times.wait_ns, thread->tid == 1 ? 1200000000 : 1);
        unlinkat(files.proc, FORMAT(path, "1/task/%d/schedstat", thread->tid), 0);
        unlinkat(files.proc, FORMAT(path, "1/task/%d", thread->tid), AT_REMOVEDIR);
    }
    unlinkat(files.proc, "1/task", AT_REMOVEDIR);
    unlinkat(files.proc, "1", AT_REMOVEDIR);
    assert_int_equal(rmdir(folder), 0);
    file_close(&files.proc);
    vector_free(&totals.threads);
}

struct visits {
    int wanted_fd, count;
    char target[32];
};

static void count_visit(void *context, const struct open_fd *fd)
{
    struct visits *visits = context;
    visits->count++;
    if (fd->number == visits->wanted_fd)
        FORMAT(visits->target, "%s", fd->target);
}

TEST(a_scan_visits_descriptors_up_to_its_limit_and_counts_them_all)
{
    struct visits all = {file_open(AT_FDCWD, "/dev/null")}, first = {-1};
    ssize_t count = fd_scan(AT_FDCWD, "/proc/self/fd", ALL_FDS, count_visit, &all);
    assert_int_equal(count, all.count);
    assert_string_equal(all.target, "/dev/null");
    assert_int_equal(fd_scan(AT_FDCWD, "/proc/self/fd", 1, count_visit, &first), count);
    assert_int_equal(first.count, 1);
    assert_int_equal(fd_scan(AT_FDCWD, "/proc/0/fd", ALL_FDS, count_visit, &all), -ENOENT);
    close(all.wanted_fd);
}

RUN_TESTS(T(every_process_column_says_when_it_is_reread_and_has_a_reader),
          T(the_reread_plan_follows_the_declarations),
          T(no_process_column_is_read_for_every_sleeper_in_every_sample),
          T(a_child_counts_once_if_its_parent_exits_before_it_is_read_again),
          T(threads_that_take_turns_lose_no_wait_and_a_busy_one_is_read_in_every_sample),
          T(a_scan_visits_descriptors_up_to_its_limit_and_counts_them_all))
