#include "backends/pmu/powercap.h"

#include <errno.h>
#include <limits.h>
#include <math.h>

#include "backends/pmu/tables.h"
#include "util/clock.h"
#include "util/file.h"
#include "util/parse.h"

#define FOLDER "sys/class/powercap"
#define MOST_WATTS 1000 /* more than any zone draws */

static void read_name(const struct sysroot *root, const char *folder, int length, char name[32])
{
    char path[PATH_MAX];
    if (file_read_first_line(root->fd, FORMAT(path, FOLDER "/%.*s/name", length, folder), name, 32))
        *name = '\0';
}

/*
 * The zone intel-rapl:0 has a name such as "package-0" or "package-0-die-1", and its part
 * intel-rapl:0:1 may have the name "dram". AMD's zones have the same folders.
 */
static void add_zone(struct powercap *powercap, const struct sysroot *root, const char *folder)
{
    struct power_zone zone = {.column = SOCKET_POWER};
    char name[32];
    const char *at = name;
    uint64_t socket;
    read_name(root, folder, (int)strlen(folder), name);
    if (equals(name, "dram")) {
        zone.column = SOCKET_DRAM_POWER;
        read_name(root, folder, (int)(strrchr(folder, ':') - folder), name);
    }
    if (!scan_literal(&at, "package-") || !scan_u64(&at, &socket))
        return;
    zone.socket = (int)socket;
    FORMAT(zone.folder, "%s", folder);
    vector_push(&powercap->zones, zone);
}

static void find_zones(struct powercap *powercap, const struct sysroot *root)
{
    string_vector folders = {0};
    directory_names(root->fd, FOLDER, &folders);
    vector_each(folder, &folders)
        if (starts_with(*folder, "intel-rapl:"))
            add_zone(powercap, root, *folder);
    strings_free(&folders);
    powercap->has_searched = true;
}

static int read_number(const struct sysroot *root, const struct power_zone *zone, const char *file,
                       int64_t *number)
{
    char path[PATH_MAX];
    return file_read_integer(root->fd, FORMAT(path, FOLDER "/%s/%s", zone->folder, file), number);
}

static void read_zone(struct power_zone *zone, const struct sysroot *root)
{
    int64_t energy_uj, range_uj;
    zone->watts = NAN;
    zone->error = read_number(root, zone, "max_energy_range_uj", &range_uj);
    if (!zone->error)
        zone->error = read_number(root, zone, "energy_uj", &energy_uj);
    if (zone->error)
        return;
    int64_t now_ns = monotonic_ns();
    double seconds = to_seconds(now_ns - zone->read_ns);
    double used_uj = (double)energy_uj - (double)zone->energy_uj;
    bool can_wrap_twice = seconds * MOST_WATTS * 1e6 > (double)range_uj;
    if (zone->read_ns && !can_wrap_twice)
        zone->watts = (used_uj < 0 ? used_uj + (double)range_uj : used_uj) / 1e6 / seconds;
    zone->energy_uj = energy_uj;
    zone->read_ns = now_ns;
}

void powercap_read(struct powercap *powercap, const struct sysroot *root)
{
    if (!powercap->has_searched)
        find_zones(powercap, root);
    vector_each(zone, &powercap->zones)
        read_zone(zone, root);
}

static void explain_unknown(const struct power_zone *zone, struct reason *reason)
{
    if (zone->error == -EACCES) {
        reason_set(reason, REASON_DENIED, "needs root to read /" FOLDER);
        reason_set_fix(reason, "sudo %s", program_invocation_name);
    } else if (zone->error) {
        reason_set(reason, REASON_UNREADABLE, "cannot read /" FOLDER "/%s: %s", zone->folder,
                   strerror(-zone->error));
    } else {
        reason_set(reason, REASON_PENDING,
                   "there is no earlier reading, or the interval is so long that the energy "
                   "counter can have wrapped twice");
    }
}

bool powercap_fill(const struct powercap *powercap, int socket, int column, struct table *table,
                   struct row *row)
{
    double watts = 0;
    bool found = false;
    vector_each(zone, &powercap->zones) {
        if (zone->socket != socket || zone->column != column)
            continue;
        if (isnan(zone->watts)) {
            struct reason reason;
            explain_unknown(zone, &reason);
            table_set_reason(table, column, column, &reason);
            return true;
        }
        watts += zone->watts;
        found = true;
    }
    if (found)
        row_set(row, column, llround(watts * MILLIONTHS));
    return found;
}

void powercap_free(struct powercap *powercap)
{
    vector_free(&powercap->zones);
    powercap->has_searched = false;
}
