/* What a card's driver shows in sysfs and hwmon. These reads reach the card, so they can hang. */
#pragma once

#include "backends/accelerator/reading.h"
#include "backends/sysroot.h"

/* The subject of the errand below, which the caller frees. `driver` may be empty. */
char *sysfs_subject(const struct sysroot *root, const char *bus_id, const char *driver,
                    bool include_static);
/* An errand whose answer is a `struct reading`. */
int sysfs_read(const char *subject, struct buffer *answer);

/* How long the driver wants between readings. */
int64_t sysfs_min_period(const char *driver);
/* Whether all that the card does is on some client's account. */
bool sysfs_accounts_all_work(const char *driver);
