#include "backends/process/environment.h"

#include <fcntl.h>
#include <limits.h>

#include "util/file.h"

static int fetch_environment(const char *path, struct buffer *environment)
{
    return file_read_all(AT_FDCWD, path, environment, ENVIRONMENT_LIMIT);
}

void environment_read(const struct sample_context *ctx, int pid, timed_call_done_fn *done,
                      void *context)
{
    char path[PATH_MAX];
    timed_calls_add(ctx->timed_calls, fetch_environment,
                    FORMAT(path, "%s/proc/%d/environ", ctx->root->prefix, pid), done, context);
}

bool environment_is_overwritten(const struct buffer *environment)
{
    return environment->length && !strchr(environment->bytes, '=');
}
