/* Decides whether a card may be read, reads it through sysfs, and works out its state. */
#include "backends/accelerator/devices.h"

#define IDLE_BEFORE_REST (5 * SECOND)
#define REST_PERIOD (25 * SECOND)
#define IDLE_MEMORY_BYTES (INT64_C(64) << 20) /* a display server holds some even when idle */

static bool is_passed_through(const struct card *card)
{
    return strstr(card->driver, "vfio") || equals(card->driver, "pci-stub");
}

/* A card that a library has listed has a driver, even if the driver's name is unknown. */
static bool has_driver(const struct card *card)
{
    return *card->driver || card->is_off_bus;
}

static bool has_working_driver(const struct card *card)
{
    return has_driver(card) && !is_passed_through(card);
}

static bool may_be_accessed(const struct card *card)
{
    return card->present && !card->asleep && !card->rest_until_ns;
}

bool card_may_be_read(const struct card *card)
{
    return may_be_accessed(card) && has_working_driver(card);
}

void source_drop_measurements(struct card_source *source)
{
    static const uint64_t kept =
        BIT(CARD_NAME) | BIT(CARD_MEMORY_TOTAL) | BIT(CARD_PCIE_MAX_GENERATION) |
        BIT(CARD_PCIE_MAX_WIDTH) | BIT(CARD_DRIVER_VERSION) | BIT(CARD_RUNTIME_VERSION) |
        BIT(CARD_FIRMWARE_VERSION) | BIT(CARD_UUID) | BIT(CARD_VENDOR_INDEX) | BIT(VALUE_NODE);
    for (int column = 0; column < VALUE_COUNT; column++)
        if (!(kept & BIT(column)))
            source->reading.outcomes[column] = NOT_READ;
    source->readings = 0;
}

const struct card_reading *card_best_reading(const struct card *card, int column)
{
    const struct card_reading *library = &card->library.reading, *sysfs = &card->sysfs.reading;
    if (reading_has(library, column) || reading_has(sysfs, column))
        return reading_has(library, column) ? library : sysfs;
    return library->outcomes[column] == NOT_READ ? sysfs : library;
}

static void take_reading(void *context, int result, struct buffer *answer)
{
    struct card *card = context;
    struct card_reading reading;
    if (result == CALL_TIMED_OUT && !card->sysfs_timed_out_ns)
        card->sysfs_timed_out_ns = monotonic_ns();
    if (result != CALL_TIMED_OUT)
        card->sysfs_timed_out_ns = 0;
    if (result < 0 || answer->length != sizeof reading)
        return;
    memcpy(&reading, answer->bytes, sizeof reading);
    reading_update(&card->sysfs.reading, &reading);
    card->sysfs.readings++;
}

/* The kernel knows runtime_status without asking the card. Any other read could wake the card. */
static void check_power(struct card *card, const struct sysroot *root)
{
    char path[96], status[16] = "";
    if (file_read_first_line(root->fd,
                             FORMAT(path, PCI_DEVICES "/%s/power/runtime_status", card->bus_id),
                             status, sizeof status) < 0)
        card->present &= file_exists(root->fd, FORMAT(path, PCI_DEVICES "/%s", card->bus_id));
    card->asleep = starts_with(status, "suspend");
    if (card->asleep || !card->present)
        card->rest_until_ns = card->idle_since_ns = 0;
}

void cards_read(struct cards *cards, struct sample_context *ctx)
{
    vector_each(each, &cards->all) {
        struct card *card = *each;
        if (card->is_off_bus)
            continue;
        check_power(card, ctx->root);
        if (!may_be_accessed(card) ||
            !sample_due(ctx, &card->sysfs_read_ns, card->sysfs_driver->min_period_ns))
            continue;
        /*
         * A call that timed out is recognised by its subject, which must therefore stay the same
         * until the call returns.
         */
        char *subject =
            sysfs_subject(ctx->root, card->bus_id, has_working_driver(card) ? card->driver : "",
                          source_static_is_due(&card->sysfs));
        timed_calls_add(ctx->timed_calls, sysfs_read, subject, take_reading, card);
        free(subject);
    }
    timed_calls_finish(ctx->timed_calls);
}

static void set_no_driver(struct card_status *status, const struct vendor *vendor)
{
    status_set(status, STATE_NO_DRIVER, "no driver is bound to it");
    if (vendor && vendor->load_driver_fix)
        reason_set_fix(&status->reason, "%s", vendor->load_driver_fix);
}

static void choose_status(struct card *card, bool sysfs_hangs)
{
    struct card_status *status = &card->status;
    const struct card_status *sysfs = &card->sysfs.reading.status,
                             *library = &card->library.reading.status;
    if (!card->present)
        status_set(status, STATE_LOST, "it is no longer on the bus");
    else if (!has_driver(card))
        set_no_driver(status, card->vendor);
    else if (is_passed_through(card))
        status_set(status, STATE_VFIO, "it is bound to %s, for a virtual machine", card->driver);
    else if (card_is_wsl_adapter(card))
        status_set(status, STATE_NO_LIBRARY,
                   "under WSL2, hwtop reads only NVIDIA cards, and NVML has listed none");
    else if (card->asleep)
        status_set(status, STATE_ASLEEP, "it is suspended, and reading it would wake it");
    else if (card->rest_until_ns)
        status_set(status, STATE_RESTING, "it is idle, and is left unread so that it can suspend");
    else if (sysfs_hangs)
        status_set(status, STATE_STALE, "reading its files in sysfs hangs");
    else
        *status = card->uses_library && library->state > sysfs->state ? *library : *sysfs;
}

void card_update_state(struct card *card, int64_t now_ns)
{
    bool sysfs_hangs = card->sysfs_timed_out_ns && now_ns - card->sysfs_timed_out_ns > STALE_AFTER;
    choose_status(card, sysfs_hangs);
    card_apply_lasting_fault(card);
    bool lost = card->status.state == STATE_LOST;
    if (!may_be_accessed(card) || sysfs_hangs || lost)
        source_drop_measurements(&card->sysfs);
    if (card_may_be_read(card) && !lost)
        return;
    source_drop_measurements(&card->library);
    card->client_list = NOT_READ;
    card->clients.count = card->instances.count = 0;
    if (!card_may_be_read(card))
        status_set(&card->library.reading.status, STATE_STARTING,
                   "the vendor's library is starting");
}

/*
 * Each reading restarts the card's autosuspend timer, so a card that is read every second never
 * suspends. An idle card that has suspended before is therefore left unread for a while.
 */
void card_update_rest(struct card *card, int64_t now_ns)
{
    const struct client_summary *summary = &card->summary;
    if (card->rest_until_ns) {
        card->holders_at_rest = MIN(card->holders_at_rest, summary->count);
        if (now_ns >= card->rest_until_ns || summary->count > card->holders_at_rest)
            card->rest_until_ns = card->idle_since_ns = 0;
        return;
    }
    const struct card_reading *reading = card_best_reading(card, CARD_BUSY);
    bool busy = reading_has(reading, CARD_BUSY) ? reading->values[CARD_BUSY].number > 0
                                                : summary->busy_percent > 0;
    if (!card->has_slept || !card_may_be_read(card) || busy ||
        summary->memory_bytes > IDLE_MEMORY_BYTES) {
        card->idle_since_ns = 0;
    } else if (!card->idle_since_ns) {
        card->idle_since_ns = now_ns;
    } else if (now_ns - card->idle_since_ns >= IDLE_BEFORE_REST) {
        card->rest_until_ns = now_ns + REST_PERIOD;
        card->holders_at_rest = SIZE_MAX;
    }
}
