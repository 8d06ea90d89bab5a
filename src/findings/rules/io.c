/* Disks, file systems and links that are at their limit. */
#include "findings/rule_api.h"

#define LEAST_QUEUE 4
#define PLENTY_OF_ROOM (20.0 * (1 << 30)) /* on a large file system, whatever the percentage */
#define LEAST_RETRANSMITS 5               /* a second */
/* An idle link drops a few packets of protocols that nobody listens for. */
#define LEAST_DROPS 10

/* The mean of all requests; infinite if none of those waiting was completed. */
static double latency_of(struct item disk)
{
    double reads = figure(disk, "reads_per_second"), writes = figure(disk, "writes_per_second");
    if (reads + writes == 0)
        return figure(disk, "in_flight") > 0 && !(figure(disk, "discard_bytes_per_second") > 0)
                   ? INFINITY
                   : 0;
    return (reads * or_zero(figure(disk, "read_latency_seconds")) +
            writes * or_zero(figure(disk, "write_latency_seconds"))) /
           (reads + writes);
}

/* An SSD that is always busy may have room, so it takes a queue and latency too. */
static bool is_saturated(struct item disk)
{
    const char *type = word(disk, "type");
    return figure(disk, "busy_percent") >= 90 && !(type && equals(type, "partition")) &&
           latency_of(disk) >= level(disk) &&
           (isinf(latency_of(disk)) || figure(disk, "queue_length") >= LEAST_QUEUE);
}

static double measure_reads(struct item *process, double *besides)
{
    return figure(*process, "read_bytes_per_second") +
           or_zero(figure(*process, "exited_children_read_bytes_per_second"));
}

static double measure_writes(struct item *process, double *besides)
{
    return figure(*process, "write_bytes_per_second") +
           or_zero(figure(*process, "exited_children_write_bytes_per_second"));
}

/* A process's I/O is not counted by disk, so it can be named only if this disk has nearly all. */
static struct phrase name_the_user(struct item disk)
{
    struct item machine = machine_of(disk);
    double read = figure(disk, "read_bytes_per_second"), total;
    double written = figure(disk, "write_bytes_per_second"), moved = fmax(read, written);
    bool reads = read > written;
    double elsewhere = or_zero(reads ? figure(machine, "disk_read_bytes_per_second")
                                     : figure(machine, "disk_write_bytes_per_second")) -
                       (figure(disk, "physical") == 1 ? moved : 0);
    struct party party = largest_party(changed_items(disk, "processes"),
                                       reads ? measure_reads : measure_writes, &total);
    double share = party.amount / fmax(total, moved);
    return moved > 0 && elsewhere <= moved / 4 && share >= 0.5
               ? phrase("; %s %s %.0f%% of it", party_label(&party).text,
                        reads ? "reads" : "writes", 100 * share)
               : (struct phrase){""};
}

/* A mapped or RAID device repeats the trouble of the disk below it. */
static bool repeats_another(struct item disk)
{
    if (figure(disk, "physical") == 0)
        vector_each(other, changed_items(disk, "disks"))
            if (figure(*other, "physical") == 1 && is_saturated(*other))
                return true;
    return false;
}

void disk_saturated(struct item disk)
{
    char latency[NUMBER_SIZE];
    if (!is_saturated(disk) || repeats_another(disk) || !holds(disk))
        return;
    if (isinf(latency_of(disk)))
        say(disk, SEVERITY_CRITICAL, "%s completes no request, and has %.0f waiting",
            label(disk).text, figure(disk, "in_flight"));
    else
        say(disk, SEVERITY_WARNING, "%s has a queue of %.0f and %s latency%s", label(disk).text,
            figure(disk, "queue_length"), format_duration(latency, latency_of(disk)),
            name_the_user(disk).text);
}

void filesystem_full(struct item filesystem)
{
    double used = figure(filesystem, "used_percent"), left = figure(filesystem, "available_bytes");
    double inodes = figure(filesystem, "inodes_used_percent");
    bool no_room = used >= level(filesystem) && left < PLENTY_OF_ROOM;
    if (!(no_room || inodes >= level(filesystem)) || figure(filesystem, "read_only") == 1 ||
        !holds(filesystem))
        return;
    double percent = no_room ? used : inodes;
    enum severity severity = percent >= 99.5 ? SEVERITY_CRITICAL : SEVERITY_WARNING;
    if (no_room)
        say(filesystem, severity, "%s is %.0f%% full, with %s of %s left", label(filesystem).text,
            floor(percent), in_bytes(left).text, in_bytes(figure(filesystem, "size_bytes")).text);
    else
        say(filesystem, severity, "%s has used %.0f%% of its %.0f inodes", label(filesystem).text,
            floor(percent), figure(filesystem, "inodes"));
}

void tcp_loss(struct item machine)
{
    double percent = figure(machine, "tcp_retransmit_percent");
    double rate = figure(machine, "tcp_retransmits_per_second");
    if (percent >= level(machine) && rate >= LEAST_RETRANSMITS && holds(machine))
        say(machine, SEVERITY_WARNING, "%.0f%% of TCP segments are retransmitted, %.0f a second",
            percent, rate);
}

void link_loss(struct item link)
{
    double lost_in =
        figure(link, "receive_drops_per_second") + figure(link, "receive_errors_per_second");
    double lost_out =
        figure(link, "transmit_drops_per_second") + figure(link, "transmit_errors_per_second");
    bool inward = lost_in >= lost_out;
    double lost = inward ? lost_in : lost_out;
    double carried = inward ? figure(link, "receive_packets_per_second")
                            : figure(link, "transmit_packets_per_second");
    if (lost >= LEAST_DROPS && 100 * lost / (lost + carried) >= level(link) / 2 && holds(link))
        say(link, SEVERITY_WARNING, "%s drops %.0f %s packets a second, beside %.0f that pass",
            label(link).text, lost, inward ? "arriving" : "leaving", carried);
}
