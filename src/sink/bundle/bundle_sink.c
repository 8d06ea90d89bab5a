#include "sink/bundle/bundle_sink.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "backends/process/columns.h"
#include "log/unpack.h"
#include "sink/bundle/bundle.h"
#include "sink/record_sink.h"
#include "util/path.h"
#include "util/unicode.h"

#define SUFFIX ".tar.gz"
#define SCREEN "log/host/screen.txt"
#define REPORT OWN_FOLDER "/report"
#define MAX_PIDS 262144
#define MAX_DIRECTORIES 64

static void bundle_free(struct bundle *bundle)
{
    subprocess_kill_all(bundle);
    vector_each(script, &bundle->scripts)
        free(script->path);
    vector_free(&bundle->scripts);
    vector_free(&bundle->pids);
    strings_free(&bundle->directories);
    file_close(&bundle->kernel_log);
    file_close(&bundle->kernel_copy);
    snapshot_unref(bundle->stacks);
    buffer_free(&bundle->notes);
    free(bundle->folder);
    free(bundle->top);
    free(bundle);
}

/* Making the working folder beside the archive also proves that the archive can be written. */
static bool make_folder(struct bundle *bundle, struct buffer *problem)
{
    const char *archive = bundle->options.archive, *name = path_leaf(archive);
    char temporary[PATH_MAX];
    FORMAT(temporary, "%.*s.XXXXXX", (int)(strlen(archive) - strlen(SUFFIX)), archive);
    if (lstat(archive, &(struct stat){0}) == 0)
        buffer_printf(problem, "--bundle: %s exists, and is not overwritten", archive);
    else if (!mkdtemp(temporary) || !(bundle->folder = realpath(temporary, NULL)))
        buffer_printf(problem, "--bundle: cannot write %s: %s", archive, strerror(errno));
    else
        bundle->top = xformat("%.*s", (int)(strlen(name) - strlen(SUFFIX)), name);
    return bundle->folder != NULL;
}

static void remember_directory(struct bundle *bundle, const char *link)
{
    char path[PATH_MAX];
    if (bundle->directories.count == MAX_DIRECTORIES ||
        link_read(AT_FDCWD, link, path, sizeof path) <= 0)
        return;
    vector_each(known, &bundle->directories)
        if (equals(*known, path))
            return;
    vector_push(&bundle->directories, xstrdup(path));
}

static void prepare_command(struct bundle *bundle)
{
    struct buffer line = {quote_command(bundle->context->launch->argv)};
    line.capacity = (line.length = strlen(line.bytes)) + 1;
    buffer_add_char(&line, '\n');
    bundle_write_file(bundle, "log/host/user_cmd", &line);
    buffer_free(&line);
    remember_directory(bundle, "/proc/self/cwd");

    int copy = bundle_create_file(bundle, SCREEN);
    int result = copy < 0 ? 0 : output_tee_start(&bundle->tee, copy);
    if (result < 0)
        manifest_note(bundle, "failed", SCREEN, "cannot copy the output: %s", strerror(-result));
    else if (copy >= 0)
        memcpy(bundle->context->launch->outputs, bundle->tee.outputs, sizeof bundle->tee.outputs);
    file_close(&copy);
}

static void add_needs(struct sink *sink, struct request *request)
{
    slots_add_all(&request->slots, recorded_slots(sink->context->source->schema));
    if (module_is_on(&((struct bundle *)sink)->options, "stacks"))
        slots_add(&request->slots, schema_slot(sink->context->source->schema, "thread_stacks"));
}

static bool prepare(struct sink *sink, struct buffer *problem)
{
    struct bundle *bundle = (struct bundle *)sink;
    if (!archive_load_library(problem) || !make_folder(bundle, problem))
        return false;
    save_machine_state(bundle);
    run_modules_before(bundle);
    if (bundle->context->launch && bundle->options.is_redacted)
        manifest_note(bundle, "skipped", "the command and its output", NOT_REDACTABLE);
    else if (bundle->context->launch)
        prepare_command(bundle);
    else
        manifest_note(bundle, "skipped", SCREEN, "absent: no command was run");
    bundle->began_ns = clock_ns(CLOCK_REALTIME);
    return true;
}

/* A part that cannot be written does not fail the bundle. This frees `cause`. */
static void note_incomplete(struct bundle *bundle, const char *part, struct buffer *cause)
{
    sink_warn(&bundle->sink, "%s", cause->bytes);
    manifest_note(bundle, "failed", part, "some of it could not be written");
    buffer_free(cause);
}

