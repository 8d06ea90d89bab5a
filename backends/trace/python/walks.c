#include "backends/trace/python/walks.h"

#include <fcntl.h>

#include "backends/trace/bpf_object.h"
#include "backends/trace/libbpf.h"

#define MAX_BYTES ((size_t)16 << 20)

struct python_walks {
    struct ring_buffer *ring;
    int targets_fd;
    /* A walk can arrive just before the end of a batch, and its sample in the next batch. */
    struct buffer received, earlier;
};

static size_t size_of(const struct python_walk *walk)
{
    return offsetof(struct python_walk, frames) + walk->count * sizeof *walk->frames;
}

static int receive_walk(void *context, void *data, size_t size)
{
    struct python_walks *walks = context;
    if (size >= offsetof(struct python_walk, frames) && size == size_of(data) &&
        walks->received.length < MAX_BYTES)
        buffer_add(&walks->received, data, size);
    return 0;
}

struct python_walks *python_walks_open(const struct trace_bpf *bpf)
{
    struct python_walks *walks = xcalloc(1, sizeof *walks);
    walks->targets_fd = fcntl(trace_bpf_map_fd(bpf, "python_targets"), F_DUPFD_CLOEXEC, 0);
    if (walks->targets_fd >= 0)
        walks->ring = libbpf.ring_buffer__new(trace_bpf_map_fd(bpf, "python_walks"), receive_walk,
                                              walks, NULL);
    if (walks->ring)
        return walks;
    int error = errno;
    python_walks_close(walks);
    errno = error;
    return NULL;
}

void python_walks_close(struct python_walks *walks)
{
    libbpf.ring_buffer__free(walks->ring);
    file_close(&walks->targets_fd);
    buffer_free(&walks->received);
    buffer_free(&walks->earlier);
    free(walks);
}

int python_walks_fd(const struct python_walks *walks)
{
    return libbpf.ring_buffer__epoll_fd(walks->ring);
}

void python_walks_set_target(struct python_walks *walks, int pid,
                             const struct python_target *target)
{
    if (target)
        libbpf.bpf_map_update_elem(walks->targets_fd, &pid, target, BPF_ANY);
    else
        libbpf.bpf_map_delete_elem(walks->targets_fd, &pid);
}

const struct python_walk *python_walks_find(struct python_walks *walks, int tid, int64_t time_ns,
                                            int64_t tolerance_ns)
{
    const struct buffer *batches[] = {&walks->earlier, &walks->received};
    const struct python_walk *nearest = NULL, *walk;
    libbpf.ring_buffer__consume(walks->ring);
    array_each(batch, batches)
        for (size_t at = 0; at < (*batch)->length; at += size_of(walk)) {
            walk = (const void *)((*batch)->bytes + at);
            int64_t apart_ns = llabs((int64_t)walk->time_ns - time_ns);
            if ((int)walk->tid == tid && apart_ns <= tolerance_ns) {
                nearest = walk;
                tolerance_ns = apart_ns;
            }
        }
    return nearest;
}

void python_walks_prune(struct python_walks *walks)
{
    libbpf.ring_buffer__consume(walks->ring);
    vector_swap(&walks->received, &walks->earlier);
    buffer_clear(&walks->received);
}
