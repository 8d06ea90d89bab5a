/* Reading and writing files. Failures are returned as -errno. */
#pragma once

#include <sys/types.h>

#include "util/buffer.h"
#include "util/vector.h"

/* Well above the size of /proc/stat on 8,192 CPUs, or of the mount table of a very full host. */
#define FILE_SIZE_LIMIT ((size_t)64 << 20)

int file_open(int directory, const char *path);
int directory_open(int directory, const char *path);
/* Closes `*fd` if it is open and leaves -1 there. */
void file_close(int *fd);

/*
 * Reads a file with a single read() from its start. This is for files that the kernel generates in
 * one piece, such as a process's stat or a sysfs attribute. `out` ends in a NUL. Returns the
 * length.
 */
ssize_t fd_read_small(int fd, char *out, size_t size);
ssize_t file_read_small(int directory, const char *path, char *out, size_t size);

/*
 * These read such a file's first line, without its newline, or the number on that line. They return
 * 0 or -errno: an empty file gives -ENODATA, and a line that is not a number gives -EINVAL.
 */
int file_read_first_line(int directory, const char *path, char *out, size_t size);
int file_read_integer(int directory, const char *path, int64_t *value);

/* Replaces the buffer's content. For a longer file, keeps `limit` bytes and returns -EFBIG. */
int fd_read_all(int fd, struct buffer *out, size_t limit);
int file_read_all(int directory, const char *path, struct buffer *out, size_t limit);

ssize_t link_read(int directory, const char *path, char *out, size_t size);
bool file_exists(int directory, const char *path);
/* Checks a permission such as R_OK. Returns 0 or -errno. */
int file_access(int directory, const char *path, int mode);

/*
 * Whether a result can mean that the system call is too new. An old kernel gives ENOSYS, and the
 * seccomp filter of an old container runtime gives EPERM.
 */
bool is_unknown_call(ssize_t result);

/* Whether a result means a lack of descriptors or memory, so that a later try may succeed. */
bool is_shortage(ssize_t result);

/*
 * Calls `visit` for each entry except "." and "..", with its DT_ type. If this function or one of
 * the next two fails, the caller may have seen only some entries, or none. That does not mean that
 * the folder is empty.
 */
typedef void entry_visitor(void *context, const char *name, unsigned char type);
int directory_visit(int directory, const char *path, entry_visitor *visit, void *context);

/* The sorted numbers of the entries whose name is `prefix` followed by a number. */
int directory_numbers(int directory, const char *path, const char *prefix, int_vector *numbers);
/* The names of all entries, in natural order: "mlx5_2" comes before "mlx5_10". */
int directory_names(int directory, const char *path, string_vector *names);

int fd_write_all(int fd, const void *bytes, size_t length);

/*
 * Creates the missing folders above `path`, like `mkdir -p`. It reports nothing: if a folder is
 * still missing, creating the file fails. `path` is modified during the call.
 */
void make_parents(char *path, mode_t mode);

/* Atomically replaces a file, or the target of a link. Creates missing folders. */
int file_replace(const char *path, const void *bytes, size_t length);
