#include "sink/report_sink.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "app/app.h"
#include "output/report/traces.h"

#define PAGE_NAME "report.html"
#define FLUSH_AT (64 << 10)

struct report_file {
    char name[96];
    int fd;
    struct buffer pending;
};

struct reporter {
    struct run_summary *summary;
    struct trace_report *traced;
    char *folder; /* NULL if there is none */
    int folder_fd;
    bool made_folder, discarded;
    char stamp[TIME_TEXT_SIZE];
    struct report_file page, timeline, series;
    int status;
};

static void fail(struct reporter *reporter, const char *name, int error)
{
    if (!reporter->status)
        reporter->status = print_error(EXIT_FAILURE, "cannot write %s/%s: %s", reporter->folder,
                                       name, strerror(error));
}

/* They hold command lines, which can hold secrets. */
static void create(struct reporter *reporter, struct report_file *file, const char *name,
                   const char *type)
{
    *file = (struct report_file){0};
    if (type)
        FORMAT(file->name, "%s_%s.%s", name, reporter->stamp, type);
    else
        FORMAT(file->name, "%s", name);
    file->fd =
        openat(reporter->folder_fd, file->name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (file->fd < 0 && errno == EEXIST && !type)
        reporter->status = print_error(
            EXIT_FAILURE, "%s already has a report, which would be overwritten", reporter->folder);
    else if (file->fd < 0)
        fail(reporter, file->name, errno);
}

static void flush(struct reporter *reporter, struct report_file *file)
{
    int result =
        file->fd < 0 ? 0 : fd_write_all(file->fd, file->pending.bytes, file->pending.length);
    if (result < 0) {
        fail(reporter, file->name, -result);
        file_close(&file->fd);
    }
    buffer_clear(&file->pending);
}

static void close_file(struct reporter *reporter, struct report_file *file, bool keep)
{
    if (!keep && file->fd >= 0)
        unlinkat(reporter->folder_fd, file->name, 0);
    flush(reporter, file);
    if (file->fd >= 0 && close(file->fd) < 0)
        fail(reporter, file->name, errno);
    buffer_free(&file->pending);
}

static void open_folder(struct reporter *reporter)
{
    char *inside = xformat("%s/", reporter->folder);
    reporter->made_folder = !file_exists(AT_FDCWD, reporter->folder);
    make_parents(inside, 0777);
    free(inside);
    int error = mkdir(reporter->folder, 0777) < 0 && errno != EEXIST ? errno : 0;
    reporter->folder_fd = directory_open(AT_FDCWD, reporter->folder);
    if (reporter->folder_fd < 0) {
        reporter->status =
            print_error(EXIT_FAILURE, "cannot make the folder %s: %s", reporter->folder,
                        strerror(error ? error : -reporter->folder_fd));
        return;
    }
    format_local(reporter->stamp, "%Y%m%d%H%M%S", clock_ns(CLOCK_REALTIME));
    create(reporter, &reporter->page, PAGE_NAME, NULL);
    if (!reporter->status)
        create(reporter, &reporter->timeline, "msprof", "json");
    if (!reporter->status)
        create(reporter, &reporter->series, "samples", "csv");
}

struct reporter *reporter_start(const char *folder, const struct filter *filter)
{
    struct reporter *reporter = xcalloc(1, sizeof *reporter);
    *reporter = (struct reporter){run_summary_new(filter),
                                  trace_report_new(filter),
                                  folder ? xstrdup(folder) : NULL,
                                  -1,
                                  .page.fd = -1,
                                  .timeline.fd = -1,
                                  .series.fd = -1};
    if (folder)
        open_folder(reporter);
    if (!reporter->status)
        return reporter;
    reporter_finish(reporter, NULL, false);
    return NULL;
}

void reporter_add(struct reporter *reporter, const struct snapshot *snapshot)
{
    if (!snapshot->interval_ns)
        return;
    run_summary_add(reporter->summary, snapshot);
    if (!reporter->folder)
        return;
    trace_report_add(reporter->traced, snapshot);
    write_chrome_trace_sample(reporter->summary, &reporter->timeline.pending);
    write_series_sample(reporter->summary, &reporter->series.pending);
    if (reporter->timeline.pending.length >= FLUSH_AT) {
        flush(reporter, &reporter->timeline);
        flush(reporter, &reporter->series);
    }
}

/* Takes over the content. Nothing makes no file. */
static void write_file(void *reporter, const char *name, const char *type, struct buffer content)
{
    struct report_file file = {.fd = -1};
    if (content.length)
        create(reporter, &file, name, type);
    file.pending = content;
    close_file(reporter, &file, true);
}

static void write_files(struct reporter *reporter)
{
    for (const struct report_table *table = report_tables; table->name; table++) {
        struct buffer content = {0};
        table->write(reporter->summary, &content);
        write_file(reporter, table->name, "csv", content);
    }
    write_chrome_trace_end(reporter->summary, &reporter->timeline.pending);
    struct buffer traced = {0};
    trace_report_write(reporter->traced, write_file, reporter, &traced);
    write_html(reporter->summary, traced.length ? traced.bytes : "", &reporter->page.pending);
    buffer_free(&traced);
}

void reporter_discard(struct reporter *reporter)
{
    reporter->discarded = true;
}

int reporter_finish(struct reporter *reporter, struct buffer *in_short, bool ascii)
{
    bool has_samples = reporter->summary->samples && !reporter->discarded;
    run_summary_close(reporter->summary);
    if (has_samples && in_short)
        write_summary(reporter->summary, ascii, in_short);
    if (has_samples && reporter->folder)
        write_files(reporter);
    close_file(reporter, &reporter->timeline, has_samples);
    close_file(reporter, &reporter->series, has_samples);
    close_file(reporter, &reporter->page, has_samples);
    if (!has_samples && reporter->made_folder)
        rmdir(reporter->folder);

    int status = reporter->status;
    file_close(&reporter->folder_fd);
    trace_report_free(reporter->traced);
    run_summary_free(reporter->summary);
    free(reporter->folder);
    free(reporter);
    return status;
}
