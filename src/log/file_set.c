#include "log/file_set.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "log/hosts.h"
#include "util/file.h"

#define SKIPPED_FILES_NAMED 10

typedef VECTOR(struct volume *) volume_vector;

struct skipped_file {
    char *path, *reason;
    bool foreign; /* nothing suggests that it holds a recording */
};

struct gathering {
    struct log *log;
    volume_vector found;
    VECTOR(struct skipped_file) skipped;
    bool thorough;
};

static bool has_unchanged(struct volume *const *volumes, size_t count, const struct stat *file)
{
    for (size_t i = 0; i < count; i++)
        if (volume_is_unchanged_file(volumes[i], file))
            return true;
    return false;
}

static bool has_same_file(struct volume *const *volumes, size_t count, const struct volume *volume)
{
    for (size_t i = 0; i < count; i++)
        if (volume_is_same_file(volumes[i], volume))
            return true;
    return false;
}

static bool gather_file(struct gathering *gathering, const char *path, bool *foreign,
                        struct buffer *problem)
{
    struct log *log = gathering->log;
    volume_vector *found = &gathering->found;
    struct stat file;
    *foreign = false;
    if (stat(path, &file) == 0 && has_unchanged(log->volumes.items, log->volumes.count, &file))
        return true;
    struct volume *volume = volume_open(path, &log->open, foreign, problem);
    if (!volume)
        return false;
    bool known = has_same_file(log->volumes.items, log->volumes.count, volume) ||
                 has_same_file(found->items, found->count, volume);
    if (!known && log->volumes.count + found->count < VOLUME_LIMIT) {
        (gathering->thorough ? volume_scan : volume_skim)(*vector_push(found, volume));
        return true;
    }
    if (!known)
        buffer_printf(problem, "%s: a replay takes at most %d files", path, VOLUME_LIMIT);
    volume_free(volume);
    return known;
}

/* Takes over the path. */
static void gather_entry(struct gathering *gathering, char *path)
{
    struct buffer reason = {0};
    struct stat file;
    bool foreign = true;
    if (stat(path, &file) < 0)
        buffer_printf(&reason, "cannot read %s: %s", path, strerror(errno));
    else if (!S_ISREG(file.st_mode))
        buffer_printf(&reason, "%s is %s", path,
                      S_ISDIR(file.st_mode) ? "a folder" : "not a regular file");
    else if (file.st_size)
        gather_file(gathering, path, &foreign, &reason);
    else if (!gathering->log->volumes.count) /* later, it is a file that a recorder just made */
        buffer_printf(&reason, "%s is empty", path);
    /* A file that was renamed or deleted after the listing needs no warning. */
    if (reason.length && lstat(path, &file) == 0) {
        vector_push(&gathering->skipped, (struct skipped_file){path, reason.bytes, foreign});
        return;
    }
    buffer_free(&reason);
    free(path);
}

static bool gather_folder(struct gathering *gathering, const char *folder, struct buffer *problem)
{
    string_vector names = {0};
    int result = directory_names(AT_FDCWD, folder, &names);
    if (result < 0)
        buffer_printf(problem, "cannot read %s: %s", folder, strerror(-result));
    vector_each(name, &names)
        if (!equals(*name, "lost+found")) /* recordings often have a file system to themselves */
            gather_entry(gathering,
                         xformat("%s%s%s", folder, ends_with(folder, "/") ? "" : "/", *name));
    strings_free(&names);
    return result >= 0;
}

/* Returns false if too many files have been named already. */
static bool name_skipped(struct log *log, const struct skipped_file *file)
{
    vector_each(path, &log->skipped)
        if (equals(*path, file->path))
            return true;
    if (log->skipped.count == SKIPPED_FILES_NAMED)
        return false;
    vector_push(&log->skipped, xstrdup(file->path));
    vector_push(log->warnings, xformat("skipped: %s", file->reason));
    return true;
}

/* Files that may hold a recording are named first. */
static void warn_of_skipped(struct gathering *gathering)
{
    struct log *log = gathering->log;
    size_t unnamed = 0;
    for (int foreign = 0; log->warnings && foreign <= 1; foreign++)
        vector_each(file, &gathering->skipped)
            unnamed += file->foreign == foreign && !name_skipped(log, file);
    if (unnamed && !log->has_skipped_more)
        vector_push(log->warnings,
                    xformat("skipped: %zu more file%s", unnamed, unnamed > 1 ? "s" : ""));
    log->has_skipped_more |= unnamed > 0;
    vector_each(file, &gathering->skipped) {
        free(file->path);
        free(file->reason);
    }
    vector_free(&gathering->skipped);
}

static bool gather(struct gathering *gathering, const char *path, struct buffer *problem)
{
    struct stat file;
    if (stat(path, &file) == 0 && S_ISDIR(file.st_mode))
        return gather_folder(gathering, path, problem);
    return gather_file(gathering, path, &(bool){false}, problem);
}

