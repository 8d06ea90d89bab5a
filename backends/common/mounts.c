#include "backends/common/mounts.h"

#include <poll.h>

#include "util/parse.h"

static bool is_octal(char c)
{
    return c >= '0' && c <= '7';
}

static char *next_field(char **line)
{
    char *field = strsep(line, " "), *out = field;
    if (!field)
        return NULL;
    for (const char *in = field; *in; in++) {
        if (in[0] == '\\' && is_octal(in[1]) && is_octal(in[2]) && is_octal(in[3])) {
            *out++ = (char)((in[1] - '0') << 6 | (in[2] - '0') << 3 | (in[3] - '0'));
            in += 3;
        } else {
            *out++ = *in;
        }
    }
    *out = '\0';
    return field;
}

static bool parse_mount(char *line, struct mount *mount)
{
    const char *at = line;
    uint64_t parent, major, minor;
    if (!scan_u64(&at, &mount->id) || !scan_u64(&at, &parent) || !scan_u64(&at, &major) ||
        !scan_literal(&at, ":") || !scan_u64(&at, &minor) || *at != ' ')
        return false;
    mount->device = major << 32 | minor;
    line += at - line + 1;
    mount->root = next_field(&line);
    mount->point = next_field(&line);
    mount->mount_options = next_field(&line);
    for (const char *tag = ""; tag && !equals(tag, "-");)
        tag = next_field(&line);
    mount->type = next_field(&line);
    mount->source = next_field(&line);
    mount->options = next_field(&line);
    return mount->options != NULL;
}

bool mount_next(char **cursor, struct mount *mount)
{
    for (char *line; (line = strsep(cursor, "\n"));)
        if (parse_mount(line, mount))
            return true;
    return false;
}

bool has_option(const char *options, const char *option)
{
    size_t length = strlen(option);
    for (const char *at = strstr(options, option); at; at = strstr(at + 1, option))
        if ((at == options || at[-1] == ',') && (at[length] == ',' || at[length] == '\0'))
            return true;
    return false;
}

int mounts_open(const struct sysroot *root)
{
    /* In a host's procfs under --sysroot, "self" would describe hwtop's own container. */
    int fd = root->live ? -1 : file_open(root->proc, "1/mountinfo");
    return fd >= 0 ? fd : file_open(root->proc, "self/mountinfo");
}

int mounts_read(const struct sysroot *root, struct buffer *text)
{
    int fd = mounts_open(root);
    int result = fd < 0 ? fd : fd_read_all(fd, text, FILE_SIZE_LIMIT);
    file_close(&fd);
    return result;
}

bool mounts_changed(const struct sysroot *root, int fd)
{
    return !root->live || fd < 0 || poll(&(struct pollfd){fd, POLLPRI, 0}, 1, 0) != 0;
}
