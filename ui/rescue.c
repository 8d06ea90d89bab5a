#include "ui/rescue.h"

#include <signal.h>
#include <termios.h>
#include <unistd.h>

#include "util/base.h"

/* Every signal that ends a process and that the event loop does not take. */
static const int fatal_signals[] = {SIGSEGV, SIGBUS,  SIGILL,  SIGFPE,  SIGABRT, SIGTRAP, SIGSYS,
                                    SIGXCPU, SIGXFSZ, SIGALRM, SIGUSR1, SIGUSR2, SIGPWR};

static struct sigaction earlier_actions[COUNT_OF(fatal_signals)];
static struct termios modes;
static char sequence[256];
static char spare_stack[65536]; /* for when the fault is an overflow of the real one */

void rescue_remember_modes(void)
{
    tcgetattr(STDOUT_FILENO, &modes);
}

void rescue_disarm(void)
{
    for (size_t i = 0; i < COUNT_OF(fatal_signals); i++)
        sigaction(fatal_signals[i], &earlier_actions[i], NULL);
}

static void rescue(int number)
{
    tcsetattr(STDOUT_FILENO, TCSANOW, &modes);
    ssize_t written = write(STDOUT_FILENO, sequence, strlen(sequence));
    (void)written; /* there is nobody left to tell */
    rescue_disarm();
    raise(number);
}

void rescue_arm(const char *const *sequences)
{
    for (size_t length = 0; *sequences; sequences++) {
        /* "$<2>" asks terminfo for a delay, and is not meant for the terminal. */
        const char *delay = strstr(*sequences, "$<");
        int wanted = (int)(delay ? (size_t)(delay - *sequences) : strlen(*sequences));
        length += strlen(
            format_into(sequence + length, sizeof sequence - length, "%.*s", wanted, *sequences));
    }
    stack_t current;
    if (sigaltstack(NULL, &current) == 0 && current.ss_flags & SS_DISABLE)
        sigaltstack(&(stack_t){.ss_sp = spare_stack, .ss_size = sizeof spare_stack}, NULL);

    struct sigaction action = {.sa_handler = rescue, .sa_flags = SA_ONSTACK};
    for (size_t i = 0; i < COUNT_OF(fatal_signals); i++)
        if (sigaction(fatal_signals[i], NULL, &earlier_actions[i]) == 0 &&
            earlier_actions[i].sa_handler != SIG_IGN)
            sigaction(fatal_signals[i], &action, NULL);
}
