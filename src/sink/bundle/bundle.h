/* What the files of the bundle sink share: a folder that is filled around a job, and then packed.
 */
#pragma once

#include <limits.h>

#include "job/output_tee.h"
#include "sink/bundle/bundle_sink.h"
#include "sink/recorder.h"
#include "sink/report_writer.h"

#define OWN_FOLDER "hwtop" /* the other folders have the layout of Huawei's npucollector */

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

    char *top;    /* the one folder in the archive */
    char *folder; /* absolute; it lies beside the archive until that is whole */
    struct buffer notes;
    int64_t began_ns; /* wall time */

    struct output_tee tee;
    struct recorder *recorder;
    struct report_writer *report;
    int kernel_log, kernel_copy;
    VECTOR(struct script) scripts;
    int_vector subprocesses; /* process groups that may still have members */

    int_vector pids;           /* of the job, sorted */
    string_vector directories; /* that it has worked in */
    int64_t directories_read_ns;
    bool raised_core_limit, protected_a_file;
};

/* files.c. Relative paths are inside the bundle. */
struct path {
    char text[PATH_MAX];
};

struct path bundle_path(const struct bundle *bundle, const char *format, ...) PRINTF_LIKE(2);
/* For the manifest. */
void manifest_note(struct bundle *bundle, const char *outcome, const char *what, const char *format,
                   ...) PRINTF_LIKE(4);
/* Notes why something could not be had, in the manifest's words. */
void manifest_note_error(struct bundle *bundle, const char *what, int error);
/* With its folders. -1, and a note, on failure. */
int bundle_create_file(struct bundle *bundle, const char *path);
void bundle_write_file(struct bundle *bundle, const char *path, const struct buffer *content);
/* Leaves holes as holes. */
bool bundle_copy_file(struct bundle *bundle, const char *path, int source_fd);
/* A file, or the regular files below a folder that pass `wanted`, which may be NULL. */
void bundle_collect(struct bundle *bundle, const char *source, const char *path,
                    bool (*wanted)(const struct bundle *bundle, const char *name));

struct stat;
/*
 * A folder and all below it, in order and without following links. `relative` is empty or starts
 * with a slash. `status` is NULL, with errno, for what cannot be read.
 */
typedef bool tree_callback(void *context, const char *whole, const char *relative,
                           const struct stat *status);
bool visit_tree(const char *folder, bool folders_last, tree_callback *visit, void *context);
void remove_tree(const char *folder);

/* helpers.c: programs, each in a process group of its own with its output in a file. */
pid_t subprocess_start(struct bundle *bundle, const char *const *argv, const char *directory,
                       const char *output);
/* False, and a note about `what`, if it failed or had to be stopped. */
bool subprocess_run(struct bundle *bundle, const char *what, const char *const *argv,
                    const char *directory, const char *output);
void subprocess_stop(struct bundle *bundle, pid_t child, const char *what);
void subprocess_kill_all(struct bundle *bundle);
/* On PATH, or else in `folder`, which may be NULL. */
bool find_program(const char *name, const char *folder, struct path *found);

/* modules.c */
/* Checks --module and --no-module. */
bool choose_modules(struct bundle *bundle, struct buffer *problem);
void run_modules_before(struct bundle *bundle);
void run_modules_after(struct bundle *bundle);
/* For the job, unless the user has set it. */
void set_default_variable(struct bundle *bundle, const char *name, const char *value);

/* cores.c, ascend.c */
void allow_cores(struct bundle *bundle);
/* Takes that back from each process whose core would replace a file where it now works. */
void protect_existing_cores(struct bundle *bundle, const int_vector *pids);
void collect_cores(struct bundle *bundle);
void prepare_ascend(struct bundle *bundle);
void collect_ascend(struct bundle *bundle);

/* machine.c */
void save_machine_state(struct bundle *bundle);
void copy_kernel_messages(struct bundle *bundle);
void save_doctor_output(struct bundle *bundle);

/* archive.c */
bool archive_load_library(struct buffer *problem);
/* Writes a gzipped tar in which the folder is named `top`. */
bool archive_write_folder(const char *folder, const char *top, int fd, struct buffer *problem);
