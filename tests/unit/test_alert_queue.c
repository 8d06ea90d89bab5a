#include "sink/alert/queue.h"
#include "tests/unit/unit.h"

TEST(no_period_has_more_than_a_burst_and_its_share_and_nothing_vanishes)
{
    struct alert_queue queue = {0};
    VECTOR(int64_t) times = {0};
    uint64_t seed = 20, added = 0;
    for (int64_t second = 1; second < 5000; second++) {
        for (uint32_t i = random_below(&seed, 200) ? 0 : random_below(&seed, 90); i; i--, added++)
            alert_queue_add(&queue, random_below(&seed, 4) ? ALERT_EVENT : ALERT_FINDING,
                            xstrdup(""));
        for (char *alert; (alert = alert_queue_take(&queue, second * SECOND)); free(alert))
            vector_push(&times, second);
    }
    assert_true(queue.dropped > 0 && times.count > 100);
    assert_int_equal(times.count + queue.dropped + alert_queue_length(&queue), added);
    for (size_t last = 0; last < times.count; last++)
        for (size_t first = 0; first < last; first++)
            assert_true((int64_t)(last - first + 1) <=
                        10 + (times.items[last] - times.items[first]) / 6);
    vector_free(&times);
    alert_queue_free(&queue);
}

TEST(a_flood_of_events_does_not_hold_back_a_finding)
{
    struct alert_queue queue = {0};
    for (int i = 0; i < 1000; i++)
        alert_queue_add(&queue, ALERT_EVENT, xformat("%d", i));
    alert_queue_add(&queue, ALERT_FINDING, xstrdup("finding"));
    static const char *const order[] = {"950", "finding", "951"};
    array_each(wanted, order) {
        char *alert = alert_queue_take(&queue, SECOND);
        assert_string_equal(alert, *wanted);
        free(alert);
    }
    alert_queue_free(&queue);
}

RUN_TESTS(T(no_period_has_more_than_a_burst_and_its_share_and_nothing_vanishes),
          T(a_flood_of_events_does_not_hold_back_a_finding))
