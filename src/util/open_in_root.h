/* Opening a file in a container, whose owner may have put links, pipes and devices in the way. */
#pragma once

/*
 * Opens a regular file for reading, as if the directory `root` were "/". Neither a symbolic link
 * nor
 * ".." leads outside `root`. Returns a descriptor or -errno; any other type of file gives -ENOEXEC.
 */
int open_in_root(int root, const char *path);

/* What open_in_root does when it cannot use openat2. Returns an O_PATH descriptor or -errno. */
int walk_in_root(int root, const char *path);
