/* Rules about InfiniBand and RoCE ports. A port that has never been up is just not cabled. */
#include "findings/rule_api.h"

/* InfiniBand allows this many bit errors on a healthy link. */
#define ALLOWED_SYMBOL_ERRORS_PER_SECOND (120.0 / 3600)
#define LEAST_BAD_PACKETS_PER_SECOND 10
#define LEAST_DISCARDS_PER_SECOND 100
#define LEAST_RETRANSMITS_PER_SECOND 10
#define LEAST_RETRANSMIT_SHARE 0.001
#define LEAST_NOTICES_PER_SECOND 100
#define LEAST_WAIT_TICKS_PER_SECOND 1e6
#define BYTES_PER_DATA_WORD 4

static struct short_string port_label(struct rule_row port)
{
    return short_format("RDMA port %s/%.0f", rule_label(port).text, rule_number(port, "port"));
}

static bool was_active(struct rule_row port)
{
    port.pair = (struct row_pair){port.pair.before};
    return rule_text(port, "state") && starts_with(rule_text(port, "state"), "ACTIVE");
}

RULE_CHECK(rdma_link_down, port)
{
    const char *state = rule_text(port, "state");
    double downs = rule_number(port, "link_downs");
    bool is_down = state && !starts_with(state, "ACTIVE");
    /* A finding goes on while the port is down, and gets new words when it comes back. */
    bool goes_on = rule_has_finding(port) && state && (is_down || !was_active(port));
    bool went_down = rule_increase(port, "link_downs") > 0 || (is_down && was_active(port));
    if (!(went_down || goes_on) || !rule_condition_met(port))
        return;
    struct short_string count = downs > 1 ? short_format("; its link has gone down %s in all",
                                                         count_text(downs, "time").text)
                                          : NO_TEXT;
    if (is_down)
        rule_report(port, SEVERITY_CRITICAL, "%s has lost its link, and its state is %s%s",
                    port_label(port).text, state, count.text);
    else
        rule_report(port, SEVERITY_WARNING, "%s lost its link, and is up again%s",
                    port_label(port).text, count.text);
}

/* The bit errors beyond the allowed rate. The sum drains as time passes without errors. */
static double excess_symbol_errors(struct rule_row port)
{
    double allowed =
        rule_increase(machine_of(port), "uptime_seconds") * ALLOWED_SYMBOL_ERRORS_PER_SECOND;
    double excess = rule_accumulate(port, rule_increase(port, "symbol_errors") - allowed, 0)[0];
    if (excess > 0)
        rule_check_again(port);
    return excess;
}

RULE_CHECK(rdma_errors, port)
{
    static const struct {
        const char *column, *what, *advice;
    } errors[] = {
        {"link_integrity_errors", "link integrity errors", "check its cable"},
        {"buffer_overruns", "buffer overruns", "check its cable and its switch port"},
        {"link_recoveries", "link recoveries", "check its cable"},
        {"failed_connections", "connections that ran out of retries",
         "a peer or a path has failed"},
        {"symbol_errors", "symbol errors", "check its cable"},
    };
    bool has_many_symbol_errors = excess_symbol_errors(port) >= rule_threshold(port);
    array_each(error, errors) {
        if (rule_increase(port, error->column) == 0 ||
            (equals(error->column, "symbol_errors") && !has_many_symbol_errors))
            continue;
        if (rule_condition_met(port))
            rule_report(port, SEVERITY_WARNING, "%s has new %s, now %.0f in all; %s",
                        port_label(port).text, error->what, rule_number(port, error->column),
                        error->advice);
        return;
    }
}

static struct short_string describe_loss(struct rule_row port)
{
    double bad = rule_number(port, "receive_errors_per_second");
    double discarded = rule_number(port, "transmit_drops_per_second");
    double timeouts = rule_number(port, "timeouts_per_second");
    double resent = rule_number(port, "retransmits_per_second");
    double sent = or_zero(rule_number(port, "transmit_packets_per_second"));
    if (bad >= LEAST_BAD_PACKETS_PER_SECOND)
        return short_format("receives %s", count_text(bad, "bad packet").text);
    if (discarded >= LEAST_DISCARDS_PER_SECOND)
        return short_format("discards %s", count_text(discarded, "outgoing packet").text);
    if (timeouts >= rule_threshold(port))
        return short_format("waits in vain for %s", count_text(timeouts, "acknowledgement").text);
    if (resent >= fmax(LEAST_RETRANSMITS_PER_SECOND, sent * LEAST_RETRANSMIT_SHARE))
        return short_format("has to resend %s", count_text(resent, "lost packet").text);
    return NO_TEXT;
}

RULE_CHECK(rdma_loss, port)
{
    struct short_string loss = describe_loss(port);
    if (loss.text[0] && rule_condition_met(port))
        rule_report(port, SEVERITY_WARNING, "%s %s per second", port_label(port).text, loss.text);
}

/*
 * The length of a tick is unknown, but on a fast link it is longer than sending a word takes. So a
 * port that waits for more ticks than it sends words waits for longer than it sends.
 */
RULE_CHECK(rdma_congestion, port)
{
    double ticks = rule_number(port, "transmit_wait_ticks_per_second");
    double notices = rule_number(port, "congestion_notices_per_second");
    double bytes = rule_number(port, "transmit_bytes_per_second");
    double packets = rule_number(port, "transmit_packets_per_second");
    bool waits = ticks >= LEAST_WAIT_TICKS_PER_SECOND && ticks >= bytes / BYTES_PER_DATA_WORD;
    bool is_slowed =
        notices >= LEAST_NOTICES_PER_SECOND && 100 * notices >= rule_threshold(port) * packets;
    if ((waits || is_slowed) && rule_condition_met(port))
        rule_report(port, SEVERITY_WARNING,
                    "%s is held back by congestion: it %s, while it sends %s/s",
                    port_label(port).text,
                    waits ? "waits for the switch for longer than it sends"
                          : short_format("is told to slow down %s per second",
                                         count_text(notices, "time").text)
                                .text,
                    bytes_text(bytes).text);
}

RULE_CHECK(rdma_counter_full, port)
{
    const char *counters = rule_text(port, "full_error_counters");
    if (counters && rule_condition_met(port))
        rule_report(port, SEVERITY_NOTICE,
                    "%s has had so many errors that it no longer counts them (%s); reset its "
                    "counters with perfquery -R -C %s -P %.0f",
                    port_label(port).text, counters, rule_label(port).text,
                    rule_number(port, "port"));
}
