#include "backends/common/mounts.h"

#include <poll.h>

#include "model/key_map.h"
#include "util/parse.h"

#define MAX_MOUNT_DEPTH 256

static bool is_octal(char c)
{
    return c >= '0' && c <= '7';
}

char *mount_next_field(char **line)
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
    uint64_t major, minor;
    if (!scan_u64(&at, &mount->id) || !scan_u64(&at, &mount->parent) || !scan_u64(&at, &major) ||
        !scan_literal(&at, ":") || !scan_u64(&at, &minor) || *at != ' ')
        return false;
    mount->device = major << 32 | minor;
    line += at - line + 1;
    mount->root = mount_next_field(&line);
    mount->point = mount_next_field(&line);
    mount->mount_options = mount_next_field(&line);
    for (const char *tag = ""; tag && !equals(tag, "-");)
        tag = mount_next_field(&line);
    mount->type = mount_next_field(&line);
    mount->source = mount_next_field(&line);
    mount->options = mount_next_field(&line);
    return mount->options != NULL;
}

bool mount_next(char **cursor, struct mount *mount)
{
    for (char *line; (line = strsep(cursor, "\n"));)
        if (parse_mount(line, mount))
            return true;
    return false;
}

/* The order of the lines does not say which mount is on top, because a mount can be moved. */
struct mount_index {
    struct key_map by_id, by_place; /* a place is a parent's id and a mount point */
};

static struct key place_key(uint64_t parent, const char *point, size_t length)
{
    return (struct key){hash_bytes(point, length) + parent, parent};
}

static const struct mount *mount_at(const struct mount_index *index, uint64_t parent,
                                    const char *point, size_t length)
{
    return key_map_get(&index->by_place, place_key(parent, point, length));
}

/* Whether the same parent has a mount on a directory above this one's, other than "/". */
static bool is_below_sibling(const struct mount_index *index, const struct mount *mount)
{
    const char *point = mount->point;
    for (size_t length = 2; length < strlen(point); length++)
        if (point[length] == '/' && mount_at(index, mount->parent, point, length))
            return true;
    return false;
}

static bool is_visible(const struct mount_index *index, const struct mount *mount)
{
    size_t length = strlen(mount->point);
    const struct mount *cover = mount_at(index, mount->id, mount->point, length);
    if ((cover && cover != mount) || mount_at(index, mount->parent, mount->point, length) != mount)
        return false;
    for (int depth = 0; depth < MAX_MOUNT_DEPTH; depth++) {
        const struct mount *parent = key_map_get(&index->by_id, (struct key){mount->parent});
        if (!parent || parent == mount)
            break;
        if (is_below_sibling(index, mount))
            return false;
        mount = parent;
    }
    return true;
}

void mounts_parse_visible(char *text, mount_vector *visible)
{
    mount_vector all = {0};
    struct mount_index index = {0};
    for (struct mount mount; mount_next(&text, &mount);)
        vector_push(&all, mount);
    for (size_t i = all.count; i--;) {
        struct mount *mount = &all.items[i];
        struct key id = {mount->id};
        struct key place = place_key(mount->parent, mount->point, strlen(mount->point));
        if (!key_map_get(&index.by_id, id))
            key_map_put(&index.by_id, id, mount);
        if (!key_map_get(&index.by_place, place))
            key_map_put(&index.by_place, place, mount);
    }
    vector_each(mount, &all)
        if (is_visible(&index, mount))
            vector_push(visible, *mount);
    key_map_free(&index.by_id);
    key_map_free(&index.by_place);
    vector_free(&all);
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
