#include "backends/process/environment.h"

#include <fcntl.h>
#include <limits.h>

#include "backends/common/process_memory.h"
#include "backends/common/procfs.h"

static int fetch_environment(const char *path, struct buffer *environment)
{
    return file_read_all(AT_FDCWD, path, environment, ENVIRONMENT_LIMIT);
}

void environment_read(const struct sample_context *ctx, int pid, timed_call_done_fn *done,
                      void *context)
{
    char path[PATH_MAX];
    if (!process_memory_is_allowed(NULL) || process_is_outside_test(ctx->root, pid)) {
        done(context, -ENODATA, &(struct buffer){0});
        return;
    }
    timed_calls_add(ctx->timed_calls, fetch_environment,
                    FORMAT(path, "%s/proc/%d/environ", ctx->root->prefix, pid), done, context);
}

struct answer {
    int result;
    struct buffer *environment;
};

static void keep_answer(void *context, int result, struct buffer *environment)
{
    struct answer *answer = context;
    answer->result = result;
    vector_swap(answer->environment, environment);
}

static void explain_result(int result, const struct buffer *environment, struct buffer *remark)
{
    struct reason reason;
    if (!process_memory_is_allowed(&reason))
        buffer_printf(remark, "Not shown: %s.", reason.sentence);
    else if (result == CALL_TIMED_OUT)
        buffer_add_string(remark, "Waiting: the process's memory is locked or swapped out.");
    else if (result == -EFBIG)
        buffer_printf(remark, "Only the first %zu MiB are shown.", ENVIRONMENT_LIMIT >> 20);
    else if (is_denial(result))
        buffer_printf(remark, "Not shown: %s.", process_denied_reason()->sentence);
    else if (result < 0 && result != -ESRCH)
        buffer_printf(remark, "Not shown: %s.", strerror(-result));
    else if (environment_is_overwritten(environment))
        buffer_add_string(remark, "The process has overwritten its environment with its title.");
    else if (!environment->length)
        buffer_add_string(remark, "The process has no environment.");
}

bool environment_read_now(const struct sample_context *ctx, struct key process,
                          struct buffer *environment, struct buffer *remark)
{
    struct answer answer = {CALL_TIMED_OUT, environment};
    environment_read(ctx, (int)process.id, keep_answer, &answer);
    timed_calls_finish(ctx->timed_calls);
    if (answer.result != CALL_TIMED_OUT && !environment->length) {
        struct task_files files = {ctx->root->proc, (int)process.id};
        int thread = find_living_thread(&files, &(struct task_stat){0});
        if (thread && thread != files.pid)
            environment_read(ctx, thread, keep_answer, &answer);
        timed_calls_finish(ctx->timed_calls);
    }
    /* A hung process may be in the middle of an exec, and then its stat file would hang too. */
    if (answer.result == CALL_TIMED_OUT ||
        process_is(ctx->root->proc, (int)process.id, process.generation)) {
        explain_result(answer.result, environment, remark);
    } else {
        buffer_clear(environment);
        buffer_add_string(remark, "The process has ended.");
    }
    return answer.result != CALL_TIMED_OUT;
}

bool environment_is_overwritten(const struct buffer *environment)
{
    return environment->length && !strchr(environment->bytes, '=');
}
