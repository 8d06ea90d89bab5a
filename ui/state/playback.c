#include "ui/state/playback.h"

#include <math.h>

#include "ui/state/ui_state.h"
#include "ui/widgets/graph.h"

#define SHORTEST_FRAME (50 * MILLISECOND)
#define LONGEST_PAUSE (2 * SECOND) /* the longest wait between two played samples */

static const double speeds[] = {0.1, 0.25, 0.5, 1, 2, 5, 10, 30, 60, 120, 300, 600};
#define REAL_TIME 3

double playback_speed(const struct playback *playback)
{
    return speeds[REAL_TIME + playback->speed];
}

void playback_change_speed(struct playback *playback, int steps)
{
    playback->speed =
        CLAMP(playback->speed + steps, -REAL_TIME, (int)COUNT_OF(speeds) - 1 - REAL_TIME);
}

struct time_range playback_range(const struct ui *ui)
{
    return ui->playback.timeline->range(ui->playback.timeline);
}

static int samples_for_graphs(const struct ui *ui)
{
    return ui->setup->lists_hosts ? 0 : graph_length(ui->canvas.width) + 1;
}

static void note_event(struct ui *ui, uint64_t position, const struct snapshot *snapshot)
{
    struct playback *playback = &ui->playback;
    enum severity severity;
    const char *text = worst_event_text(ui, snapshot, &severity);
    if (!text)
        return;
    FORMAT(playback->event, "%s", text);
    playback->event_severity = severity;
    playback->event_position = position;
    playback->event_ns = snapshot->wall_ns;
}

struct seek_context {
    struct ui *ui;
    uint64_t target;
    bool moved;
};

static bool add_sample_until_target(void *context, uint64_t position, struct snapshot *snapshot)
{
    struct seek_context *seek = context;
    ui_add_sample(seek->ui, snapshot);
    note_event(seek->ui, position, snapshot);
    seek->ui->playback.position = position;
    seek->moved = true;
    return position < seek->target;
}

/*
 * Adds samples to the graphs up to `target`. False if that sample is damaged: the reading then
 * stops at a later sample, or finds none.
 */
static bool read_up_to(struct ui *ui, uint64_t target, bool from_scratch)
{
    struct playback *playback = &ui->playback;
    struct seek_context seek = {ui, target};
    uint64_t from = playback->position + 1;
    if (from_scratch || target < from || target - from > (uint64_t)samples_for_graphs(ui)) {
        playback->graph_length_read = samples_for_graphs(ui);
        playback->event[0] = '\0';
        from = rise((uint64_t)playback->graph_length_read, target);
        ui_clear_graphs(ui);
    }
    playback->timeline->read(playback->timeline, from, add_sample_until_target, &seek);
    ui->series.has_blanks = false;
    return seek.moved && playback->position == target;
}

static void show(struct ui *ui, uint64_t position, enum direction direction, bool from_scratch)
{
    struct playback *playback = &ui->playback;
    struct timeline *timeline = playback->timeline;
    from_scratch |= !playback->in_history;
    playback->in_history = true;
    /* This loop ends, because each failure makes the timeline drop the damaged samples. */
    for (; !timeline->range(timeline).empty; from_scratch = true) {
        uint64_t target = timeline->nearest(timeline, position, direction);
        if ((target == playback->position && !from_scratch) || read_up_to(ui, target, from_scratch))
            break;
    }
    ui_pause(ui, false);
}

const char *why_no_history(const struct ui *ui)
{
    return ui->playback.is_replay  ? "The recording has no sample to show"
           : ui->series.count <= 2 ? "There is no earlier sample yet"
                                   : "The rewind buffer is off, or too small for this machine; "
                                     "see --rewind";
}

bool require_history(struct ui *ui)
{
    bool has_samples = !playback_range(ui).empty;
    if (!has_samples)
        ui_say(ui, "%s", why_no_history(ui));
    return has_samples;
}

bool require_position(struct ui *ui, uint64_t position)
{
    struct time_range range = playback_range(ui);
    bool is_kept = !range.empty && position >= range.first;
    if (!is_kept)
        ui_say(ui, "The rewind buffer does not go back that far");
    return is_kept;
}

void playback_divide(struct ui *ui, size_t width)
{
    struct playback *playback = &ui->playback;
    struct time_range range = playback_range(ui);
    if (playback->buckets.count == width && playback->bucket_range.first == range.first &&
        playback->bucket_range.last == range.last &&
        playback->bucket_revision == playback->timeline->revision)
        return;
    vector_resize(&playback->buckets, width);
    playback->timeline->summarize(playback->timeline, playback->buckets.items, width);
    playback->bucket_range = range;
    playback->bucket_revision = playback->timeline->revision;
}

