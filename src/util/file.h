/* Reading and writing files. Failures are returned as -errno. */
#pragma once

#include <sys/types.h>

#include "util/buffer.h"
#include "util/vector.h"

/* Well above /proc/stat on 8,192 CPUs or the mount table of a crowded host. */
#define FILE_SIZE_LIMIT ((size_t)64 << 20)

int file_open(int directory, const char *path);
int directory_open(int directory, const char *path);
/* Closes `*fd` if it is open and leaves -1 there. */
void file_close(int *fd);

/*
 * One read from the start of a file that the kernel makes in one piece, such as a process's stat
 * or a sysfs attribute. The result ends in a NUL; its length is returned.
 */
ssize_t fd_read_small(int fd, char *out, size_t size);
ssize_t file_read_small(int directory, const char *path, char *out, size_t size);

/* The same for a file of one line, which loses its newline, or of one number. */
bool file_read_line(int directory, const char *path, char *out, size_t size);
bool file_read_number(int directory, const char *path, int64_t *value);

/* Replaces the buffer's content. Past `limit` bytes it keeps that many and gives -EFBIG. */
int fd_read_all(int fd, struct buffer *out, size_t limit);
int file_read_all(int directory, const char *path, struct buffer *out, size_t limit);

ssize_t link_read(int directory, const char *path, char *out, size_t size);
bool file_exists(int directory, const char *path);

/* Whether a result of -errno means too few descriptors or too little memory: try again later. */
bool is_shortage(ssize_t result);

/*
 * Calls `visit` for each entry but "." and "..", with its DT_ type. When this or one of the next
 * two fails, the caller has seen some of the entries or none: the folder is not known to be empty.
 */
typedef void entry_visitor(void *context, const char *name, unsigned char type);
int directory_visit(int directory, const char *path, entry_visitor *visit, void *context);

/* The entries named `prefix` followed by a number, as sorted numbers. */
int directory_numbers(int directory, const char *path, const char *prefix, int_vector *numbers);
/* All entries, in the order people count: "mlx5_2" comes before "mlx5_10". */
int directory_names(int directory, const char *path, string_vector *names);

int fd_write_all(int fd, const void *bytes, size_t length);

/* Makes the folders above it, as far as it can. `path` is changed meanwhile. */
void make_parents(char *path, mode_t mode);

/* Replaces a file, or the one a link points to, whole or not at all. Makes missing folders. */
int file_replace(const char *path, const void *bytes, size_t length);
