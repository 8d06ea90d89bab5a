#include <math.h>

#include "ui/input/keymap.h"
#include "util/time_parse.h"

#define SHORTEST_FRAME (50 * MILLISECOND)
#define LONGEST_PAUSE (2 * SECOND) /* between two samples, however far apart they were taken */

static const double speeds[] = {0.1, 0.25, 0.5, 1, 2, 5, 10, 30, 60, 120, 300, 600};
#define REAL_TIME 3

double playback_speed(const struct playback *playback)
{
    return speeds[REAL_TIME + playback->speed];
}

static struct time_range range_of(const struct ui *ui)
{
    return ui->playback.timeline->range(ui->playback.timeline);
}

static int graph_length(const struct ui *ui)
{
    return MIN(graph_samples(&ui->canvas, ui->canvas.width), SERIES_LENGTH - 1);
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

/* Feeds the graphs up to a sample. It overshoots, or finds nothing, if the sample proves lost. */
static bool read_up_to(struct ui *ui, uint64_t target, bool from_scratch)
{
    struct playback *playback = &ui->playback;
    struct seek_context seek = {ui, target};
    uint64_t from = playback->position + 1;
    if (from_scratch || target < from || target - from > (uint64_t)graph_length(ui)) {
        playback->graph_length_read = graph_length(ui);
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
    /* Each failure makes the timeline forget what is damaged, so this ends. */
    for (; !timeline->range(timeline).empty; from_scratch = true) {
        uint64_t target = timeline->nearest(timeline, position, direction);
        if ((target == playback->position && !from_scratch) || read_up_to(ui, target, from_scratch))
            break;
    }
    ui_pause(ui, false);
}

/* Says why not if there is nothing to go to. */
static bool require_history(struct ui *ui)
{
    if (!range_of(ui).empty)
        return true;
    ui_say(ui, "%s",
           ui->playback.is_replay  ? "The recording has no sample to show"
           : ui->series.count <= 2 ? "There is no earlier sample yet"
                                   : "The rewind buffer is off, or too small for this machine; "
                                     "see --rewind");
    return false;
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
        (!ui->series.has_blanks && graph_length(ui) <= playback->graph_length_read))
        return false;
    struct time_range range = range_of(ui);
    /* The rewind buffer may have dropped what is shown; it then stays, without more of a past. */
    if (range.empty || playback->position < range.first)
        return false;
    show(ui, playback->position, BACKWARDS, true);
    return true;
}

void playback_go_live(struct ui *ui)
{
    struct playback *playback = &ui->playback;
    struct time_range range = range_of(ui);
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
    if (!playback->playing || playback->position >= range_of(ui).last)
        return -1;
    int64_t left = playback->played_ns + MAX(pause_ns(ui), SHORTEST_FRAME) - monotonic_ns();
    return (int)(MAX(left, 0) / MILLISECOND) + 1;
}

static void play_on(struct ui *ui)
{
    struct playback *playback = &ui->playback;
    int64_t pause = pause_ns(ui), now = monotonic_ns();
    uint64_t last = range_of(ui).last;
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
    if (playback->is_replay && !playback->in_history && !range_of(ui).empty)
        show(ui, 0, FORWARDS, true);
    if (playback->playing && !steps)
        play_on(ui);
    if (!steps || !require_history(ui))
        return;
    if (steps < 0 && from < range_of(ui).first) {
        ui_say(ui, "The samples before this one are no longer kept");
        return;
    }
    if (steps > 0 && !playback->is_replay && from + (uint64_t)steps > range_of(ui).last) {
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

bool is_live_run(struct ui *ui)
{
    return !ui->playback.is_replay;
}

void act_step(struct ui *ui, int key)
{
    ui->playback.steps += key == '[' ? -1 : 1;
}

void act_minute(struct ui *ui, int key)
{
    struct timeline *timeline = ui->playback.timeline;
    uint64_t from = ui->playback.position;
    int64_t wanted = ui->shown->wall_ns + (key == '{' ? -60 : 60) * SECOND;
    uint64_t to = timeline->at_time(timeline, wanted - ui->shown->interval_ns / 2, from);
    if (key == '}' && !ui->playback.is_replay && wanted > range_of(ui).last_ns)
        playback_go_live(ui);
    else /* across a gap or a step of the clock, it still moves the way that was asked */
        ui->playback.steps =
            key == '{' ? MIN((int64_t)(to - from), -1) : MAX((int64_t)(to - from), 1);
}

void act_ends(struct ui *ui, int key)
{
    playback_seek(ui, key == INPUT_HOME ? 0 : UINT64_MAX, key == INPUT_HOME ? FORWARDS : BACKWARDS);
    if (key == INPUT_END && ui->playback.in_history) /* and on, if there is more to come */
        ui->playback.playing = true;
}

void act_play(struct ui *ui, int key)
{
    struct playback *playback = &ui->playback;
    playback->playing = !playback->playing && require_history(ui);
    playback->played_ns = monotonic_ns();
}

void act_speed(struct ui *ui, int key)
{
    char speed[NUMBER_SIZE];
    int step = ui->playback.speed + (key == '-' ? -1 : 1);
    ui->playback.speed = CLAMP(step, -REAL_TIME, (int)COUNT_OF(speeds) - 1 - REAL_TIME);
    if (!ui->playback.playing)
        ui_say(ui, "Space plays at %sx", format_exact(speed, playback_speed(&ui->playback), 2));
}

void act_live(struct ui *ui, int key)
{
    if (ui->playback.is_replay)
        act_ends(ui, INPUT_END);
    else
        playback_go_live(ui);
}

static void time_typed(struct ui *ui, const char *text)
{
    struct timeline *timeline = ui->playback.timeline;
    struct time_range range = range_of(ui);
    int64_t shown_ns = ui->shown->wall_ns, wall_ns;
    /* Someone who has just opened a long recording means last night. */
    bool has_moved = ui->playback.position != range.first;
    struct time_context context = {range.first_ns, range.last_ns,
                                   has_moved ? shown_ns : range.last_ns, shown_ns, shown_ns};
    struct buffer problem = {0};
    char time[TIME_TEXT_SIZE];
    if (!text || !*text)
        return;
    if (!parse_time(text, &context, &wall_ns, &problem)) {
        ui_warn(ui, "%s", problem.bytes);
        buffer_free(&problem);
        return;
    }
    uint64_t from = ui->playback.position, to = timeline->at_time(timeline, wall_ns, from);
    bool into_gap_behind = to == from && wall_ns < shown_ns - ui->shown->interval_ns;
    playback_seek(ui, into_gap_behind ? rise(1, to) : to, into_gap_behind ? BACKWARDS : FORWARDS);
    if (llabs(ui->shown->wall_ns - wall_ns) > ui->shown->interval_ns + SECOND)
        ui_say(ui, "There is no sample from %s; this is the %s",
               format_local(time, "%F %T", wall_ns),
               ui->shown->wall_ns > wall_ns ? "next" : "one before");
}

void act_go_to_time(struct ui *ui, int key)
{
    static const struct prompt prompt = {"Go to", TIME_EXAMPLES, .ended = time_typed};
    if (require_history(ui))
        prompt_open(ui, &prompt, "");
}

static bool stop_at_event(void *context, uint64_t position, struct snapshot *sample)
{
    struct seek_context *seek = context;
    seek->target = position;
    seek->moved = has_notable_event(seek->ui, sample);
    return !seek->moved;
}

void act_event(struct ui *ui, int key)
{
    struct timeline *timeline = ui->playback.timeline;
    enum direction direction = key == 'n' ? FORWARDS : BACKWARDS;
    struct seek_context seek = {ui};
    uint64_t from = ui->playback.position;
    if (direction == FORWARDS || from)
        timeline->read_events(timeline,
                              direction == FORWARDS ? from + 1 : from - ui->playback.in_history,
                              direction, SEVERITY_NOTICE, stop_at_event, &seek);
    if (seek.moved)
        playback_seek(ui, seek.target, direction);
    else
        ui_say(ui, "There is no %s event", direction == FORWARDS ? "later" : "earlier");
}

static void set_recording(struct ui *ui, struct menu_item *yes)
{
    /* A recording can fail, or start late, while the question is open. */
    if (ui->recording != yes->number)
        ui->setup->host.toggle_recording(ui->setup->host.context);
}

static void save_rewind(struct ui *ui, struct menu_item *yes)
{
    ui->setup->host.save_rewind(ui->setup->host.context);
}

void act_keep(struct ui *ui, int key)
{
    if (ui->playback.is_replay) {
        ui_say(ui, "This is a recording already");
    } else if (key == 'r') {
        confirmation_open(ui, "%s",
                          ui->recording ? "Stop recording?" : "Start recording to a file?");
        confirmation_add_answers(ui, set_recording)->number = !ui->recording;
    } else if (require_history(ui)) {
        confirmation_open(ui, "Write the rewind buffer to a file?");
        confirmation_add_answers(ui, save_rewind);
    }
}
