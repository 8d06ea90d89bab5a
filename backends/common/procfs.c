#include "backends/common/procfs.h"

#include <fcntl.h>
#include <limits.h>
#include <unistd.h>

#include "backends/common/text_limits.h"
#include "util/clock.h"
#include "util/parse.h"

#define PF_EXITING 0x00000004
#define PF_KTHREAD 0x00200000

/* Fields of stat, numbered as in proc(5). */
enum {
    STAT_PPID = 4,
    STAT_TERMINAL = 7,
    STAT_FLAGS = 9,
    STAT_MINFLT,
    STAT_CMINFLT,
    STAT_MAJFLT,
    STAT_CMAJFLT,
    STAT_UTIME,
    STAT_STIME,
    STAT_CUTIME,
    STAT_CSTIME,
    STAT_PRIORITY,
    STAT_NICE,
    STAT_THREADS,
    STAT_START = 22,
    STAT_VSIZE,
    STAT_RSS,
    STAT_PROCESSOR = 39,
};

bool parse_stat(const char *text, struct task_stat *stat)
{
    /* The name can contain any byte, even ')' or a newline. No later field contains ')'. */
    const char *open = strchr(text, '('), *close = strrchr(text, ')');
    if (!open || !close || close < open || close[1] != ' ' || !close[2])
        return false;

    uint64_t fields[STAT_PROCESSOR + 1];
    const char *at = close + 3;
    int field = STAT_PPID;
    for (; field <= STAT_PROCESSOR && *at == ' '; field++) {
        bool negative = at[1] == '-';
        at += negative ? 2 : 1;
        if (!scan_u64(&at, &fields[field]))
            break;
        if (negative)
            fields[field] = -fields[field];
    }
    if (field <= STAT_RSS)
        return false;

    *stat = (struct task_stat){
        .state = close[2],
        .ppid = (int)fields[STAT_PPID],
        .terminal = (uint32_t)fields[STAT_TERMINAL],
        .kernel_thread = fields[STAT_FLAGS] & PF_KTHREAD,
        .exiting = fields[STAT_FLAGS] & PF_EXITING || close[2] == 'Z',
        .priority = (int64_t)fields[STAT_PRIORITY],
        .nice = (int64_t)fields[STAT_NICE],
        .threads = (int64_t)fields[STAT_THREADS],
        .last_cpu = field > STAT_PROCESSOR ? (int64_t)fields[STAT_PROCESSOR] : -1,
        .minor_faults = fields[STAT_MINFLT],
        .major_faults = fields[STAT_MAJFLT],
        .reaped_faults = fields[STAT_CMINFLT] + fields[STAT_CMAJFLT],
        .cpu_ticks = fields[STAT_UTIME] + fields[STAT_STIME],
        .reaped_cpu_ticks = fields[STAT_CUTIME] + fields[STAT_CSTIME],
        .start_ticks = fields[STAT_START],
        .virtual_bytes = fields[STAT_VSIZE],
        .rss_pages = fields[STAT_RSS],
    };
    memcpy(stat->name, open + 1, MIN((size_t)(close - open - 1), sizeof stat->name - 1));
    return true;
}

bool parse_io(const char *text, struct task_io *io)
{
    return keyed_u64(text, "read_bytes:", &io->read) &&
           keyed_u64(text, "write_bytes:", &io->written);
}

bool parse_schedstat(const char *text, struct task_times *times)
{
    return scan_u64(&text, &times->run_ns) && scan_u64(&text, &times->wait_ns);
}

/* Turns the NULs between arguments into spaces, and drops padding at the end. */
static void tidy_command(struct buffer *command)
{
    size_t length = command->length;
    while (length && (command->bytes[length - 1] == '\0' || command->bytes[length - 1] == ' '))
        length--;
    buffer_set_length(command, length);
    for (size_t i = 0; i < length; i++)
        if (command->bytes[i] == '\0')
            command->bytes[i] = ' ';
}

/* The longest command that is kept, its final NUL, and a byte that shows whether it is longer. */
#define ARGUMENTS_SIZE (COMMAND_LIMIT + 2)

bool arguments_are_cut(const struct buffer *arguments)
{
    return arguments->length == ARGUMENTS_SIZE;
}

void arguments_to_command(struct buffer *arguments)
{
    bool is_cut = arguments_are_cut(arguments);
    tidy_command(arguments);
    if (is_cut || arguments->length > COMMAND_LIMIT)
        cut_and_mark(arguments, COMMAND_LIMIT);
}