static bool start(struct sink *sink, struct buffer *problem)
{
    struct bundle *bundle = (struct bundle *)sink;
    const struct filter *filter = bundle->context->filter;
    struct buffer cause = {0};
    output_tee_close_fds(&bundle->tee);
    bundle->report = report_writer_open(bundle_path(bundle, REPORT).text, filter, &cause);
    if (!bundle->report)
        note_incomplete(bundle, REPORT, &cause);
    bundle->recorder = recorder_start(bundle_path(bundle, BUNDLED_RECORDING).text,
                                      (struct rotation){0}, filter, NULL);
    return true;
}

static void remember_pid(struct bundle *bundle, int pid)
{
    size_t at = vector_lower_bound(&bundle->pids, &pid, compare_ints);
    if (bundle->pids.count < MAX_PIDS &&
        (at == bundle->pids.count || bundle->pids.items[at] != pid))
        vector_insert(&bundle->pids, at, pid);
}

/* The job's pids identify its core files and logs, and its directories are where cores are found.
 */
static void follow_job(struct bundle *bundle, const struct snapshot *snapshot)
{
    struct view members = {0};
    int_vector active = {0};
    bool reads_directories = snapshot->time_ns - bundle->directories_read_ns >= SECOND / 11;
    char link[32];
    view_build(
        &members, snapshot,
        &(struct query){schema_relation(snapshot->schema, "processes"), bundle->context->filter});
    vector_each(member, &members.rows) {
        remember_pid(bundle, (int)member->now->key.id);
        if (!reads_directories || member->now == member->before)
            continue;
        int thread = process_living_thread(member->now);
        remember_directory(bundle, FORMAT(link, "/proc/%d/cwd", thread));
        vector_push(&active, thread);
    }
    protect_existing_cores(bundle, &active);
    vector_free(&active);
    remember_pid(bundle, bundle->context->filter->ancestor);
    remember_pid(bundle, job_facts(bundle->context->job)->pid);
    bundle->directories_read_ns =
        reads_directories ? snapshot->time_ns : bundle->directories_read_ns;
    view_free(&members);
}

static bool take(struct sink *sink, struct snapshot *snapshot, struct buffer *problem)
{
    struct bundle *bundle = (struct bundle *)sink;
    struct buffer cause = {0};
    recorder_add(bundle->recorder, snapshot);
    if (bundle->report && !report_writer_add(bundle->report, snapshot, &cause))
        note_incomplete(bundle, REPORT, &cause);
    if (bundle->context->job)
        follow_job(bundle, snapshot);
    keep_stacks(bundle, snapshot);
    copy_kernel_messages(bundle);
    return true;
}

static void finish_own_files(struct bundle *bundle)
{
    const struct job_facts *job = job_facts(bundle->context->job);
    enum tee_outcome screen = bundle->tee.pid > 0 && (!job || job->all_ended || !job->pid)
                                  ? output_tee_wait(&bundle->tee)
                                  : COPY_COMPLETE;
    if (screen == COPY_TRUNCATED)
        manifest_note(bundle, "noted", SCREEN,
                      "too large: the copy has the first 256M and the last 4M or more");
    else if (screen == COPY_FAILED)
        manifest_note(bundle, "failed", SCREEN, "some of it could not be written");
    copy_kernel_messages(bundle);
    struct buffer cause = {0}, summary_text = {0};
    if (!sink_close_recorder(&bundle->sink, &bundle->recorder, &cause))
        note_incomplete(bundle, BUNDLED_RECORDING, &cause);
    if (bundle->report && !report_writer_finish(bundle->report, &summary_text, false, &cause))
        note_incomplete(bundle, REPORT, &cause);
    bundle_write_file(bundle, OWN_FOLDER "/summary.txt", &summary_text);
    buffer_free(&summary_text);
}

static bool list_file(void *context, const char *whole, const char *relative,
                      const struct stat *status)
{
    struct buffer *manifest = context;
    if (!status || !S_ISREG(status->st_mode))
        return true;
    buffer_printf(manifest, "%-10s ", "collected");
    add_displayable(manifest, relative + 1, false);
    buffer_printf(manifest, ": %lld bytes\n", (long long)status->st_size);
    return true;
}

