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

bool name_source_find(const struct name_source *source, const char *id, struct identity *found)
{
    const char *at = source->entries.bytes;
    while (at && at < source->entries.bytes + source->entries.length) {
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

static int fetch_signature(const char *path, struct buffer *answer)
{
    struct stat status;
    if (stat(path, &status) < 0)
        return -errno;
    buffer_printf(answer, "%lu %ld %ld.%ld", (unsigned long)status.st_ino, (long)status.st_size,
                  (long)status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
    return 0;
}

/*
 * A failed read keeps the earlier entries, so that a half-written file does not take a name away.
 */
static void take_entries(void *context, int result, struct buffer *answer)
{
    struct name_source *source = context;
    source->result = result;
    if (result == CALL_TIMED_OUT)
        source->checked_ns = 0;
    if (result < 0)
        return;
    source->signature = source->latest_signature;
    source->version++;
    buffer_clear(&source->entries);
    buffer_add(&source->entries, answer->bytes, answer->length);
}

static void take_signature(void *context, int result, struct buffer *answer)
{
    struct name_source *source = context;
    source->latest_signature = hash_bytes(answer->bytes, answer->length);
    source->outdated = result == 0 && (source->latest_signature != source->signature ||
                                       source->read == read_api_socket);
    if (result < 0)
        source->result = result;
}

/*
 * Checks all sources in one batch, and reads the changed ones in a second batch. So hundreds of
 * containers cost only two switches to the worker thread.
 */
static void update(struct name_source *const *due, size_t count, const struct sample_context *ctx)
{
    for (size_t i = 0; i < count; i++) {
        due[i]->checked_ns = ctx->snapshot->time_ns;
        timed_calls_add(ctx->timed_calls, fetch_signature, due[i]->path, take_signature, due[i]);
    }
    timed_calls_finish(ctx->timed_calls);
    for (size_t i = 0; i < count; i++)
        if (due[i]->outdated)
            timed_calls_add(ctx->timed_calls, due[i]->read, due[i]->path, take_entries, due[i]);
    timed_calls_finish(ctx->timed_calls);
}

static int compare_hashes(const void *hash, const void *source)
{
    return COMPARE(*(const uint64_t *)hash, (*(struct name_source *const *)source)->hash);
}

struct name_source *name_cache_get(struct name_cache *cache, const struct sample_context *ctx,
                                   timed_call_fn *read, const char *path)
{
    uint64_t hash = hash_string(path);
    size_t at = vector_lower_bound(&cache->all, &hash, compare_hashes);
    if (at == cache->all.count || cache->all.items[at]->hash != hash) {
        struct name_source *added = xcalloc(1, sizeof *added);
        *added = (struct name_source){hash, xformat("%s%s", ctx->root->prefix, path), read};
        vector_insert(&cache->all, at, added);
    }
    struct name_source *source = cache->all.items[at];
    /*
     * A socket that has failed is not tried again for a while. Any other source is checked once in
     * each sample.
     */
    int64_t min_age = read == read_api_socket && source->result < 0 ? SOCKET_RECHECK : 0;
    if (ctx->snapshot->time_ns - source->checked_ns > min_age)
        update(&source, 1, ctx);
    return source;
}

static void name_source_free(struct name_source *source)
{
    buffer_free(&source->entries);
    free(source->path);
    free(source);
}

void name_cache_refresh(struct name_cache *cache, const struct sample_context *ctx)
{
    VECTOR(struct name_source *) due = {0};
    for (size_t i = cache->all.count; i--;) {
        struct name_source *source = cache->all.items[i];
        int64_t age = ctx->snapshot->time_ns - source->checked_ns;
        if (source->users &&
            age >= (source->read == read_api_socket ? SOCKET_RECHECK : FILE_RECHECK)) {
            vector_push(&due, source);
        } else if (!source->users && source->checked_ns && age > FORGET_AFTER) {
            name_source_free(source);
            vector_remove(&cache->all, i);
        }
    }
    update(due.items, due.count, ctx);
    vector_free(&due);
}

void name_cache_free(struct name_cache *cache)
{
    vector_each(source, &cache->all)
        name_source_free(*source);
    vector_free(&cache->all);
}
