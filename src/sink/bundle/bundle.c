#include "sink/bundle/bundle.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "util/path.h"
#include "util/unicode.h"

#define SUFFIX ".tar.gz"
#define SCREEN "log/host/screen.txt"
#define RECORDING OWN_FOLDER "/recording.hwtop"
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
    buffer_free(&bundle->notes);
    free(bundle->folder);
    free(bundle->top);
    free(bundle);
}

/* Making a folder beside the archive proves that it can be written there. */
static int make_folder(struct bundle *bundle, const char *archive)
{
    struct stat status;
    const char *name = path_leaf(archive);
    struct buffer problem = {0};
    char temporary[PATH_MAX];
    if (!ends_with(name, SUFFIX) || equals(name, SUFFIX))
        return print_error(EXIT_USAGE, "--bundle: '%s' is not a name that ends in " SUFFIX,
                           archive);
    if (!archive_load_library(&problem)) {
        print_error(EXIT_FAILURE, "--bundle needs libarchive: %s", problem.bytes);
        buffer_free(&problem);
        return EXIT_FAILURE;
    }
    if (lstat(archive, &status) == 0)
        return print_error(EXIT_FAILURE, "--bundle: %s exists, and is not overwritten", archive);
    if (!mkdtemp(
            FORMAT(temporary, "%.*s.XXXXXX", (int)(strlen(archive) - strlen(SUFFIX)), archive)) ||
        !(bundle->folder = realpath(temporary, NULL)))
        return print_error(EXIT_FAILURE, "--bundle: cannot write %s: %s", archive, strerror(errno));
    bundle->top = xformat("%.*s", (int)(strlen(name) - strlen(SUFFIX)), name);
    return 0;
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
    struct buffer line = {quote_command(bundle->launch->argv)};
    line.capacity = (line.length = strlen(line.bytes)) + 1;
    buffer_add_char(&line, '\n');
    bundle_write_file(bundle, "log/host/user_cmd", &line);
    buffer_free(&line);
    remember_directory(bundle, "/proc/self/cwd");

    int copy = bundle_create_file(bundle, SCREEN);
    int result = copy < 0 ? 0 : output_tee_start(&bundle->tee, copy);
    if (result < 0)
        manifest_note(bundle, "failed", SCREEN, "cannot relay the output: %s", strerror(-result));
    else if (copy >= 0)
        memcpy(bundle->launch->outputs, bundle->tee.outputs, sizeof bundle->tee.outputs);
    file_close(&copy);
}

struct bundle *bundle_start(struct app *app, struct launch *launch, int *status)
{
    struct bundle *bundle = xcalloc(1, sizeof *bundle);
    *bundle = (struct bundle){app, .launch = launch, .kernel_log = -1, .kernel_copy = -1,
                              .tee = {.outputs = {-1, -1}, .exit_pipe = -1}};
    *status = choose_modules(bundle);
    if (!*status)
        *status = make_folder(bundle, app->options.bundle.archive);
    if (*status) {
        bundle_free(bundle);
        return NULL;
    }
    save_machine_state(bundle);
    run_modules_before(bundle);
    if (launch)
        prepare_command(bundle);
    else
        manifest_note(bundle, "skipped", SCREEN, "absent: no command was run");
    bundle->began_ns = clock_ns(CLOCK_REALTIME);
    return bundle;
}

static void remember_pid(struct bundle *bundle, int pid)
{
    size_t at = vector_lower_bound(&bundle->pids, &pid, compare_ints);
    if (bundle->pids.count < MAX_PIDS &&
        (at == bundle->pids.count || bundle->pids.items[at] != pid))
        vector_insert(&bundle->pids, at, pid);
}

/* So as to know its cores and logs from another job's, and where to look for them. */
static void follow_job(struct bundle *bundle, const struct snapshot *snapshot)
{
    struct view members = {0};
    int_vector active = {0};
    bool reads_directories = snapshot->time_ns - bundle->directories_read_ns >= SECOND / 11;
    char link[32];
    view_build(
        &members, snapshot,
        &(struct query){schema_relation(snapshot->schema, "processes"), &bundle->app->filter});
    vector_each(member, &members.rows) {
        remember_pid(bundle, (int)member->now->key.id);
        if (!reads_directories || member->now == member->before)
            continue;
        remember_directory(bundle, FORMAT(link, "/proc/%d/cwd", (int)member->now->key.id));
        vector_push(&active, (int)member->now->key.id);
    }
    protect_existing_cores(bundle, &active);
    vector_free(&active);
    remember_pid(bundle, bundle->app->filter.ancestor);
    remember_pid(bundle, job_facts(bundle->app->job)->pid);
    bundle->directories_read_ns =
        reads_directories ? snapshot->time_ns : bundle->directories_read_ns;
    view_free(&members);
}

