#include "backends/cgroup/runtimes/containers.h"

#include "backends/cgroup/runtimes/runtimes.h"
#include "backends/common/events.h"
#include "util/path.h"

#define SHORT_ID_LENGTH 12
#define FIRST_RETRY (250 * MILLISECOND)
#define LAST_RETRY (30 * SECOND)
/* A runtime may write its files just after the start; the event waits this long for the name. */
#define NAME_WAIT (2 * SECOND)

struct container {
    const struct runtime *runtime;
    char id[ID_SIZE];
    uint64_t generation; /* of the cgroup, which a restart makes anew */
    struct text *name;
    bool running, announced, named;
    int64_t since_ns, retry_ns, rest_ns;
    struct catalogue *source;
    uint64_t source_version;
    char *reason;
};

bool is_container(const struct cgroup *cgroup)
{
    return cgroup->container && cgroup->container->running;
}

const struct cgroup *enclosing_container(const struct cgroup *cgroup)
{
    while (cgroup && !is_container(cgroup))
        cgroup = cgroup->parent;
    return cgroup;
}

const char *container_name(const struct cgroup *cgroup)
{
    return text_or(cgroup->container->name, cgroup->container->id);
}

static void watch(struct container *container, struct catalogue *source)
{
    if (container->source)
        container->source->watchers--;
    container->source = source;
    if (source) {
        source->watchers++;
        container->source_version = source->version;
    }
}

static void release(struct cgroup *cgroup)
{
    watch(cgroup->container, NULL);
    text_unref(cgroup->container->name);
    free(cgroup->container->reason);
    free(cgroup->container);
    cgroup->container = NULL;
}

static void examine(struct cgroup *cgroup)
{
    struct container container = {0};
    const char *path = cgroup->path->bytes;
    container.runtime = recognise(path, container.id);
    if (!container.runtime && !enclosing_container(cgroup))
        container.runtime = recognise_by_init(path, container.id);

    cgroup->holds_init = false;
    if (container.runtime)
        *(cgroup->container = xcalloc(1, sizeof container)) = container;
}

static void show_identity(struct cgroup *cgroup, const struct inquiry *inquiry)
{
    struct container *container = cgroup->container;
    char *const *found = inquiry->found.of, fallback[ID_SIZE];
    FORMAT(fallback, "%.*s", container->runtime->hex_id ? SHORT_ID_LENGTH : ID_SIZE, container->id);
    cgroup_set_string(cgroup, CGROUP_CONTAINER,
                      found[IDENTITY_NAME] ? found[IDENTITY_NAME] : fallback);
    text_assign(&container->name, row_string(cgroup->row, CGROUP_CONTAINER));
    cgroup_set_string(cgroup, CGROUP_NAME, container->name->bytes);
    cgroup_set_string(cgroup, CGROUP_CONTAINER_ID, container->id);
    cgroup_set_string(cgroup, CGROUP_RUNTIME, inquiry->runtime);
    cgroup_set_string(cgroup, CGROUP_IMAGE, found[IDENTITY_IMAGE]);
    cgroup_set_string(cgroup, CGROUP_POD, found[IDENTITY_POD]);
    cgroup_set_string(cgroup, CGROUP_NAMESPACE, found[IDENTITY_NAMESPACE]);
}

static void find_name(struct containers *containers, struct cgroup *cgroup,
                      const struct sample_context *ctx, bool may_ask)
{
    struct container *container = cgroup->container;
    struct inquiry inquiry = {&containers->catalogues,
                              ctx,
                              container->id,
                              cgroup->path->bytes,
                              cgroup->resident,
                              .runtime = container->runtime->name,
                              .reason = "its name is still being looked up"};
    bool found =
        !container->runtime->identify || (may_ask && container->runtime->identify(&inquiry));
    if (found || !container->named) {
        struct text *earlier = text_ref(row_text(cgroup->row, CGROUP_CONTAINER));
        show_identity(cgroup, &inquiry);
        containers->renamed |= !text_equal(earlier, container->name);
        text_unref(earlier);
    }
    watch(container, found ? inquiry.source : container->source);
    container->named |= found;
    free(container->reason);
    container->reason = container->named ? NULL
                                         : xformat("%.*s has only its id: %s", SHORT_ID_LENGTH,
                                                   container->id, inquiry.reason);
    if (may_ask && !inquiry.pending)
        container->rest_ns = CLAMP(container->rest_ns * 2, FIRST_RETRY, LAST_RETRY);
    container->retry_ns =
        ctx->snapshot->time_ns + (may_ask && !inquiry.pending ? container->rest_ns : 0);
    identity_clear(&inquiry.found);
}

