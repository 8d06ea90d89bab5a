/*
 * A libFuzzer target for the readers of containers' names. The input is each runtime's file, the
 * name of a kubelet's link, and an engine's whole HTTP answer on a socket in the working directory.
 */
#include <pthread.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "backends/cgroup/runtimes/name_cache.h"
#include "fuzz.h"

#define FILE_PATH "runc/one/state.json"
#define SOCKET_PATH "engine.sock"

static int file, listener;

static void *serve(void *unused)
{
    for (int fd; (fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC)) >= 0; close(fd)) {
        char request[256];
        struct buffer answer = {0};
        if (read(fd, request, sizeof request) > 0 &&
            file_read_all(AT_FDCWD, FILE_PATH, &answer, FILE_SIZE_LIMIT) == 0)
            send(fd, answer.bytes, answer.length, MSG_NOSIGNAL);
        buffer_free(&answer);
    }
    return NULL;
}

int LLVMFuzzerInitialize(int *count, char ***arguments)
{
    const struct sockaddr_un address = {AF_UNIX, SOCKET_PATH};
    pthread_t thread;
    mkdir("links", 0700);
    mkdir("runc", 0700);
    mkdir("runc/one", 0700);
    file = create_file(FILE_PATH);
    unlink(SOCKET_PATH);
    listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    require(listener >= 0 &&
            bind(listener, (const struct sockaddr *)&address, sizeof address) == 0 &&
            listen(listener, 4) == 0 && pthread_create(&thread, NULL, serve, NULL) == 0);
    return 0;
}

/* An answer must be whole entries, because name_source_find trusts it. */
static void read_and_search(timed_call_fn *reader, const char *path)
{
    struct name_source source = {0};
    struct identity found = {0};
    size_t parts = 0;
    reader(path, &source.entries);
    for (size_t i = 0; i < source.entries.length; i++)
        parts += !source.entries.bytes[i];
    require(parts % IDENTITY_PARTS == 0);
    name_source_find(&source, "absent", &found);
    identity_clear(&found);
    buffer_free(&source.entries);
}

static void read_as_link(const uint8_t *data, size_t size)
{
    char name[256];
    FORMAT(name, "%.*s", (int)MIN(size, sizeof name), (const char *)data);
    int links = directory_open(AT_FDCWD, "links");
    if (!strchr(name, '/') && symlinkat("nowhere", links, name) == 0) {
        read_and_search(read_kubelet_links, "links");
        unlinkat(links, name, 0);
    }
    file_close(&links);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static timed_call_fn *const readers[] = {read_docker_config, read_docker_daemon,
                                             read_container_store, read_bundle_config};
    replace_content(file, data, size);
    array_each(reader, readers)
        read_and_search(*reader, FILE_PATH);
    read_and_search(read_runc_state, "runc");
    read_and_search(read_api_socket, SOCKET_PATH);
    read_as_link(data, size);
    return 0;
}
