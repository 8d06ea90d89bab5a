/*
 * Places that list containers' names: a runtime's file, a folder of links, or a socket. Each is
 * read by an errand, since any of them can hang, and read again only when it has changed.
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
    char *of[IDENTITY_PARTS]; /* each may be NULL; a NULL id stands for any */
};

void identity_clear(struct identity *identity);
/* For readers: appends an entry to their answer. */
void identity_write(struct buffer *answer, const char *const parts[IDENTITY_PARTS]);

struct name_source {
    uint64_t hash; /* of the path */
    char *path;
    timed_call_fn *read;
    uint64_t signature,
        latest_signature; /* of the file when it was read, and when it was last looked at */
    uint64_t version;     /* counts readings */
    bool outdated;
    int result;
    int64_t checked_ns;
    int users;
    struct buffer entries;
};

struct name_cache {
    VECTOR(struct name_source *) all; /* by hash */
};

/* The catalogue at a path of the watched machine, brought up to date if it is not recent. */
struct name_source *name_cache_get(struct name_cache *cache, const struct sample_context *ctx,
                                   timed_call_fn *read, const char *path);
bool name_source_find(const struct name_source *source, const char *id, struct identity *found);

/* Rereads the watched ones that have changed, and forgets the others in time. */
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

/* engine.c: the body of an engine's answer to GET /containers/json. */
int docker_api_list_containers(const char *socket_path, struct buffer *body);
