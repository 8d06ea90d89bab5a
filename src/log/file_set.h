/* Opens the files and folders of --replay as one log, and adds new files as they appear. */
#pragma once

#include "log/reader.h"

#define LOG_FILE_LIMIT 10000

typedef VECTOR(const char *) path_list;

/*
 * A file in `paths` must be a recording. In a folder, other files are skipped and named in
 * `warnings`, which may be NULL and must outlive the log. With `verify`, all checksums are checked
 * now; otherwise each frame is checked when it is read. Returns NULL on failure.
 */
struct log *log_open(const struct schema *own, const path_list *paths, bool verify,
                     string_vector *warnings, struct buffer *problem);

/* If several hosts have samples between the two times, adds one warning, before all others. */
void log_warn_of_hosts(struct log *log, int64_t from_ns, int64_t to_ns);

/*
 * Adds the samples and files that were written since the last call, and drops deleted files from
 * the start of the timeline. It may add warnings.
 */
void log_follow(struct log *log, const path_list *paths);
