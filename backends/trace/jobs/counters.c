#include "backends/trace/jobs/counters.h"

#include "backends/common/procfs.h"
#include "util/clock.h"
#include "util/parse.h"

bool counters_read_times(int proc, int pid, struct thread_counters *counters)
{
    char text[TASK_TEXT_SIZE];
    const char *at = text;
    int64_t process_ns = process_clock_ns(pid);
    counters->time_ns = monotonic_ns();
    counters->process_ns = (uint64_t)MAX(process_ns, 0);
    counters->has_times =
        read_process_file(&(struct task_files){proc, pid}, FILE_SCHEDSTAT, text) > 0 &&
        scan_u64(&at, &counters->run_ns) && scan_u64(&at, &counters->delay_ns) &&
        scan_u64(&at, &counters->timeslices) && counters->timeslices;
    return process_ns >= 0;
}

/* Unlike the bytes that reach storage, these include pipes and files in the cache. */
static uint64_t bytes_moved(const char *io)
{
    uint64_t read = 0, written = 0;
    keyed_u64(io, "rchar:", &read);
    keyed_u64(io, "wchar:", &written);
    return read + written;
}

void counters_read_io(int proc, int pid, struct thread_counters *counters)
{
    char text[TASK_TEXT_SIZE];
    struct task_files files = {proc, pid};
    struct task_stat stat;
    if (read_thread_file(&files, pid, FILE_STAT, text) > 0 && parse_stat(text, &stat))
        counters->own_faults = stat.minor_faults + stat.major_faults;
    if (read_process_file(&files, FILE_STAT, text) > 0 && parse_stat(text, &stat))
        counters->process_faults = stat.minor_faults + stat.major_faults;
    if (read_thread_file(&files, pid, FILE_IO, text) > 0)
        counters->own_bytes = bytes_moved(text);
    if (read_process_file(&files, FILE_IO, text) > 0)
        counters->process_bytes = bytes_moved(text);
}