static const struct chapter *last_chapter(const struct volume *volume)
{
    static const struct chapter none;
    return volume->chapters.count ? volume->chapters.items[volume->chapters.count - 1] : &none;
}

static int compare_ends(const void *a, const void *b)
{
    return COMPARE(last_chapter(*(struct volume *const *)a)->last_ns,
                   last_chapter(*(struct volume *const *)b)->last_ns);
}

/*
 * Only the wall clock can order two boots. Within one it may have stepped, and is not needed. A
 * file that is being written goes last, where it can be followed.
 */
static void put_in_order(volume_vector *volumes)
{
    vector_sort(volumes, compare_ends);
    for (size_t i = 0; i < volumes->count; i++) {
        for (size_t j = i + 1; j < volumes->count; j++) {
            const struct chapter *a = last_chapter(volumes->items[i]);
            const struct chapter *b = last_chapter(volumes->items[j]);
            if (a->boot && a->boot == b->boot && a->began_ns > b->began_ns)
                vector_swap(&volumes->items[i], &volumes->items[j]);
        }
    }
    for (size_t i = volumes->count; i--;) {
        struct volume *volume = volumes->items[i];
        if (!volume->had_writer)
            continue;
        vector_remove(volumes, i);
        vector_push(volumes, volume);
        return;
    }
}

static void warn_of_overlaps(const struct log *log, string_vector *warnings)
{
    for (size_t i = 1; i < log->chapters.count; i++) {
        const struct chapter *a = log->chapters.items[i - 1], *b = log->chapters.items[i];
        if (a->volume != b->volume && a->boot && a->boot == b->boot &&
            b->began_ns - a->began_ns <= a->last_ns - a->first_ns + MILLISECOND)
            vector_push(warnings, xformat("%s and %s overlap, so that time is replayed twice",
                                          a->volume->path, b->volume->path));
    }
}

static void shelve(struct log *log, volume_vector *volumes)
{
    put_in_order(volumes);
    vector_each(volume, volumes)
        log_add_volume(log, *volume);
    vector_free(volumes);
}

struct log *log_open(const struct schema *own, const path_list *paths, bool thorough,
                     string_vector *warnings, struct buffer *problem)
{
    struct log *log = log_new(own);
    struct gathering gathering = {log, .thorough = thorough};
    bool opened = true;
    log->warnings = warnings;
    vector_each(path, paths)
        opened = opened && gather(&gathering, *path, problem);
    warn_of_skipped(&gathering);
    shelve(log, &gathering.found);
    if (opened && !log->volumes.count)
        buffer_printf(problem, "there is no recording in %s", paths->items[0]);
    if (!opened || !log->volumes.count) {
        log_free(log);
        return NULL;
    }
    log_merge_schema(log);
    log_close_file(log);
    if (warnings)
        warn_of_overlaps(log, warnings);
    if (warnings && log->declarations.count == DECLARATIONS_LIMIT)
        vector_push(warnings, xformat("a replay takes %d combinations of host, release and filter; "
                                      "samples of any more are skipped as if damaged",
                                      DECLARATIONS_LIMIT));
    return log;
}

void log_warn_of_hosts(struct log *log, int64_t from_ns, int64_t to_ns)
{
    if (!log->warnings || log->has_several_hosts)
        return;
    host_vector hosts = log_hosts(log, from_ns, to_ns);
    log->has_several_hosts = hosts.count > 1;
    if (log->has_several_hosts) {
        struct buffer warning = {0};
        buffer_add_string(&warning, "the recordings are from ");
        describe_hosts(&hosts, false, &warning);
        buffer_add_string(&warning, ", and are replayed one after another. To see one host, give "
                                    "only its files or its time; --info lists both");
        vector_insert(log->warnings, 0, warning.bytes);
    }
    hosts_free(&hosts);
}

void log_follow(struct log *log, const path_list *paths)
{
    struct gathering gathering = {log};
    struct buffer ignored = {0};
    /* A recorder lets go of one file before it makes the next, so the old one is whole by then. */
    if (!volume_has_writer(log->volumes.items[log->volumes.count - 1]))
        vector_each(path, paths)
            gather(&gathering, *path, &ignored);
    bool has_new_files = gathering.found.count > 0;
    warn_of_skipped(&gathering);
    log_catch_up(log);
    shelve(log, &gathering.found);
    /* The timeline begins with the oldest file that a recorder has kept. */
    while (log->volumes.count > 1 && volume_fd(log->volumes.items[0]) < 0)
        log_drop_first_volume(log);
    if (has_new_files)
        log_warn_of_hosts(log, 0, INT64_MAX);
    log_close_file(log);
    buffer_free(&ignored);
}
