#include "backends/common/task_iterator.h"

#include <errno.h>
#include <fcntl.h>

#include "backends/trace/bpf_object.h"
#include "backends/trace/libbpf.h"
#include "backends/trace/tracing.h"

static int duplicate(int fd)
{
    int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    return copy < 0 ? -errno : copy;
}

/* Only two descriptors are kept, so that libbpf can free all its memory. Returns 0 or -errno. */
static int load(struct task_iterator *iterator, struct bpf_object *object)
{
    uint32_t cpu_count = (uint32_t)libbpf.libbpf_num_possible_cpus();
    int result = libbpf.bpf_map__set_initial_value(
        libbpf.bpf_object__find_map_by_name(object, ".rodata.cpus"), &cpu_count, sizeof cpu_count);
    if (result < 0 || (result = libbpf.bpf_object__load(object)) < 0)
        return result;
    struct bpf_link *link =
        libbpf.bpf_program__attach(libbpf.bpf_object__next_program(object, NULL));
    if (!link)
        return -errno;
    iterator->link = duplicate(libbpf.bpf_link__fd(link));
    iterator->request =
        duplicate(libbpf.bpf_map__fd(libbpf.bpf_object__find_map_by_name(object, "request")));
    libbpf.bpf_link__destroy(link);
    return MIN(MIN(iterator->link, iterator->request), 0);
}

bool task_iterator_open(struct task_iterator *iterator, const struct sysroot *root,
                        struct reason *reason)
{
    *iterator = (struct task_iterator){-1, -1};
    if (!bpf_is_possible(root, reason))
        return false;
    struct bpf_object *object = open_built_in_object("tasks");
    int result = object ? load(iterator, object) : -errno;
    libbpf.bpf_object__close(object);
    if (result < 0) {
        task_iterator_close(iterator);
        reason_set(reason, REASON_UNSUPPORTED, "the kernel does not load the program: %s",
                   strerror(-result));
    }
    return result == 0;
}

int task_iterator_begin(const struct task_iterator *iterator, const struct task_request *request)
{
    int result = libbpf.bpf_map_update_elem(iterator->request, &(uint32_t){0}, request, BPF_ANY);
    return result < 0 ? result : libbpf.bpf_iter_create(iterator->link);
}
