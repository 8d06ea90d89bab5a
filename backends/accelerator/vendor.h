/*
 * What hwtop knows about one maker of accelerators. Each vendor has one file in vendors/ that fills
 * a `struct vendor`. A card of an unknown vendor is still listed, with its hwmon and fdinfo values.
 */
#pragma once

#include "backends/accelerator/sysfs.h"
#include "util/dynlib.h"

#define MAX_CLIENTS 512
#define MAX_INSTANCES 16
#define MAX_FAULTS 4
#define MAX_LISTED_CARDS 64

/* A process in a driver's list of a card's users. Each member but the pid may be UNKNOWN. */
struct client {
    int pid, instance;
    int64_t memory_bytes;
    double busy_percent;
};

/* A partition of a card, such as a MIG instance. Its numbers may be UNKNOWN. */
struct instance {
    int id;
    int64_t used_bytes, total_bytes;
    double busy_percent, sm_percent, tensor_percent, bandwidth_percent;
    char name[VALUE_TEXT_SIZE], uuid[VALUE_TEXT_SIZE];
};

/* Something that went wrong at one moment, such as an Xid. */
struct fault {
    int instance;            /* UNKNOWN for the whole card */
    enum card_action action; /* if there is one, the fault lasts; see faults.c */
    bool is_program_error;   /* it says nothing about the card's health */
    bool is_warning;         /* the card works on, as far as the library tells */
    char text[VALUE_TEXT_SIZE];
    uint64_t xid; /* 0 if the fault is not an Xid */
};

struct listed_card {
    uint64_t address; /* from bus_address() or address_without_pci() */
    uint16_t device_id;
};

/* What a library reports about one card. */
struct vendor_reply {
    uint64_t address;
    bool wants_activity; /* the cards are shown, printed or recorded, so costly calls are wanted */
    struct card_reading reading;
    struct fault faults[MAX_FAULTS]; /* new since the last reply; unused ones have no text */
    struct listed_card listed[MAX_LISTED_CARDS]; /* only from `list` */
    size_t listed_count, instance_count, client_count;
    enum outcome client_list; /* READ_OK if `clients` is complete */
    struct instance instances[MAX_INSTANCES];
    struct client clients[MAX_CLIENTS]; /* last, because only `client_count` of them are sent */
};

/*
 * A vendor's management library. `start` and `read` run only in a child process
 * (vendors/vendor_process.h), so they may keep state in static variables, and may hang or crash.
 */
struct vendor_library {
    const char *files[2];    /* the library's file names, tried in this order */
    const char *folders[5];  /* searched after the system's library path */
    const char *install_fix; /* a shell command for when the library is not found */
    const char *driver;      /* the only kernel driver that the library works with; NULL for any */
    const struct dynlib_symbol *symbols; /* the pointer of a missing function stays NULL */
    size_t symbol_count;

    /* Initialises the library. On failure it sets `status` and returns false. */
    bool (*start)(struct card_status *status);
    /*
     * Reads the card at `reply->address`. With `include_static`, it also reads the values that
     * rarely change, such as limits and versions. Without `reply->wants_activity`, it gives
     * READ_NOT_WANTED to the columns that need a costly call. The rest of the reply is zeroed.
     */
    void (*read)(struct vendor_reply *reply, bool include_static);

    /*
     * Optional. Some chips are not PCI devices, and gVisor and WSL2 hide the PCI bus. If the bus
     * has none of the vendor's cards and one of these nodes exists, `list` is asked to fill
     * `reply->listed`.
     */
    const char *off_bus_nodes[2];
    void (*list)(struct vendor_reply *reply);
};

/* The vendor's own status tool, whose output a --bundle saves. */
struct vendor_smi {
    const char *program;
    const char *folder;       /* searched after the usual folders; may be NULL */
    const char *arguments[2]; /* the program runs once for each; "" runs it with no argument */
};

/* PCI device ids, from `first` to `last`. A zeroed range is empty. */
struct device_ids {
    uint16_t first, last;
};

// clang-format off
#define ALL_DEVICE_IDS {0, 0xffff}
// clang-format on

struct cards;
struct sample_context;

/* Only the first three members are required. */
struct vendor {
    const char *name;         /* one word in lower case, which names the library's process */
    const char *display_name; /* for the `vendor` column, in place of the long name in pci.ids */
    uint16_t pci_vendor;
    struct device_ids accelerator_ids; /* accelerators, even if their PCI class does not say so */
    struct device_ids console_ids[2];  /* display chips that only draw a console, and are ignored */

    const char *load_driver_fix;        /* a shell command for a card that has no driver */
    const struct sysfs_driver *drivers; /* those with more than the standard hwmon files */
    size_t driver_count;
    /*
     * Each card has a node /dev/PREFIX<number>; dri/ and accel/ need no entry here. To say which
     * node a card has, read VALUE_NODE or give the driver a `class_folder`.
     */
    const char *node_prefix;

    const struct vendor_library *library;
    struct vendor_smi smi;

    /*
     * For a driver that lists its clients in sysfs. `discover` runs after each search for new
     * cards, and `list_clients` in each sample. Both run on the sampler's thread and must not
     * block.
     */
    void (*discover)(struct cards *cards, const struct sysroot *root);
    void (*list_clients)(struct cards *cards, const struct sample_context *ctx);
};

#define DRIVERS(array) .drivers = (array), .driver_count = COUNT_OF(array)
#define SYMBOLS(array) .symbols = (array), .symbol_count = COUNT_OF(array)

/* Calls a function that the library may lack. The vendor's file defines `outcome_of(status)`. */
#define CALL(function, ...) ((function) ? outcome_of((function)(__VA_ARGS__)) : READ_NO_SYMBOL)

/* vendors/registry.c */
extern const struct vendor *const vendors[];
extern const size_t vendor_count;

/* NULL for a vendor that has no file in vendors/. */
const struct vendor *vendor_with_id(unsigned pci_vendor);
/* The same, by the text of the `vendor` column. */
const struct vendor *vendor_with_display_name(const char *name);
/* Never NULL: a driver that no vendor lists gets an empty description. */
const struct sysfs_driver *vendor_driver_named(const char *name);
/* Whether a card with this kernel driver is read through a library. `vendor` may be NULL. */
bool vendor_uses_library(const struct vendor *vendor, const char *driver);

/*
 * Returns the client with this pid and instance, and adds it first if it is new. The caller sets
 * its memory. An impossible pid, or a full list, marks the whole list as invalid and gives NULL.
 */
struct client *reply_add_client(struct vendor_reply *reply, int64_t pid, int instance);
/* Adds an instance whose numbers are UNKNOWN. NULL if the id is already listed, or the list is
 * full. */
struct instance *reply_add_instance(struct vendor_reply *reply, int id);
