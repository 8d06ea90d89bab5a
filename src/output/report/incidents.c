/* The page's list of incidents. The most serious ones have numbers, and the plots mark those. */
#include "findings/incidents/incidents.h"

#include "output/report/report.h"

struct marked_incidents marked_incidents(const struct run_summary *run)
{
    const struct table *all = snapshot_table(run->totals, incident_spec.name);
    struct marked_incidents marked = {0};
    size_t room[SEVERITY_CRITICAL + 1] = {0}, left = MAX_MARKED_INCIDENTS;
    vector_each(incident, &all->rows)
        room[incident_severity(*incident)]++;
    for (size_t severity = COUNT_OF(room); severity--;) {
        room[severity] = MIN(room[severity], left);
        left -= room[severity];
    }
    vector_each(incident, &all->rows) {
        if (!room[incident_severity(*incident)])
            continue;
        room[incident_severity(*incident)]--;
        marked.rows[marked.count++] = *incident;
    }
    return marked;
}

static void write_incident(const struct run_summary *run, const struct row *incident,
                           const char *number, struct buffer *out)
{
    const char *severity = severity_name(incident_severity(incident));
    char time[TIME_TEXT_SIZE], tag[48];
    FORMAT(tag, "td class=\"%s\"", severity);
    buffer_add_string(out, "\n<tr>");
    html_element(out, tag, number);
    html_element(out, "td", format_in_run(time, run, incident_start_ns(incident)));
    html_element(out, "td",
                 row_has(incident, INCIDENT_END_NS)
                     ? format_in_run(time, run, row_number(incident, INCIDENT_END_NS))
                     : "the end");
    html_element(out, tag, severity);
    html_element(out, "td class=\"wide\"", row_string(incident, INCIDENT_TEXT));
}

void write_incidents(const struct run_summary *run, struct buffer *out)
{
    const struct table *all = snapshot_table(run->totals, incident_spec.name);
    const char *reason = table_reason_sentence(all, WHOLE_TABLE);
    struct marked_incidents marked = marked_incidents(run);
    char number[NUMBER_SIZE];
    if (!marked.count) {
        buffer_printf(out, "<h2>What happened</h2><p>No incidents%s.</p>\n",
                      run->period->covered_ns < 3 * SECOND ? "; the run was too short to tell"
                                                           : "");
        return;
    }
    HTML_BEGIN_TABLE(out, "What happened", "#", "From", "To", "Severity", "Incident");
    for (size_t i = 0; i < marked.count; i++)
        write_incident(run, marked.rows[i], FORMAT(number, "%zu", i + 1), out);
    buffer_add_string(out, "</table>\n");
    if (marked.count == all->rows.count)
        return;

    size_t passed = 0;
    buffer_printf(out, "<details><summary>%zu more, which the plots do not mark</summary><table>",
                  all->rows.count - marked.count);
    vector_each(incident, &all->rows)
        if (passed < marked.count && *incident == marked.rows[passed])
            passed++;
        else
            write_incident(run, *incident, "", out);
    buffer_add_string(out, "</table>");
    if (reason)
        html_element(out, "p class=\"dim\"", reason);
    buffer_add_string(out, "</details>\n");
}
