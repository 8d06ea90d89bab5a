/* Sends a signal to the targets. */
#include <signal.h>

#include "ui/input/handlers.h"
#include "ui/input/targets.h"

#define SIGNAL(name, meaning) \
    {                         \
        name, #name, meaning  \
    }

/* The usual signals come first. */
static const struct {
    int number;
    const char *name, *meaning;
} signals[] = {
    SIGNAL(SIGTERM, "ask it to end"),
    SIGNAL(SIGKILL, "end it at once, with no clean-up"),
    SIGNAL(SIGINT, "interrupt, like Ctrl-C"),
    SIGNAL(SIGHUP, "hang up; many daemons reload"),
    SIGNAL(SIGSTOP, "freeze it"),
    SIGNAL(SIGCONT, "resume it after SIGSTOP"),
    SIGNAL(SIGQUIT, "end with a core dump; a JVM prints its stacks"),
    SIGNAL(SIGABRT, "abort with a core dump"),
    SIGNAL(SIGUSR1, "each program defines its meaning"),
    SIGNAL(SIGUSR2, "each program defines its meaning"),
    SIGNAL(SIGILL, "illegal instruction"),
    SIGNAL(SIGTRAP, "breakpoint"),
    SIGNAL(SIGBUS, "bus error"),
    SIGNAL(SIGFPE, "arithmetic error"),
    SIGNAL(SIGSEGV, "invalid memory access"),
    SIGNAL(SIGPIPE, "broken pipe"),
    SIGNAL(SIGALRM, "a timer has run out"),
    SIGNAL(SIGSTKFLT, "stack fault"),
    SIGNAL(SIGCHLD, "a child has ended"),
    SIGNAL(SIGTSTP, "stop, like Ctrl-Z"),
    SIGNAL(SIGTTIN, "stop for reading from the terminal"),
    SIGNAL(SIGTTOU, "stop for writing to the terminal"),
    SIGNAL(SIGURG, "urgent data on a socket"),
    SIGNAL(SIGXCPU, "the limit of CPU time is reached"),
    SIGNAL(SIGXFSZ, "the limit of file size is reached"),
    SIGNAL(SIGVTALRM, "a timer of CPU time has run out"),
    SIGNAL(SIGPROF, "the profiling timer has run out"),
    SIGNAL(SIGWINCH, "the window has a new size"),
    SIGNAL(SIGIO, "I/O is possible"),
    SIGNAL(SIGPWR, "power failure"),
    SIGNAL(SIGSYS, "bad system call"),
};

static void confirm_signal(struct ui *ui, int number, const char *name)
{
    char words[64];
    ui->targets.change = (struct process_change){CHANGE_SIGNAL, number};
    FORMAT(ui->targets.signal_name, "%s", name);
    confirm_change(ui, FORMAT(words, "Send %s to", name), "", NULL);
}

static void choose_signal(void *owner, struct menu_item *item)
{
    confirm_signal(owner, (int)item->number, item->value);
}

static void add_signal(struct ui *ui, int number, const char *name, const char *meaning)
{
    char label[32];
    struct menu_item *item =
        menu_add(&ui->dialog, FORMAT(label, "%2d %s", number, name), meaning, choose_signal);
    item->number = number;
    item->value = xstrdup(name);
}

void act_signal(struct ui *ui, struct command command)
{
    char name[24];
    if (!pick_targets(ui))
        return;
    dialog_open(&ui->dialog, DIALOG_MENU, "Signal %s", ui->targets.name);
    array_each(signal, signals)
        add_signal(ui, signal->number, signal->name, signal->meaning);
    add_signal(ui, SIGRTMIN, "SIGRTMIN", "a real-time signal");
    for (int number = SIGRTMIN + 1; number <= SIGRTMAX; number++)
        add_signal(ui, number, FORMAT(name, "SIGRTMIN+%d", number - SIGRTMIN),
                   "a real-time signal");
}

void act_terminate(struct ui *ui, struct command command)
{
    if (pick_targets(ui))
        confirm_signal(ui, SIGTERM, "SIGTERM");
}
