/*
 * Readers of the runtimes' files. They keep only names, because the same files hold environments
 * and secrets.
 */
#include <fcntl.h>
#include <json.h>
#include <sys/stat.h>

#include "backends/cgroup/runtimes/name_cache.h"

#define KUBERNETES "io.kubernetes."

/*
 * An ordinary user may control the path, and could point it at a device or a pipe. So the file is
 * opened for reading only after it is known to be a regular file.
 */
static int read_regular_file(const char *path, struct buffer *text)
{
    int path_fd = open(path, O_PATH | O_CLOEXEC);
    if (path_fd < 0)
        return -errno;
    struct stat status;
    char own_path[48];
    int result = fstat(path_fd, &status) < 0 || !S_ISREG(status.st_mode) ? -EBADMSG : 0;
    if (result == 0 && (size_t)status.st_size > METADATA_LIMIT)
        result = -EFBIG;
    if (result == 0)
        result = file_read_all(AT_FDCWD, FORMAT(own_path, "/proc/self/fd/%d", path_fd), text,
                               METADATA_LIMIT);
    file_close(&path_fd);
    return result;
}

static json_object *json_member(json_object *object, const char *key)
{
    return json_object_is_type(object, json_type_object) ? json_object_object_get(object, key)
                                                         : NULL;
}

static const char *string_of(json_object *value)
{
    if (json_object_is_type(value, json_type_array))
        value = json_object_array_get_idx(value, 0);
    return json_object_is_type(value, json_type_string) && json_object_get_string_len(value)
               ? json_object_get_string(value)
               : NULL;
}

static const char *string_at(json_object *object, const char *key)
{
    return string_of(json_member(object, key));
}

static const char *either(const char *first, const char *second)
{
    return first ? first : second;
}

/*
 * Estimates the memory that parsing would take. json-c needs about 800 bytes even for an empty
 * object, so 16 MiB of "{}," would take 4 GB. Characters inside strings are counted too, because an
 * entry of containers.json holds a second document in a string.
 */
static bool fits_in_memory(const struct buffer *text)
{
    uint64_t bytes = 0;
    for (const char *at = text->bytes; at < text->bytes + text->length; at++)
        bytes += *at == '{' ? 900 : *at == '[' ? 400 : *at == ',' ? 150 : 0;
    return bytes <= PARSED_LIMIT;
}

typedef void entry_reader(json_object *entry, struct buffer *answer);

/*
 * Parses a document that is one entry or an array of entries, and frees `text`. `result` is the
 * result of reading the text.
 */
static int parse(int result, struct buffer *text, entry_reader *read_entry, struct buffer *answer)
{
    if (result == 0 && !fits_in_memory(text))
        result = -E2BIG;
    json_object *document = result == 0 ? json_tokener_parse(text->bytes) : NULL;
    if (json_object_is_type(document, json_type_array))
        for (size_t i = 0; i < json_object_array_length(document); i++)
            read_entry(json_object_array_get_idx(document, i), answer);
    else if (json_object_is_type(document, json_type_object))
        read_entry(document, answer);
    else if (result == 0)
        result = -EBADMSG;
    json_object_put(document);
    buffer_free(text);
    return result;
}

static int parse_file(const char *path, entry_reader *read_entry, struct buffer *answer)
{
    struct buffer text = {0};
    return parse(read_regular_file(path, &text), &text, read_entry, answer);
}

/*
 * Under Kubernetes, Docker's own name is these labels joined together, so the labels are used
 * instead.
 */
static void write_with_labels(struct buffer *answer, const char *id, const char *name,
                              const char *image, json_object *labels)
{
    name = either(string_at(labels, KUBERNETES "container.name"),
                  name && *name == '/' ? name + 1 : name);
    identity_write(answer,
                   (const char *[]){id, name, image, string_at(labels, KUBERNETES "pod.name"),
                                    string_at(labels, KUBERNETES "pod.namespace")});
}

