/* Disks, file systems and links that are at their limit. */
#include "findings/rule_api.h"

#define LEAST_QUEUE 4
#define ENOUGH_FREE_BYTES (20.0 * (1 << 30)) /* on a large file system, whatever the percentage */
#define LEAST_RETRANSMITS 5                  /* a second */
/* An idle link drops a few packets of protocols that nobody listens for. */
#define LEAST_DROPS 10

/* The mean of all requests; infinite if none of those waiting was completed. */
static double latency_of(struct rule_row disk)
{
    double reads = rule_number(disk, "reads_per_second"),
           writes = rule_number(disk, "writes_per_second");
    if (reads + writes == 0)
        return rule_number(disk, "in_flight") > 0 &&
                       !(rule_number(disk, "discard_bytes_per_second") > 0)
                   ? INFINITY
                   : 0;
    return (reads * or_zero(rule_number(disk, "read_latency_seconds")) +
            writes * or_zero(rule_number(disk, "write_latency_seconds"))) /
           (reads + writes);
}

/* An SSD that is always busy may have room, so it takes a queue and latency too. */
static bool is_saturated(struct rule_row disk)
{
    const char *type = rule_text(disk, "type");
    return rule_number(disk, "busy_percent") >= 90 && !(type && equals(type, "partition")) &&
           latency_of(disk) >= rule_threshold(disk) &&
           (isinf(latency_of(disk)) || rule_number(disk, "queue_length") >= LEAST_QUEUE);
}

static double measure_reads(struct rule_row *process, double *secondary)
{
    return rule_number(*process, "read_bytes_per_second") +
           or_zero(rule_number(*process, "exited_children_read_bytes_per_second"));
}

static double measure_writes(struct rule_row *process, double *secondary)
{
    return rule_number(*process, "write_bytes_per_second") +
           or_zero(rule_number(*process, "exited_children_write_bytes_per_second"));
}

/* A process's I/O is not counted by disk, so it can be named only if this disk has nearly all. */
static struct short_string describe_main_user(struct rule_row disk)
{
    struct rule_row machine = machine_of(disk);
    double read = rule_number(disk, "read_bytes_per_second"), total;
    double written = rule_number(disk, "write_bytes_per_second"), moved = fmax(read, written);
    bool reads = read > written;
    double elsewhere = or_zero(reads ? rule_number(machine, "disk_read_bytes_per_second")
                                     : rule_number(machine, "disk_write_bytes_per_second")) -
                       (rule_number(disk, "physical") == 1 ? moved : 0);
    struct process_group group = largest_group(rule_changed_rows(disk, "processes"),
                                               reads ? measure_reads : measure_writes, &total);
    double share = group.amount / fmax(total, moved);
    return moved > 0 && elsewhere <= moved / 4 && share >= 0.5
               ? short_format("; %s %s %.0f%% of it", group_label(&group).text,
                              reads ? "reads" : "writes", 100 * share)
               : (struct short_string){""};
}

/* A mapped or RAID device repeats the trouble of the disk below it. */
static bool is_above_saturated_disk(struct rule_row disk)
{
    if (rule_number(disk, "physical") == 0)
        vector_each(other, rule_changed_rows(disk, "disks"))
            if (rule_number(*other, "physical") == 1 && is_saturated(*other))
                return true;
    return false;
}

void disk_saturated(struct rule_row disk)
{
    char latency[NUMBER_SIZE];
    if (!is_saturated(disk) || is_above_saturated_disk(disk) || !rule_condition_met(disk))
        return;
    if (isinf(latency_of(disk)))
        rule_report(disk, SEVERITY_CRITICAL, "%s completes no request, and has %.0f waiting",
                    rule_label(disk).text, rule_number(disk, "in_flight"));
    else
        rule_report(disk, SEVERITY_WARNING, "%s has a queue of %.0f and %s latency%s",
                    rule_label(disk).text, rule_number(disk, "queue_length"),
                    format_duration(latency, latency_of(disk)), describe_main_user(disk).text);
}

void filesystem_full(struct rule_row filesystem)
{
    double used = rule_number(filesystem, "used_percent"),
           left = rule_number(filesystem, "available_bytes");
    double inodes = rule_number(filesystem, "inodes_used_percent");
    bool no_room = used >= rule_threshold(filesystem) && left < ENOUGH_FREE_BYTES;
    if (!(no_room || inodes >= rule_threshold(filesystem)) ||
        rule_number(filesystem, "read_only") == 1 || !rule_condition_met(filesystem))
        return;
    double percent = no_room ? used : inodes;
    enum severity severity = percent >= 99.5 ? SEVERITY_CRITICAL : SEVERITY_WARNING;
    if (no_room)
        rule_report(filesystem, severity, "%s is %.0f%% full, with %s of %s left",
                    rule_label(filesystem).text, floor(percent), bytes_text(left).text,
                    bytes_text(rule_number(filesystem, "size_bytes")).text);
    else
        rule_report(filesystem, severity, "%s has used %.0f%% of its %.0f inodes",
                    rule_label(filesystem).text, floor(percent), rule_number(filesystem, "inodes"));
}

void tcp_loss(struct rule_row machine)
{
    double percent = rule_number(machine, "tcp_retransmit_percent");
    double rate = rule_number(machine, "tcp_retransmits_per_second");
    if (percent >= rule_threshold(machine) && rate >= LEAST_RETRANSMITS &&
        rule_condition_met(machine))
        rule_report(machine, SEVERITY_WARNING,
                    "%.0f%% of TCP segments are retransmitted, %.0f a second", percent, rate);
}

void link_loss(struct rule_row link)
{
    double lost_in = rule_number(link, "receive_drops_per_second") +
                     rule_number(link, "receive_errors_per_second");
    double lost_out = rule_number(link, "transmit_drops_per_second") +
                      rule_number(link, "transmit_errors_per_second");
    bool inward = lost_in >= lost_out;
    double lost = inward ? lost_in : lost_out;
    double carried = inward ? rule_number(link, "receive_packets_per_second")
                            : rule_number(link, "transmit_packets_per_second");
    if (lost >= LEAST_DROPS && 100 * lost / (lost + carried) >= rule_threshold(link) / 2 &&
        rule_condition_met(link))
        rule_report(link, SEVERITY_WARNING,
                    "%s drops %.0f %s packets a second, beside %.0f that pass",
                    rule_label(link).text, lost, inward ? "arriving" : "leaving", carried);
}
