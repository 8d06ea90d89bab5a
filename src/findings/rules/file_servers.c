/* Rules about the servers of NFS, Lustre and FUSE mounts. A server has one finding for all its
 * mounts. */
#include "findings/rule_api.h"

/* Above this, requests wait because the machine sends so many, and the server does its work. */
#define LITTLE_BYTES_PER_SECOND (10 << 20)
/* On average, a request must be on its way for this share of the time. Then somebody waits. */
#define LEAST_WAITED 0.25
/* All late replies of an outage come in one reading. That must not outweigh the next ones. */
#define MOST_WAITED 4

static bool has_same_server(struct rule_row a, struct rule_row b)
{
    return rule_number(a, "server_id") == rule_number(b, "server_id");
}

bool waits_for_server(struct rule_row mount, struct rule_row process)
{
    return process.pair.now &&
           has_same_server(mount, rule_find(mount, "mount_waiters", process.pair.now->key.id));
}

/* "NFS server store-1", "Lustre file system scratch", "FUSE program sshfs" */
static struct short_string server_label(struct rule_row mount)
{
    const char *type = rule_text(mount, "type"), *name = rule_text(mount, "server");
    const char *kind = type && starts_with(type, "nfs")        ? "NFS server"
                       : rule_text_is(mount, "type", "lustre") ? "Lustre file system"
                                                               : "FUSE program";
    return name ? short_format("%s %.100s", kind, name) : short_format("the %s", kind);
}

/* "/data", "/data in train-7b" or "/data and 2 more mounts" */
static struct short_string mounts_text(struct rule_row mount, int count)
{
    const char *point = rule_text(mount, "mount_point"), *container = rule_text(mount, "container");
    struct short_string more = short_format(" and %s", count_text(count - 1, "more mount").text);
    return short_format("%.160s%s%s%s", point ? point : "a mount", container ? " in " : "",
                        container ? container : "", count > 1 ? more.text : "");
}

static double measure_one(struct rule_row *process, double *unused)
{
    return 1;
}

/* "; train-7b and 3 other processes wait for it", or nothing if no waiter is known. */
static struct short_string describe_waiters(struct rule_row mount)
{
    rule_row_vector processes = {0};
    process_group_vector groups = {0};
    struct process_group largest = {0};
    vector_each(waiter, rule_all_rows(mount, "mount_waiters"))
        if (has_same_server(mount, *waiter) && process_of(*waiter).pair.now)
            vector_push(&processes, process_of(*waiter));
    group_processes(&processes, measure_one, &groups);
    vector_each(group, &groups)
        largest = group->processes > largest.processes ? *group : largest;
    size_t rest = processes.count - (size_t)largest.processes;
    vector_free(&processes);
    vector_free(&groups);
    if (!largest.processes)
        return NO_TEXT;
    if (!rest)
        return short_format("; %s waits for it", group_label(&largest).text);
    return short_format("; %s and %zu other process%s wait for it", group_label(&largest).text,
                        rest, rest > 1 ? "es" : "");
}

static void name_server(struct rule_row first, struct rule_row evidence)
{
    const char *server = rule_text(evidence, "server");
    if (server)
        rule_set_subject(first, server);
    rule_set_evidence(first, evidence);
}

/* The server's first mount carries the finding. */
static bool is_first_of_server(struct rule_row mount)
{
    return rule_number(mount, "server_id") == (double)mount.pair.now->key.id;
}

RULE_CHECK(file_server_silent, first)
{
    struct rule_row worst = {0};
    double seconds = 0;
    int count = 0;
    if (!is_first_of_server(first))
        return;
    vector_each(mount, rule_all_rows(first, "remote_mounts")) {
        if (!has_same_server(first, *mount) || !(rule_number(*mount, "silent_seconds") >= 0))
            continue;
        seconds = fmax(seconds, rule_number(*mount, "silent_seconds"));
        if (!count++ || or_zero(rule_number(*mount, "waiting_processes")) >
                            or_zero(rule_number(worst, "waiting_processes")))
            worst = *mount;
    }
    if (!count)
        return;
    const char *targets = rule_text(worst, "lost_targets");
    struct short_string label = server_label(worst), mounts = mounts_text(worst, count);
    struct short_string time = duration_text(seconds), waiters = describe_waiters(first);
    if (targets)
        label = short_format("%.160s of %s", targets, label.text);
    enum severity severity = *waiters.text ? SEVERITY_CRITICAL : SEVERITY_WARNING;
    if (rule_condition_met(first)) {
        rule_report(first, severity, "%s (%s) %s not answered for %s%s", label.text, mounts.text,
                    targets && strchr(targets, ',') ? "have" : "has", time.text, waiters.text);
        name_server(first, worst);
    }
    rule_set_closing_text(first, severity, "%s (%s) did not answer for %s", label.text, mounts.text,
                          time.text);
}

/* Each is a rate. WAITED is the sum of the round trips. */
enum {
    OPERATIONS,
    WAITED,
    BYTES,
    RETRANSMITS
};

/* Adds up the server's mounts, and returns the one whose requests took most time. */
static struct rule_row add_traffic(struct rule_row first, double sums[SMOOTHED_VALUES])
{
    struct rule_row worst = first;
    double longest = 0;
    vector_each(mount, rule_all_rows(first, "remote_mounts")) {
        double rate = rule_number(*mount, "operations_per_second");
        double waited = rate * rule_number(*mount, "round_trip_seconds");
        if (!has_same_server(first, *mount) || !(waited >= 0))
            continue;
        sums[OPERATIONS] += rate;
        sums[WAITED] += waited;
        sums[BYTES] += or_zero(rule_number(*mount, "read_bytes_per_second")) +
                       or_zero(rule_number(*mount, "write_bytes_per_second"));
        sums[RETRANSMITS] += or_zero(rule_number(*mount, "retransmits_per_second"));
        worst = waited > longest ? *mount : worst;
        longest = fmax(longest, waited);
    }
    return worst;
}

/* With round trips of seconds, most readings have no reply, so this goes by means. */
RULE_CHECK(file_server_slow, first)
{
    char time[NUMBER_SIZE];
    double now[SMOOTHED_VALUES] = {0};
    if (!is_first_of_server(first))
        return;
    struct rule_row worst = add_traffic(first, now);
    bool is_quick_now = now[WAITED] < rule_threshold(first) * now[OPERATIONS];
    double weight = fmin(1, MOST_WAITED / now[WAITED]);
    const double *means =
        rule_smooth(first, (double[SMOOTHED_VALUES]){weight * now[OPERATIONS], weight * now[WAITED],
                                                     now[BYTES], weight * now[RETRANSMITS]});
    double round_trip = means[WAITED] / means[OPERATIONS];
    if (is_quick_now || !(round_trip >= rule_threshold(first)) || means[WAITED] < LEAST_WAITED ||
        means[BYTES] >= LITTLE_BYTES_PER_SECOND || !rule_condition_met(first))
        return;
    double resent = 100 * fmin(means[RETRANSMITS] / means[OPERATIONS], 1);
    struct short_string again = short_format(", and %.0f%% of them are sent again", resent);
    rule_report(first, SEVERITY_WARNING, "%s (%s) is slow: requests take %s on average%s%s",
                server_label(worst).text, mounts_text(worst, 1).text,
                format_duration(time, round_trip), resent >= 1 ? again.text : "",
                describe_waiters(first).text);
    name_server(first, worst);
}