static void docker_entry(json_object *entry, struct buffer *answer)
{
    json_object *config = json_member(entry, "Config");
    write_with_labels(answer, NULL, string_at(entry, "Name"), string_at(config, "Image"),
                      json_member(config, "Labels"));
}

int read_docker_config(const char *path, struct buffer *answer)
{
    return parse_file(path, docker_entry, answer);
}

static void daemon_entry(json_object *entry, struct buffer *answer)
{
    identity_write(answer,
                   (const char *[IDENTITY_PARTS]){
                       NULL, either(string_at(entry, "data-root"), string_at(entry, "graph"))});
}

int read_docker_daemon(const char *path, struct buffer *answer)
{
    return parse_file(path, daemon_entry, answer);
}

static void store_entry(json_object *entry, struct buffer *answer)
{
    json_object *metadata = json_tokener_parse(either(string_at(entry, "metadata"), "{}"));
    if (string_at(entry, "id"))
        identity_write(answer, (const char *[IDENTITY_PARTS]){string_at(entry, "id"),
                                                              string_at(entry, "names"),
                                                              string_at(metadata, "image-name")});
    json_object_put(metadata);
}

int read_container_store(const char *path, struct buffer *answer)
{
    return parse_file(path, store_entry, answer);
}

static void bundle_entry(json_object *entry, struct buffer *answer)
{
    json_object *annotations = json_member(entry, "annotations");
    const char *name = either(string_at(annotations, KUBERNETES "cri.container-name"),
                              string_at(annotations, "nerdctl/name"));
    if (equals(either(string_at(annotations, KUBERNETES "cri.container-type"), ""), "sandbox"))
        name = "pause";
    identity_write(answer,
                   (const char *[]){NULL, name, string_at(annotations, KUBERNETES "cri.image-name"),
                                    string_at(annotations, KUBERNETES "cri.sandbox-name"),
                                    string_at(annotations, KUBERNETES "cri.sandbox-namespace")});
}

int read_bundle_config(const char *path, struct buffer *answer)
{
    return parse_file(path, bundle_entry, answer);
}

static void runc_entry(json_object *entry, struct buffer *answer)
{
    char pid[24];
    FORMAT(pid, "%d", json_object_get_int(json_member(entry, "init_process_pid")));
    identity_write(answer, (const char *[IDENTITY_PARTS]){pid, string_at(entry, "id")});
}

/*
 * The id of each entry is the pid of the container's init, because runc's cgroup can have any name.
 */
int read_runc_state(const char *path, struct buffer *answer)
{
    string_vector ids = {0};
    int result = directory_names(AT_FDCWD, path, &ids);
    vector_each(id, &ids) {
        char *file = xformat("%s/%s/state.json", path, *id);
        parse_file(file, runc_entry, answer);
        free(file);
    }
    strings_free(&ids);
    return result;
}

/* The kubelet names each link "POD_NAMESPACE_CONTAINER-ID.log". */
static void link_entry(void *answer, const char *link, unsigned char type)
{
    char copy[256], *rest = FORMAT(copy, "%s", link), *id = strrchr(copy, '-');
    if (!id || !ends_with(id, ".log") || strlen(id) <= strlen("-.log"))
        return;
    *id++ = '\0';
    id[strlen(id) - strlen(".log")] = '\0';
    const char *pod = strsep(&rest, "_"), *namespace = strsep(&rest, "_");
    if (rest)
        identity_write(answer, (const char *[]){id, rest, NULL, pod, namespace});
}

int read_kubelet_links(const char *path, struct buffer *answer)
{
    return directory_visit(AT_FDCWD, path, link_entry, answer);
}

static void api_entry(json_object *entry, struct buffer *answer)
{
    if (string_at(entry, "Id"))
        write_with_labels(answer, string_at(entry, "Id"), string_at(entry, "Names"),
                          string_at(entry, "Image"), json_member(entry, "Labels"));
}

int read_api_socket(const char *path, struct buffer *answer)
{
    struct buffer body = {0};
    return parse(docker_api_list_containers(path, &body), &body, api_entry, answer);
}
