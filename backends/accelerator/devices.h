/* The cards on the bus: which there are, whether they may be read, and what their sources said. */
#pragma once

#include "backends/accelerator/pci.h"
#include "backends/accelerator/vendor.h"
#include "backends/backend.h"

/* What seldom changes is read on every so many readings. */
#define READINGS_PER_STATIC 5
#define STALE_AFTER (1500 * MILLISECOND)
/* Two readings of a counter that are closer than this give no rate. */
#define MIN_RATE_PERIOD (15 * MILLISECOND)

/* Waits that double, for trying something again. */
struct backoff {
    int64_t until_ns, wait_ns;
};

struct card_source {
    struct card_reading reading;
    unsigned readings; /* since it last had nothing to say */
};

/* What the search for holders found. */
struct client_summary {
    size_t count;
    bool in_use; /* by a process in sight, so those that only have it open do not matter */
    const struct reason *incomplete; /* why there may be more, or NULL */
    int64_t memory_bytes;
    bool has_engines;    /* its clients account their time in fdinfo */
    double busy_percent; /* by those in sight; may be UNKNOWN */
};

struct card {
    struct pci_identity identity;
    char bus_id[BUS_ID_SIZE], driver[64];
    int index;
    int64_t numa_node;
    string_vector nodes;                     /* below /dev */
    int_vector driver_ids;                   /* for the vendor's `discover` and `list_clients` */
    const struct vendor *vendor;             /* NULL for an unknown vendor */
    const struct sysfs_driver *sysfs_driver; /* never NULL */
    bool present, asleep, has_slept;
    struct card_status status;

    struct card_source sysfs;
    int64_t sysfs_read_ns, sysfs_timed_out_ns;

    bool uses_library;
    struct card_source library;
    struct backoff quarantine; /* after it made the library hang or crash */
    enum outcome client_list;
    int64_t listed_at_uptime_ns;
    VECTOR(struct client) clients; /* from the library, or from KFD */
    VECTOR(struct instance) instances;
    string_vector faults; /* not yet reported */

    struct client_summary summary;
    int64_t idle_since_ns, rest_until_ns;
    size_t holders_at_rest;

    bool is_new; /* it has just appeared */
    enum card_state reported;
    int64_t reported_errors;
};

struct cards {
    VECTOR(struct card *) all; /* by address */
    uint64_t fingerprint;
    int64_t discovered_ns;
    unsigned generation;      /* changes when a card comes, goes or gets another driver */
    struct reason incomplete; /* why some cards may be missing */
};

/* Now and then, looks for new cards and drivers. Returns whether the set or `problem` changed. */
bool cards_discover(struct cards *cards, struct sample_context *ctx);
/* Finds out which are there and awake, and reads sysfs for those. */
void cards_read(struct cards *cards, struct sample_context *ctx);
void cards_free(struct cards *cards);

struct card *card_at(const struct cards *cards, uint64_t address);
bool card_may_be_read(const struct card *card);
bool card_has_node(const struct card *card, const char *node);

/* Sets the card's status from all that is known. */
void card_update_state(struct card *card, int64_t now_ns);
/* Starts or ends a rest, once the card's holders are known. */
void card_update_rest(struct card *card, int64_t now_ns);
/* The reading that has a column's value, or else the best reason for having none. */
const struct card_reading *card_best_reading(const struct card *card, int column);

/* Drops the measurements, and keeps what describes the card. */
void source_drop_measurements(struct card_source *source);

static inline bool source_static_is_due(const struct card_source *source)
{
    return source->readings % READINGS_PER_STATIC == 0;
}
