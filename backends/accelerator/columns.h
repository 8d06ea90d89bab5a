/*
 * The tables of the accelerator back end. The key id of a card, a client or an instance is the
 * card's PCI address.
 */
#pragma once

#include "model/row.h"

enum card_column {
    CARD_INDEX,
    CARD_NAME,
    CARD_BUS_ID,
    CARD_TEMPERATURE,
    CARD_POWER,
    CARD_POWER_LIMIT,
    CARD_MEMORY_USED,
    CARD_MEMORY_TOTAL,
    CARD_MEMORY_SHARE,
    CARD_BUSY,
    CARD_STATE,
    CARD_STALE,
    CARD_CLOCK,
    CARD_MEMORY_CLOCK,
    CARD_FAN_SPEED,
    CARD_FAN_SHARE,
    CARD_THROTTLE,
    CARD_ECC_CORRECTED,
    CARD_ECC_UNCORRECTED,
    CARD_PCIE_GENERATION,
    CARD_PCIE_WIDTH,
    CARD_PCIE_MAX_GENERATION,
    CARD_PCIE_MAX_WIDTH,
    CARD_LINKS_UP,
    CARD_LINKS,
    CARD_NUMA_NODE,
    CARD_VENDOR,
    CARD_PCI_ID,
    CARD_DRIVER,
    CARD_DRIVER_VERSION,
    CARD_RUNTIME_VERSION,
    CARD_FIRMWARE_VERSION,
    CARD_HOLDERS,
    CARD_HELD_BY,
    CARD_NOTE,
    CARD_PATHS,
    CARD_FIX,
    CARD_UUID,
    CARD_VENDOR_INDEX,
    CARD_SM_ACTIVE,
    CARD_TENSOR_ACTIVE,
    CARD_MEMORY_BANDWIDTH,
    CARD_PEER_RECEIVED,
    CARD_PEER_SENT,
    CARD_PCIE_RECEIVED,
    CARD_PCIE_SENT,
    CARD_MEMORY_TEMPERATURE,
    CARD_ENERGY,
    CARD_REMAPPED_CORRECTED,
    CARD_REMAPPED_UNCORRECTED,
    CARD_ACTION,
    CARD_ACTIVITY,
    CARD_HELD_SINCE,
    CARD_IDLE_SINCE,
    CARD_USERS,
    CARD_VIDEO_BUSY,
    CARD_PCIE_REPLAYS,
    CARD_PEER_ERRORS,
    CARD_COLUMNS
};

/*
 * The values of CARD_STATE. The order matters: if sysfs and the vendor's library report different
 * states, the later one is shown. Up to STATE_STALE, a state says why hwtop cannot read the card.
 * The rest are about the card's own health.
 */
enum card_state {
    STATE_AVAILABLE,
    STATE_STARTING,
    STATE_ASLEEP,
    STATE_RESTING,
    STATE_NO_DRIVER,
    STATE_VFIO,
    STATE_NO_LIBRARY,
    STATE_HIDDEN,
    STATE_UNREADABLE,
    STATE_STALE,
    STATE_WARNING,
    STATE_FAULT,
    STATE_UNAVAILABLE,
    STATE_RESETTING,
    STATE_LOST,
    CARD_STATES
};

/* The values of CARD_ACTION: what ends a fault. A later action is more drastic. */
enum card_action {
    NO_ACTION,
    RESTART_PROGRAM,
    RESET_CARD,
    RESTART_MACHINE,
    REPLACE_CARD,
    CARD_ACTIONS
};

/* NULL for NO_ACTION. */
const char *card_action_name(enum card_action action);

/* A row stores the state's name, which scripts and recordings depend on. */
const char *card_state_name(enum card_state state);
/* The state in a row of `card_spec`. A name that this release does not know is STATE_UNREADABLE. */
enum card_state card_state_of(const struct row *card);

enum {
    CLIENT_INDEX,
    CLIENT_BUS_ID,
    CLIENT_INSTANCE,
    CLIENT_PID,
    CLIENT_FOREIGN_PID,
    CLIENT_USER,
    CLIENT_CONTAINER,
    CLIENT_BUSY,
    CLIENT_MEMORY,
    CLIENT_SOURCE,
    CLIENT_NAME,
    CLIENT_COMMAND,
    CLIENT_CPU,
    CLIENT_RSS,
    CLIENT_START,
    CLIENT_TITLE
};

enum {
    INSTANCE_INDEX,
    INSTANCE_BUS_ID,
    INSTANCE_ID,
    INSTANCE_NAME,
    INSTANCE_MEMORY_USED,
    INSTANCE_MEMORY_TOTAL,
    INSTANCE_PATHS,
    INSTANCE_UUID,
    INSTANCE_BUSY,
    INSTANCE_SM_ACTIVE,
    INSTANCE_TENSOR_ACTIVE,
    INSTANCE_MEMORY_BANDWIDTH
};

/* The columns that are added to `processes` and to `cgroups`. */
enum {
    HOLDING_CARDS,
    HOLDING_BUSY,
    HOLDING_MEMORY
};

/* Percentages are stored as whole multiples of this. */
#define PERCENT_STEP 0.01

extern const struct table_spec card_spec, client_spec, instance_spec, process_holding_spec,
    cgroup_holding_spec;
