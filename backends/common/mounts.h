/* Lines of a mountinfo file. */
#pragma once

#include "backends/sysroot.h"

struct mount {
    uint64_t id, device;
    char *root;  /* the directory of the file system that is mounted */
    char *point; /* where */
    char *mount_options, *type, *source, *options;
};

/* Takes the next line apart in place, undoing its escapes. False at the end. */
bool mount_next(char **cursor, struct mount *mount);
bool has_option(const char *options, const char *option);

/* The mount table of the machine being watched. */
int mounts_open(const struct sysroot *root);
int mounts_read(const struct sysroot *root, struct buffer *text);
/* Whether it may have changed since the last call. */
bool mounts_changed(const struct sysroot *root, int fd);
