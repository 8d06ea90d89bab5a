#include "log/unpacked_files.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "log/file_check.h"
#include "log/unpack.h"
#include "util/file.h"

#define TOTAL_LIMIT (UINT64_C(16) << 30)
/* Up to this size nothing is checked. */
#define SMALL_SIZE (UINT64_C(64) << 20)
/* A recording's samples are compressed already, so gzip and zstd gain far less than this. */
#define RATIO_LIMIT 100
/* Other programs need the disk too, so one part in this many stays free. */
#define KEPT_FREE_PARTS 20

static struct {
    int fd;
    uint64_t size;
    VECTOR(struct unpacked_file *) files;
} store = {.fd = -1};

/* Not /tmp, which is often in memory. */
static const char *store_folder(void)
{
    const char *folder = getenv("TMPDIR");
    return folder && *folder ? folder : "/var/tmp";
}

/* Returns 0 or -errno. */
static int open_store(void)
{
    if (store.fd >= 0)
        return 0;
    char *path = xformat("%s/hwtop-XXXXXX", store_folder());
    store.fd = mkostemp(path, O_APPEND | O_CLOEXEC);
    int result = store.fd < 0 || unlink(path) < 0 ? -errno : 0;
    free(path);
    return result;
}

static const struct unpacked_file *find_unpacked(const struct stat *packed)
{
    vector_each(file, &store.files) {
        const struct stat *known = &(*file)->packed;
        if (known->st_dev == packed->st_dev && known->st_ino == packed->st_ino &&
            known->st_size == packed->st_size && modified_ns(known) == modified_ns(packed))
            return *file;
    }
    return NULL;
}

bool was_unpacked(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && find_unpacked(&status);
}

static bool is_disk_short(void)
{
    struct statvfs disk;
    return fstatvfs(store.fd, &disk) == 0 && disk.f_bavail < disk.f_blocks / KEPT_FREE_PARTS;
}

/* Appends the recording to the store. On failure, `problem` gets the words after the file's name.
 */
static bool copy_to_store(struct unpacker *unpacker, uint64_t *size, struct buffer *problem)
{
    char block[64 << 10];
    int result = open_store();
    for (size_t count; result == 0 && (count = unpacker_read(unpacker, block, sizeof block));) {
        *size += count;
        if (*size > SMALL_SIZE + RATIO_LIMIT * unpacker_input_bytes(unpacker)) {
            buffer_printf(problem, "unpacks to over %d times its size, which no recording does",
                          RATIO_LIMIT);
            return false;
        }
        if (store.size + *size > TOTAL_LIMIT) {
            buffer_printf(problem, "is too large: a replay unpacks at most 16G in all; unpack it "
                                   "first, or send it to --replay - through a pipe");
            return false;
        }
        result = store.size + *size > SMALL_SIZE && is_disk_short()
                     ? -ENOSPC
                     : fd_write_all(store.fd, block, count);
    }
    if (result < 0)
        buffer_printf(problem, "cannot be unpacked in %s: %s; set TMPDIR to another folder",
                      store_folder(), strerror(-result));
    return result == 0;
}

static bool add_to_store(struct unpacked_file *file, struct unpacker *unpacker,
                         bool looks_into_bundle, struct buffer *cause)
{
    if (!unpacker_find_recording(unpacker, looks_into_bundle)) {
        buffer_add_string(cause, unpacker_failure(unpacker));
        return false;
    }
    if (!copy_to_store(unpacker, &file->size, cause)) {
        if (store.fd >= 0 && ftruncate(store.fd, (off_t)store.size) < 0)
            store.size = (uint64_t)lseek(store.fd, 0, SEEK_END);
        return false;
    }
    file->fd = store.fd;
    file->offset = store.size;
    file->damage = unpacker_failure(unpacker) ? xstrdup(unpacker_failure(unpacker)) : NULL;
    store.size += file->size;
    return true;
}

const struct unpacked_file *unpack_file(int fd, const char *name, bool looks_into_bundle,
                                        struct buffer *problem)
{
    struct unpacked_file file = {0};
    char start[UNPACK_MAGIC_SIZE];
    if (fstat(fd, &file.packed) < 0 || lseek(fd, 0, SEEK_SET) < 0 ||
        read(fd, start, sizeof start) != sizeof start || !can_unpack(start, sizeof start)) {
        buffer_printf(problem, "%s has changed while it was read", name);
        return NULL;
    }
    const struct unpacked_file *known = find_unpacked(&file.packed);
    if (known)
        return known;
    struct buffer cause = {0};
    struct unpacker *unpacker = unpacker_new(fd, start, -1);
    if (add_to_store(&file, unpacker, looks_into_bundle, &cause))
        known = memcpy(*vector_push(&store.files, xcalloc(1, sizeof file)), &file, sizeof file);
    else
        buffer_printf(problem, "%s %s", name, cause.bytes);
    unpacker_free(unpacker);
    buffer_free(&cause);
    return known;
}
