/* How old the samples of another machine are taken to be. It takes one sample each second. */
#include "source/remote_clock.h"
#include "util/clock.h"

#include "unit.h"

#define SAMPLES 20

/* `delay` gives the seconds by which a sample arrives later than its own clock says. */
static double last_age(double (*delay)(int sample))
{
    struct remote_clock clock = {0};
    int64_t age_ns = 0;
    for (int sample = 0; sample <= SAMPLES; sample++) {
        struct snapshot snapshot = {.time_ns = (5000 + sample) * SECOND};
        int64_t now_ns = (int64_t)((100 + sample + delay(sample)) * SECOND);
        age_ns = now_ns - snapshot.time_ns - remote_clock_update(&clock, &snapshot, now_ns);
    }
    remote_clock_reset(&clock);
    return to_seconds(age_ns);
}

static double paused_clock(int sample)
{
    return (sample < 15 ? 0 : 8) + sample % 2 * 0.05;
}

static double slow_link(int sample)
{
    return sample * 0.05;
}

static double very_slow_link(int sample)
{
    return sample * 2;
}

static double stalled_link(int sample)
{
    return sample < 10 ? 0 : 8 - (sample - 10) * 0.3;
}

TEST(a_clock_that_paused_does_not_make_later_samples_old)
{
    assert_float_equal(last_age(paused_clock), 0, 0.1);
}

TEST(samples_that_the_link_delays_stay_old)
{
    assert_float_equal(last_age(slow_link), 1, 0.1);
    assert_float_equal(last_age(very_slow_link), 40, 0.1);
    assert_float_equal(last_age(stalled_link), 5, 0.1);
}

RUN_TESTS(T(a_clock_that_paused_does_not_make_later_samples_old),
          T(samples_that_the_link_delays_stay_old))