static void take_sample(void *state, struct snapshot *snapshot)
{
    struct bundle *bundle = state;
    recorder_add(bundle->recorder, snapshot);
    if (bundle->reporter)
        reporter_add(bundle->reporter, snapshot);
    if (bundle->app->job)
        follow_job(bundle, snapshot);
    copy_kernel_messages(bundle);
}

static void finish_own_files(struct bundle *bundle)
{
    const struct job_facts *job = job_facts(bundle->app->job);
    enum tee_outcome screen = bundle->tee.pid > 0 && (!job || job->all_ended || !job->pid)
                                  ? output_tee_wait(&bundle->tee)
                                  : COPY_COMPLETE;
    if (screen == COPY_TRUNCATED)
        manifest_note(bundle, "noted", SCREEN,
                      "too large: it has the first 256M and the last 4M or more");
    else if (screen == COPY_FAILED)
        manifest_note(bundle, "failed", SCREEN, "some of it could not be written");
    copy_kernel_messages(bundle);
    if (app_end_recorder(bundle->app, &bundle->recorder))
        manifest_note(bundle, "failed", RECORDING, "some of it could not be written");
    struct buffer summary_text = {0};
    if (!bundle->reporter || reporter_finish(bundle->reporter, &summary_text, false))
        manifest_note(bundle, "failed", OWN_FOLDER "/report", "some of it could not be written");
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

/* Some file systems cannot rename without replacing, and some have no links. */
static int publish(const char *temporary, const char *archive)
{
    if (renameat2(AT_FDCWD, temporary, AT_FDCWD, archive, RENAME_NOREPLACE) == 0)
        return 0;
    return errno == EEXIST ? -1 : link(temporary, archive);
}

static int pack(const struct bundle *bundle, const char *archive)
{
    char temporary[PATH_MAX + 8], size[NUMBER_SIZE];
    int fd = open(FORMAT(temporary, "%s.part", bundle->folder),
                  O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    const char *failure =
        fd < 0 ? strerror(errno) : archive_write_folder(bundle->folder, bundle->top, fd);
    if (!failure && (fsync(fd) < 0 || publish(temporary, archive) < 0))
        failure = strerror(errno);
    format_bytes(size, (double)lseek(fd, 0, SEEK_CUR));
    if (fd >= 0)
        unlink(temporary);
    file_close(&fd);
    if (failure)
        return print_error(EXIT_FAILURE, "cannot pack %s: %s; what was collected is in %s", archive,
                           failure, bundle->folder);
    remove_tree(bundle->folder);
    return print_error(0, "wrote %s (%s)", archive, size);
}

static int finish(void *state)
{
    struct bundle *bundle = state;
    int status = 0;
    while (app_signal(bundle->app)) /* only a new one cuts the modules short */
        continue;
    finish_own_files(bundle);
    if (bundle->app->samples && !job_could_not_start(bundle->app->job)) {
        run_modules_after(bundle);
        save_doctor_output(bundle);
        subprocess_kill_all(bundle);
        write_manifest(bundle);
        status = pack(bundle, bundle->app->options.bundle.archive);
    } else {
        subprocess_kill_all(bundle);
        remove_tree(bundle->folder);
    }
    bundle_free(bundle);
    return status;
}

void bundle_follow(struct bundle *bundle)
{
    struct app *app = bundle->app;
    bundle->launch = NULL;
    output_tee_close_fds(&bundle->tee);
    bundle->reporter = reporter_start(bundle_path(bundle, OWN_FOLDER "/report").text, &app->filter);
    bundle->recorder =
        recorder_start(bundle_path(bundle, RECORDING).text, (struct rotation){0}, &app->filter);
    vector_push(&app->consumers, (struct consumer){bundle, take_sample, finish});
}
