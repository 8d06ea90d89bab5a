#include "log/file_set.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "log/file_check.h"
#include "log/hosts.h"
#include "util/file.h"

#define SKIPPED_FILES_NAMED 10

typedef VECTOR(struct log_source *) log_source_vector;

struct skipped_file {
    char *path, *reason;
    bool may_hold_recording;
};

struct file_search {
    struct log *log;
    log_source_vector found;
    VECTOR(struct skipped_file) skipped;
    bool verify;
};

static bool has_unchanged(struct log_source *const *sources, size_t count, const struct stat *file)
{
    for (size_t i = 0; i < count; i++)
        if (log_source_is_unchanged_file(sources[i], file))
            return true;
    return false;
}

static bool has_same_file(struct log_source *const *sources, size_t count,
                          const struct log_source *source)
{
    for (size_t i = 0; i < count; i++)
        if (log_source_is_same_file(sources[i], source))
            return true;
    return false;
}

/* Whether one is a compressed copy of the other, or of its beginning. */
static bool are_copies(const struct log_source *a, const struct log_source *b)
{
    if (!(a->unpacked || b->unpacked) || !a->segments.count || !b->segments.count)
        return false;
    const struct segment *first = a->segments.items[0], *second = b->segments.items[0];
    return first->schema_frame_check == second->schema_frame_check &&
           first->first_ns == second->first_ns;
}

/* Of two copies it keeps the longer, or else the one that can still grow. */
static void keep_source(log_source_vector *found, struct log_source *source)
{
    vector_each(other, found) {
        if (!are_copies(*other, source))
            continue;
        if (source->size > (*other)->size || (source->size == (*other)->size && !source->unpacked))
            vector_swap(other, &source);
        log_source_free(source);
        return;
    }
    vector_push(found, source);
}

static bool add_file(struct file_search *search, const char *path, bool is_named,
                     struct buffer *problem)
{
    struct log *log = search->log;
    log_source_vector *found = &search->found;
    struct stat file;
    if (stat(path, &file) == 0 && has_unchanged(log->sources.items, log->sources.count, &file))
        return true;
    /* A compressed file that appears during a replay holds samples that the log has already. */
    if (log->sources.count && is_compressed_file(path))
        return true;
    struct log_source *source = log_source_open(path, &log->descriptor, is_named, problem);
    if (!source)
        return false;
    bool known = has_same_file(log->sources.items, log->sources.count, source) ||
                 has_same_file(found->items, found->count, source);
    if (!known && log->sources.count + found->count < LOG_FILE_LIMIT) {
        (search->verify ? log_source_scan_frames : log_source_scan_indexes)(source);
        keep_source(found, source);
        return true;
    }
    if (!known)
        buffer_printf(problem, "%s: a replay takes at most %d files", path, LOG_FILE_LIMIT);
    log_source_free(source);
    return known;
}

static bool may_hold_recording(const char *path)
{
    return is_log_file(path) || is_compressed_file(path) || access(path, R_OK) < 0;
}

/* Takes ownership of `path`. */
static void add_folder_entry(struct file_search *search, char *path)
{
    struct buffer reason = {0};
    struct stat file;
    if (stat(path, &file) < 0)
        buffer_printf(&reason, "cannot read %s: %s", path, strerror(errno));
    else if (!S_ISREG(file.st_mode))
        buffer_printf(&reason, "%s is %s", path,
                      S_ISDIR(file.st_mode) ? "a folder" : "not a regular file");
    else if (file.st_size)
        add_file(search, path, false, &reason);
    /* An empty file that appears during a replay was just created by a recorder. */
    else if (!search->log->sources.count)
        buffer_printf(&reason, "%s is empty", path);
    /* A file that was renamed or deleted after the listing needs no warning. */
    if (reason.length && lstat(path, &file) == 0) {
        vector_push(&search->skipped,
                    (struct skipped_file){path, reason.bytes, may_hold_recording(path)});
        return;
    }
    buffer_free(&reason);
    free(path);
}

static bool add_folder(struct file_search *search, const char *folder, struct buffer *problem)
{
    string_vector names = {0};
    int result = directory_names(AT_FDCWD, folder, &names);
    if (result < 0)
        buffer_printf(problem, "cannot read %s: %s", folder, strerror(-result));
    vector_each(name, &names)
        if (!equals(*name, "lost+found")) /* recordings often have a file system to themselves */
            add_folder_entry(search,
                             xformat("%s%s%s", folder, ends_with(folder, "/") ? "" : "/", *name));
    strings_free(&names);
    return result >= 0;
}

