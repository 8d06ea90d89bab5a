/* Runs other programs for the bundle, without a shell and with a time limit. */
#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "sink/bundle/bundle.h"

#define DEFAULT_TIMEOUT (60 * SECOND)
#define KILL_DELAY (500 * MILLISECOND) /* between SIGTERM and SIGKILL */

static _Noreturn void exec_subprocess(const char *const *argv, const char *directory, int output)
{
    sigset_t none;
    sigemptyset(&none);
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    signal(SIGPIPE, SIG_DFL);
    sigprocmask(SIG_SETMASK, &none, NULL);
    dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    dup2(output, STDOUT_FILENO);
    dup2(output, STDERR_FILENO);
    if (!directory || chdir(directory) == 0)
        execvp(argv[0], (char *const *)argv);
    _exit(errno == ENOENT ? 127 : 126);
}

pid_t subprocess_start(struct bundle *bundle, const char *const *argv, const char *directory,
                       const char *output)
{
    int fd = bundle_create_file(bundle, output);
    pid_t pid = fd < 0 ? -1 : fork();
    /* --doctor can quote a variable, such as LD_LIBRARY_PATH. */
    if (pid == 0 && bundle->options.is_redacted)
        clearenv();
    if (pid == 0)
        exec_subprocess(argv, directory, fd);
    if (pid > 0) {
        setpgid(pid, pid);
        vector_push(&bundle->subprocesses, pid);
    }
    file_close(&fd);
    return pid;
}

/*
 * The child stays a zombie, so that its process group's id cannot be reused. A signal to hwtop ends
 * a long wait.
 */
static bool has_ended(const struct bundle *bundle, pid_t child, int64_t timeout_ns, siginfo_t *how)
{
    int64_t deadline_ns = monotonic_ns() + timeout_ns;
    struct pollfd signals = {timeout_ns > KILL_DELAY ? bundle->context->signal_fd : -1, POLLIN, 0};
    do {
        *how = (siginfo_t){0};
        if (waitid(P_PID, (id_t)child, how, WEXITED | WNOHANG | WNOWAIT) < 0 || how->si_pid)
            return true;
    } while (monotonic_ns() < deadline_ns && poll(&signals, 1, 5) <= 0);
    return false;
}

static bool check_exit(struct bundle *bundle, const char *what, const siginfo_t *how)
{
    if (how->si_code != CLD_EXITED)
        manifest_note(bundle, "failed", what, "ended by signal %d", how->si_status);
    else if (how->si_status)
        manifest_note(bundle, "failed", what, "exit status %d", how->si_status);
    return how->si_code == CLD_EXITED && !how->si_status;
}

void subprocess_stop(struct bundle *bundle, pid_t child, const char *what)
{
    siginfo_t how;
    if (has_ended(bundle, child, 0, &how) && what)
        check_exit(bundle, what, &how);
    kill(-child, SIGTERM);
    has_ended(bundle, child, KILL_DELAY, &how);
    kill(-child, SIGKILL);
}

bool subprocess_run(struct bundle *bundle, const char *what, const char *const *argv,
                    const char *directory, const char *output)
{
    int64_t chosen_ns = bundle->options.timeout_ns, began_ns = monotonic_ns();
    bool is_ours = starts_with(argv[0], "/proc/");
    int64_t timeout_ns = chosen_ns && !is_ours ? chosen_ns : DEFAULT_TIMEOUT;
    char time[NUMBER_SIZE];
    siginfo_t how;
    pid_t child = subprocess_start(bundle, argv, directory, output);
    if (child > 0 && has_ended(bundle, child, timeout_ns, &how))
        return check_exit(bundle, what, &how);
    if (child < 0)
        manifest_note(bundle, "failed", what, "cannot start it: %s", strerror(errno));
    else if (monotonic_ns() - began_ns < timeout_ns)
        manifest_note(bundle, "stopped", what, "hwtop was interrupted");
    else
        manifest_note(bundle, "stopped", what, "it hung: timed out after %s",
                      format_duration(time, to_seconds(timeout_ns)));
    if (child > 0)
        subprocess_stop(bundle, child, NULL);
    return false;
}

void subprocess_kill_all(struct bundle *bundle)
{
    vector_each(child, &bundle->subprocesses) {
        kill(-*child, SIGKILL);
        waitpid(*child, NULL, WNOHANG);
    }
    vector_free(&bundle->subprocesses);
}
