#include "backends/cgroup/runtimes/name_cache.h"

#include <sys/stat.h>

#include "backends/common/text_limits.h"

#define IDENTITY_LIMIT 512
#define FILE_RECHECK (4 * SECOND)
#define SOCKET_RECHECK (10 * SECOND)
#define FORGET_AFTER (60 * SECOND)

void identity_clear(struct identity *identity)
{
    array_each(part, identity->of)
        free(*part);
    *identity = (struct identity){0};
}

void identity_write(struct buffer *answer, const char *const parts[IDENTITY_PARTS])
{
    struct buffer part = {0};
    for (int i = 0; i < IDENTITY_PARTS; i++) {
        buffer_clear(&part);
        buffer_add(&part, parts[i], parts[i] ? strnlen(parts[i], IDENTITY_LIMIT + 1) : 0);
        if (part.length > IDENTITY_LIMIT)
            cut_and_mark(&part, IDENTITY_LIMIT);
        buffer_add(answer, part.bytes, part.length + 1);
    }
    buffer_free(&part);
}

bool catalogue_find(const struct catalogue *catalogue, const char *id, struct identity *found)
{
    const char *at = catalogue->entries.bytes;
    while (at && at < catalogue->entries.bytes + catalogue->entries.length) {
        bool wanted = !*at || equals(at, id);
        if (wanted)
            identity_clear(found);
        for (int i = 0; i < IDENTITY_PARTS; i++, at += strlen(at) + 1)
            if (wanted && *at)
                found->of[i] = xstrdup(at);
        if (wanted)
            return true;
    }
    return false;
}

static int fetch_stamp(const char *path, struct buffer *answer)
{
    struct stat status;
    if (stat(path, &status) < 0)
        return -errno;
    buffer_printf(answer, "%lu %ld %ld.%ld", (unsigned long)status.st_ino, (long)status.st_size,
                  (long)status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
    return 0;
}

/* A failure keeps what was read before: a half-written file does not take a name away. */
static void take_entries(void *context, int result, struct buffer *answer)
{
    struct catalogue *catalogue = context;
    catalogue->result = result;
    if (result == CALL_TIMED_OUT)
        catalogue->checked_ns = 0;
    if (result < 0)
        return;
    catalogue->stamp = catalogue->next_stamp;
    catalogue->version++;
    buffer_clear(&catalogue->entries);
    buffer_add(&catalogue->entries, answer->bytes, answer->length);
}

static void take_stamp(void *context, int result, struct buffer *answer)
{
    struct catalogue *catalogue = context;
    catalogue->next_stamp = hash_bytes(answer->bytes, answer->length);
    catalogue->outdated = result == 0 && (catalogue->next_stamp != catalogue->stamp ||
                                          catalogue->read == read_engine_socket);
    if (result < 0)
        catalogue->result = result;
}

/* Each step is one batch, so that hundreds of containers cost two trips to the helper. */
static void update(struct catalogue *const *due, size_t count, const struct sample_context *ctx)
{
    for (size_t i = 0; i < count; i++) {
        due[i]->checked_ns = ctx->snapshot->time_ns;
        timed_calls_add(ctx->timed_calls, fetch_stamp, due[i]->path, take_stamp, due[i]);
    }
    timed_calls_finish(ctx->timed_calls);
    for (size_t i = 0; i < count; i++)
        if (due[i]->outdated)
            timed_calls_add(ctx->timed_calls, due[i]->read, due[i]->path, take_entries, due[i]);
    timed_calls_finish(ctx->timed_calls);
}

static int compare_hashes(const void *hash, const void *catalogue)
{
    return COMPARE(*(const uint64_t *)hash, (*(struct catalogue *const *)catalogue)->hash);
}

struct catalogue *catalogue_open(struct catalogues *catalogues, const struct sample_context *ctx,
                                 timed_call_fn *read, const char *path)
{
    uint64_t hash = hash_string(path);
    size_t at = vector_lower_bound(&catalogues->all, &hash, compare_hashes);
    if (at == catalogues->all.count || catalogues->all.items[at]->hash != hash) {
        struct catalogue *fresh = xcalloc(1, sizeof *fresh);
        *fresh = (struct catalogue){hash, xformat("%s%s", ctx->root->prefix, path), read};
        vector_insert(&catalogues->all, at, fresh);
    }
    struct catalogue *catalogue = catalogues->all.items[at];
    /* A socket that has just failed is left in peace; anything else is looked at once in a pass. */
    int64_t rest = read == read_engine_socket && catalogue->result < 0 ? SOCKET_RECHECK : 0;
    if (ctx->snapshot->time_ns - catalogue->checked_ns > rest)
        update(&catalogue, 1, ctx);
    return catalogue;
}

static void catalogue_free(struct catalogue *catalogue)
{
    buffer_free(&catalogue->entries);
    free(catalogue->path);
    free(catalogue);
}

void catalogues_refresh(struct catalogues *catalogues, const struct sample_context *ctx)
{
    VECTOR(struct catalogue *) due = {0};
    for (size_t i = catalogues->all.count; i--;) {
        struct catalogue *catalogue = catalogues->all.items[i];
        int64_t age = ctx->snapshot->time_ns - catalogue->checked_ns;
        if (catalogue->watchers &&
            age >= (catalogue->read == read_engine_socket ? SOCKET_RECHECK : FILE_RECHECK)) {
            vector_push(&due, catalogue);
        } else if (!catalogue->watchers && catalogue->checked_ns && age > FORGET_AFTER) {
            catalogue_free(catalogue);
            vector_remove(&catalogues->all, i);
        }
    }
    update(due.items, due.count, ctx);
    vector_free(&due);
}

void catalogues_free(struct catalogues *catalogues)
{
    vector_each(catalogue, &catalogues->all)
        catalogue_free(*catalogue);
    vector_free(&catalogues->all);
}
