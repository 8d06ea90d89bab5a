/* A bundle is a folder that is filled before, during and after a job, and then packed. */
#pragma once

#include <limits.h>

#include "job/output_tee.h"
#include "sink/bundle/bundle_sink.h"
#include "sink/recorder.h"
#include "sink/report_writer.h"
#include "util/find_program.h"

#define OWN_FOLDER "hwtop" /* the other folders have the layout of Huawei's npucollector */
#define NOT_REDACTABLE "left out by --redact"

struct script {
    char *path; /* absolute */
    const char *name;
    bool failed;
    pid_t running;
};

struct bundle {
    struct sink sink;
    const struct sink_context *context;
    const struct sysroot *root;
    struct bundle_options options;

    char *top;    /* the name of the archive's top folder */
    char *folder; /* the working folder beside the archive, as an absolute path */
    struct buffer notes;
    int64_t began_ns; /* wall time */

    struct output_tee tee;
    struct recorder *recorder;
    struct report_writer *report;
    int kernel_log, kernel_copy;
    VECTOR(struct script) scripts;
    int_vector subprocesses; /* process groups that may still have members */

    struct snapshot *stacks; /* has the reading of `thread_stacks` to save, or is NULL */

    int_vector pids;           /* of the job, sorted */
    string_vector directories; /* the job's working directories */
    int64_t directories_read_ns;
    bool raised_core_limit, protected_a_file;
};

/* files.c. Relative paths are inside the bundle. */
struct path bundle_path(const struct bundle *bundle, const char *format, ...) PRINTF_LIKE(2);
/* Adds a line to the manifest: the outcome, such as "skipped", what it concerns, and why. */
void manifest_note(struct bundle *bundle, const char *outcome, const char *what, const char *format,
                   ...) PRINTF_LIKE(4);
/* Adds a "skipped" line for an errno. */
void manifest_note_error(struct bundle *bundle, const char *what, int error);
/* Also creates the parent folders. On failure it returns -1 and adds a line to the manifest. */
int bundle_create_file(struct bundle *bundle, const char *path);
void bundle_write_file(struct bundle *bundle, const char *path, const struct buffer *content);
/* Blocks of zeros become holes, so a sparse core file stays sparse. */
bool bundle_copy_file(struct bundle *bundle, const char *path, int source_fd);
/*
 * Copies a file, or the regular files below a folder that `wanted` accepts. `wanted` may be NULL.
 */
void bundle_collect(struct bundle *bundle, const char *source, const char *path,
                    bool (*wanted)(const struct bundle *bundle, const char *name));

struct stat;
/*
 * Visits a folder and everything below it, sorted by name and without following links. `relative`
 * is empty or starts with a slash. For an entry that cannot be read, `status` is NULL and errno is
 * set.
 */
typedef bool tree_callback(void *context, const char *whole, const char *relative,
                           const struct stat *status);
bool visit_tree(const char *folder, bool folders_last, tree_callback *visit, void *context);
void remove_tree(const char *folder);

/* subprocess.c. Each program runs in its own process group, and its output goes to a file. */
pid_t subprocess_start(struct bundle *bundle, const char *const *argv, const char *directory,
                       const char *output);
/* If the program fails or has to be stopped, returns false and names `what` in the manifest. */
bool subprocess_run(struct bundle *bundle, const char *what, const char *const *argv,
                    const char *directory, const char *output);
void subprocess_stop(struct bundle *bundle, pid_t child, const char *what);
void subprocess_kill_all(struct bundle *bundle);

/* modules.c */
/* Checks --module and --no-module. */
bool choose_modules(struct bundle *bundle, struct buffer *problem);
void run_modules_before(struct bundle *bundle);
void run_modules_after(struct bundle *bundle);
/* Sets a variable in the job's environment, unless the user has set it. */
void set_default_variable(struct bundle *bundle, const char *name, const char *value);

/* cores.c, ascend.c */
void allow_cores(struct bundle *bundle);
/* Undoes allow_cores for each process whose core would replace a file in its working directory. */
void protect_existing_cores(struct bundle *bundle, const int_vector *pids);
void collect_cores(struct bundle *bundle);
void prepare_ascend(struct bundle *bundle);
void collect_ascend(struct bundle *bundle);

/* stacks.c */
void keep_stacks(struct bundle *bundle, struct snapshot *snapshot);
void save_stacks(struct bundle *bundle);

/* machine.c */
void save_machine_state(struct bundle *bundle);
void copy_kernel_messages(struct bundle *bundle);
void save_doctor_output(struct bundle *bundle);

/* archive.c */
bool archive_load_library(struct buffer *problem);
/* Writes a gzipped tar in which the folder is named `top`. */
bool archive_write_folder(const char *folder, const char *top, int fd, struct buffer *problem);
