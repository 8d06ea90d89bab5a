#include "sink/print.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "log/file_check.h"

struct print_sink {
    struct sink sink;
    struct printer printer;
    const char *path; /* NULL for the standard output */
    int fd;
    size_t write_limit; /* a write of this size does not block after poll has reported POLLOUT */
    struct buffer pending;
    size_t written;       /* of `pending` */
    bool has_old_content; /* the file is truncated only when there is something to replace it */
    bool has_told_reason;
    bool only_stacks, has_printed_stacks;
    int64_t stacks_ns; /* the time of the latest reading of stacks */
};

static bool cannot_write(const struct print_sink *print, int error, struct buffer *problem)
{
    buffer_printf(problem, "cannot write %s: %s", print->path ? print->path : "the output",
                  strerror(error));
    return false;
}

static void add_needs(struct sink *sink, struct request *request)
{
    printer_request(&((struct print_sink *)sink)->printer, request);
}

static bool open_output(struct sink *sink, struct buffer *problem)
{
    struct print_sink *print = (struct print_sink *)sink;
    struct stat status;
    /* The mode is 0600 because command lines can hold secrets. */
    print->fd =
        print->path ? open(print->path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600) : STDOUT_FILENO;
    if (print->fd < 0 || fstat(print->fd, &status) < 0)
        return cannot_write(print, errno, problem);
    print->write_limit = S_ISREG(status.st_mode) ? SIZE_MAX : PIPE_BUF;
    print->has_old_content = print->path && S_ISREG(status.st_mode) && status.st_size > 0;
    return true;
}

/* CSV has no place for the reason why processes are missing from the list, as under hidepid. */
static void tell_why_processes_are_missing(struct print_sink *print,
                                           const struct snapshot *snapshot)
{
    const struct relation *relation = print->printer.sections.items[0].relation;
    if (print->has_told_reason || print->printer.format != FORMAT_CSV ||
        relation != schema_relation(snapshot->schema, "processes"))
        return;
    const struct table *table = snapshot->now[relation->slot];
    const char *sentence = table ? table_reason_sentence(table, WHOLE_TABLE) : NULL;
    if (sentence)
        sink_warn(&print->sink, "%s: %s", relation->spec->name, sentence);
    print->has_told_reason = sentence != NULL;
}

/* Most samples of a recording have no stacks, or still have those of an earlier sample. */
static bool skips_for_stacks(struct print_sink *print, const struct snapshot *snapshot)
{
    const struct relation *relation = print->printer.sections.items[0].relation;
    const struct table *table = snapshot->now[relation->slot];
    if (!table || table->time_ns == print->stacks_ns)
        return true;
    struct view view = {0};
    view_build(&view, snapshot, &(struct query){relation, print->printer.filter});
    bool has_rows = view.lines.count > 0;
    view_free(&view);
    print->stacks_ns = table->time_ns;
    print->has_printed_stacks |= has_rows;
    if (!has_rows && !print->has_told_reason && table_reason(table, WHOLE_TABLE)) {
        sink_warn(&print->sink, "%s", table_reason_sentence(table, WHOLE_TABLE));
        print->has_told_reason = true;
    }
    return !has_rows;
}

static bool check_stacks_were_printed(const struct print_sink *print, struct buffer *problem)
{
    if (!print->only_stacks || print->has_printed_stacks)
        return true;
    buffer_printf(problem, "--stacks: %s",
                  print->has_told_reason ? "no stack could be read"
                  : print->sink.context->source->is_finite
                      ? "the recording has no stacks of these processes"
                      : "no process matches");
    return false;
}

static bool take(struct sink *sink, struct snapshot *snapshot, struct buffer *problem)
{
    struct print_sink *print = (struct print_sink *)sink;
    if (print->only_stacks && skips_for_stacks(print, snapshot))
        return true;
    tell_why_processes_are_missing(print, snapshot);
    printer_print(&print->printer, snapshot, &print->pending);
    sink->is_busy = print->pending.length > 0;
    return true;
}

static void fill_fds(struct sink *sink, struct pollfd fds[SINK_FDS])
{
    fds[0] = (struct pollfd){((struct print_sink *)sink)->fd, sink->is_busy ? POLLOUT : 0, 0};
}

/* Returns 0 or -errno. */
static int drop_old_content(struct print_sink *print)
{
    if (print->has_old_content && ftruncate(print->fd, 0) < 0)
        return -errno;
    print->has_old_content = false;
    return 0;
}

/* Writes as much as cannot block. Returns 0 or -errno. */
static int write_some(struct print_sink *print)
{
    int result = drop_old_content(print);
    if (result < 0)
        return result;
    size_t length = MIN(print->pending.length - print->written, print->write_limit);
    ssize_t done = write(print->fd, print->pending.bytes + print->written, length);
    if (done < 0)
        return errno == EAGAIN || errno == EINTR ? 0 : -errno;
    print->written += (size_t)done;
    if (print->written == print->pending.length) {
        buffer_clear(&print->pending);
        print->written = 0;
        print->sink.is_busy = false;
    }
    return 0;
}

static bool update(struct sink *sink, const struct pollfd fds[SINK_FDS], struct buffer *problem)
{
    struct print_sink *print = (struct print_sink *)sink;
    /* With nothing to write, an event means that the reader has left. That is not an error. */
    int result = !fds[0].revents ? 0 : sink->is_busy ? write_some(print) : -EPIPE;
    if (result == 0)
        return true;
    sink->is_busy = false;
    sink->ends_run = true;
    return result == -EPIPE || cannot_write(print, -result, problem);
}

static bool finish(struct sink *sink, enum run_outcome outcome, struct buffer *problem)
{
    struct print_sink *print = (struct print_sink *)sink;
    bool has_output = outcome != RUN_COMPLETE || check_stacks_were_printed(print, problem);
    int result = outcome == RUN_COMPLETE && has_output ? drop_old_content(print) : 0;
    if (result < 0)
        cannot_write(print, -result, problem);
    if (print->path)
        file_close(&print->fd);
    buffer_free(&print->pending);
    printer_free(&print->printer);
    free(print);
    return has_output && result == 0;
}

static const struct sink_ops print_ops = {
    .add_needs = add_needs,
    .open = open_output,
    .take = take,
    .fill_fds = fill_fds,
    .update = update,
    .finish = finish,
};

struct sink *print_sink_new(struct sink_context *context, const struct print_choice *choice,
                            const char *path, struct buffer *problem)
{
    struct print_sink *print = xcalloc(1, sizeof *print);
    *print = (struct print_sink){
        {&print_ops, context}, .path = path, .fd = -1, .only_stacks = choice->stacks};
    if (printer_init(&print->printer, context->source->schema, choice, context->filter, problem)) {
        if (!path || !is_log_file(path))
            return &print->sink;
        buffer_printf(problem, "--output: %s is a recording, and would be overwritten", path);
    }
    finish(&print->sink, RUN_EMPTY, problem);
    return NULL;
}
