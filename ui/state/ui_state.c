#include "ui/state/ui_state.h"

/* A process's CPU time rises in scheduler ticks, so a rate over a shorter time would flicker. */
#define SHORTEST_SMOOTH_RATE (400 * MILLISECOND)
#define INTERVAL_JITTER (10 * MILLISECOND)

void ui_changed(struct ui *ui)
{
    ui->generation++;
}

void ui_pause(struct ui *ui, bool paused)
{
    ui->paused = paused;
    if (paused || !ui->latest)
        return;
    snapshot_unref(ui->shown);
    ui->shown = snapshot_ref(ui->latest);
    tracing_show(ui);
    ui->series.shown = ui->series.count;
    if (!ui->playback.in_history)
        ui->playback.position = ui->playback.timeline->range(ui->playback.timeline).last;
    ui_changed(ui);
}

/*
 * At a short interval, rates are computed from an older sample, `base`. When `spare` is old enough,
 * it replaces `base`, and the new sample becomes `spare`.
 */
static struct snapshot *smoothed(struct ui *ui, struct snapshot *snapshot)
{
    struct snapshot **base = &ui->smoothing[0], **spare = &ui->smoothing[1];
    bool needed = snapshot->interval_ns < SHORTEST_SMOOTH_RATE - INTERVAL_JITTER;
    if (!needed || !*spare || snapshot->time_ns - (*spare)->time_ns >= SHORTEST_SMOOTH_RATE) {
        snapshot_unref(*base);
        *base = *spare;
        *spare = needed ? snapshot_ref(snapshot) : NULL;
    }
    return needed && *base ? snapshot_since(snapshot, *base) : snapshot_ref(snapshot);
}

static void forget_smoothing(struct ui *ui)
{
    array_each(older, ui->smoothing) {
        snapshot_unref(*older);
        *older = NULL;
    }
}

void ui_clear_graphs(struct ui *ui)
{
    forget_smoothing(ui);
    recent_changes_free(&ui->recent_changes);
    series_store_restart(&ui->series);
    tracing_reset(ui);
}

void ui_add_sample(struct ui *ui, struct snapshot *snapshot)
{
    if (ui->latest && !snapshot_follows(ui->latest, snapshot) &&
        !snapshot_same_sample(ui->latest, snapshot))
        forget_smoothing(ui);
    snapshot_unref(ui->latest);
    ui->latest = add_ended_processes(ui, smoothed(ui, snapshot));
    series_store_add(&ui->series, ui->latest);
    tracing_add_sample(ui, snapshot);
    if (!ui->playback.in_history)
        retain_series(ui);
}

int64_t ui_interval(const struct ui *ui)
{
    bool is_given = ui->playback.is_replay || ui->setup->takes_no_requests;
    return is_given ? MIN(ui->shown->interval_ns, LONGEST_INTERVAL) : ui->settings->interval_ns;
}

int64_t ui_sampler_time_ns(const struct ui *ui)
{
    return monotonic_ns() - ui->monotonic_offset_ns;
}

struct surface ui_surface(struct ui *ui)
{
    return (struct surface){&ui->canvas, &ui->hotspots, ui->keymap};
}

void ui_hotspot(struct ui *ui, struct hotspot hotspot)
{
    vector_push(&ui->hotspots, hotspot);
}

void ui_action_hotspot(struct ui *ui, struct rect rect, enum action action)
{
    ui_hotspot(ui, (struct hotspot){rect, HOT_ACTION, .command = {action}});
}

void ui_tab_hotspot(struct ui *ui, struct rect rect, size_t tab)
{
    ui_hotspot(ui, (struct hotspot){rect, HOT_ACTION, .command = {ACTION_GO_TO_TAB, (int)tab + 1}});
}
