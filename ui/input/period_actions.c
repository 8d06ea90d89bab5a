/* Incidents, the summary, marks, and what the graphs and the timeline show. */
#include "ui/input/handlers.h"
#include "ui/pages/pages.h"

void act_incident(struct ui *ui, struct command command)
{
    go_to_incident(ui, command.action == ACTION_NEXT_EVENT ? FORWARDS : BACKWARDS);
}

bool is_past_off_summary(struct ui *ui)
{
    return shows_history(ui) && ui_page(ui)->ops != &summary_page;
}

bool is_on_summary(struct ui *ui)
{
    return ui_page(ui)->ops == &summary_page;
}

void act_mark(struct ui *ui, struct command command)
{
    struct periods *periods = &ui->periods;
    struct mark here = {ui->playback.position, ui->shown->wall_ns}, first = periods->marks[0];
    char time[TIME_TEXT_SIZE];
    if (!require_history(ui))
        return;
    if (periods->mark_count != 1) {
        periods->marks[0] = here;
        periods->mark_count = 1;
        ui_say(ui, "The range begins at %s. Go to its other end, and press %s again",
               format_local(time, "%T", here.wall_ns), ui_key_name(ui, ACTION_MARK).text);
    } else if (here.position == first.position) {
        periods->mark_count = 0;
        ui_say(ui, "The mark is removed");
    } else {
        periods->marks[0] = here.position < first.position ? here : first;
        periods->marks[1] = here.position < first.position ? first : here;
        periods->mark_count = 2;
        ui_switch_tab(ui, ui_tab_of(ui, &summary_page));
    }
}

void act_zoom(struct ui *ui, struct command command)
{
    if (is_on_summary(ui))
        ui_say(ui, "The summary always shows the whole time; %s marks a range in it",
               ui_key_name(ui, ACTION_MARK).text);
    else
        graphs_zoom(ui, command.action == ACTION_ZOOM_OUT ? 1 : -1);
}

void act_timeline_load(struct ui *ui, struct command command)
{
    enum load_kind *kind = &ui->periods.timeline_load;
    *kind = (*kind + 1) % LOAD_KINDS;
    if (*kind == LOAD_CARDS && !table_size(snapshot_table(ui->shown, "accelerators")))
        *kind = LOAD_CPU;
    ui_say(ui, "The timeline shows %s%s", load_name(*kind),
           is_on_summary(ui)   ? " on the other pages"
           : shows_history(ui) ? ""
                               : " when you rewind");
}
