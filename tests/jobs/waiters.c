/*
 * Threads that block for ever in known functions. Each thread has the name of its function, and
 * `outer` calls each of them. The tests build this with and without frame pointers.
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <alloca.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define KEPT __attribute__((noinline)) static

static pthread_mutex_t held = PTHREAD_MUTEX_INITIALIZER, unused = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t never = PTHREAD_COND_INITIALIZER;
static pthread_t main_thread;
static sem_t empty;
static int word;
static volatile size_t room = 200, returns; /* counting returns prevents tail calls */

KEPT void on_mutex(void)
{
    returns += (size_t)pthread_mutex_lock(&held);
}

KEPT void on_condition(void)
{
    pthread_mutex_lock(&unused);
    while (room)
        pthread_cond_wait(&never, &unused);
}

KEPT void on_semaphore(void)
{
    returns += (size_t)sem_wait(&empty);
}

KEPT void on_join(void)
{
    returns += (size_t)pthread_join(main_thread, NULL);
}

/* syscall() saves no register, and the seventh argument is pushed on the stack. */
KEPT void on_futex(void)
{
    volatile char locals[100];
    locals[0] = 0;
    returns += (size_t)(syscall(SYS_futex, &word, 0, 0, NULL, NULL, 0) + locals[0]);
}

KEPT void with_alloca(void)
{
    volatile char *locals = alloca(room);
    locals[0] = 0;
    returns += (size_t)(syscall(SYS_futex, &word, 0, 0, NULL, NULL, 0) + locals[0]);
}

/* This leaves return addresses in the part of the stack that the next call's variables get. */
KEPT void leave_traces(int depth) // NOLINT(misc-no-recursion)
{
    if (depth)
        leave_traces(depth - 1);
    returns++;
}

KEPT void large_frame(void)
{
    volatile char locals[100000];
    locals[0] = 0;
    on_semaphore();
    returns += (size_t)locals[0];
}

struct waiter {
    const char *name;
    void (*wait)(void);
};

KEPT void *outer(void *argument)
{
    const struct waiter *waiter = argument;
    pthread_setname_np(pthread_self(), waiter->name);
    leave_traces(40);
    waiter->wait();
    returns++;
    return NULL;
}

KEPT void spin(void)
{
    while (room)
        returns++;
}

/* The argument "spin" keeps the main thread busy, and "leave" ends it. */
int main(int argc, char **argv)
{
#define WAITER(function)    \
    {                       \
#function, function \
    }
    static struct waiter waiters[] = {
        WAITER(on_mutex), WAITER(on_condition), WAITER(on_semaphore), WAITER(on_join),
        WAITER(on_futex), WAITER(with_alloca),  WAITER(large_frame)};
    pthread_t thread;
    main_thread = pthread_self();
    pthread_mutex_lock(&held);
    sem_init(&empty, 0, 0);
    for (size_t i = 0; i < sizeof waiters / sizeof *waiters; i++)
        pthread_create(&thread, NULL, outer, &waiters[i]);
    if (argc > 1 && strcmp(argv[1], "spin") == 0)
        spin();
    if (argc > 1 && strcmp(argv[1], "leave") == 0)
        pthread_exit(NULL);
    return getchar() != EOF;
}