int fetch_arguments(const char *path, struct buffer *arguments)
{
    int fd = file_open(AT_FDCWD, path);
    if (fd < 0)
        return fd;
    /* One read is enough, because the kernel returns all that fits. */
    ssize_t length = read(fd, buffer_reserve(arguments, ARGUMENTS_SIZE), ARGUMENTS_SIZE);
    int result = length < 0 ? -errno : 0;
    close(fd);
    buffer_set_length(arguments, (size_t)MAX(length, 0));
    return result;
}

int fetch_smaps(const char *directory, struct buffer *text)
{
    char path[PATH_MAX];
    int result =
        file_read_all(AT_FDCWD, FORMAT(path, "%s/smaps_rollup", directory), text, FILE_SIZE_LIMIT);
    if (result != -ENOENT)
        return result;
    return file_read_all(AT_FDCWD, FORMAT(path, "%s/smaps", directory), text, FILE_SIZE_LIMIT);
}

uint64_t smaps_total(const char *text, const char *key)
{
    uint64_t total = 0, kibibytes;
    for (const char *line = text; line; line = next_line(line))
        if (scan_literal(&line, key) && scan_u64(&line, &kibibytes))
            total += kibibytes * 1024;
    return total;
}

int64_t process_clock_ns(int pid)
{
    /* This builds the same id as clock_getcpuclockid, but saves that function's system call. */
    const unsigned scheduler_clock = 2;
    return clock_ns((clockid_t)(~(unsigned)pid << 3 | scheduler_clock));
}

static const char *const file_names[] = {
    [FILE_STAT] = "stat",
    [FILE_STATM] = "statm",
    [FILE_IO] = "io",
    [FILE_SCHEDSTAT] = "schedstat",
};

void close_kept_file(const struct task_files *files, enum task_file file)
{
    if (!files->kept || files->kept[file] < 0)
        return;
    file_close(&files->kept[file]);
    ++*files->spare;
}

ssize_t read_process_file(const struct task_files *files, enum task_file file,
                          char text[TASK_TEXT_SIZE])
{
    int *kept = files->kept ? &files->kept[file] : NULL;
    if (kept && *kept >= 0) {
        ssize_t length = fd_read_small(*kept, text, TASK_TEXT_SIZE);
        if (length != -ESRCH)
            return length;
        close_kept_file(files, file); /* that process has ended, but a new one may have its pid */
    }
    char path[32];
    FORMAT(path, "%d/%s", files->pid, file_names[file]);
    if (!kept || !*files->spare)
        return file_read_small(files->proc, path, text, TASK_TEXT_SIZE);
    *kept = file_open(files->proc, path);
    *files->spare -= *kept >= 0;
    return *kept < 0 ? *kept : fd_read_small(*kept, text, TASK_TEXT_SIZE);
}

ssize_t read_thread_file(const struct task_files *files, int tid, enum task_file file,
                         char text[TASK_TEXT_SIZE])
{
    char path[48];
    FORMAT(path, "%d/task/%d/%s", files->pid, tid, file_names[file]);
    return file_read_small(files->proc, path, text, TASK_TEXT_SIZE);
}

bool read_thread_stat(const struct task_files *files, int tid, struct task_stat *stat)
{
    char text[TASK_TEXT_SIZE];
    return read_thread_file(files, tid, FILE_STAT, text) > 0 && parse_stat(text, stat);
}

int list_threads(const struct task_files *files, int_vector *tids)
{
    char path[32];
    return directory_numbers(files->proc, FORMAT(path, "%d/task", files->pid), "", tids);
}

int find_living_thread(const struct task_files *files, struct task_stat *stat)
{
    int_vector tids = {0};
    int living = 0;
    list_threads(files, &tids);
    for (size_t i = 0; i < tids.count && !living; i++)
        if (read_thread_stat(files, tids.items[i], stat) && !stat->exiting)
            living = tids.items[i];
    vector_free(&tids);
    return living;
}

/* wchan reads "0" while the thread runs, and for a user who may not inspect it. */
bool read_wait_channel(int proc, int pid, int tid, char state, char function[WAIT_CHANNEL_SIZE])
{
    char path[48];
    if (strchr("RZX", state))
        return false;
    if (tid == pid)
        FORMAT(path, "%d/wchan", pid);
    else
        FORMAT(path, "%d/task/%d/wchan", pid, tid);
    return file_read_first_line(proc, path, function, WAIT_CHANNEL_SIZE) == 0 && *function &&
           !equals(function, "0");
}

bool process_is(int proc, int pid, uint64_t start_ticks)
{
    char text[TASK_TEXT_SIZE];
    struct task_stat stat;
    return read_process_file(&(struct task_files){proc, pid, NULL}, FILE_STAT, text) > 0 &&
           parse_stat(text, &stat) && stat.start_ticks == start_ticks;
}
