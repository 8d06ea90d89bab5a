/* Checks on a file that may be a recording. The reader, the writer and rotation share them. */
#pragma once

#include <sys/stat.h>

#include "log/frame.h"

/* Reads the file's header. For HEADER_NEWER and HEADER_FOREIGN, adds the reason to `problem`. */
enum header_status check_log_file(int fd, const char *name, uint32_t *version,
                                  struct buffer *problem);
/* The same, for first bytes as check_log_header takes them. */
enum header_status check_log_start(const char *start, size_t length, const char *name,
                                   uint32_t *version, struct buffer *problem);
/* Whether the path is a regular file with a log header of any version. */
bool is_log_file(const char *path);
/* The name of the program that compressed a file with these first bytes, or NULL. */
const char *compression_program(const char *start, size_t length);
/* Whether the path is a regular file that begins like the output of gzip, zstd or the like. */
bool is_compressed_file(const char *path);

/* What the options turn `--replay -` into. */
#define STANDARD_INPUT_PATH "/dev/stdin"

/* Whether the path can be read only once, from its start. */
bool is_stream_input(const char *path);

/* The time of the last write, clamped to the times that a recording can hold. */
int64_t modified_ns(const struct stat *status);
