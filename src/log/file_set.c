#include "log/file_set.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "util/file.h"

typedef VECTOR(struct volume *) volume_vector;

struct gathering {
    const struct log *log;
    volume_vector found;
    bool thorough;
    string_vector *warnings; /* may be NULL */
};

static bool is_among(struct volume *const *volumes, size_t count, const struct stat *file)
{
    for (size_t i = 0; i < count; i++)
        if (volumes[i]->device == file->st_dev && volumes[i]->inode == file->st_ino)
            return true;
    return false;
}

static bool gather_file(struct gathering *gathering, const char *path, bool *foreign,
                        struct buffer *problem)
{
    const struct log *log = gathering->log;
    struct stat file;
    *foreign = false;
    if (stat(path, &file) == 0 && (is_among(log->volumes.items, log->volumes.count, &file) ||
                                   is_among(gathering->found.items, gathering->found.count, &file)))
        return true;
    if (log->volumes.count + gathering->found.count >= VOLUME_LIMIT) {
        buffer_printf(problem, "%s: a replay takes at most %d files", path, VOLUME_LIMIT);
        return false;
    }
    struct volume *volume = volume_open(path, foreign, problem);
    if (volume)
        (gathering->thorough ? volume_scan : volume_skim)(*vector_push(&gathering->found, volume));
    return volume != NULL;
}

static bool gather_folder(struct gathering *gathering, const char *folder, struct buffer *problem)
{
    string_vector names = {0};
    int result = directory_names(AT_FDCWD, folder, &names);
    if (result < 0)
        buffer_printf(problem, "cannot read %s: %s", folder, strerror(-result));
    vector_each(name, &names) {
        char *path = xformat("%s%s%s", folder, ends_with(folder, "/") ? "" : "/", *name);
        struct buffer reason = {0};
        struct stat file;
        bool foreign;
        if (stat(path, &file) == 0 && S_ISREG(file.st_mode) && file.st_size &&
            !gather_file(gathering, path, &foreign, &reason) && !foreign && gathering->warnings)
            vector_push(gathering->warnings, xstrdup(reason.bytes));
        buffer_free(&reason);
        free(path);
    }
    strings_free(&names);
    return result >= 0;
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
        if (!volume_has_writer(volume))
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
    struct gathering gathering = {log, .thorough = thorough, .warnings = warnings};
    bool opened = true;
    vector_each(path, paths)
        opened = opened && gather(&gathering, *path, problem);
    shelve(log, &gathering.found);
    if (opened && !log->volumes.count)
        buffer_printf(problem, "there is no recording in %s", paths->items[0]);
    if (!opened || !log->volumes.count) {
        log_free(log);
        return NULL;
    }
    log_merge_schema(log);
    if (warnings)
        warn_of_overlaps(log, warnings);
    if (warnings && log->declarations.count == DECLARATIONS_LIMIT)
        vector_push(warnings, xformat("a replay takes %d combinations of host, release and filter; "
                                      "samples of any more are skipped as if damaged",
                                      DECLARATIONS_LIMIT));
    return log;
}

/* An open file keeps its space, which would defeat a recorder's --keep. */
static void let_go_of_deleted(struct log *log)
{
    struct stat file;
    while (log->volumes.count > 1 && fstat(log->volumes.items[0]->fd, &file) == 0 &&
           !file.st_nlink &&
           !(log->walk.chapter && log->walk.chapter->volume == log->volumes.items[0]))
        log_drop_first_volume(log);
}

void log_follow(struct log *log, const path_list *paths)
{
    struct gathering gathering = {log};
    struct buffer ignored = {0};
    /* A recorder lets go of one file before it makes the next, so the old one is whole by then. */
    if (!volume_has_writer(log->volumes.items[log->volumes.count - 1]))
        vector_each(path, paths)
            gather(&gathering, *path, &ignored);
    log_catch_up(log);
    shelve(log, &gathering.found);
    let_go_of_deleted(log);
    buffer_free(&ignored);
}