/* Warns once about each skipped file. Returns false if too many have been named already. */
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
static void warn_of_skipped(struct file_search *search)
{
    struct log *log = search->log;
    size_t unnamed = 0;
    for (int round = 0; log->warnings && round < 2; round++)
        vector_each(file, &search->skipped)
            unnamed += file->may_hold_recording == (round == 0) && !name_skipped(log, file);
    if (unnamed && !log->has_skipped_more)
        vector_push(log->warnings,
                    xformat("skipped: %zu more file%s", unnamed, unnamed > 1 ? "s" : ""));
    log->has_skipped_more |= unnamed > 0;
    vector_each(file, &search->skipped) {
        free(file->path);
        free(file->reason);
    }
    vector_free(&search->skipped);
}

static bool find_in_path(struct file_search *search, const char *path, struct buffer *problem)
{
    struct stat file;
    if (stat(path, &file) == 0 && S_ISDIR(file.st_mode))
        return add_folder(search, path, problem);
    return add_file(search, path, true, problem);
}

static const struct segment *last_segment(const struct log_source *source)
{
    static const struct segment none;
    return source->segments.count ? source->segments.items[source->segments.count - 1] : &none;
}

static int compare_ends(const void *a, const void *b)
{
    return COMPARE(last_segment(*(struct log_source *const *)a)->last_ns,
                   last_segment(*(struct log_source *const *)b)->last_ns);
}

/*
 * Files from different boots are ordered by wall time. Files from one boot are ordered by monotonic
 * time, because the wall clock may have stepped. A file that is still being written goes last,
 * because only the last file is followed.
 */
static void put_in_order(log_source_vector *sources)
{
    vector_sort(sources, compare_ends);
    for (size_t i = 0; i < sources->count; i++) {
        for (size_t j = i + 1; j < sources->count; j++) {
            const struct segment *a = last_segment(sources->items[i]);
            const struct segment *b = last_segment(sources->items[j]);
            if (a->boot && a->boot == b->boot && a->began_ns > b->began_ns)
                vector_swap(&sources->items[i], &sources->items[j]);
        }
    }
    for (size_t i = sources->count; i--;) {
        struct log_source *source = sources->items[i];
        if (!source->had_writer)
            continue;
        vector_remove(sources, i);
        vector_push(sources, source);
        return;
    }
}

static bool have_same_host_name(struct log *log, const struct segment *a, const struct segment *b)
{
    const struct stored_schema *first = log_stored_schema(log, a);
    const struct stored_schema *second = log_stored_schema(log, b);
    return !first || !second || equals(first->host, second->host);
}

static void warn_of_overlaps(struct log *log, string_vector *warnings)
{
    for (size_t i = 1; i < log->segments.count; i++) {
        const struct segment *a = log->segments.items[i - 1], *b = log->segments.items[i];
        if (a->source != b->source && a->boot && a->boot == b->boot &&
            b->began_ns - a->began_ns <= a->last_ns - a->first_ns + MILLISECOND &&
            have_same_host_name(log, a, b))
            vector_push(warnings,
                        xformat("%s and %s overlap; the time that both cover is replayed twice",
                                a->source->path, b->source->path));
    }
}

static void add_to_log(struct log *log, log_source_vector *sources)
{
    put_in_order(sources);
    vector_each(source, sources)
        log_add_source(log, *source);
    vector_free(sources);
}

struct log *log_open(const struct schema *own, const path_list *paths, bool verify,
                     string_vector *warnings, struct buffer *problem)
{
    struct log *log = log_new(own);
    struct file_search search = {log, .verify = verify};
    bool opened = true;
    log->warnings = warnings;
    vector_each(path, paths)
        opened = opened && find_in_path(&search, *path, problem);
    warn_of_skipped(&search);
    add_to_log(log, &search.found);
    if (opened && !log->sources.count)
        buffer_printf(problem, "there is no recording in %s", paths->items[0]);
    if (!opened || !log->sources.count) {
        log_free(log);
        return NULL;
    }
    log_merge_schema(log);
    if (warnings)
        warn_of_overlaps(log, warnings);
    log_close_file(log);
    if (warnings && log->stored_schemas.count == STORED_SCHEMA_LIMIT)
        vector_push(warnings,
                    xformat("a replay can hold %d combinations of host, release and filter; "
                            "samples with any further combination are skipped as damaged",
                            STORED_SCHEMA_LIMIT));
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
    struct file_search search = {log};
    struct buffer ignored = {0};
    /*
     * A recorder unlocks the old file before it writes samples to the next, so new files are only
     * looked for once the last file is unlocked and complete.
     */
    if (!log_source_has_writer(log->sources.items[log->sources.count - 1]))
        vector_each(path, paths)
            find_in_path(&search, *path, &ignored);
    bool has_new_files = search.found.count > 0;
    warn_of_skipped(&search);
    log_catch_up(log);
    add_to_log(log, &search.found);
    /* Drop the files that were deleted, so that the timeline begins with one that exists. */
    while (log->sources.count > 1 && log_source_fd(log->sources.items[0]) < 0)
        log_drop_first_source(log);
    if (has_new_files)
        log_warn_of_hosts(log, 0, INT64_MAX);
    log_close_file(log);
    buffer_free(&ignored);
}
