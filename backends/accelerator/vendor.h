/*
 * A vendor's management library. Its code runs only in a host process of its own (host.h), so it
 * may keep its state in static variables, and may hang or crash.
 */
#pragma once

#include "backends/accelerator/reading.h"
#include "util/dynlib.h"

#define MAX_CLIENTS 512
#define MAX_INSTANCES 16
#define MAX_FAULTS 4
#define UNKNOWN (-1)

/* Each figure may be UNKNOWN. */
struct client {
    int pid, instance;
    int64_t memory_bytes;
    double busy_percent;
};

struct instance {
    int id;
    int64_t used_bytes, total_bytes;
    char name[VALUE_TEXT_SIZE];
};

struct vendor_reply {
    uint64_t address;
    struct card_reading reading;
    char faults[MAX_FAULTS][VALUE_TEXT_SIZE]; /* since the previous answer; the rest are empty */
    size_t instance_count, client_count;
    enum outcome client_list; /* of the clients */
    struct instance instances[MAX_INSTANCES];
    struct client clients[MAX_CLIENTS]; /* only those in use are sent */
};

struct vendor {
    const char *name;
    uint16_t pci_vendor;
    const char *driver;     /* the only kernel driver that the library works with, if any */
    const char *files[2];   /* the library's names */
    const char *folders[3]; /* where it may be, beside the system's library path */
    const struct dynlib_symbol *symbols;
    size_t symbol_count;

    /* False, with a status, if the library is of no use now. */
    bool (*start)(struct card_status *status);
    /* Fills a zeroed answer for its address; with `thorough`, also with what seldom changes. */
    void (*read)(struct vendor_reply *reply, bool include_static);
};

#define SYMBOLS(array) .symbols = (array), .symbol_count = COUNT_OF(array)

/* The outcome of a call that the library may lack. Each vendor's file has its own `judge`. */
#define CALL(function, ...) ((function) ? outcome_of((function)(__VA_ARGS__)) : READ_NO_SYMBOL)

extern const struct vendor *const vendors[];
extern const size_t vendor_count;

/* NULL if there is no library for that maker's cards. */
const struct vendor *vendor_with_id(unsigned pci_vendor);

/*
 * Adds a client, or returns the one with this pid and instance, whose memory is then to be
 * settled by the caller. A pid that cannot be one voids the whole list, and gives NULL.
 */
struct client *reply_add_client(struct vendor_reply *reply, int64_t pid, int instance);
/* UNKNOWN for a marker such as all ones. */
int64_t plausible_bytes(uint64_t bytes);
