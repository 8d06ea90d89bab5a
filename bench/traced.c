/*
 * Work with known answers, for tracing. It says "ready", and then for each line "VERB COUNT" on its
 * input does that and answers with the nanoseconds that it took.
 */
#include <fcntl.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define OWN_FRAME __attribute__((noinline))

static volatile uint64_t sink;

static int64_t now_ns(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

static OWN_FRAME void churn(long rounds)
{
    for (long i = 0; i < rounds; i++)
        sink += (uint64_t)i;
}

static OWN_FRAME void burn(long milliseconds)
{
    for (int64_t end = now_ns(CLOCK_THREAD_CPUTIME_ID) + milliseconds * 1000000;
         now_ns(CLOCK_THREAD_CPUTIME_ID) < end;)
        churn(100000);
}

static OWN_FRAME void seventy(long milliseconds)
{
    burn(milliseconds * 7 / 10);
    sink += 70;
}

static OWN_FRAME void thirty(long milliseconds)
{
    burn(milliseconds * 3 / 10);
    sink += 30;
}

static OWN_FRAME void split(long milliseconds)
{
    seventy(milliseconds);
    thirty(milliseconds);
    sink++;
}

/* Its frame is larger than the part of a stack that is copied. */
static OWN_FRAME void deep(long milliseconds)
{
    volatile char room[65536];
    room[0] = 1;
    burn(milliseconds);
    sink += (uint64_t)room[0];
}

static OWN_FRAME void nap(long milliseconds)
{
    nanosleep(&(struct timespec){milliseconds / 1000, milliseconds % 1000 * 1000000}, NULL);
    sink++;
}

/* These two sleep at the same depth of the stack, and differ only in a return address. */
static OWN_FRAME void long_nap(long milliseconds)
{
    nap(3 * milliseconds);
    sink += 3;
}

static OWN_FRAME void short_nap(long milliseconds)
{
    nap(milliseconds);
    sink += 1;
}

static void naps(long milliseconds)
{
    for (int i = 0; i < 2; i++) {
        long_nap(milliseconds);
        short_nap(milliseconds);
    }
}

/*
 * Spins, and first answers with the share of its time that went in pauses as short as an
 * interrupt's. Longer ones are other processes' turns, and do not count either way.
 */
static void pauses(long milliseconds)
{
    int64_t last_ns = now_ns(CLOCK_MONOTONIC), spun_ns = 0, paused_ns = 0;
    while (spun_ns < milliseconds * 1000000) {
        int64_t step_ns = now_ns(CLOCK_MONOTONIC) - last_ns;
        last_ns += step_ns;
        spun_ns += step_ns < 500000 ? step_ns : 0;
        paused_ns += step_ns > 1000 && step_ns < 500000 ? step_ns : 0;
    }
    printf("%f\n", (double)paused_ns / (double)spun_ns);
}

static void calls(long count)
{
    while (count--)
        syscall(SYS_getppid);
}

static void failures(long count)
{
    while (count--)
        syscall(SYS_fchdir, -1);
}

/* Each round has one read of 100 bytes, two of 1,000 and three of 5,000, and one that fails. */
static void reads(long rounds)
{
    static const size_t sizes[] = {100, 1000, 1000, 5000, 5000, 5000};
    static char bytes[5000];
    int zero = open("/dev/zero", O_RDONLY);
    while (rounds--) {
        for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++)
            sink += (uint64_t)pread(zero, bytes, sizes[i], 0);
        sink += (uint64_t)pread(-1, bytes, 1, 0);
    }
    close(zero);
}

static void opens(long count)
{
    while (count--)
        close(open("/dev/null", O_RDONLY));
}

static void locks(long count)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    while (count--) {
        pthread_mutex_lock(&mutex);
        pthread_mutex_unlock(&mutex);
    }
}

/* Becomes this program afresh. */
static void again(long unused)
{
    execl("/proc/self/exe", "traced", NULL);
}

static void *work_in_thread(void *count)
{
    calls(*(long *)count);
    locks(*(long *)count);
    return NULL;
}

static void threads(long count)
{
    pthread_t others[2];
    for (int i = 0; i < 2; i++)
        pthread_create(&others[i], NULL, work_in_thread, &count);
    for (int i = 0; i < 2; i++)
        pthread_join(others[i], NULL);
}

int main(void)
{
    static const struct {
        const char *verb;
        void (*act)(long count);
    } verbs[] = {{"calls", calls}, {"failures", failures}, {"reads", reads},
                 {"opens", opens}, {"nap", nap},           {"naps", naps},
                 {"split", split}, {"deep", deep},         {"pauses", pauses},
                 {"locks", locks}, {"threads", threads},   {"again", again}};
    char line[64];
    setvbuf(stdout, NULL, _IOLBF, 0);
    puts("ready");
    while (fgets(line, sizeof line, stdin)) {
        size_t length = strcspn(line, " \n");
        int64_t start_ns = now_ns(CLOCK_MONOTONIC);
        for (size_t i = 0; i < sizeof verbs / sizeof *verbs; i++)
            if (strlen(verbs[i].verb) == length && strncmp(line, verbs[i].verb, length) == 0)
                verbs[i].act(strtol(line + length, NULL, 10));
        printf("%lld\n", (long long)(now_ns(CLOCK_MONOTONIC) - start_ns));
    }
    return 0;
}
