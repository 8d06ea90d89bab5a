/* opens and execs: one row for each event. Events wait in a ring buffer until the next sample. */
#include <fcntl.h>

#include "backends/trace/bpf_object.h"
#include "backends/trace/libbpf.h"
#include "backends/trace/syscall_names.h"

#define MAX_EVENTS 20000   /* in one interval */
#define RESTART_ERRORS 512 /* ERESTARTSYS and the like, which programs never see */

struct files {
    struct ring_buffer *ring;
    struct table *table; /* while collecting */
    bool traces_opens;
    uint64_t taken, dropped;
};

static void describe_flags(struct row *row, uint32_t flags)
{
    static const char *const modes[] = {"r", "w", "rw", "none"};
    static const struct {
        uint32_t bit;
        const char *name;
    } names[] = {{O_CREAT, "create"},  {O_EXCL, "exclusive"},     {O_TRUNC, "truncate"},
                 {O_APPEND, "append"}, {O_DIRECT, "direct"},      {O_DSYNC, "sync"},
                 {O_PATH, "path"},     {O_DIRECTORY, "directory"}};
    struct buffer text = {0};
    buffer_add_string(&text, modes[flags & O_ACCMODE]);
    array_each(name, names)
        if (flags & name->bit)
            buffer_printf(&text, " %s", name->name);
    row_set_string(row, OPEN_FLAGS, text.bytes);
    buffer_free(&text);
}

static void describe_arguments(struct row *row, const struct file_event *event)
{
    struct buffer text = {0};
    buffer_add(&text, event->text + event->path_size, event->arguments_size - !event->is_truncated);
    for (size_t i = 0; i < text.length; i++)
        if (!text.bytes[i])
            text.bytes[i] = ' ';
    buffer_add_string(&text, event->is_truncated ? "..." : "");
    row_set_string(row, EXEC_COMMAND, text.bytes);
    buffer_free(&text);
}

static void describe_error(struct row *row, int error)
{
    char number[NUMBER_SIZE];
    const char *name = syscall_error_name(error >= RESTART_ERRORS && error <= 516 ? EINTR : error);
    row_set_string(row, EVENT_ERROR, name ? name : FORMAT(number, "%d", error));
}

static int handle_event(void *context, void *data, size_t size)
{
    struct files *files = context;
    const struct file_event *event = data;
    /* Drop the rest, and stop reading if events arrive as fast as they are dropped. */
    if (files->table->rows.count >= MAX_EVENTS)
        return ++files->dropped % (10 * (uint64_t)MAX_EVENTS) ? 0 : -ENOSPC;
    struct row *row = table_add(files->table, (struct key){event->boot_ns, ++files->taken});
    const char *path = event->path_size ? event->text : NULL;
    char name[TASK_NAME_SIZE];
    row_set_counter(row, EVENT_AGE, event->boot_ns);
    row_set(row, EVENT_PID, event->owner.pid);
    row_set_string(row, EVENT_NAME,
                   FORMAT(name, "%.*s", TASK_NAME_SIZE - 1, event->owner.name.bytes));
    if (event->result < 0)
        describe_error(row, (int)-event->result);
    if (files->traces_opens) {
        row_set(row, OPEN_TID, event->owner.tid);
        row_set_string(row, OPEN_PATH, path);
        if (event->result >= 0)
            row_set(row, OPEN_FD, event->result);
        if (event->has_flags)
            describe_flags(row, event->flags);
    } else {
        row_set(row, EXEC_PARENT, event->parent);
        row_set_string(row, EXEC_PATH, path);
        if (event->arguments_size)
            describe_arguments(row, event);
    }
    return 0;
}

static bool start_files(struct tracer *tracer, const struct trace_scope *scope)
{
    static const char *const opens[] = {"leave_open", NULL};
    static const char *const execs[] = {"start_program", "leave_failed_exec", NULL};
    struct files *files = tracer->state;
    files->traces_opens = tracer->trace.kind == TRACE_OPENS;
    if (!trace_bpf_open(tracer, "files", files->traces_opens ? opens : execs))
        return false;
    struct trace_settings *settings = &tracer->bpf->settings;
    settings->open = syscall_number("open");
    settings->creat = syscall_number("creat");
    settings->openat = syscall_number("openat");
    settings->openat2 = syscall_number("openat2");
    settings->execve = syscall_number("execve");
    settings->execveat = syscall_number("execveat");
    if (!trace_bpf_load(tracer, scope))
        return false;
    files->ring =
        libbpf.ring_buffer__new(trace_bpf_map_fd(tracer->bpf, "events"), handle_event, files, NULL);
    if (!files->ring)
        return tracer_fail_errno(tracer, "cannot map the ring buffer of events", -errno);
    return trace_bpf_attach(tracer, files->traces_opens ? opens : execs);
}

static void collect_files(struct tracer *tracer, struct trace_output *output)
{
    struct files *files = tracer->state;
    files->table = output->tables[files->traces_opens ? OPENS : EXECS];
    files->dropped = 0;
    libbpf.ring_buffer__consume(files->ring);
    /* Events can be newer than the start of this sample. */
    files->table->uptime_ns = clock_ns(CLOCK_BOOTTIME);
    tracer->events += files->table->rows.count;
    tracer->lost += files->dropped;
}

static void stop_files(struct tracer *tracer)
{
    libbpf.ring_buffer__free(((struct files *)tracer->state)->ring);
}

const struct tracer_ops files_ops = {
    .state_size = sizeof(struct files),
    .start = start_files,
    .collect = collect_files,
    .stop = stop_files,
};
