#include "source/live.h"

#include "backends/process/control.h"
#include "backends/process/environment.h"
#include "source/sampler.h"

/* Too short for the user to notice. A slower read goes on, and a later call gets its answer. */
#define ENVIRONMENT_TIMEOUT (20 * MILLISECOND)

struct live {
    struct sample_source source;
    struct sysroot root;
    struct sampler *sampler;
    struct sample_context direct_reads; /* for the main thread, outside any sample */
};

static struct live *live_of(struct sample_source *source)
{
    return (struct live *)source;
}

static bool start_live(struct sample_source *source, const struct source_config *config,
                       struct buffer *problem)
{
    int result = sampler_start(live_of(source)->sampler, config);
    live_of(source)->direct_reads = (struct sample_context){
        source->root, timed_calls_new(ENVIRONMENT_TIMEOUT), config->collect};
    if (result == -EPERM && config->collect->real_time)
        buffer_printf(problem, "--real-time needs root, CAP_SYS_NICE or ulimit -r 1, and a cgroup "
                               "that has real-time budget");
    else if (result < 0)
        buffer_printf(problem, "cannot start sampling: %s", strerror(-result));
    source->ready_fd = sampler_fd(live_of(source)->sampler);
    return result == 0;
}

static struct snapshot *take_live(struct sample_source *source)
{
    return sampler_take(live_of(source)->sampler);
}

static bool close_live(struct sample_source *source)
{
    struct live *live = live_of(source);
    if (!sampler_close(live->sampler))
        return false;
    timed_calls_free(live->direct_reads.timed_calls);
    sysroot_close(&live->root);
    free(live);
    return true;
}

static void request_live(struct sample_source *source, const struct request *request)
{
    sampler_request(live_of(source)->sampler, request);
}

static void sample_now(struct sample_source *source)
{
    sampler_sample_now(live_of(source)->sampler);
}

static void set_callback(struct sample_source *source, struct sample_callback callback)
{
    sampler_set_callback(live_of(source)->sampler, callback);
}

static int change_process(struct sample_source *source, struct key process,
                          const struct process_change *change, struct scheduling *now)
{
    return process_change(source->root, process, change, now);
}

static bool read_environment(struct sample_source *source, struct key process,
                             struct buffer *environment, struct buffer *remark)
{
    return environment_read_now(&live_of(source)->direct_reads, process, environment, remark);
}

static const struct source_ops live_ops = {
    .start = start_live,
    .take = take_live,
    .close = close_live,
    .request = request_live,
    .sample_now = sample_now,
    .set_callback = set_callback,
    .change = change_process,
    .environment = read_environment,
};

struct sample_source *live_open(const struct schema *schema, const char *sysroot,
                                struct buffer *problem)
{
    struct live *live = xcalloc(1, sizeof *live);
    *live = (struct live){{&live_ops, schema, &live->root, .ready_fd = -1}, {.fd = -1, .proc = -1}};
    live->sampler = sampler_new(&live->root, schema);
    int result = sysroot_open(&live->root, sysroot);
    if (result == 0)
        return &live->source;
    buffer_printf(problem, "%scannot open %s/proc: %s", sysroot ? "--sysroot: " : "",
                  sysroot ? sysroot : "", strerror(-result));
    close_live(&live->source);
    return NULL;
}