size_t playback_column(const struct playback *playback, uint64_t position)
{
    size_t column = 0;
    for (size_t i = 0; i < playback->buckets.count; i++)
        if (playback->buckets.items[i].sampled && playback->buckets.items[i].position <= position)
            column = i;
    return column;
}

void playback_seek(struct ui *ui, uint64_t position, enum direction direction)
{
    ui->playback.playing = false;
    if (require_history(ui))
        show(ui, position, direction, false);
}

bool playback_fill_graphs(struct ui *ui)
{
    struct playback *playback = &ui->playback;
    if (!playback->in_history ||
        (!ui->series.has_blanks && samples_for_graphs(ui) <= playback->graph_length_read))
        return false;
    struct time_range range = playback_range(ui);
    /*
     * If the rewind buffer has dropped the sample shown, keep showing it with the graphs as they
     * are.
     */
    if (range.empty || playback->position < range.first)
        return false;
    show(ui, playback->position, BACKWARDS, true);
    return true;
}

void playback_go_live(struct ui *ui)
{
    struct playback *playback = &ui->playback;
    struct time_range range = playback_range(ui);
    if (playback->in_history) {
        playback->in_history = playback->playing = false;
        if (!range.empty)
            read_up_to(ui, range.last, true);
        ui_add_sample(ui, ui->live);
    }
    ui_pause(ui, false);
}

static int64_t pause_ns(const struct ui *ui)
{
    int64_t interval = CLAMP(ui->shown->interval_ns, SHORTEST_INTERVAL, LONGEST_INTERVAL);
    return MIN((int64_t)((double)interval / playback_speed(&ui->playback)),
               (int64_t)(LONGEST_PAUSE / fmin(playback_speed(&ui->playback), 1)));
}

int playback_wait_ms(struct ui *ui)
{
    const struct playback *playback = &ui->playback;
    if (!playback->playing || playback->position >= playback_range(ui).last)
        return -1;
    int64_t left = playback->played_ns + MAX(pause_ns(ui), SHORTEST_FRAME) - monotonic_ns();
    return (int)(MAX(left, 0) / MILLISECOND) + 1;
}

static void play_on(struct ui *ui)
{
    struct playback *playback = &ui->playback;
    int64_t pause = pause_ns(ui), now = monotonic_ns();
    uint64_t last = playback_range(ui).last;
    /* At the end, the next sample is shown as soon as it is written. */
    int64_t earliest = now - (playback->position >= last ? pause : MAX(pause, 4 * SHORTEST_FRAME));
    playback->played_ns = MAX(playback->played_ns, earliest);
    int64_t samples = (now - playback->played_ns) / pause;
    if (samples && playback->position < last) {
        playback->played_ns += samples * pause;
        show(ui, playback->position + (uint64_t)samples, FORWARDS, false);
    }
    if (!playback->is_replay && playback->position >= last)
        playback_go_live(ui);
}

void playback_advance(struct ui *ui)
{
    struct playback *playback = &ui->playback;
    int64_t steps = playback->steps;
    uint64_t from = playback->position;
    playback->steps = 0;
    if (playback->is_replay && !playback->in_history && !playback_range(ui).empty)
        show(ui, 0, FORWARDS, true);
    if (playback->playing && !steps)
        play_on(ui);
    if (!steps || !require_history(ui))
        return;
    if (steps < 0 && from < playback_range(ui).first) {
        ui_say(ui, "The samples before this one are no longer kept");
        return;
    }
    if (steps > 0 && !playback->is_replay && from + (uint64_t)steps > playback_range(ui).last) {
        playback_go_live(ui);
        return;
    }
    playback_seek(ui, steps > 0 ? from + (uint64_t)steps : rise((uint64_t)-steps, from),
                  steps > 0 ? FORWARDS : BACKWARDS);
    if (playback->position == from)
        ui_say(ui, "This is the %s sample", steps > 0 ? "last" : "first");
}

bool shows_history(struct ui *ui)
{
    return ui->playback.in_history || ui->playback.is_replay;
}

bool require_live(struct ui *ui, const char *refusal)
{
    if (ui->playback.is_replay)
        ui_warn(ui, "%s in a replay", refusal);
    else if (ui->playback.in_history)
        ui_warn(ui, "%s in the past; %s goes back to live", refusal,
                ui_key_name(ui, ACTION_GO_LIVE).text);
    return !shows_history(ui);
}
