#include "backends/trace/prerequisites.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <linux/version.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "backends/trace/libraries.h"
#include "backends/trace/stacks/symbols.h"
#include "util/parse.h"

#define FIRST_USER_NAMESPACE 0xeffffffd /* its inode, on every kernel */

static const char *because(const char *cause, const char *remedy, const char **fix)
{
    *fix = remedy;
    return cause;
}

static const char *machine_obstacle(const struct sysroot *root, const char **fix)
{
    if (!root->real_procfs || !root->own_pids)
        return because("the /proc being read is not that of hwtop's own pid namespace",
                       "run it without --sysroot, or in the host's pid namespace", fix);
    return NULL;
}

/* Loads a program that only asks for a helper of Linux 5.15, and drops it. Returns 0 or errno. */
static int try_loading(void)
{
    const struct bpf_insn instructions[] = {
        {BPF_JMP | BPF_CALL, .imm = BPF_FUNC_get_attach_cookie},
        {BPF_JMP | BPF_EXIT},
    };
    union bpf_attr load;
    memset(&load, 0, sizeof load);
    load.prog_type = BPF_PROG_TYPE_TRACEPOINT;
    load.insn_cnt = COUNT_OF(instructions);
    load.insns = (uintptr_t)instructions;
    load.license = (uintptr_t) "GPL";
    int fd = (int)syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof load), error = fd < 0 ? errno : 0;
    file_close(&fd);
    return error;
}

static const char *permission_obstacle(const struct sysroot *root, const char **fix)
{
    struct stat users;
    if (fstatat(root->proc, "self/ns/user", &users, 0) == 0 && users.st_ino != FIRST_USER_NAMESPACE)
        return because("BPF is not allowed inside a user namespace", "run hwtop on the host", fix);
    if (geteuid() == 0)
        return because(
            "the kernel denies even this root the use of BPF",
            "in a container, add CAP_BPF and CAP_PERFMON; else look at lockdown and seccomp", fix);
    return because("tracing with BPF needs root",
                   "use sudo, or give hwtop CAP_BPF and CAP_PERFMON; profile works without", fix);
}

const char *tracing_obstacle(const struct sysroot *root, const char **fix)
{
    const char *cause = machine_obstacle(root, fix);
    if (cause)
        return cause;
    int error = try_loading();
    if (error == EPERM || error == EACCES)
        return permission_obstacle(root, fix);
    if (error)
        return because("this kernel cannot run hwtop's BPF programs",
                       "use Linux 5.15 or later, built with CONFIG_BPF_EVENTS", fix);
    if (access(KERNEL_TYPES, R_OK) < 0)
        return because("the kernel has no BTF: " KERNEL_TYPES " is missing",
                       "mount /sys, or use a kernel built with CONFIG_DEBUG_INFO_BTF", fix);
    if (!load_libbpf())
        return because("libbpf.so.1 cannot be loaded", "install libbpf 1.0 or later (libbpf1)",
                       fix);
    return NULL;
}

static const char *sampling_obstacle(const struct sysroot *root, const char **fix)
{
    struct perf_event_attr clock = {PERF_TYPE_SOFTWARE, sizeof clock, PERF_COUNT_SW_CPU_CLOCK,
                                    .disabled = true, .exclude_kernel = true};
    int fd = (int)syscall(SYS_perf_event_open, &clock, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
    if (fd < 0 && (errno == EACCES || errno == EPERM))
        return because("perf_event_open is not allowed",
                       geteuid() ? SAMPLING_FIX
                                 : "in a container, add CAP_PERFMON, and set "
                                   "kernel.perf_event_paranoid to 2 or less",
                       fix);
    if (fd < 0)
        return because("this kernel cannot sample", "use one built with CONFIG_PERF_EVENTS", fix);
    file_close(&fd);
    return machine_obstacle(root, fix);
}

/* Of a release such as "6.12.43+deb13-amd64". A number that is missing counts as 0. */
static uint64_t version_of(const char *release)
{
    uint64_t numbers[3] = {0};
    array_each(number, numbers)
        if (!scan_u64(&release, number) || !scan_literal(&release, "."))
            break;
    return KERNEL_VERSION(numbers[0], numbers[1], numbers[2]);
}

/* The symbol is looked for because a distribution can add the call to an older kernel. */
static bool has_uretprobe_call(uint64_t version)
{
#if defined(__x86_64__)
    struct symbols symbols = {0};
    if (version >= KERNEL_VERSION(6, 11, 0))
        return true;
    symbols_read_kernel(&symbols);
    bool has_call = symbols_named(&symbols, "__x64_sys_uretprobe");
    symbols_free(&symbols);
    return has_call;
#else
    return false;
#endif
}

/*
 * Since Linux 6.11 on x86-64, a return probe makes the traced process call uretprobe (335). If a
 * seccomp filter refuses that call, the process crashes. The fix for CVE-2025-21834 lets the call
 * bypass seccomp: it is in 6.12.14, 6.13.3 and 6.14-rc2, and in no 6.11. A release that hides its
 * patch level, such as 6.12.0-55.el10, counts as not fixed.
 */
static const char *return_probe_obstacle(const struct sysroot *root, const char **fix)
{
    char release[128];
    uint64_t version = file_read_line(root->proc, "sys/kernel/osrelease", release, sizeof release)
                           ? version_of(release)
                           : 0;
    bool is_early_6_14 = version == KERNEL_VERSION(6, 14, 0) && strstr(release, "rc1");
    bool is_fixed = (version >= KERNEL_VERSION(6, 12, 14) && version < KERNEL_VERSION(6, 13, 0)) ||
                    (version >= KERNEL_VERSION(6, 13, 3) && !is_early_6_14);
    if (is_fixed || !has_uretprobe_call(version))
        return NULL;
    return because("on this kernel, a return probe can kill a process that has a seccomp filter, "
                   "as in most containers (CVE-2025-21834)",
                   "trace latency:futex instead, or use Linux 6.12.14, 6.13.3 or later", fix);
}

bool kind_is_possible(const struct sysroot *root, enum trace_kind kind, struct buffer *problem)
{
    const char *fix = "";
    const char *cause = (kind == TRACE_PROFILE ? sampling_obstacle : tracing_obstacle)(root, &fix);
    bool reads_elf = kind == TRACE_PROFILE || kind == TRACE_OFFCPU || kind == TRACE_PTHREAD;
    if (!cause && reads_elf && !load_libdw())
        cause = because("libdw.so.1 cannot be loaded", "install elfutils' libdw (libdw1)", &fix);
    if (!cause && kind == TRACE_PTHREAD)
        cause = return_probe_obstacle(root, &fix);
    if (cause)
        buffer_printf(problem, "%s; %s", cause, fix);
    return !cause;
}
