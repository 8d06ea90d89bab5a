/* From an incident to the page that shows it. */
#include "ui/pages/finding_links.h"
#include "ui/pages/pages.h"

static const struct row *finding_of(const struct ui *ui, const struct row *incident)
{
    const struct table *findings = snapshot_table(ui->shown, finding_spec.name);
    for (size_t i = 0; i < table_size(findings); i++) {
        const struct row *finding = findings->rows.items[i];
        if (text_equal(row_text(finding, FINDING_KIND), row_text(incident, INCIDENT_KIND)) &&
            text_equal(row_text(finding, FINDING_SUBJECT), row_text(incident, INCIDENT_SUBJECT)))
            return finding;
    }
    return NULL;
}

static bool open_card(struct ui *ui, const struct text *bus_id)
{
    const struct field *field = schema_field(ui->schema, "accelerators", "bus_id");
    const struct table *cards = ui->shown->now[field->slot];
    for (size_t i = 0; bus_id && i < table_size(cards); i++) {
        if (text_equal(row_text(cards->rows.items[i], field->index), bus_id)) {
            open_accelerator(find_row(ui, "accelerators", cards->rows.items[i]->key));
            return true;
        }
    }
    return false;
}

void open_incident(struct ui *ui, const struct row *incident)
{
    uint64_t position = row_counter(incident, INCIDENT_POSITION);
    if (row_number(incident, INCIDENT_IS_DEATH)) {
        open_death(ui,
                   (struct death_link){position, (int)row_number(incident, INCIDENT_PID),
                                       row_string(incident, INCIDENT_CGROUP),
                                       row_string(incident, INCIDENT_TEXT),
                                       incident_severity(incident), incident_start_ns(incident)});
        return;
    }
    if (!require_position(ui, position))
        return;
    playback_seek(ui, position, BACKWARDS);
    const struct row *finding = finding_of(ui, incident);
    if (finding)
        open_finding(ui, finding);
    else if (!open_card(ui, row_text(incident, INCIDENT_SUBJECT)))
        ui_switch_tab(ui, 0);
}
