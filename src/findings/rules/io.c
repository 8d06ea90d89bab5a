/* Rules about disks, file systems and network interfaces that are at their limit. */
#include "findings/rule_api.h"

#define LEAST_QUEUE_LENGTH 4
/* A large file system with this much free space is not full, whatever the percentage. */
#define ENOUGH_FREE_BYTES (20.0 * (1 << 30))
#define LEAST_RETRANSMITS_PER_SECOND 5
/* Even an idle interface drops a few packets, of protocols that nothing listens for. */
#define LEAST_DROPS_PER_SECOND 10

double disk_latency(struct rule_row disk)
{
    double reads = rule_number(disk, "reads_per_second");
    double writes = rule_number(disk, "writes_per_second");
    if (reads + writes == 0) {
        bool discards = rule_number(disk, "discard_bytes_per_second") > 0;
        return rule_number(disk, "in_flight") > 0 && !discards ? INFINITY : 0;
    }
    return (reads * or_zero(rule_number(disk, "read_latency_seconds")) +
            writes * or_zero(rule_number(disk, "write_latency_seconds"))) /
           (reads + writes);
}

/* An SSD can be 100% busy and have capacity left, so the queue and the latency must be high too. */
static bool is_saturated(struct rule_row disk)
{
    return rule_number(disk, "busy_percent") >= 90 && !rule_text_is(disk, "type", "partition") &&
           disk_latency(disk) >= rule_threshold(disk) &&
           (isinf(disk_latency(disk)) || rule_number(disk, "queue_length") >= LEAST_QUEUE_LENGTH);
}

static double measure_reads(struct rule_row *process, double *unused)
{
    return rule_number(*process, "read_bytes_per_second") +
           or_zero(rule_number(*process, "exited_children_read_bytes_per_second"));
}

static double measure_writes(struct rule_row *process, double *unused)
{
    return rule_number(*process, "write_bytes_per_second") +
           or_zero(rule_number(*process, "exited_children_write_bytes_per_second"));
}

/*
 * The kernel does not count a process's I/O for each disk. So a process is named only if this disk
 * has at least four fifths of the machine's traffic.
 */
static struct short_string describe_main_user(struct rule_row disk)
{
    struct rule_row machine = machine_of(disk);
    double read = rule_number(disk, "read_bytes_per_second");
    double written = rule_number(disk, "write_bytes_per_second");
    double moved = fmax(read, written), total;
    bool reads = read > written;
    double elsewhere = or_zero(reads ? rule_number(machine, "disk_read_bytes_per_second")
                                     : rule_number(machine, "disk_write_bytes_per_second")) -
                       (rule_number(disk, "physical") == 1 ? moved : 0);
    struct process_group group = largest_group(rule_changed_rows(disk, "processes"),
                                               reads ? measure_reads : measure_writes, &total);
    double share = group.amount / fmax(total, moved);
    if (!(moved > 0 && elsewhere <= moved / 4 && share >= 0.5))
        return NO_TEXT;
    return short_format("; %s causes %.0f%% of the disk's %s traffic", group_label(&group).text,
                        100 * share, reads ? "read" : "write");
}

/* A device-mapper or RAID device is slow when a disk below it is. Only that disk is reported. */
static bool is_above_saturated_disk(struct rule_row disk)
{
    if (rule_number(disk, "physical") == 0)
        vector_each(other, rule_changed_rows(disk, "disks"))
            if (rule_number(*other, "physical") == 1 && is_saturated(*other))
                return true;
    return false;
}

RULE_CHECK(disk_saturated, disk)
{
    char latency[NUMBER_SIZE];
    if (!is_saturated(disk) || is_above_saturated_disk(disk) || !rule_condition_met(disk))
        return;
    if (isinf(disk_latency(disk)))
        rule_report(disk, SEVERITY_CRITICAL, "disk %s has %s waiting, and completes none",
                    rule_label(disk).text,
                    count_text(rule_number(disk, "in_flight"), "request").text);
    else
        rule_report(disk, SEVERITY_WARNING,
                    "disk %s has %s in its queue, and a request takes %s on average%s",
                    rule_label(disk).text,
                    count_text(rule_number(disk, "queue_length"), "request").text,
                    format_duration(latency, disk_latency(disk)), describe_main_user(disk).text);
}

RULE_CHECK(filesystem_full, fs)
{
    double space = rule_number(fs, "used_percent"), left = rule_number(fs, "available_bytes");
    double inodes = rule_number(fs, "inodes_used_percent");
    bool no_space = space >= rule_threshold(fs) && left < ENOUGH_FREE_BYTES;
    if (!(no_space || inodes >= rule_threshold(fs)) || rule_number(fs, "read_only") == 1 ||
        !rule_condition_met(fs))
        return;
    double percent = no_space ? space : inodes;
    enum severity severity = percent >= 99.5 ? SEVERITY_CRITICAL : SEVERITY_WARNING;
    if (no_space)
        rule_report(fs, severity, "file system %s is %.0f%% full, with %s of its %s left",
                    rule_label(fs).text, floor(percent), bytes_text(left).text,
                    bytes_text(rule_number(fs, "size_bytes")).text);
    else
        rule_report(fs, severity, "file system %s has used %.0f%% of its %s", rule_label(fs).text,
                    floor(percent), count_text(rule_number(fs, "inodes"), "inode").text);
}

RULE_CHECK(tcp_loss, machine)
{
    double percent = rule_number(machine, "tcp_retransmit_percent");
    double rate = rule_number(machine, "tcp_retransmits_per_second");
    if (percent >= rule_threshold(machine) && rate >= LEAST_RETRANSMITS_PER_SECOND &&
        rule_condition_met(machine))
        rule_report(machine, SEVERITY_WARNING,
                    "the machine retransmits %.0f%% of its TCP segments (%s per second)", percent,
                    count_text(rate, "segment").text);
}

RULE_CHECK(link_loss, link)
{
    double lost_in = rule_number(link, "receive_drops_per_second") +
                     rule_number(link, "receive_errors_per_second");
    double lost_out = rule_number(link, "transmit_drops_per_second") +
                      rule_number(link, "transmit_errors_per_second");
    bool incoming = lost_in >= lost_out;
    double lost = incoming ? lost_in : lost_out;
    double carried = incoming ? rule_number(link, "receive_packets_per_second")
                              : rule_number(link, "transmit_packets_per_second");
    if (lost >= LEAST_DROPS_PER_SECOND &&
        100 * lost / (lost + carried) >= rule_threshold(link) / 2 && rule_condition_met(link))
        rule_report(link, SEVERITY_WARNING,
                    "interface %s drops %s per second, while it %s %s per second",
                    rule_label(link).text,
                    count_text(lost, incoming ? "incoming packet" : "outgoing packet").text,
                    incoming ? "receives" : "sends", count_text(carried, "packet").text);
}
