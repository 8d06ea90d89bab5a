/* Every back end, in the order in which they run: one may use the tables of those before it. */
#include "backends/backend.h"

extern const struct backend cpu_backend, memory_backend, load_backend, process_backend,
    thread_backend, detail_backend, open_file_backend, disk_backend, filesystem_backend,
    interface_backend, rdma_backend, tcp_backend;

const struct backend *const backends[] = {
    &cpu_backend,       &memory_backend, &load_backend,      &disk_backend,
    &interface_backend, &rdma_backend,   &process_backend,   &thread_backend,
    &tcp_backend,       &detail_backend, &open_file_backend, &filesystem_backend,
};

const size_t backend_count = COUNT_OF(backends);
