/*
 * A cache of name sources. A name source is a place that lists containers' names: a runtime's file,
 * a folder of links, or an API socket. Reading one can hang, so every read is a timed call. A file
 * is read again only when it has changed.
 */
#pragma once

#include "backends/backend.h"

enum identity_part {
    IDENTITY_ID,
    IDENTITY_NAME,
    IDENTITY_IMAGE,
    IDENTITY_POD,
    IDENTITY_NAMESPACE,
    IDENTITY_PARTS
};

struct identity {
    char *of[IDENTITY_PARTS]; /* each may be NULL; an entry with no id matches every id */
};

void identity_clear(struct identity *identity);
/* Appends one entry to a reader's answer. Each part is cut at 512 bytes, and ends in a NUL. */
void identity_write(struct buffer *answer, const char *const parts[IDENTITY_PARTS]);

struct name_source {
    uint64_t hash; /* of the path */
    char *path;
    timed_call_fn *read;
    uint64_t signature,
        /* Hashes of the file's inode, size and ctime: at the last read, and at the last check. */
        latest_signature;
    uint64_t version; /* rises with each successful read */
    bool outdated;
    int result; /* of the last check or read: 0 or -errno */
    int64_t checked_ns;
    int users;             /* the containers that got their name here */
    struct buffer entries; /* as identity_write wrote them */
};

struct name_cache {
    VECTOR(struct name_source *) all; /* sorted by hash */
};

/*
 * Returns the source at a path of the watched machine. Checks it first, unless that was done
 * recently.
 */
struct name_source *name_cache_get(struct name_cache *cache, const struct sample_context *ctx,
                                   timed_call_fn *read, const char *path);
bool name_source_find(const struct name_source *source, const char *id, struct identity *found);

/* Rereads the sources that are in use and have changed. Frees those that have long been unused. */
void name_cache_refresh(struct name_cache *cache, const struct sample_context *ctx);
void name_cache_free(struct name_cache *cache);

/* The limits on a file or an HTTP response: its size, and the memory that parsing it may take. */
#define METADATA_LIMIT ((size_t)16 << 20)
#define PARSED_LIMIT ((size_t)256 << 20)

/*
 * metadata.c: the readers, which run as timed calls. They return -EBADMSG for input that does not
 * parse, -EFBIG above METADATA_LIMIT, and -E2BIG above PARSED_LIMIT.
 */
timed_call_fn read_docker_config, read_docker_daemon, read_container_store, read_bundle_config,
    read_runc_state, read_kubelet_links, read_api_socket;

/* docker_api.c: adds the body of the response to GET /containers/json. Returns 0 or -errno. */
int docker_api_list_containers(const char *socket_path, struct buffer *body);
