#include "backends/cgroup/runtimes/containers.h"

#include "backends/cgroup/runtimes/name_lookup.h"
#include "backends/common/events.h"
#include "util/path.h"

#define SHORT_ID_LENGTH 12
#define FIRST_RETRY (250 * MILLISECOND)
#define LAST_RETRY (30 * SECOND)
/*
 * A runtime may write its files only after the container has started. So the start event waits this
 * long for the name.
 */
#define NAME_WAIT (2 * SECOND)

struct container {
    const struct cgroup_pattern *pattern;
    char id[ID_SIZE];
    uint64_t generation; /* the cgroup's inode; a restart creates the cgroup again */
    struct text *name;
    bool running, start_reported, named;
    int64_t since_ns, retry_ns, retry_delay_ns;
    struct name_source *source;
    uint64_t source_version;
    struct reason *reason; /* why it has no name; NULL if it has one */
    uint64_t reason_serial;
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

static void set_name_source(struct container *container, struct name_source *source)
{
    if (container->source)
        container->source->users--;
    container->source = source;
    if (source) {
        source->users++;
        container->source_version = source->version;
    }
}

static void container_free(struct cgroup *cgroup)
{
    set_name_source(cgroup->container, NULL);
    text_unref(cgroup->container->name);
    free(cgroup->container->reason);
    free(cgroup->container);
    cgroup->container = NULL;
}

static void detect_container(struct cgroup *cgroup)
{
    struct container container = {0};
    const char *path = cgroup->path->bytes;
    container.pattern = match_container_path(path, container.id);
    if (!container.pattern && !enclosing_container(cgroup))
        container.pattern = match_container_by_init(path, container.id);

    cgroup->has_pid_namespace_init = false;
    if (container.pattern)
        *(cgroup->container = xcalloc(1, sizeof container)) = container;
}

static void show_identity(struct cgroup *cgroup, const struct name_lookup *lookup)
{
    struct container *container = cgroup->container;
    char *const *found = lookup->found.of, fallback[ID_SIZE];
    FORMAT(fallback, "%.*s", container->pattern->hex_id ? SHORT_ID_LENGTH : ID_SIZE, container->id);
    cgroup_set_string(cgroup, CGROUP_CONTAINER,
                      found[IDENTITY_NAME] ? found[IDENTITY_NAME] : fallback);
    text_assign(&container->name, row_string(cgroup->row, CGROUP_CONTAINER));
    cgroup_set_string(cgroup, CGROUP_NAME, container->name->bytes);
    cgroup_set_string(cgroup, CGROUP_CONTAINER_ID, container->id);
    cgroup_set_string(cgroup, CGROUP_RUNTIME, lookup->runtime->name);
    cgroup_set_string(cgroup, CGROUP_IMAGE, found[IDENTITY_IMAGE]);
    cgroup_set_string(cgroup, CGROUP_POD, found[IDENTITY_POD]);
    cgroup_set_string(cgroup, CGROUP_NAMESPACE, found[IDENTITY_NAMESPACE]);
}

static void set_reason(struct containers *containers, struct container *container,
                       const struct reason *cause)
{
    free(container->reason);
    container->reason = NULL;
    if (container->named)
        return;
    container->reason = xcalloc(1, sizeof *container->reason);
    reason_set(container->reason, cause->code, "%.*s has only its id: %s", SHORT_ID_LENGTH,
               container->id, cause->sentence);
    reason_set_fix(container->reason, "%s", cause->fix);
    container->reason_serial = ++containers->reasons_made;
}

static void find_name(struct containers *containers, struct cgroup *cgroup,
                      const struct sample_context *ctx, bool has_time)
{
    struct container *container = cgroup->container;
    struct name_lookup lookup = {&containers->cache,
                                 ctx,
                                 container->id,
                                 cgroup->path->bytes,
                                 cgroup->oldest,
                                 .runtime = container->pattern->runtime,
                                 .reason = {REASON_PENDING, "its name is still being looked up"}};
    bool found =
        !container->pattern->identify || (has_time && container->pattern->identify(&lookup));
    if (found || !container->named) {
        struct text *earlier = text_ref(row_text(cgroup->row, CGROUP_CONTAINER));
        show_identity(cgroup, &lookup);
        containers->names_changed |= !text_equal(earlier, container->name);
        text_unref(earlier);
    }
    set_name_source(container, found ? lookup.source : container->source);
    container->named |= found;
    set_reason(containers, container, &lookup.reason);
    if (has_time && !lookup.pending)
        container->retry_delay_ns = CLAMP(container->retry_delay_ns * 2, FIRST_RETRY, LAST_RETRY);
    container->retry_ns =
        ctx->snapshot->time_ns + (has_time && !lookup.pending ? container->retry_delay_ns : 0);
    identity_clear(&lookup.found);
}

/*
 * A cgroup that exists is not enough: it can remain after its container has stopped. In version 1 a
 * container can also have a second path, and only its main path counts as running.
 */
static bool is_running(const struct cgroup *cgroup)
{
    if (cgroup->processes)
        return cgroup->main_processes > 0;
    return cgroup->present && cgroup->read_ns && cgroup->populated;
}

static void emit_event(struct containers *containers, struct cgroup *cgroup,
                       struct sample_context *ctx, const char *kind, const char *verb)
{
    const char *name = container_name(cgroup);
    if (containers->initial_scan_done)
        sample_event(ctx, (struct event){kind, SEVERITY_NOTICE, name, cgroup->path->bytes, name},
                     "container %s %s", name, verb);
}

static void mark_stopped(struct containers *containers, struct cgroup *cgroup,
                         struct sample_context *ctx)
{
    struct container *container = cgroup->container;
    if (!container->start_reported)
        emit_event(containers, cgroup, ctx, "container_start", "started");
    emit_event(containers, cgroup, ctx, "container_stop", "stopped");
    container->running = container->start_reported = container->named = false;
    container->retry_ns = container->retry_delay_ns = 0;
    set_name_source(container, NULL);
    for (int column = CGROUP_CONTAINER; column <= CGROUP_CONTAINER_ID; column++)
        cgroup_set_string(cgroup, column, NULL);
    cgroup_set_string(cgroup, CGROUP_IMAGE, NULL);
    cgroup_set_string(cgroup, CGROUP_NAME, path_leaf(cgroup->path->bytes));
    cgroup_set(cgroup, CGROUP_SHM, NO_VALUE);
    cgroup_set(cgroup, CGROUP_SHM_SIZE, NO_VALUE);
    containers->names_changed = true;
    cgroup->stopped_container = cgroup;
    cgroup->stopped_containers = 1;
}

static void update_container(struct containers *containers, struct cgroup *cgroup,
                             struct sample_context *ctx, int64_t deadline_ns)
{
    struct container *container = cgroup->container;
    int64_t now = ctx->snapshot->time_ns;
    bool running = is_running(cgroup),
         recreated = container->generation && container->generation != cgroup->row->key.generation;
    if (container->running && (!running || recreated))
        mark_stopped(containers, cgroup, ctx);
    container->generation = cgroup->row->key.generation;
    if (!running)
        return;
    if (!container->running) {
        container->running = true;
        container->since_ns = now;
        container->start_reported = !containers->initial_scan_done;
    }
    bool outdated = container->source && container->source->version != container->source_version;
    if (outdated || !row_has(cgroup->row, CGROUP_CONTAINER) ||
        (!container->named && now >= container->retry_ns))
        find_name(containers, cgroup, ctx, monotonic_ns() < deadline_ns);
    if (!container->start_reported &&
        (container->named || now - container->since_ns >= NAME_WAIT)) {
        emit_event(containers, cgroup, ctx, "container_start", "started");
        container->start_reported = true;
    }
    containers->running++;
    if (container->reason) {
        containers->reason = container->reason;
        containers->reason_serial = container->reason_serial;
    }
}

void containers_update(struct containers *containers, struct tree *tree, struct sample_context *ctx,
                       int64_t deadline_ns)
{
    uint64_t earlier_serial = containers->reason_serial;
    containers->running = 0;
    containers->reason = NULL;
    containers->reason_serial = 0;

    name_cache_refresh(&containers->cache, ctx);
    vector_each(each, &tree->all) {
        struct cgroup *cgroup = *each;
        if (!cgroup->container && (cgroup->has_container_name || cgroup->has_pid_namespace_init))
            detect_container(cgroup);
        if (cgroup->container)
            update_container(containers, cgroup, ctx, deadline_ns);
    }
    containers->names_changed |= containers->reason_serial != earlier_serial;
}

void containers_release_gone(struct tree *tree)
{
    vector_each(cgroup, &tree->all)
        if ((*cgroup)->container && cgroup_is_gone(*cgroup))
            container_free(*cgroup);
}

void containers_free(struct containers *containers, struct tree *tree)
{
    vector_each(cgroup, &tree->all)
        if ((*cgroup)->container)
            container_free(*cgroup);
    name_cache_free(&containers->cache);
}
