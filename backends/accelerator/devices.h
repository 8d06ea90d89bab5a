/* The cards, with the latest readings of each from sysfs and from a library. */
#pragma once

#include "backends/accelerator/pci.h"
#include "backends/accelerator/vendor.h"
#include "backends/backend.h"

/* Values that rarely change are read once in this many readings. */
#define READINGS_PER_STATIC 5
#define STALE_AFTER (1500 * MILLISECOND)

/* The wait before the next retry, which doubles after each failure. */
struct backoff {
    int64_t until_ns, wait_ns;
};

struct card_source {
    struct card_reading reading;
    unsigned readings; /* counted since the measurements were last dropped */
};

/* What the search for holders found. */
struct client_summary {
    size_t count;
    bool in_use; /* a visible process uses the card, and does not only have it open */
    const struct reason *incomplete; /* why holders may be missing, or NULL */
    int64_t memory_bytes;
    bool has_engines;    /* the clients report their engine time in fdinfo */
    double busy_percent; /* summed over the visible clients; may be UNKNOWN */
};

struct card {
    struct pci_identity identity;
    char bus_id[BUS_ID_SIZE]; /* empty if the card has no PCI address */
    char driver[64];
    int index;       /* the number that users see; see numbering.c */
    bool is_off_bus; /* only the vendor's library knows the card */
    int64_t numa_node;
    string_vector nodes;                     /* below /dev */
    int_vector driver_ids;                   /* for the vendor's `discover` and `list_clients` */
    const struct vendor *vendor;             /* NULL for an unknown vendor */
    const struct sysfs_driver *sysfs_driver; /* never NULL */
    bool present, asleep;
    bool has_slept; /* autosuspend is on, and the card has used it */
    struct card_status status;

    struct card_source sysfs;
    int64_t sysfs_read_ns;
    int64_t sysfs_timed_out_ns; /* when reading began to time out; 0 if it works */

    bool uses_library;
    struct card_source library;
    struct backoff quarantine; /* skips a card that made the library hang or crash */
    enum outcome client_list;
    int64_t listed_at_uptime_ns;
    VECTOR(struct client) clients; /* from the library, or from `list_clients` */
    VECTOR(struct instance) instances;
    VECTOR(struct fault) faults; /* from the library; not yet emitted as events */
    struct fault lasting_fault;  /* its action is NO_ACTION if there is none */
    int_vector faulty_pids;      /* the programs that it asks to restart */
    int64_t logged_fault_ns; /* after boot: the latest line that was taken from the kernel's log */
    bool lasting_fault_is_logged, has_new_logged_fault;

    struct client_summary summary;
    struct {
        bool is_held;
        bool was_free;                          /* hwtop has seen it without a holder */
        int64_t held_since_ns, unused_since_ns; /* after boot; 0 if not, or unknown */
    } use;
    int64_t idle_since_ns, rest_until_ns;
    size_t holders_at_rest; /* the fewest during this rest; one more ends the rest */

    bool is_new;              /* appeared after the first sample, and has had no event yet */
    enum card_state reported; /* the state, as events last reported it */
    int64_t reported_errors;  /* the same for uncorrected ECC errors; may be UNKNOWN */
};

struct cards {
    VECTOR(struct card *) all; /* by address */
    uint64_t fingerprint;
    int64_t discovered_ns;
    unsigned generation;      /* changes when a card comes, goes or gets another driver */
    struct reason incomplete; /* why some cards may be missing */
    const struct vendor *off_bus_vendor; /* its library may know cards that the bus lacks */
    struct reason off_bus_failure;       /* why that library gave none */
};

/*
 * Looks for new cards and drivers, once in several samples. Returns true if the set of PCI devices
 * changed, or if a removed virtual function was dropped.
 */
bool cards_discover(struct cards *cards, struct sample_context *ctx);
/* Adds a card that the library of `off_bus_vendor` has listed. */
void cards_add_off_bus(struct cards *cards, const struct listed_card *listed);
/* Sets each card's `index`. Call this after the libraries have answered. */
void cards_number(struct cards *cards);
/* Checks which cards are present and awake, and reads sysfs for those. */
void cards_read(struct cards *cards, struct sample_context *ctx);
void cards_free(struct cards *cards);

struct card *card_at(const struct cards *cards, uint64_t address);
bool card_may_be_read(const struct card *card);
bool card_has_node(const struct card *card, const char *node);

/* Under WSL2, the bus has such a device in place of each of the host's GPUs. */
static inline bool card_is_wsl_adapter(const struct card *card)
{
    return equals(card->driver, "dxgkrnl");
}

/* faults.c: takes the faults of a reply, after its reading and its clients. */
void card_take_faults(struct card *card, const struct vendor_reply *reply);
/* Takes a lasting Xid from the kernel's log, which also has those from before hwtop started. */
void card_take_logged_faults(struct card *card, const struct sample_context *ctx);
/* Changes `status` if the card has a lasting fault that is worse. */
void card_apply_lasting_fault(struct card *card);

/* Combines the card's presence, driver, power state and readings into `status`. */
void card_update_state(struct card *card, int64_t now_ns);
/* Starts or ends STATE_RESTING. Call this after the card's holders have been found. */
void card_update_rest(struct card *card, int64_t now_ns);
/*
 * The reading that has a value for the column, with the library's first. If neither has one, the
 * reading that knows why.
 */
const struct card_reading *card_best_reading(const struct card *card, int column);

/* Drops the measurements, and keeps fixed facts such as the name and the versions. */
void source_drop_measurements(struct card_source *source);

static inline bool source_static_is_due(const struct card_source *source)
{
    return source->readings % READINGS_PER_STATIC == 0;
}
