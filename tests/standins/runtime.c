/*
 * A card's runtime library for tests/jobs/ranks.py. As CUDA does by default, it spins while it
 * waits for the card. The other two functions are native code that works, and native code that
 * hangs.
 */
#include <sched.h>
#include <stdint.h>
#include <time.h>

/* The work that is queued on a card: a kernel, and then a collective of `ranks` ranks. */
struct stream {
    int64_t kernel_ms, ranks, step;
    const volatile int64_t *steps; /* of all ranks, in shared memory */
};

static int64_t now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

int cudaStreamSynchronize(const struct stream *stream)
{
    for (int64_t end_ms = now_ms() + stream->kernel_ms; now_ms() < end_ms;)
        sched_yield();
    for (int64_t rank = 0; rank < stream->ranks; rank++)
        while (stream->steps[rank] < stream->step)
            sched_yield();
    return 0;
}

uint64_t multiply_matrices(int64_t milliseconds)
{
    uint64_t product = 1;
    for (int64_t end_ms = now_ms() + milliseconds; now_ms() < end_ms;)
        for (int i = 0; i < 100000; i++)
            product = product * 6364136223846793005U + 1;
    return product;
}

void wait_for_flag(const volatile int *flag)
{
    while (!*flag)
        continue;
}
