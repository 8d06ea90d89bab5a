#include "backends/trace/prerequisites.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/bpf.h>
#include <linux/perf_event.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "backends/backend.h"
#include "backends/common/capabilities.h"
#include "backends/common/perf.h"
#include "backends/common/process_memory.h"
#include "backends/trace/bpf_object.h"
#include "backends/trace/libraries.h"
#include "backends/trace/stacks/symbols.h"
#include "packaging/parts/left_out.h"
#include "util/old_linux.h"
#include "util/parse.h"

#define INITIAL_USER_NAMESPACE                                        \
    0xeffffffd /* its inode number, which is the same on every kernel \
                */
#define LOCKDOWN_FILE "/sys/kernel/security/lockdown"
#define GET_ATTACH_COOKIE 174 /* the number of a BPF helper of Linux 5.15 */
#define USER_SAMPLING_LEVEL 2 /* the highest perf_event_paranoid at which any user may sample */

/* Sets the reason, and is false. */
#define unmet(reason, ...) (reason_set(reason, __VA_ARGS__), false)

static bool is_in_user_namespace(const struct sysroot *root)
{
    struct stat status;
    return fstatat(root->proc, "self/ns/user", &status, 0) == 0 &&
           status.st_ino != INITIAL_USER_NAMESPACE;
}

/* The kernel reports pids as hwtop's namespace numbers them, so /proc must number them alike. */
static bool check_procfs(const struct sysroot *root, struct reason *reason)
{
    if (root->real_procfs && root->own_pids)
        return true;
    if (!root->live)
        return unmet(reason, REASON_SYSROOT,
                     "tracing needs the /proc of hwtop's own pid namespace; run hwtop without "
                     "--sysroot, or in the host's pid namespace");
    reason_set(reason, REASON_NAMESPACE,
               "/proc belongs to another pid namespace than hwtop; run hwtop in the host's pid "
               "namespace");
    reason_set_fix(reason, FIX_SHARE_THE_HOST);
    return false;
}

/* Loads and drops a program that only calls a helper of Linux 5.15. Returns 0 or -errno. */
static int try_loading(void)
{
    const struct bpf_insn instructions[] = {
        {BPF_JMP | BPF_CALL, .imm = GET_ATTACH_COOKIE},
        {BPF_JMP | BPF_EXIT},
    };
    union bpf_attr load;
    memset(&load, 0, sizeof load);
    load.prog_type = BPF_PROG_TYPE_TRACEPOINT;
    load.insn_cnt = COUNT_OF(instructions);
    load.insns = (uintptr_t)instructions;
    load.license = (uintptr_t) "GPL";
    int fd = (int)syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof load), result = fd < 0 ? -errno : 0;
    file_close(&fd);
    return result;
}

static void explain_bpf_denied(const struct sysroot *root, struct reason *reason)
{
    if (is_in_user_namespace(root)) {
        reason_set(reason, REASON_NAMESPACE,
                   "BPF is not allowed inside a user namespace; run hwtop on the host");
    } else if (has_capability(CAP_SYS_ADMIN) ||
               (has_capability(CAP_BPF) && has_capability(CAP_PERFMON))) {
        reason_set(
            reason, REASON_DENIED,
            "a security policy denies BPF, although hwtop has the capabilities for it; check "
            "seccomp, SELinux and AppArmor");
    } else if (geteuid() != 0) {
        reason_set_denied(reason, "tracing with BPF needs root; use sudo, or give hwtop CAP_BPF "
                                  "and CAP_PERFMON. The profile trace works without root");
    } else {
        reason_set(reason, REASON_DENIED,
                   "hwtop runs as root but lacks the capabilities for BPF; give its container or "
                   "service CAP_BPF and CAP_PERFMON");
        if (!sysroot_has_host_pids(root))
            reason_set_fix(reason, "docker run --cap-add=BPF --cap-add=PERFMON ...");
    }
}

static bool check_bpf_call(const struct sysroot *root, struct reason *reason)
{
    int result = try_loading();
    bool is_old = kernel_is_before(&root->kernel, LINUX(5, 15));
    /* On an old kernel, permission would not help. But RHEL 8 and 9 have much of newer BPF. */
    if ((result == -EPERM || result == -EACCES) && (!is_old || root->kernel.rhel >= 8))
        explain_bpf_denied(root, reason);
    else if (result < 0 && is_old)
        reason_set(reason, REASON_OLD_KERNEL,
                   "this kernel is too old for hwtop's BPF programs; use Linux 5.15 or later");
    else if (result < 0)
        reason_set(reason, REASON_UNSUPPORTED,
                   "this kernel cannot load BPF tracing programs (%s); use a kernel built with "
                   "CONFIG_BPF_EVENTS",
                   strerror(-result));
    return result == 0;
}

/* At this level the kernel loads BPF programs, but not those that read its memory. */
static bool check_lockdown(struct reason *reason)
{
    char levels[128];
    if (file_read_first_line(AT_FDCWD, LOCKDOWN_FILE, levels, sizeof levels) < 0 ||
        !strstr(levels, "[confidentiality]"))
        return true;
    return unmet(reason, REASON_DENIED,
                 "kernel lockdown is set to confidentiality, which forbids tracing with BPF; boot "
                 "with lockdown=integrity instead");
}

