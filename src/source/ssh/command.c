#include "source/ssh/command.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "job/job.h"
#include "util/file.h"
#include "util/find_program.h"
#include "util/path.h"

/*
 * These follow the user's own options, and ssh keeps the first value of each. With them ssh asks no
 * question, opens no port, leaves the bytes as they are, and carries no other session of the user.
 */
static const char *const ssh_options[] = {"-T", "-oBatchMode=yes", "-oClearAllForwardings=yes",
                                          "-oControlMaster=no", "--"};

/* A release that knows no --requests stops at it, rather than record to a file called "-". */
static const char *const stream_options[] = {"--record", "-", "--requests"};

/* False if a quote is not closed. */
static bool split_words(const char *text, string_vector *words)
{
    char quote = '\0';
    for (const char *at = text; *(at += strspn(at, " \t"));) {
        struct buffer word = {0};
        buffer_clear(&word);
        for (; *at && (quote || !strchr(" \t", *at)); at++) {
            if (*at == quote)
                quote = '\0';
            else if (!quote && strchr("'\"", *at))
                quote = *at;
            else
                buffer_add_char(&word, *at);
        }
        vector_push(words, word.bytes);
    }
    return !quote;
}

static bool can_run(const char *program)
{
    return strchr(program, '/') ? access(program, X_OK) == 0
                                : find_program(program, NULL, &(struct path){""});
}

bool ssh_command_init(struct ssh_command *command, const char *ssh, const char *remote,
                      const string_vector *options, struct buffer *problem)
{
    string_vector *before = &command->before_host, *after = &command->after_host;
    command->typed = xstrdup(ssh);
    if (!split_words(ssh, before) || !before->count) {
        buffer_printf(problem, "the ssh command '%s' %s", ssh,
                      before->count ? "has a quote that is not closed" : "is empty");
        return false;
    }
    if (!can_run(before->items[0])) {
        buffer_printf(problem, "cannot run '%s'; install it, or name another command with --ssh",
                      before->items[0]);
        return false;
    }
    if (equals(path_leaf(before->items[0]), "ssh"))
        array_each(option, ssh_options)
            vector_push(before, xstrdup(*option));
    /* A jump host's ssh gets none of those options, and would open a window for each attempt. */
    setenv("SSH_ASKPASS_REQUIRE", "never", false);

    /* ssh joins the words again. A command such as `docker exec -i` needs them apart. */
    char *copy = xstrdup(remote), *rest = copy;
    for (const char *word; (word = strsep(&rest, " "));)
        vector_push(after, xstrdup(word));
    free(copy);
    array_each(option, stream_options)
        vector_push(after, xstrdup(*option));
    vector_each(option, options)
        vector_push(after, quote_command((char *[]){*option, NULL}));
    return true;
}

void ssh_command_free(struct ssh_command *command)
{
    strings_free(&command->before_host);
    strings_free(&command->after_host);
    free(command->typed);
}

/* In a session of its own, ssh cannot open the terminal, so no prompt can reach the screen. */
static _Noreturn void exec_ssh(const struct ssh_command *command, char **argv, int pipes[3][2])
{
    setsid();
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    dup2(pipes[0][0], STDIN_FILENO);
    dup2(pipes[1][1], STDOUT_FILENO);
    dup2(pipes[2][1], STDERR_FILENO);
    restore_process_state(command->saved_state);
    execvp(argv[0], argv);
    _exit(255);
}

int ssh_process_start(struct ssh_process *process, const struct ssh_command *command,
                      const char *host)
{
    VECTOR(char *) argv = {0};
    vector_copy(&argv, &command->before_host);
    vector_push(&argv, (char *)host);
    vector_each(word, &command->after_host)
        vector_push(&argv, *word);
    vector_push(&argv, NULL);

    int pipes[3][2] = {{-1, -1}, {-1, -1}, {-1, -1}};
    bool has_pipes = true;
    for (int i = 0; i < 3 && has_pipes; i++)
        has_pipes = pipe2(pipes[i], O_CLOEXEC) == 0 &&
                    fcntl(pipes[i][i == STDIN_FILENO], F_SETFL, O_NONBLOCK) == 0;
    pid_t pid = has_pipes ? fork() : -1;
    if (pid == 0)
        exec_ssh(command, argv.items, pipes);
    int result = pid < 0 ? -errno : 0;
    for (int i = 0; i < 3; i++) {
        file_close(&pipes[i][i != STDIN_FILENO]);
        if (result < 0)
            file_close(&pipes[i][i == STDIN_FILENO]);
    }
    *process = (struct ssh_process){MAX(pid, 0), pipes[0][1], pipes[1][0], pipes[2][0]};
    vector_free(&argv);
    return result;
}

bool ssh_process_reap(struct ssh_process *process)
{
    if (process->pid && waitpid(process->pid, &process->status, WNOHANG) != 0)
        process->pid = 0;
    return !process->pid;
}

void ssh_process_signal(const struct ssh_process *process, int signal)
{
    /* Just after the fork, the process has no group of its own yet. */
    if (process->pid && kill(-process->pid, signal) < 0)
        kill(process->pid, signal);
}
