#include "backends/process/environment.h"

#include <fcntl.h>
#include <limits.h>

#include "backends/common/procfs.h"
#include "util/parse.h"

#define MAX_ANCESTORS 64

static int fetch_environment(const char *path, struct buffer *environment)
{
    return file_read_all(AT_FDCWD, path, environment, ENVIRONMENT_LIMIT);
}

bool is_outside_test(const struct sysroot *root, int pid)
{
    const char *setting = root->live ? getenv("HWTOP_TEST_PID") : NULL;
    int64_t test_pid;
    if (!setting || !parse_integer(setting, 1, INT32_MAX, &test_pid))
        return false;
    char text[TASK_TEXT_SIZE];
    struct task_stat stat;
    for (int step = 0; pid != test_pid; step++, pid = stat.ppid)
        if (step == MAX_ANCESTORS ||
            read_process_file(&(struct task_files){root->proc, pid}, FILE_STAT, text) <= 0 ||
            !parse_stat(text, &stat))
            return true;
    return false;
}

void environment_read(const struct sample_context *ctx, int pid, timed_call_done_fn *done,
                      void *context)
{
    char path[PATH_MAX];
    if (is_outside_test(ctx->root, pid)) {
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
    if (result == CALL_TIMED_OUT)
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
