/*
 * Two processes on one CPU pass a byte back and forth, which is nearly all context switches. For
 * each line on the standard input they do so for that many seconds, and print the switches a
 * second.
 */
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define TRIPS_BETWEEN_LOOKS 1000

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static double play(int out, int in, double seconds)
{
    double began = now(), trips = 0;
    for (char ball = 0; now() - began < seconds;)
        for (int i = 0; i < TRIPS_BETWEEN_LOOKS; i++)
            trips += write(out, &ball, 1) == 1 && read(in, &ball, 1) == 1;
    return 2 * trips / (now() - began);
}

int main(void)
{
    int there[2], back[2];
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    CPU_SET((size_t)sched_getcpu(), &cpus);
    if (sched_setaffinity(0, sizeof cpus, &cpus) < 0 || pipe(there) < 0 || pipe(back) < 0) {
        perror("pingpong");
        return 1;
    }
    pid_t partner = fork();
    if (partner <= 0) {
        close(there[1]);
        for (char ball; !partner && read(there[0], &ball, 1) == 1 && write(back[1], &ball, 1) == 1;)
            continue;
        return partner < 0;
    }
    setvbuf(stdout, NULL, _IOLBF, 0);
    printf("%d,%d\n", getpid(), partner);
    for (char line[32]; fgets(line, sizeof line, stdin);)
        printf("%.0f\n", play(there[1], back[0], strtod(line, NULL)));
    return 0;
}
