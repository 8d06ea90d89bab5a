/* Names of accelerators, for a machine whose pci.ids is missing or old. */
#pragma once

#include "util/base.h"

#define VENDOR_ITSELF 0xffff /* in place of a device, asks for the vendor's name */

/* Returns NULL for an unknown id. Only the portable build has names, from embed_pci_ids.py. */
#ifdef HWTOP_PORTABLE
const char *built_in_pci_name(uint16_t vendor, uint16_t device);
#else
static inline const char *built_in_pci_name(uint16_t vendor, uint16_t device)
{
    return NULL;
}
#endif