static void write_manifest(struct bundle *bundle)
{
    struct buffer manifest = {0};
    char from[TIME_TEXT_SIZE], to[TIME_TEXT_SIZE];
    buffer_printf(&manifest, "hwtop %s, as uid %u, from %s to %s\n\n", HWTOP_VERSION, geteuid(),
                  format_utc(from, bundle->began_ns), format_utc(to, clock_ns(CLOCK_REALTIME)));
    visit_tree(bundle->folder, false, list_file, &manifest);
    buffer_add(&manifest, bundle->notes.bytes, bundle->notes.length);
    bundle_write_file(bundle, "manifest.txt", &manifest);
    buffer_free(&manifest);
}

/*
 * Gives the archive its name without replacing a file. Some file systems lack RENAME_NOREPLACE, and
 * others lack hard links. Returns 0 or -errno.
 */
static int publish(int fd, const char *temporary, const char *archive)
{
    if (fsync(fd) < 0)
        return -errno;
    if (renameat2(AT_FDCWD, temporary, AT_FDCWD, archive, RENAME_NOREPLACE) == 0)
        return 0;
    return errno == EEXIST || link(temporary, archive) < 0 ? -errno : 0;
}

static bool write_archive(const struct bundle *bundle, off_t *size, struct buffer *cause)
{
    char temporary[PATH_MAX + 8];
    int fd = open(FORMAT(temporary, "%s.part", bundle->folder),
                  O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0) {
        buffer_add_string(cause, strerror(errno));
        return false;
    }
    bool written = archive_write_folder(bundle->folder, bundle->top, fd, cause);
    int result = written ? publish(fd, temporary, bundle->options.archive) : 0;
    if (result < 0)
        buffer_add_string(cause, strerror(-result));
    *size = lseek(fd, 0, SEEK_CUR);
    unlink(temporary);
    file_close(&fd);
    return written && result == 0;
}

static bool complete_and_pack(struct bundle *bundle, struct buffer *problem)
{
    const char *archive = bundle->options.archive;
    struct buffer cause = {0};
    char size_text[NUMBER_SIZE];
    off_t size;
    run_modules_after(bundle);
    save_doctor_output(bundle);
    subprocess_kill_all(bundle);
    write_manifest(bundle);
    if (!write_archive(bundle, &size, &cause)) {
        buffer_printf(problem, "cannot pack %s: %s; what was collected is in %s", archive,
                      cause.bytes, bundle->folder);
        buffer_free(&cause);
        return false;
    }
    remove_tree(bundle->folder);
    sink_warn(&bundle->sink, "wrote %s (%s)", archive, format_bytes(size_text, (double)size));
    return true;
}

/* The signal that ended the run must not also interrupt the modules. Only a new one does. */
static void discard_pending_signals(int signal_fd)
{
    struct signalfd_siginfo info;
    while (read(signal_fd, &info, sizeof info) > 0)
        continue;
}

static bool finish(struct sink *sink, enum run_outcome outcome, struct buffer *problem)
{
    struct bundle *bundle = (struct bundle *)sink;
    bool succeeded = true;
    if (bundle->folder) {
        discard_pending_signals(bundle->context->signal_fd);
        finish_own_files(bundle);
        if (bundle->context->samples && outcome != RUN_EMPTY) {
            succeeded = complete_and_pack(bundle, problem);
        } else {
            subprocess_kill_all(bundle);
            remove_tree(bundle->folder);
        }
    }
    bundle_free(bundle);
    return succeeded;
}

static const struct sink_ops bundle_ops = {
    .add_needs = add_needs,
    .prepare = prepare,
    .start = start,
    .take = take,
    .finish = finish,
};

static bool check_name(const char *archive, struct buffer *problem)
{
    const char *name = path_leaf(archive);
    if (ends_with(name, SUFFIX) && !equals(name, SUFFIX))
        return true;
    buffer_printf(problem, "--bundle: '%s' is not a name that ends in " SUFFIX, archive);
    return false;
}

struct sink *bundle_sink_new(struct sink_context *context, const struct bundle_options *options,
                             struct buffer *problem)
{
    struct bundle *bundle = xcalloc(1, sizeof *bundle);
    *bundle = (struct bundle){
        .sink = {&bundle_ops, context, .needs_last_sample = true},
        .context = context,
        .root = context->source->root,
        .options = *options,
        .tee = {.outputs = {-1, -1}, .exit_pipe = -1},
        .kernel_log = -1,
        .kernel_copy = -1,
    };
    if (choose_modules(bundle, problem) && check_name(options->archive, problem))
        return &bundle->sink;
    bundle_free(bundle);
    return NULL;
}
