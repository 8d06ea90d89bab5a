#include "backends/trace/syscall_names.h"

#include "backends/trace/bpf/shared.h"
#include "backends/trace/prerequisites.h"
#include "backends/trace/stacks/symbols.h"
#include "util/parse.h"
#include "util/suggest.h"

#define NUMBER_PREFIX "syscall_"
#define FIRST_RECENT_CALL 424
#define CALL_LIMIT 1024

/* Older headers lack these calls. Their numbers are the same on all architectures. */
static const char *const recent_calls[] = {
    "pidfd_send_signal",
    "io_uring_setup",
    "io_uring_enter",
    "io_uring_register",
    "open_tree",
    "move_mount",
    "fsopen",
    "fsconfig",
    "fsmount",
    "fspick",
    "pidfd_open",
    "clone3",
    "close_range",
    "openat2",
    "pidfd_getfd",
    "faccessat2",
    "process_madvise",
    "epoll_pwait2",
    "mount_setattr",
    "quotactl_fd",
    "landlock_create_ruleset",
    "landlock_add_rule",
    "landlock_restrict_self",
    "memfd_secret",
    "process_mrelease",
    "futex_waitv",
    "set_mempolicy_home_node",
    "cachestat",
    "fchmodat2",
    "map_shadow_stack",
    "futex_wake",
    "futex_wait",
    "futex_requeue",
    "statmount",
    "listmount",
    "lsm_get_self_attr",
    "lsm_set_self_attr",
    "lsm_list_modules",
    "mseal",
    "setxattrat",
    "getxattrat",
    "listxattrat",
    "removexattrat",
    "open_tree_attr",
    "file_getattr",
    "file_setattr",
};

static const char *known_name(uint32_t number)
{
    for (const struct syscall_name *call = built_in_syscalls; call->name; call++)
        if (call->number == number)
            return call->name;
    return number - FIRST_RECENT_CALL < COUNT_OF(recent_calls)
               ? recent_calls[number - FIRST_RECENT_CALL]
               : NULL;
}

const char *syscall_name(char out[NUMBER_SIZE], uint32_t number)
{
    const char *name = known_name(number);
    if (name)
        return name;
    return number != NO_SUCH_CALL && number & COMPAT_CALL
               ? format_into(out, NUMBER_SIZE, "syscall32_%u", number & ~COMPAT_CALL)
               : format_into(out, NUMBER_SIZE, NUMBER_PREFIX "%d", (int)number);
}

const char *syscall_error_name(int error)
{
    const struct syscall_name *entry = built_in_errors;
    while (entry->name && entry->number != (uint32_t)error)
        entry++;
    return entry->name;
}

uint32_t syscall_number(const char *name)
{
    int64_t numbered;
    if (starts_with(name, NUMBER_PREFIX) &&
        parse_integer(name + strlen(NUMBER_PREFIX), 0, CALL_LIMIT, &numbered))
        return (uint32_t)numbered;
    for (uint32_t number = 0; number < CALL_LIMIT; number++)
        if (known_name(number) && equals(known_name(number), name))
            return number;
    return NO_SUCH_CALL;
}

void visit_syscalls(subject_visitor *visit, void *context)
{
    for (uint32_t number = 0; number < CALL_LIMIT; number++)
        if (known_name(number))
            visit(context, known_name(number));
}

static void offer_suggestion(void *suggestion, const char *name)
{
    suggestion_offer(suggestion, name);
}

static bool function_exists(const char *name, struct buffer *problem)
{
    struct symbols symbols = {0};
    struct suggestion suggestion = {.typed = name};
    char hint[256];
    symbols_read_kernel(&symbols);
    bool exists = !symbols.all.count || symbols_named(&symbols, name);
    vector_each(symbol, &symbols.all) {
        const char *other = symbol_name(&symbols, symbol);
        /*
         * Only names of a similar length are offered: among so many symbols, some short one is
         * always a part of the typed name.
         */
        if (!exists && strlen(other) + 2 >= strlen(name) && strlen(other) <= strlen(name) + 2)
            suggestion_offer(&suggestion, other);
    }
    if (!exists)
        buffer_printf(problem, "the kernel has no function '%s'%s", name,
                      suggestion_hint(&suggestion, hint, sizeof hint));
    symbols_free(&symbols);
    return exists;
}

bool trace_subject_exists(const struct trace *trace, struct buffer *problem)
{
    struct suggestion suggestion = {.typed = trace->subject};
    char hint[128];
    if (trace->kind == TRACE_FUNCTION)
        return function_exists(trace->subject, problem);
    if (!*trace->subject || syscall_number(trace->subject) != NO_SUCH_CALL)
        return true;
    visit_syscalls(offer_suggestion, &suggestion);
    buffer_printf(problem, "there is no system call '%s'%s", trace->subject,
                  suggestion_hint(&suggestion, hint, sizeof hint));
    return false;
}
