/*
 * Finds accelerators with libpci. As used here, libpci never exits the program, uses the network or
 * wakes a device.
 */
#pragma once

#include "backends/accelerator/reading.h"
#include "backends/sysroot.h"

#define PCI_DEVICES "sys/bus/pci/devices"

struct pci_identity {
    uint64_t address;
    uint16_t vendor_id, device_id;
    bool virtual_function;
    char vendor[VALUE_TEXT_SIZE], name[VALUE_TEXT_SIZE];
};

typedef VECTOR(struct pci_identity) identity_vector;

/*
 * Computes a hash that changes when a PCI device comes or goes. This costs much less than a scan.
 * Returns 0 or -errno.
 */
int pci_fingerprint(const struct sysroot *root, uint64_t *fingerprint);

/* Appends the accelerators. `reason` is cleared, or says what libpci could not read. */
void pci_find_accelerators(const struct sysroot *root, identity_vector *found,
                           struct reason *reason);

/* Fills the names that are empty, from the ids. */
void pci_complete_names(struct pci_identity *identity);
