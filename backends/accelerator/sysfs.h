/* Reads a card's files in sysfs and hwmon. The driver asks the card itself, so a read can hang. */
#pragma once

#include "backends/accelerator/reading.h"
#include "backends/sysroot.h"

enum sysfs_folder {
    IN_DEVICE, /* the card's folder in /sys/bus/pci/devices */
    IN_HWMON,
    IN_CLASS, /* the card's folder in drm/, accel/ or the driver's `class_folder` */
    SYSFS_FOLDERS
};

/* A file that holds one value. If several give the same column, the first with a value is used. */
struct sysfs_attribute {
    int column;
    enum sysfs_folder folder;
    const char *file;
    double factor;  /* converts the file's number to the column's unit; 0 for text */
    bool is_static; /* the value rarely changes, so it is read less often */
};

/* One reading of one card, in progress. */
struct sysfs_reader {
    const char *prefix; /* "" or the --sysroot */
    const char *bus_id;
    int folders[SYSFS_FOLDERS]; /* descriptors; negative if the card has no such folder */
    bool include_static;
    struct card_reading reading;
};

/* What a kernel driver offers beyond the standard hwmon files. Only `name` is required. */
struct sysfs_driver {
    const char *name;
    const struct sysfs_attribute *attributes; /* ends with {0}; tried before the standard files */
    /* For values that are not one number in one file. It runs last, on a worker thread. */
    void (*read_more)(struct sysfs_reader *reader);
    /* The driver's own device class: DEVICE/FOLDER/PREFIX<number> is also a node in /dev. */
    const char *class_folder, *class_prefix;
    bool has_own_switch;    /* the card contains a PCIe switch, so the slot is two bridges up */
    bool accounts_all_work; /* fdinfo counts all work, so a card without clients is idle */
    int64_t min_period_ns;  /* the driver must not be read more often than this */
};

/* Builds the subject for sysfs_read. The caller frees it. `driver` may be empty. */
char *sysfs_subject(const struct sysroot *root, const char *bus_id, const char *driver,
                    bool include_static);
/* A timed call whose answer is a `struct card_reading`. */
int sysfs_read(const char *subject, struct buffer *answer);

/* Reads one small file, for `read_more`. `folder` may be negative. */
enum outcome sysfs_read_text(int folder, const char *file, char *out, size_t size);
