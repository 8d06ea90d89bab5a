/* From the files and folders that the user named to a log, and on as new files appear there. */
#pragma once

#include "log/reader.h"

#define LOG_FILE_LIMIT 10000

typedef VECTOR(const char *) path_list;

/*
 * Each file that is named must be a recording; in a folder, other files are skipped, and named in
 * `warnings`, which may be NULL and must outlive the log. With `thorough` every byte is checked
 * now, and otherwise when it is read. NULL on failure.
 */
struct log *log_open(const struct schema *own, const path_list *paths, bool verify,
                     string_vector *warnings, struct buffer *problem);

/* If several hosts have samples between the two times, adds one warning, before all others. */
void log_warn_of_hosts(struct log *log, int64_t from_ns, int64_t to_ns);

/* Takes in new samples, and the file that a recorder went on to. It may add warnings. */
void log_follow(struct log *log, const path_list *paths);
