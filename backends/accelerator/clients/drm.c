#include "backends/accelerator/clients/drm.h"

#include <fcntl.h>
#include <limits.h>

#include "backends/process/columns.h"

#define FDINFO_LIMIT 16384

struct lookup {
    struct drm *drm;
    const struct table *processes;
    struct opening opening;
};

void drm_begin(struct drm *drm)
{
    vector_swap(&drm->clients, &drm->earlier);
    drm->clients.count = drm->openings.count = 0;
}

void drm_free(struct drm *drm)
{
    vector_free(&drm->clients);
    vector_free(&drm->earlier);
    vector_free(&drm->openings);
}

static bool is_same_client(const struct drm_client *a, const struct drm_client *b)
{
    return a->address == b->address && a->usage.client_id == b->usage.client_id;
}

/* amdgpu leaves an engine out until it is used. A counter may dip, and then the larger stays. */
static double engine_load(struct engine *engine, const struct drm_client *earlier, int64_t now_ns)
{
    struct engine before = {0};
    if (!earlier || now_ns - earlier->time_ns < SHORTEST_RATE)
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

/* These keep a copy of the descriptor that they hand to a display server. */
static bool is_go_between(const struct table *processes, struct key key)
{
    const struct row *process = table_find(processes, key);
    return key.id == 1 || !process || ends_with(row_string(process, PROCESS_NAME), "logind") ||
           equals(row_string(process, PROCESS_NAME), "seatd");
}

/* Of the rest, the oldest opened it and the others inherited it. */
static bool is_likelier_owner(const struct table *processes, struct key a, struct key b)
{
    bool a_passes = is_go_between(processes, a), b_passes = is_go_between(processes, b);
    return a_passes != b_passes           ? b_passes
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

/* The driver takes the client's locks to answer, and a hung card keeps them. */
static int read_fdinfo(const char *path, struct buffer *answer)
{
    struct drm_client client = {0};
    int result = file_read_all(AT_FDCWD, path, answer, FDINFO_LIMIT);
    bool told = result == 0 && parse_fdinfo(answer->bytes, &client.usage);
    client.time_ns = monotonic_ns();
    buffer_clear(answer);
    if (told)
        buffer_add(answer, &client, sizeof client);
    return result;
}

static void take_fdinfo(void *context, int result, struct buffer *answer)
{
    struct lookup *lookup = context;
    struct drm_client client;
    if (answer->length == sizeof client) {
        memcpy(&client, answer->bytes, sizeof client);
        client.process = lookup->opening.process;
        client.address = client.usage.has_address ? client.usage.address : lookup->opening.address;
        add_client(lookup->drm, &client, lookup->processes);
    } else {
        lookup->opening.late = result == CALL_TIMED_OUT;
        vector_push(&lookup->drm->openings, lookup->opening);
    }
    free(lookup);
}

void drm_add(struct drm *drm, const struct card *card, const struct descriptor *descriptor,
             const struct sample_context *ctx)
{
    char path[PATH_MAX];
    struct opening opening = {card->identity.address, descriptor->process};
    bool has_figures =
        starts_with(descriptor->node, "dri/") || starts_with(descriptor->node, "accel/");
    if (!has_figures || !card_may_be_read(card)) { /* reading xe's wakes the card */
        vector_push(&drm->openings, opening);
        return;
    }
    struct lookup *lookup = xcalloc(1, sizeof *lookup);
    *lookup = (struct lookup){drm, sample_latest(ctx, &process_spec), opening};
    FORMAT(path, "%s/proc/%d/fdinfo/%d", ctx->root->prefix, (int)descriptor->process.id,
           descriptor->fd);
    timed_calls_add(ctx->timed_calls, read_fdinfo, path, take_fdinfo, lookup);
}

double drm_load(const struct drm *drm, uint64_t address, const struct key *process)
{
    struct {
        const char *name;
        double load;
    } sums[2 * MOST_ENGINES] = {0};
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
