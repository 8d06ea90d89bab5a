#include "backends/trace/threads/task_state.h"

#include <errno.h>

#include "query/flame.h"
#include "util/parse.h"

#define MAX_KERNEL_FRAMES 64 /* the kernel's own limit for this file */

static ssize_t read_task_file(int process, int tid, const char *name, char *out, size_t size)
{
    char path[48];
    return file_read_small(process, FORMAT(path, "task/%d/%s", tid, name), out, size);
}

/* The file is read whole, because a long list of groups comes before the counts of switches. */
bool task_read_status(int process, int tid, struct task_status *status)
{
    char path[48];
    struct buffer text = {0};
    uint64_t voluntary = 0, forced = 0, inner = (uint64_t)tid;
    file_read_all(process, FORMAT(path, "task/%d/status", tid), &text, FILE_SIZE_LIMIT);
    const char *name = after_key(text.bytes, "Name:\t"), *state = after_key(text.bytes, "State:\t");
    bool exists = name && state;
    if (exists) {
        for (const char *ids = after_key(state, "NSpid:"); ids && scan_u64(&ids, &inner);)
            continue;
        keyed_u64(state, "voluntary_ctxt_switches:", &voluntary);
        keyed_u64(state, "nonvoluntary_ctxt_switches:", &forced);
        *status = (struct task_status){
            .state = *state, .inner_tid = (int)inner, .switches = voluntary + forced};
        FORMAT(status->name, "%.*s", (int)strcspn(name, "\n"), name);
    }
    buffer_free(&text);
    return exists;
}

/* "running", "-1 SP PC", or "NUMBER" with six arguments and "SP PC" */
int task_read_call(int process, int tid, struct blocked_call *call)
{
    char text[256], *at;
    ssize_t length = read_task_file(process, tid, "syscall", text, sizeof text);
    if (length <= 0)
        return length ? (int)length : -ENODATA;
    if (starts_with(text, "running"))
        return -EBUSY;
    *call = (struct blocked_call){strtoll(text, &at, 10)};
    for (size_t i = 0; call->number >= 0 && i < COUNT_OF(call->arguments); i++)
        call->arguments[i] = strtoull(at, &at, 16);
    call->stack_pointer = strtoull(at, &at, 16);
    call->program_counter = strtoull(at, &at, 16);
    return 0;
}

void task_read_wait_channel(int process, int tid, char *name, size_t size)
{
    if (read_task_file(process, tid, "wchan", name, size) <= 0 || equals(name, "0"))
        *name = '\0';
}

/* Each line is "[<0>] function+0x1a/0x40 [module]", the innermost first. */
int task_read_kernel_stack(int process, int tid, struct buffer *out)
{
    char text[8192];
    const char *names[MAX_KERNEL_FRAMES];
    size_t count = 0;
    buffer_clear(out);
    ssize_t length = read_task_file(process, tid, "stack", text, sizeof text);
    for (const char *line = length > 0 ? text : NULL; line && count < COUNT_OF(names);
         line = next_line(line)) {
        const char *space = line + strcspn(line, " \n");
        if (*space == ' ' && !starts_with(space, " 0x"))
            names[count++] = space + 1;
    }
    while (count--)
        buffer_printf(out, "%s%.*s" KERNEL_MARK, out->length ? ";" : "",
                      (int)strcspn(names[count], "+ \n"), names[count]);
    return length < 0 ? (int)length : 0;
}
