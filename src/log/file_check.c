#include "log/file_check.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "util/file.h"

#define START_SIZE (LOG_HEADER_SIZE + FRAME_HEADER_SIZE)

const char *compression_program(const char *start, size_t length)
{
    static const struct {
        const char *magic, *name;
    } programs[] = {{"\x1f\x8b", "gzip"}, {"\x28\xb5\x2f\xfd", "zstd"}, {"\3757zXZ", "xz"},
                    {"BZh", "bzip2"},     {"\x04\x22\x4d\x18", "lz4"},  {"PK\3\4", "zip"}};
    array_each(program, programs)
        if (length >= strlen(program->magic) &&
            memcmp(start, program->magic, strlen(program->magic)) == 0)
            return program->name;
    return NULL;
}

enum header_status check_log_file(int fd, const char *name, uint32_t *version,
                                  struct buffer *problem)
{
    char start[START_SIZE];
    struct stat status;
    if (fstat(fd, &status) < 0 || !S_ISREG(status.st_mode)) {
        buffer_printf(problem, "%s is not a regular file", name);
        return HEADER_FOREIGN;
    }
    ssize_t length = pread(fd, start, sizeof start, 0);
    if (length < 0) {
        buffer_printf(problem, "cannot read %s: %s", name, strerror(errno));
        return HEADER_FOREIGN;
    }
    return check_log_start(start, (size_t)length, name, version, problem);
}

enum header_status check_log_start(const char *start, size_t length, const char *name,
                                   uint32_t *version, struct buffer *problem)
{
    enum header_status header = check_log_header(start, length, version);
    const char *program = compression_program(start, length);
    if (header == HEADER_FOREIGN && program)
        buffer_printf(problem, "%s is compressed with %s, and must be unpacked first", name,
                      program);
    else if (header == HEADER_FOREIGN)
        buffer_printf(problem, "%s is not an hwtop recording", name);
    else if (header == HEADER_NEWER)
        buffer_printf(problem,
                      "%s has format version %u and needs a newer hwtop; this one knows version %d",
                      name, *version, LOG_VERSION);
    return header;
}

/* Returns the number of bytes read, which is 0 unless the path is a readable regular file. */
static size_t read_start(const char *path, char start[START_SIZE + 1])
{
    struct stat status;
    if (stat(path, &status) < 0 || !S_ISREG(status.st_mode))
        return 0;
    ssize_t length = file_read_small(AT_FDCWD, path, start, START_SIZE + 1);
    return (size_t)MAX(length, 0);
}

bool is_log_file(const char *path)
{
    char start[START_SIZE + 1];
    size_t length = read_start(path, start);
    return length >= LOG_HEADER_SIZE &&
           check_log_header(start, length, &(uint32_t){0}) != HEADER_FOREIGN;
}

bool is_compressed_file(const char *path)
{
    char start[START_SIZE + 1];
    return compression_program(start, read_start(path, start)) != NULL;
}

bool is_stream_input(const char *path)
{
    struct stat status;
    bool is_standard = equals(path, STANDARD_INPUT_PATH);
    if ((is_standard ? fstat(STDIN_FILENO, &status) : stat(path, &status)) < 0)
        return false;
    return is_standard ? !S_ISREG(status.st_mode) : S_ISFIFO(status.st_mode);
}

int64_t modified_ns(const struct stat *status)
{
    return CLAMP(status->st_mtim.tv_sec, 0, TIME_LIMIT / SECOND) * SECOND + status->st_mtim.tv_nsec;
}
