#include "backends/accelerator/clients/drm.h"

#include <fcntl.h>
#include <limits.h>

#include "backends/process/columns.h"

#define FDINFO_LIMIT 16384

struct fdinfo_read {
    struct drm *drm;
    const struct table *processes;
    struct plain_open plain_open;
};

void drm_begin(struct drm *drm)
{
    vector_swap(&drm->clients, &drm->earlier);
    drm->clients.count = drm->plain_opens.count = 0;
}

void drm_free(struct drm *drm)
{
    vector_free(&drm->clients);
    vector_free(&drm->earlier);
    vector_free(&drm->plain_opens);
}

static bool is_same_client(const struct drm_client *a, const struct drm_client *b)
{
    return a->address == b->address && a->usage.client_id == b->usage.client_id;
}

/*
 * An engine that was not in the earlier fdinfo starts from zero, because some drivers omit an
 * engine until it is used. A counter can fall for a moment; the larger value is then kept.
 */
static double engine_load(struct engine *engine, const struct drm_client *earlier, int64_t now_ns)
{
    struct engine before = {0};
    if (!earlier || now_ns - earlier->time_ns < MIN_RATE_PERIOD)
        return engine->busy ? UNKNOWN : 0;
    for (size_t i = 0; i < earlier->usage.engine_count; i++)
        if (equals(earlier->usage.engines[i].name, engine->name))
            before = earlier->usage.engines[i];
    engine->busy = MAX(engine->busy, before.busy);
    double elapsed = engine->timed ? (double)(now_ns - earlier->time_ns)
                                   : (double)rise(before.elapsed, engine->elapsed);
    double busy = (double)(engine->busy - before.busy) / (double)engine->capacity;
    return busy == 0 ? 0 : elapsed > 0 ? 100 * busy / elapsed : UNKNOWN;
}

/* init and seat managers keep a copy of the descriptor that they give to a display server. */
static bool is_seat_manager(const struct table *processes, struct key key)
{
    const struct row *process = table_find(processes, key);
    return key.id == 1 || !process || ends_with(row_string(process, PROCESS_NAME), "logind") ||
           equals(row_string(process, PROCESS_NAME), "seatd");
}

/*
 * Apart from seat managers, the oldest process opened the descriptor and the others inherited it.
 */
static bool is_likelier_owner(const struct table *processes, struct key a, struct key b)
{
    bool a_is_manager = is_seat_manager(processes, a), b_is_manager = is_seat_manager(processes, b);
    return a_is_manager != b_is_manager   ? b_is_manager
           : a.generation != b.generation ? a.generation < b.generation
                                          : a.id < b.id;
}

static void add_client(struct drm *drm, struct drm_client *client, const struct table *processes)
{
    const struct drm_client *earlier = NULL;
    vector_each(known, &drm->clients) {
        if (!is_same_client(known, client))
            continue;
        if (is_likelier_owner(processes, client->process, known->process))
            known->process = client->process;
        return;
    }
    vector_each(known, &drm->earlier)
        if (is_same_client(known, client))
            earlier = known;
    for (size_t i = 0; i < client->usage.engine_count; i++)
        client->loads[i] = engine_load(&client->usage.engines[i], earlier, client->time_ns);
    vector_push(&drm->clients, *client);
}

/* This can hang: the driver takes the client's locks to answer, and a hung card holds them. */
static int read_fdinfo(const char *path, struct buffer *answer)
{
    struct drm_client client = {0};
    int result = file_read_all(AT_FDCWD, path, answer, FDINFO_LIMIT);
    bool has_usage = result == 0 && parse_fdinfo(answer->bytes, &client.usage);
    client.time_ns = monotonic_ns();
    buffer_clear(answer);
    if (has_usage)
        buffer_add(answer, &client, sizeof client);
    return result;
}

static void take_fdinfo(void *context, int result, struct buffer *answer)
{
    struct fdinfo_read *pending = context;
    struct drm_client client;
    if (answer->length == sizeof client) {
        memcpy(&client, answer->bytes, sizeof client);
        client.process = pending->plain_open.process;
        client.address =
            client.usage.has_address ? client.usage.address : pending->plain_open.address;
        add_client(pending->drm, &client, pending->processes);
    } else {
        pending->plain_open.timed_out = result == CALL_TIMED_OUT;
        vector_push(&pending->drm->plain_opens, pending->plain_open);
    }
    free(pending);
}

void drm_add(struct drm *drm, const struct card *card, const struct open_node *open_node,
             const struct sample_context *ctx)
{
    char path[PATH_MAX];
    struct plain_open plain_open = {card->identity.address, open_node->process};
    bool has_usage = starts_with(open_node->node, "dri/") || starts_with(open_node->node, "accel/");
    if (!has_usage || !card_may_be_read(card)) { /* reading fdinfo can wake the card */
        vector_push(&drm->plain_opens, plain_open);
        return;
    }
    struct fdinfo_read *pending = xcalloc(1, sizeof *pending);
    *pending = (struct fdinfo_read){drm, sample_latest(ctx, &process_spec), plain_open};
    FORMAT(path, "%s/proc/%d/fdinfo/%d", ctx->root->prefix, open_node->living_thread,
           open_node->fd);
    timed_calls_add(ctx->timed_calls, read_fdinfo, path, take_fdinfo, pending);
}

double drm_load(const struct drm *drm, uint64_t address, const struct key *process)
{
    struct {
        const char *name;
        double load;
    } sums[2 * MAX_ENGINES] = {0};
    double most = 0;
    vector_each(client, &drm->clients) {
        if (client->address != address || (process && !key_equal(*process, client->process)))
            continue;
        for (size_t i = 0; i < client->usage.engine_count; i++) {
            const char *name = client->usage.engines[i].name;
            size_t at = 0;
            while (at + 1 < COUNT_OF(sums) && sums[at].name && !equals(sums[at].name, name))
                at++;
            if (client->loads[i] < 0)
                return UNKNOWN;
            sums[at].name = name;
            sums[at].load += client->loads[i];
            most = MAX(most, sums[at].load);
        }
    }
    return MIN(most, 100);
}
