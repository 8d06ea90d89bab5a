#include "backends/trace/bpf_object.h"

#include <sys/mman.h>
#include <unistd.h>

#include "backends/job_facts.h"

#define LOADED_EVERYWHERE "introduce"
#define HISTOGRAM_TALLIES 1024

static bool fail(struct tracer *tracer, const char *what, int error)
{
    tracer->program->error = error;
    return tracer_fail(tracer, "%s: %s", what, strerror(error));
}

static bool is_listed(const char *name, const char *const *parts)
{
    while (*parts && !equals(*parts, name))
        parts++;
    return *parts;
}

bool program_open(struct tracer *tracer, const char *name, const char *const *parts)
{
    const struct built_in_program *built_in = built_in_programs;
    while (!equals(built_in->name, name))
        built_in++;
    program_free(tracer->program);
    struct program *program = tracer->program = xcalloc(1, sizeof *program);
    program->settings.step = tracer->trace.step;
    program->object = lib.bpf_object__open_mem(built_in->bytes, built_in->size, NULL);
    if (!program->object)
        return fail(tracer, "libbpf cannot read the program", errno);
    for (struct bpf_program *part = NULL;
         (part = lib.bpf_object__next_program(program->object, part));) {
        const char *function = lib.bpf_program__name(part);
        lib.bpf_program__set_autoload(part, equals(function, LOADED_EVERYWHERE) ||
                                                is_listed(function, parts));
    }
    return true;
}

struct bpf_program *program_part(const struct program *program, const char *name)
{
    return lib.bpf_object__find_program_by_name(program->object, name);
}

static struct bpf_map *find_map(const struct program *program, const char *name)
{
    return lib.bpf_object__find_map_by_name(program->object, name);
}

int program_map(const struct program *program, const char *name)
{
    struct bpf_map *map = find_map(program, name);
    return map ? lib.bpf_map__fd(map) : -1;
}

void program_shrink_tallies(struct program *program)
{
    lib.bpf_map__set_max_entries(find_map(program, "even_tallies"), HISTOGRAM_TALLIES);
    lib.bpf_map__set_max_entries(find_map(program, "odd_tallies"), HISTOGRAM_TALLIES);
}

static void describe_scope(struct trace_settings *settings, const struct filter *filter)
{
    settings->own_pid = (uint32_t)getpid();
    settings->ancestor = (uint32_t)filter->ancestor;
    settings->uid = filter->users.count ? (uint32_t)filter->users.items[0].uid : 0;
    settings->by_pid = filter->pids.count > 0;
    settings->only_pid = filter->pids.count == 1 ? (uint32_t)filter->pids.items[0] : 0;
    settings->by_user = filter->users.count > 0;
    settings->by_name = filter->names.count > 0;
    settings->by_cgroup = filter->scopes.count || filter->within;
    FORMAT(settings->name.bytes, "%s", filter->names.count ? filter->names.items[0] : "");
    FORMAT(settings->launcher.bytes, KEEPER_NAME);
}

static bool choose_processes(struct tracer *tracer, const int_vector *pids)
{
    vector_each(pid, pids)
        if (lib.bpf_map_update_elem(program_map(tracer->program, "chosen"),
                                    &(struct chosen){CHOSEN_PROCESS, (uint32_t)*pid}, &(uint8_t){1},
                                    BPF_ANY) < 0)
            return fail(tracer, "too many processes are named", errno);
    return true;
}

bool program_load(struct tracer *tracer, const struct quarry *quarry)
{
    struct program *program = tracer->program;
    if (!filter_can_be_traced(&quarry->filter))
        return fail(tracer, NEEDS_ONE_USER_AND_NAME, ENOTSUP);
    describe_scope(&program->settings, &quarry->filter);
    int result = lib.bpf_map__set_initial_value(find_map(program, ".rodata.settings"),
                                                &program->settings, sizeof program->settings);
    if (result == 0)
        result = lib.bpf_object__load(program->object);
    if (result == 0)
        result = lib.bpf_prog_test_run_opts(
            lib.bpf_program__fd(program_part(program, LOADED_EVERYWHERE)),
            &(struct bpf_test_run_opts){sizeof(struct bpf_test_run_opts)});
    if (result < 0)
        return fail(tracer, "the kernel refused the BPF program", -result);

    void *state = mmap(NULL, sizeof *program->state, PROT_READ | PROT_WRITE, MAP_SHARED,
                       program_map(program, "state"), 0);
    if (state == MAP_FAILED)
        return fail(tracer, "cannot map the BPF program's state", errno);
    program->state = state;
    program_follow_cgroups(tracer, quarry);
    return choose_processes(tracer, &quarry->filter.pids);
}

bool program_attach(struct tracer *tracer, const char *const *parts)
{
    for (; *parts; parts++) {
        struct bpf_link *link = lib.bpf_program__attach(program_part(tracer->program, *parts));
        if (!link)
            return fail(tracer, "the kernel refused to attach the BPF program", errno);
        vector_push(&tracer->program->links, link);
    }
    return true;
}

void program_free(struct program *program)
{
    if (!program)
        return;
    while (program->links.count)
        lib.bpf_link__destroy(program->links.items[--program->links.count]);
    if (program->state)
        munmap((void *)program->state, sizeof *program->state);
    lib.bpf_object__close(program->object);
    vector_free(&program->links);
    vector_free(&program->cgroups);
    free(program);
}

bool program_turn(struct program *program)
{
    program->state->side = !program->state->side;
    return program_map(program, "even_tallies") >= 0;
}

uint64_t program_take_lost(struct program *program)
{
    uint64_t lost = program->state->lost, before = program->lost;
    /* The kernel skips a program that would interrupt itself, and counts that. */
    for (struct bpf_program *part = NULL;
         (part = lib.bpf_object__next_program(program->object, part));) {
        struct bpf_prog_info info;
        memset(&info, 0, sizeof info);
        int fd = lib.bpf_program__fd(part);
        if (fd >= 0 && lib.bpf_obj_get_info_by_fd(fd, &info, &(uint32_t){sizeof info}) == 0)
            lost += info.recursion_misses;
    }
    program->lost = lost;
    return rise(before, lost);
}
