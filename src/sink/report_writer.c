#include "sink/report_writer.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "output/report/chrome_trace.h"
#include "output/report/report.h"
#include "output/report/traces.h"
#include "util/file.h"

#define PAGE_NAME "report.html"
#define FLUSH_AT (8 << 10)

struct report_file {
    char name[96];
    int fd;
    struct buffer pending;
};

struct report_writer {
    struct run_summary *summary;
    struct chrome_trace trace;
    char *folder; /* NULL if there is none */
    int folder_fd;
    bool made_folder;
    char stamp[TIME_TEXT_SIZE];
    struct report_file page, timeline, series;
    char failure[PATH_MAX + 256]; /* the first one, or empty */
    bool has_returned_failure;
};

static void fail(struct report_writer *writer, const char *format, ...) PRINTF_LIKE(2);

static void fail(struct report_writer *writer, const char *format, ...)
{
    if (!writer->failure[0])
        FORMAT_ARGUMENTS(writer->failure, format);
}

static void fail_to_write(struct report_writer *writer, const char *name, int error)
{
    fail(writer, "cannot write %s/%s: %s", writer->folder, name, strerror(error));
}

/* False, once, when there has been a failure. */
static bool check_failure(struct report_writer *writer, struct buffer *problem)
{
    if (!writer->failure[0] || writer->has_returned_failure)
        return true;
    writer->has_returned_failure = true;
    buffer_add_string(problem, writer->failure);
    return false;
}

/* With a `type`, the name gets a time stamp. The mode is 0600: command lines can hold secrets. */
static void create(struct report_writer *writer, struct report_file *file, const char *name,
                   const char *type)
{
    *file = (struct report_file){0};
    if (type)
        FORMAT(file->name, "%s_%s.%s", name, writer->stamp, type);
    else
        FORMAT(file->name, "%s", name);
    file->fd = openat(writer->folder_fd, file->name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (file->fd < 0 && errno == EEXIST && !type)
        fail(writer, "%s already has a report, which would be overwritten", writer->folder);
    else if (file->fd < 0)
        fail_to_write(writer, file->name, errno);
}

static void flush(struct report_writer *writer, struct report_file *file)
{
    int result =
        file->fd < 0 ? 0 : fd_write_all(file->fd, file->pending.bytes, file->pending.length);
    if (result < 0) {
        fail_to_write(writer, file->name, -result);
        file_close(&file->fd);
    }
    buffer_clear(&file->pending);
}

static void close_file(struct report_writer *writer, struct report_file *file, bool keep)
{
    if (!keep && file->fd >= 0)
        unlinkat(writer->folder_fd, file->name, 0);
    flush(writer, file);
    if (file->fd >= 0 && close(file->fd) < 0)
        fail_to_write(writer, file->name, errno);
    buffer_free(&file->pending);
}

static void open_folder(struct report_writer *writer)
{
    char *inside = xformat("%s/", writer->folder);
    writer->made_folder = !file_exists(AT_FDCWD, writer->folder);
    make_parents(inside, 0777);
    free(inside);
    int error = mkdir(writer->folder, 0777) < 0 && errno != EEXIST ? errno : 0;
    writer->folder_fd = directory_open(AT_FDCWD, writer->folder);
    if (writer->folder_fd < 0) {
        fail(writer, "cannot make the folder %s: %s", writer->folder,
             strerror(error ? error : -writer->folder_fd));
        return;
    }
    format_local(writer->stamp, "%Y%m%d%H%M%S", clock_ns(CLOCK_REALTIME));
    create(writer, &writer->page, PAGE_NAME, NULL);
    if (!writer->failure[0])
        create(writer, &writer->timeline, "msprof", "json");
    if (!writer->failure[0])
        create(writer, &writer->series, "samples", "csv");
}

struct report_writer *report_writer_open(const char *folder, const struct filter *filter,
                                         struct buffer *problem)
{
    struct report_writer *writer = xcalloc(1, sizeof *writer);
    *writer = (struct report_writer){.summary = run_summary_new(filter),
                                     .folder = folder ? xstrdup(folder) : NULL,
                                     .folder_fd = -1,
                                     .page.fd = -1,
                                     .timeline.fd = -1,
                                     .series.fd = -1};
    if (folder)
        open_folder(writer);
    if (check_failure(writer, problem))
        return writer;
    report_writer_discard(writer);
    return NULL;
}

void report_writer_set_recorded_filter(struct report_writer *writer, const char *description)
{
    run_summary_set_recorded_filter(writer->summary, description);
}

bool report_writer_add(struct report_writer *writer, const struct snapshot *snapshot,
                       struct buffer *problem)
{
    if (!snapshot->interval_ns)
        return true;
    run_summary_add(writer->summary, snapshot);
    if (!writer->folder)
        return true;
    chrome_trace_add(&writer->trace, writer->summary);
    write_series_sample(writer->summary, &writer->series.pending);
    if (writer->series.pending.length >= FLUSH_AT)
        flush(writer, &writer->series);
    return check_failure(writer, problem);
}

/* Takes over the content. If that is empty, no file is made. */
static void write_file(void *writer, const char *name, const char *type, struct buffer content)
{
    struct report_file file = {.fd = -1};
    if (content.length)
        create(writer, &file, name, type);
    file.pending = content;
    close_file(writer, &file, true);
}

static void write_files(struct report_writer *writer)
{
    for (const struct report_table *table = report_tables; table->name; table++) {
        struct buffer content = {0};
        table->write(writer->summary, &content);
        write_file(writer, table->name, "csv", content);
    }
    for (enum grouping grouping = BY_CONTAINERS; grouping <= BY_USERS; grouping++) {
        char name[32];
        if (has_usage_by(writer->summary, grouping))
            write_file(writer, FORMAT(name, "usage_by_%s", grouping_names[grouping]), "csv",
                       usage_csv(writer->summary, grouping));
    }
    write_chrome_trace(&writer->trace, writer->summary, &writer->timeline.pending);
    struct buffer traced = {0};
    write_traces(writer->summary, write_file, writer, &traced);
    write_html(writer->summary, traced.length ? traced.bytes : "", &writer->page.pending);
    buffer_free(&traced);
}

static void close_files(struct report_writer *writer, bool keep)
{
    close_file(writer, &writer->timeline, keep);
    close_file(writer, &writer->series, keep);
    close_file(writer, &writer->page, keep);
    if (!keep && writer->made_folder)
        rmdir(writer->folder);
}

static void writer_free(struct report_writer *writer)
{
    file_close(&writer->folder_fd);
    run_summary_free(writer->summary);
    chrome_trace_free(&writer->trace);
    free(writer->folder);
    free(writer);
}

void report_writer_discard(struct report_writer *writer)
{
    run_summary_close(writer->summary);
    close_files(writer, false);
    writer_free(writer);
}

bool report_writer_finish(struct report_writer *writer, struct buffer *text, bool ascii,
                          struct buffer *problem)
{
    bool has_samples = writer->summary->period != NULL;
    run_summary_close(writer->summary);
    if (has_samples && text)
        write_summary(writer->summary, ascii, text);
    if (has_samples && writer->folder)
        write_files(writer);
    close_files(writer, has_samples);
    bool succeeded = check_failure(writer, problem);
    writer_free(writer);
    return succeeded;
}