/* A stopped container's cgroup can linger, and in version 1 a container can have a second path. */
static bool is_running(const struct cgroup *cgroup)
{
    if (cgroup->processes)
        return cgroup->main_of > 0;
    return cgroup->present && cgroup->read_ns && cgroup->populated;
}

static void announce(struct containers *containers, struct cgroup *cgroup,
                     struct sample_context *ctx, const char *kind, const char *verb)
{
    const char *name = container_name(cgroup);
    if (containers->announces)
        sample_event(ctx, (struct event){kind, SEVERITY_NOTICE, name, cgroup->path->bytes, name},
                     "container %s %s", name, verb);
}

static void stop(struct containers *containers, struct cgroup *cgroup, struct sample_context *ctx)
{
    struct container *container = cgroup->container;
    if (!container->announced)
        announce(containers, cgroup, ctx, "container_start", "started");
    announce(containers, cgroup, ctx, "container_stop", "stopped");
    container->running = container->announced = container->named = false;
    container->retry_ns = container->rest_ns = 0;
    watch(container, NULL);
    for (int column = CGROUP_CONTAINER; column <= CGROUP_CONTAINER_ID; column++)
        cgroup_set_string(cgroup, column, NULL);
    cgroup_set_string(cgroup, CGROUP_IMAGE, NULL);
    cgroup_set_string(cgroup, CGROUP_NAME, path_leaf(cgroup->path->bytes));
    cgroup_set(cgroup, CGROUP_SHM, NO_VALUE);
    cgroup_set(cgroup, CGROUP_SHM_SIZE, NO_VALUE);
    containers->renamed = true;
    cgroup->lost_container = cgroup;
    cgroup->lost_containers = 1;
}

static void follow(struct containers *containers, struct cgroup *cgroup, struct sample_context *ctx,
                   int64_t deadline_ns)
{
    struct container *container = cgroup->container;
    int64_t now = ctx->snapshot->time_ns;
    bool running = is_running(cgroup),
         made_anew = container->generation && container->generation != cgroup->row->key.generation;
    if (container->running && (!running || made_anew))
        stop(containers, cgroup, ctx);
    container->generation = cgroup->row->key.generation;
    if (!running)
        return;
    if (!container->running) {
        container->running = true;
        container->since_ns = now;
        container->announced = !containers->announces;
    }
    bool outdated = container->source && container->source->version != container->source_version;
    if (outdated || !row_has(cgroup->row, CGROUP_CONTAINER) ||
        (!container->named && now >= container->retry_ns))
        find_name(containers, cgroup, ctx, monotonic_ns() < deadline_ns);
    if (!container->announced && (container->named || now - container->since_ns >= NAME_WAIT)) {
        announce(containers, cgroup, ctx, "container_start", "started");
        container->announced = true;
    }
    containers->running++;
    if (container->reason)
        containers->reason = container->reason;
}

void containers_update(struct containers *containers, struct tree *tree, struct sample_context *ctx,
                       int64_t deadline_ns)
{
    containers->running = 0;
    containers->reason = NULL;

    catalogues_refresh(&containers->catalogues, ctx);
    vector_each(each, &tree->all) {
        struct cgroup *cgroup = *each;
        if (!cgroup->container && (cgroup->recognised || cgroup->holds_init))
            examine(cgroup);
        if (cgroup->container)
            follow(containers, cgroup, ctx, deadline_ns);
    }
}

void containers_release_gone(struct tree *tree)
{
    vector_each(cgroup, &tree->all)
        if ((*cgroup)->container && cgroup_is_gone(*cgroup))
            release(*cgroup);
}

void containers_free(struct containers *containers, struct tree *tree)
{
    vector_each(cgroup, &tree->all)
        if ((*cgroup)->container)
            release(*cgroup);
    catalogues_free(&containers->catalogues);
}
