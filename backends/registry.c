/* Every back end, in the order in which they run: one may use the tables of those before it. */
#include "backends/backend.h"

// clang-format off
#define EACH_BACKEND(X) \
    X(cpu) X(memory) X(load) X(event) X(disk) X(interface) X(rdma) X(process) X(thread) X(tcp) \
    X(cgroup) X(death) X(accelerator) X(pmu) X(detail) X(open_file) X(filesystem) X(job) \
    X(trace) X(finding)
// clang-format on

#define DECLARE(name) extern const struct backend name##_backend;
#define LIST(name) &name##_backend,

EACH_BACKEND(DECLARE)

const struct backend *const backends[] = {EACH_BACKEND(LIST)};
const size_t backend_count = COUNT_OF(backends);
