#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/unit/unit.h"
#include "util/file.h"
#include "util/open_in_root.h"

/* A folder that has a file "secret" beside the root, and another of that name inside it. */
struct tree {
    char folder[32];
    int top, root;
};

static void make_file(int directory, const char *path)
{
    assert_int_equal(mknodat(directory, path, S_IFREG | 0600, 0), 0);
}

static void make_link(const struct tree *tree, const char *name, const char *target)
{
    assert_int_equal(symlinkat(target, tree->root, name), 0);
}

static struct tree make_tree(void)
{
    struct tree tree = {"/tmp/hwtop-test-XXXXXX"};
    tree.top = directory_open(AT_FDCWD, mkdtemp(tree.folder));
    assert_int_equal(mkdirat(tree.top, "root", 0700), 0);
    tree.root = directory_open(tree.top, "root");
    assert_int_equal(mkdirat(tree.root, "a", 0700) | mkdirat(tree.root, "a/b", 0700), 0);
    make_file(tree.top, "secret");
    make_file(tree.root, "secret");
    make_file(tree.root, "a/b/file");
    return tree;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    return remove(path);
}

static void remove_tree(struct tree *tree)
{
    file_close(&tree->root);
    file_close(&tree->top);
    assert_int_equal(nftw(tree->folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS), 0);
}

/* The inode of a descriptor, which is then closed, or else the -errno. */
static int64_t inode_of(int fd)
{
    struct stat status;
    if (fd < 0)
        return fd;
    assert_int_equal(fstat(fd, &status), 0);
    file_close(&fd);
    return (int64_t)status.st_ino;
}

static void assert_leads_to(const struct tree *tree, const char *path, const char *expected)
{
    int64_t inode = inode_of(file_open(tree->root, expected));
    assert_int_equal(inode_of(walk_in_root(tree->root, path)), inode);
    assert_int_equal(inode_of(open_in_root(tree->root, path)), inode);
}

TEST(links_and_dots_stay_inside_the_root)
{
    struct tree tree = make_tree();
    make_link(&tree, "up", "../../..");
    make_link(&tree, "a/absolute", "/secret");
    make_link(&tree, "a/relative", "../../secret");
    make_link(&tree, "deep", "a/b");
    static const char *const paths[] = {"/../secret", "/a/b/../../../secret",
                                        "/up/secret", "/a/absolute",
                                        "a/relative", "//./deep/../../secret"};
    array_each(path, paths)
        assert_leads_to(&tree, *path, "secret");
    assert_leads_to(&tree, "/deep/../b/file", "a/b/file");
    remove_tree(&tree);
}

TEST(a_link_of_procfs_is_only_text)
{
    char path[64];
    int own = directory_open(AT_FDCWD, "/proc/self"),
        outside = file_open(AT_FDCWD, "/proc/version");
    assert_true(outside >= 0);
    assert_int_equal(walk_in_root(own, FORMAT(path, "/fd/%d", outside)), -ENOENT);
    assert_int_equal(walk_in_root(own, "/root/proc/version"), -ENOENT);
    file_close(&outside);
    file_close(&own);
}

TEST(bad_paths_give_errors_and_leave_no_descriptor)
{
    struct tree tree = make_tree();
    char path[2 * PATH_MAX] = "";
    int lowest = dup(0);
    close(lowest);
    make_link(&tree, "loop", "/loop");
    make_link(&tree, "host", FORMAT(path, "%s/secret", tree.folder));
    assert_int_equal(mkfifoat(tree.root, "pipe", 0600), 0);
    assert_int_equal(walk_in_root(tree.root, "/loop"), -ELOOP);
    assert_int_equal(walk_in_root(tree.root, "/host"), -ENOENT);
    assert_int_equal(walk_in_root(tree.root, "/a/b/file/.."), -ENOTDIR);
    assert_int_equal(open_in_root(tree.root, "/pipe"), -ENOEXEC);
    assert_int_equal(open_in_root(tree.root, "/a"), -ENOEXEC);
    assert_true(inode_of(walk_in_root(tree.root, "/pipe")) > 0); /* opening it would block */

    memset(path, '/', PATH_MAX - 8);
    make_link(&tree, "long", path);
    assert_int_equal(walk_in_root(tree.root, "long/a/b/../b/file"), -ENAMETOOLONG);
    struct buffer deep = {0};
    for (int i = 0; i < 100; i++) {
        buffer_add_string(&deep, "d/");
        assert_int_equal(mkdirat(tree.root, deep.bytes, 0700), 0);
    }
    assert_int_equal(walk_in_root(tree.root, deep.bytes), -ENAMETOOLONG);
    buffer_free(&deep);
    int now_lowest = dup(0);
    close(now_lowest);
    assert_int_equal(now_lowest, lowest);
    remove_tree(&tree);
}

/* Where the kernel has openat2, open_in_root uses it, so the kernel is the oracle. */
TEST(the_walk_agrees_with_the_kernel_on_random_paths)
{
    static const char *const names[] = {"a", "b", "..", ".", "", "x", "y", "z", "secret", "file"};
    struct tree tree = make_tree();
    uint64_t seed = 1;
    int found = 0;
    make_link(&tree, "x", "a/b");
    make_link(&tree, "a/y", "/x/../..");
    make_link(&tree, "a/b/z", "../y/../secret");
    make_link(&tree, "a/b/x", "../../../x");
    for (int i = 0; i < 20000; i++) {
        struct buffer path = {0};
        for (uint32_t left = 1 + random_below(&seed, 5); left; left--)
            buffer_printf(&path, "/%s", names[random_below(&seed, COUNT_OF(names))]);
        int64_t expected = inode_of(open_in_root(tree.root, path.bytes));
        int64_t walked = inode_of(walk_in_root(tree.root, path.bytes));
        if (expected == -ENOEXEC ? walked < 0 : walked != expected)
            fail_msg("%s gives %ld, not %ld", path.bytes, (long)walked, (long)expected);
        found += expected > 0;
        buffer_free(&path);
    }
    assert_true(found > 500);
    remove_tree(&tree);
}

RUN_TESTS(T(links_and_dots_stay_inside_the_root), T(a_link_of_procfs_is_only_text),
          T(bad_paths_give_errors_and_leave_no_descriptor),
          T(the_walk_agrees_with_the_kernel_on_random_paths))
