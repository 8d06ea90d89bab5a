/*
 * A crowd for monitors to watch: crowd PROCESSES ACTIVE THREADS ACTIVE_THREADS [CONNECTIONS]
 * ACTIVE of the processes, spread evenly, have ACTIVE_THREADS threads that do a little work a few
 * times a second; everything else sleeps. Each process holds both ends of CONNECTIONS loopback TCP
 * connections, and an active one sends a byte through one of them as its work. The program prints
 * the pids and "ready", and ends when its input closes.
 */
#include <netinet/in.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define NAP_MICROSECONDS 400000
#define STACK_BYTES 65536

static int client = -1, server = -1;

static void *live(void *active)
{
    for (char byte = 0;;) {
        if (!active)
            pause();
        usleep(NAP_MICROSECONDS);
        for (volatile int i = 0; i < 5000; i++)
            continue;
        if (client >= 0 && (write(client, &byte, 1) != 1 || read(server, &byte, 1) != 1))
            _exit(1);
    }
    return NULL;
}

static void connect_to_self(long count)
{
    struct sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(listener, (struct sockaddr *)&address, size) < 0 || listen(listener, 1) < 0 ||
        getsockname(listener, (struct sockaddr *)&address, &size) < 0)
        _exit(1);
    while (count--) {
        client = socket(AF_INET, SOCK_STREAM, 0);
        if (connect(client, (struct sockaddr *)&address, size) < 0 ||
            (server = accept(listener, NULL, NULL)) < 0)
            _exit(1);
    }
    close(listener);
}

static void become_member(long threads, long active_threads, long connections)
{
    static char yes;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (connections)
        connect_to_self(connections);
    for (long i = 1; i < threads; i++)
        if (pthread_create(&(pthread_t){0}, &attributes, live, i < active_threads ? &yes : NULL))
            _exit(1);
    live(active_threads ? &yes : NULL);
}

int main(int argc, char **argv)
{
    if (argc != 5 && argc != 6) {
        fputs("usage: crowd PROCESSES ACTIVE THREADS ACTIVE_THREADS [CONNECTIONS]\n", stderr);
        return 2;
    }
    long count = strtol(argv[1], NULL, 10), active = strtol(argv[2], NULL, 10), made = 0;
    pid_t *members = calloc((size_t)count, sizeof *members);
    for (; members && made < count; made++) {
        members[made] = fork();
        if (members[made] < 0)
            break;
        bool is_active = (made + 1) * active / count > made * active / count;
        if (members[made] == 0)
            become_member(strtol(argv[3], NULL, 10), is_active ? strtol(argv[4], NULL, 10) : 0,
                          argc == 6 ? strtol(argv[5], NULL, 10) : 0);
    }
    for (long i = 0; i < made; i++)
        printf("%d ", members[i]);
    puts(made == count ? "ready" : "cannot fork");
    fflush(stdout);
    while (made == count && getchar() != EOF)
        continue;

    for (long i = 0; i < made; i++)
        kill(members[i], SIGKILL);
    while (wait(NULL) > 0)
        continue;
    free(members);
    return made != count;
}
