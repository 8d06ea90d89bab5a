#include "backends/trace/bpf_object.h"

#include <errno.h>
#include <sys/mman.h>

#include "backends/trace/libbpf.h"

#define SETUP_PROGRAM "find_pid_namespace"
#define HISTOGRAM_STATS_LIMIT 1024

static bool is_listed(const char *name, const char *const *programs)
{
    while (*programs && !equals(*programs, name))
        programs++;
    return *programs;
}

struct bpf_object *open_built_in_object(const char *name)
{
    const struct built_in_object *built_in = built_in_objects;
    while (!equals(built_in->name, name))
        built_in++;
    return libbpf.bpf_object__open_mem(built_in->bytes, built_in->size, NULL);
}

bool trace_bpf_open(struct tracer *tracer, const char *name, const char *const *programs)
{
    trace_bpf_free(tracer->bpf);
    struct trace_bpf *bpf = tracer->bpf = xcalloc(1, sizeof *bpf);
    bpf->settings.step = tracer->trace.step;
    bpf->object = open_built_in_object(name);
    if (!bpf->object)
        return tracer_fail_errno(tracer, "libbpf cannot read the BPF program", -errno);
    for (struct bpf_program *program = NULL;
         (program = libbpf.bpf_object__next_program(bpf->object, program));) {
        const char *function = libbpf.bpf_program__name(program);
        libbpf.bpf_program__set_autoload(program, equals(function, SETUP_PROGRAM) ||
                                                      is_listed(function, programs));
    }
    return true;
}

struct bpf_program *trace_bpf_program(const struct trace_bpf *bpf, const char *name)
{
    return libbpf.bpf_object__find_program_by_name(bpf->object, name);
}

int trace_bpf_program_fd(const struct trace_bpf *bpf, const char *name)
{
    return libbpf.bpf_program__fd(trace_bpf_program(bpf, name));
}

static struct bpf_map *find_map(const struct trace_bpf *bpf, const char *name)
{
    return libbpf.bpf_object__find_map_by_name(bpf->object, name);
}

int trace_bpf_map_fd(const struct trace_bpf *bpf, const char *name)
{
    struct bpf_map *map = find_map(bpf, name);
    return map ? libbpf.bpf_map__fd(map) : -1;
}

void trace_bpf_shrink_stats(struct trace_bpf *bpf)
{
    libbpf.bpf_map__set_max_entries(find_map(bpf, "even_stats"), HISTOGRAM_STATS_LIMIT);
    libbpf.bpf_map__set_max_entries(find_map(bpf, "odd_stats"), HISTOGRAM_STATS_LIMIT);
}

bool trace_bpf_load(struct tracer *tracer, const struct trace_scope *scope)
{
    struct trace_bpf *bpf = tracer->bpf;
    if (!filter_can_be_traced(&scope->filter))
        return tracer_fail(tracer, REASON_LIMIT, TOO_MANY_GLOBS);
    trace_bpf_configure_scope(bpf, &scope->filter);
    int result = libbpf.bpf_map__set_initial_value(find_map(bpf, ".rodata.settings"),
                                                   &bpf->settings, sizeof bpf->settings);
    if (result == 0)
        result = libbpf.bpf_object__load(bpf->object);
    if (result == 0)
        result = libbpf.bpf_prog_test_run_opts(
            trace_bpf_program_fd(bpf, SETUP_PROGRAM),
            &(struct bpf_test_run_opts){sizeof(struct bpf_test_run_opts)});
    if (result < 0)
        return tracer_fail_errno(tracer, "cannot load the BPF program", result);

    void *state = mmap(NULL, sizeof *bpf->state, PROT_READ | PROT_WRITE, MAP_SHARED,
                       trace_bpf_map_fd(bpf, "state"), 0);
    if (state == MAP_FAILED)
        return tracer_fail_errno(tracer, "cannot map the BPF program's state", -errno);
    bpf->state = state;
    result = trace_bpf_add_tasks(bpf, &scope->filter);
    if (result < 0)
        return tracer_fail_errno(
            tracer, "cannot give the BPF program this many pids, users or names", result);
    trace_bpf_update_cgroups(tracer, scope);
    trace_bpf_update_names(tracer, scope);
    return true;
}

bool trace_bpf_keep_link(struct tracer *tracer, struct bpf_link *link)
{
    if (!link)
        return tracer_fail_errno(tracer, "cannot attach the BPF program", -errno);
    vector_push(&tracer->bpf->links, link);
    return true;
}

bool trace_bpf_attach(struct tracer *tracer, const char *const *programs)
{
    for (; *programs; programs++) {
        struct bpf_program *program = trace_bpf_program(tracer->bpf, *programs);
        if (!trace_bpf_keep_link(tracer, libbpf.bpf_program__attach(program)))
            return false;
    }
    return true;
}

void trace_bpf_free(struct trace_bpf *bpf)
{
    if (!bpf)
        return;
    while (bpf->links.count)
        libbpf.bpf_link__destroy(bpf->links.items[--bpf->links.count]);
    if (bpf->state)
        munmap((void *)bpf->state, sizeof *bpf->state);
    libbpf.bpf_object__close(bpf->object);
    vector_free(&bpf->links);
    vector_free(&bpf->cgroups);
    vector_free(&bpf->titles);
    name_patterns_free(&bpf->names);
    free(bpf);
}

static int compare_scope_keys(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(struct scope_key));
}

bool trace_bpf_replace_keys(struct trace_bpf *bpf, scope_key_vector *old, scope_key_vector *now)
{
    int map = trace_bpf_map_fd(bpf, "scope_keys");
    bool fits = true;
    vector_sort(now, compare_scope_keys);
    vector_each(key, old)
        if (!vector_search(now, key, compare_scope_keys))
            libbpf.bpf_map_delete_elem(map, key);
    vector_each(key, now)
        if (!vector_search(old, key, compare_scope_keys) &&
            libbpf.bpf_map_update_elem(map, key, &(uint8_t){1}, BPF_ANY) < 0)
            fits = false;
    vector_swap(old, now);
    vector_free(now);
    return fits;
}

bool trace_bpf_swap_stats(struct trace_bpf *bpf)
{
    bpf->state->active_map = !bpf->state->active_map;
    return trace_bpf_map_fd(bpf, "even_stats") >= 0;
}

uint64_t trace_bpf_take_lost(struct trace_bpf *bpf)
{
    uint64_t lost = bpf->state->lost, before = bpf->lost;
    /* The kernel skips a program that would interrupt itself, and counts each skip. */
    for (struct bpf_program *program = NULL;
         (program = libbpf.bpf_object__next_program(bpf->object, program));) {
        struct bpf_prog_info info;
        memset(&info, 0, sizeof info);
        int fd = libbpf.bpf_program__fd(program);
        if (fd >= 0 && libbpf.bpf_obj_get_info_by_fd(fd, &info, &(uint32_t){sizeof info}) == 0)
            lost += info.recursion_misses;
    }
    bpf->lost = lost;
    return rise(before, lost);
}
