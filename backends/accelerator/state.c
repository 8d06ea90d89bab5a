/* Whether a card may be read, the reading of sysfs, and what state all that leaves it in. */
#include "backends/accelerator/devices.h"
#include "backends/accelerator/sysfs.h"

#define IDLE_BEFORE_REST (5 * SECOND)
#define REST (25 * SECOND)
#define TRIFLING_BYTES (INT64_C(64) << 20) /* a display server holds a few on an unused card */

static bool is_passed_through(const struct card *card)
{
    return strstr(card->driver, "vfio") || equals(card->driver, "pci-stub");
}

static bool has_working_driver(const struct card *card)
{
    return *card->driver && !is_passed_through(card);
}

static bool may_be_touched(const struct card *card)
{
    return card->present && !card->asleep && !card->rest_until_ns;
}

bool card_may_be_read(const struct card *card)
{
    return may_be_touched(card) && has_working_driver(card);
}

void source_forget(struct source *source)
{
    static const uint64_t lasting = BIT(CARD_NAME) | BIT(CARD_MEMORY_TOTAL) |
                                    BIT(CARD_PCIE_MAX_GENERATION) | BIT(CARD_PCIE_MAX_WIDTH) |
                                    BIT(CARD_DRIVER_VERSION) | BIT(CARD_RUNTIME_VERSION) |
                                    BIT(CARD_FIRMWARE_VERSION) | BIT(READ_NODE);
    for (int column = 0; column < READ_VALUES; column++)
        if (!(lasting & BIT(column)))
            source->reading.outcomes[column] = UNASKED;
    source->readings = 0;
}

const struct reading *card_source(const struct card *card, int column)
{
    const struct reading *library = &card->library.reading, *sysfs = &card->sysfs.reading;
    if (reading_has(library, column) || reading_has(sysfs, column))
        return reading_has(library, column) ? library : sysfs;
    return library->outcomes[column] == UNASKED ? sysfs : library;
}

/* Gives `column` the rise of a counter in millionths, per second, times `factor`. */
static void derive(struct reading *newer, const struct reading *older, int counter, int column,
                   double factor)
{
    int64_t elapsed = newer->time_ns - older->time_ns;
    if (!reading_has(newer, counter) || reading_has(newer, column))
        return;
    int64_t risen = newer->values[counter].number - older->values[counter].number;
    if (!reading_got(newer, column,
                     reading_has(older, counter) && risen >= 0 && elapsed >= SHORTEST_RATE
                         ? ANSWERED
                         : NEEDS_TWO_READINGS))
        return;
    double rate = factor * (double)risen / 1e6 / to_seconds(elapsed);
    reading_put(newer, column, column == CARD_BUSY ? MIN(rate, 100) : rate);
}

static void take_reading(void *context, int result, struct buffer *answer)
{
    struct card *card = context;
    struct reading reading;
    if (result == CALL_TIMED_OUT && !card->sysfs_late_since_ns)
        card->sysfs_late_since_ns = monotonic_ns();
    if (result != CALL_TIMED_OUT)
        card->sysfs_late_since_ns = 0;
    if (result < 0 || answer->length != sizeof reading)
        return;
    memcpy(&reading, answer->bytes, sizeof reading);
    derive(&reading, &card->sysfs.reading, READ_ENERGY, CARD_POWER, 1);
    derive(&reading, &card->sysfs.reading, READ_BUSY_TIME, CARD_BUSY, 100);
    reading_update(&card->sysfs.reading, &reading);
    card->sysfs.readings++;
}

/* The kernel answers this by itself, and every other read may wake the card. */
static void check_power(struct card *card, const struct sysroot *root)
{
    char path[96], status[16] = "";
    if (!file_read_line(root->fd,
                        FORMAT(path, PCI_DEVICES "/%s/power/runtime_status", card->bus_id), status,
                        sizeof status))
        card->present &= file_exists(root->fd, FORMAT(path, PCI_DEVICES "/%s", card->bus_id));
    card->asleep = starts_with(status, "suspend");
    if (card->asleep || !card->present)
        card->rest_until_ns = card->idle_since_ns = 0;
}

void cards_read(struct cards *cards, struct sample_context *ctx)
{
    vector_each(each, &cards->all) {
        struct card *card = *each;
        check_power(card, ctx->root);
        if (!may_be_touched(card) ||
            !sample_due(ctx, &card->sysfs_asked_ns, sysfs_least_period(card->driver)))
            continue;
        /* A late errand is known by its subject, so that must not change while it is out. */
        char *subject =
            sysfs_subject(ctx->root, card->bus_id, has_working_driver(card) ? card->driver : "",
                          source_wants_all(&card->sysfs));
        timed_calls_add(ctx->timed_calls, sysfs_read, subject, take_reading, card);
        free(subject);
    }
    timed_calls_finish(ctx->timed_calls);
}

static void choose_status(struct card *card, bool sysfs_hangs)
{
    struct status *status = &card->status;
    const struct status *sysfs = &card->sysfs.reading.status,
                        *library = &card->library.reading.status;
    if (!card->present)
        status_set(status, LOST, "it is no longer on the bus");
    else if (!*card->driver)
        status_set(status, NO_DRIVER, "no driver is bound to it");
    else if (is_passed_through(card))
        status_set(status, PASSED_THROUGH, "it is bound to %s, for a virtual machine",
                   card->driver);
    else if (card->asleep)
        status_set(status, ASLEEP, "it is suspended, and reading it would wake it");
    else if (card->rest_until_ns)
        status_set(status, RESTING, "it is idle, and is left unread so that it can suspend");
    else if (sysfs_hangs)
        status_set(status, STALE, "reading its files in sysfs hangs");
    else
        *status = card->vendor && library->condition > sysfs->condition ? *library : *sysfs;
}

void card_judge(struct card *card, int64_t now_ns)
{
    bool sysfs_hangs =
        card->sysfs_late_since_ns && now_ns - card->sysfs_late_since_ns > STALE_AFTER;
    choose_status(card, sysfs_hangs);
    bool lost = card->status.condition == LOST;
    if (!may_be_touched(card) || sysfs_hangs || lost)
        source_forget(&card->sysfs);
    if (card_may_be_read(card) && !lost)
        return;
    source_forget(&card->library);
    card->listing = UNASKED;
    card->clients.count = card->instances.count = 0;
    if (!card_may_be_read(card))
        status_set(&card->library.reading.status, STARTING, "the vendor's library is starting");
}

/* Each reading puts off a card's suspension, so one that is read every second never sleeps. */
void card_consider_rest(struct card *card, int64_t now_ns)
{
    const struct tenancy *tenancy = &card->tenancy;
    if (card->rest_until_ns) {
        card->holders_at_rest = MIN(card->holders_at_rest, tenancy->count);
        if (now_ns >= card->rest_until_ns || tenancy->count > card->holders_at_rest)
            card->rest_until_ns = card->idle_since_ns = 0;
        return;
    }
    const struct reading *reading = card_source(card, CARD_BUSY);
    bool busy = reading_has(reading, CARD_BUSY) ? reading->values[CARD_BUSY].number > 0
                                                : tenancy->busy_percent > 0;
    if (!card->has_slept || !card_may_be_read(card) || busy ||
        tenancy->memory_bytes > TRIFLING_BYTES) {
        card->idle_since_ns = 0;
    } else if (!card->idle_since_ns) {
        card->idle_since_ns = now_ns;
    } else if (now_ns - card->idle_since_ns >= IDLE_BEFORE_REST) {
        card->rest_until_ns = now_ns + REST;
        card->holders_at_rest = SIZE_MAX;
    }
}