static bool check_btf(struct reason *reason)
{
    if (access(KERNEL_BTF, R_OK) == 0)
        return true;
    if (access("/sys/kernel", F_OK) == 0)
        return unmet(reason, REASON_UNSUPPORTED,
                     "the kernel has no BTF: " KERNEL_BTF
                     " is missing; use a kernel built with CONFIG_DEBUG_INFO_BTF");
    reason_set(reason, REASON_DISABLED, "the kernel's BTF is in /sys, which is not mounted");
    reason_set_fix(reason, "sudo mount -t sysfs sysfs /sys");
    return false;
}

static bool check_library(bool is_loaded, const char *file, const char *package,
                          struct reason *reason)
{
    if (is_loaded)
        return true;
    reason_set(reason, REASON_NOT_INSTALLED, "%s cannot be loaded; install the package %s", file,
               package);
    reason_set_fix(reason, "sudo apt-get install %s", package);
    return false;
}

bool bpf_is_possible(const struct sysroot *root, struct reason *reason)
{
    if (*WITHOUT_BPF)
        return unmet(reason, REASON_UNSUPPORTED, "%s", WITHOUT_BPF);
    return check_procfs(root, reason) && check_lockdown(reason) && check_bpf_call(root, reason) &&
           check_btf(reason) && check_library(load_libbpf(), "libbpf.so.1", "libbpf1", reason);
}

void explain_sampling_denied(const struct sysroot *root, struct reason *reason)
{
    char text[32];
    int64_t level;
    bool is_privileged = !is_in_user_namespace(root) &&
                         (has_capability(CAP_SYS_ADMIN) || has_capability(CAP_PERFMON));
    if (file_read_first_line(root->proc, "sys/kernel/perf_event_paranoid", text, sizeof text) ==
            0 &&
        parse_integer(text, USER_SAMPLING_LEVEL + 1, INT32_MAX, &level)) {
        reason_set(reason, REASON_DISABLED,
                   "kernel.perf_event_paranoid is %d, which forbids sampling without full root "
                   "privileges; set it to %d or less",
                   (int)level, USER_SAMPLING_LEVEL);
        reason_set_fix(reason, "sudo sysctl kernel.perf_event_paranoid=%d", USER_SAMPLING_LEVEL);
    } else if (!is_privileged && !sysroot_has_host_pids(root)) {
        const char *capability = perf_capability(root->proc);
        reason_set(reason, REASON_DENIED,
                   "the container does not allow perf_event_open; give it CAP_%s", capability);
        reason_set_fix(reason, "docker run --cap-add=%s ...", capability);
    } else {
        reason_set(reason, REASON_DENIED,
                   "a security policy denies perf_event_open; check seccomp, SELinux and AppArmor");
    }
}

static bool check_sampling(const struct sysroot *root, struct reason *reason)
{
    struct perf_event_attr clock = {
        PERF_TYPE_SOFTWARE,     sizeof clock,  PERF_COUNT_SW_CPU_CLOCK, .disabled = true,
        .exclude_kernel = true, .mmap2 = true, .comm_exec = true};
    int fd = perf_open(&clock, 0, -1, -1, 0), error = MIN(fd, 0);
    file_close(&fd);
    if (error == -EINVAL &&
        explain_old_kernel(&root->kernel, LINUX(3, 16), "sampling stacks", reason))
        return false;
    if (error == -EACCES || error == -EPERM)
        explain_sampling_denied(root, reason);
    else if (error)
        reason_set(reason, REASON_UNSUPPORTED,
                   "this kernel cannot sample stacks (%s); use a kernel built with "
                   "CONFIG_PERF_EVENTS",
                   strerror(-error));
    return !error;
}

bool profile_is_possible(const struct sysroot *root, struct reason *reason)
{
    return kind_is_possible(root, TRACE_PROFILE, reason);
}

/* A distribution can add the call to an older kernel, so the kernel's symbols are checked too. */
static bool has_uretprobe_call(uint64_t version)
{
#if defined(__x86_64__)
    struct symbols symbols = {0};
    if (version >= LINUX(6, 11))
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
static bool check_return_probes(const struct sysroot *root, struct reason *reason)
{
    uint64_t version = root->kernel.version;
    bool is_early_6_14 = version == LINUX(6, 14) && strstr(root->kernel.text, "rc1");
    bool is_fixed = (version >= LINUX(6, 12) + 14 && version < LINUX(6, 13)) ||
                    (version >= LINUX(6, 13) + 3 && !is_early_6_14);
    if (is_fixed || !has_uretprobe_call(version))
        return true;
    return unmet(reason, REASON_OLD_KERNEL,
                 "on this kernel, a return probe can kill a process that has a seccomp filter, "
                 "as in most containers (CVE-2025-21834); trace latency:futex instead, or use "
                 "Linux 6.12.14, 6.13.3 or later");
}

bool kind_is_allowed(enum trace_kind kind, struct reason *reason)
{
    bool reads_memory =
        kind == TRACE_PROFILE || kind == TRACE_OFFCPU || kind == TRACE_OPENS || kind == TRACE_EXECS;
    return !reads_memory || process_memory_is_allowed(reason);
}

bool kind_is_possible(const struct sysroot *root, enum trace_kind kind, struct reason *reason)
{
    if (!kind_is_allowed(kind, reason))
        return false;
    bool reads_elf = kind == TRACE_PROFILE || kind == TRACE_OFFCPU || kind == TRACE_PTHREAD;
    if (kind == TRACE_PROFILE ? !check_procfs(root, reason) || !check_sampling(root, reason)
                              : !bpf_is_possible(root, reason))
        return false;
    if (reads_elf && !check_library(load_libdw(), "libdw.so.1", "libdw1", reason))
        return false;
    return kind != TRACE_PTHREAD || check_return_probes(root, reason);
}
