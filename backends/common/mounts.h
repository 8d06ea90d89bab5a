/* Lines of a mountinfo file. */
#pragma once

#include "backends/sysroot.h"

struct mount {
    uint64_t id, parent, device;
    char *root;  /* the directory of the file system that is mounted */
    char *point; /* the directory on which it is mounted */
    char *mount_options, *type, *source, *options;
};

typedef VECTOR(struct mount) mount_vector;

/* Parses the next line in place, and decodes its octal escapes. False at the end of the text. */
bool mount_next(char **cursor, struct mount *mount);
/* Parses a whole table in place. It leaves out each mount that another one hides. */
void mounts_parse_visible(char *text, mount_vector *visible);
/* Takes the next word off a line of a mount table, and decodes it in place. NULL at the end. */
char *mount_next_field(char **line);
bool has_option(const char *options, const char *option);

/* The mount table of the machine being watched. */
int mounts_open(const struct sysroot *root);
int mounts_read(const struct sysroot *root, struct buffer *text);
/* Whether the mount table may have changed since the last call. */
bool mounts_changed(const struct sysroot *root, int fd);
