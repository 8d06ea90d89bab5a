#include <math.h>

#include "ui/input/keymap.h"
#include "util/time_parse.h"

#define SHORTEST_FRAME (50 * MILLISECOND)
#define LONGEST_PAUSE (2 * SECOND) /* between two samples, however far apart they were taken */

static const double speeds[] = {0.1, 0.25, 0.5, 1, 2, 5, 10, 30, 60, 120, 300, 600};
#define REAL_TIME 3

double travel_speed(const struct travel *travel)
{
    return speeds[REAL_TIME + travel->speed];
}

static struct time_range range_of(const struct ui *ui)
{
    return ui->travel.timeline->range(ui->travel.timeline);
}

static int past_needed(const struct ui *ui)
{
    return MIN(graph_samples(&ui->canvas, ui->canvas.width), HISTORY_LENGTH - 1);
}

static void note_event(struct ui *ui, uint64_t position, const struct snapshot *snapshot)
{
    struct travel *travel = &ui->travel;
    enum severity severity;
    const char *text = headline(ui, snapshot, &severity);
    if (!text)
        return;
    FORMAT(travel->event, "%s", text);
    travel->event_severity = severity;
    travel->event_position = position;
    travel->event_ns = snapshot->wall_ns;
}

struct journey {
    struct ui *ui;
    uint64_t target;
    bool moved;
};

static bool sample_sample(void *context, uint64_t position, struct snapshot *snapshot)
{
    struct journey *journey = context;
    ui_feed(journey->ui, snapshot);
    note_event(journey->ui, position, snapshot);
    journey->ui->travel.position = position;
    journey->moved = true;
    return position < journey->target;
}

/* Feeds the graphs up to a sample. It overshoots, or finds nothing, if the sample proves lost. */
static bool read_up_to(struct ui *ui, uint64_t target, bool afresh)
{
    struct travel *travel = &ui->travel;
    struct journey journey = {ui, target};
    uint64_t from = travel->position + 1;
    if (afresh || target < from || target - from > (uint64_t)past_needed(ui)) {
        travel->past_filled = past_needed(ui);
        travel->event[0] = '\0';
        from = rise((uint64_t)travel->past_filled, target);
        ui_forget_past(ui);
    }
    travel->timeline->read(travel->timeline, from, sample_sample, &journey);
    ui->history.has_blanks = false;
    return journey.moved && travel->position == target;
}

static void show(struct ui *ui, uint64_t position, enum direction direction, bool afresh)
{
    struct travel *travel = &ui->travel;
    struct timeline *timeline = travel->timeline;
    afresh |= !travel->away;
    travel->away = true;
    /* Each failure makes the timeline forget what is damaged, so this ends. */
    for (; !timeline->range(timeline).empty; afresh = true) {
        uint64_t target = timeline->nearest(timeline, position, direction);
        if ((target == travel->position && !afresh) || read_up_to(ui, target, afresh))
            break;
    }
    ui_pause(ui, false);
}

/* Says why not if there is nothing to go to. */
static bool can_travel(struct ui *ui)
{
    if (!range_of(ui).empty)
        return true;
    ui_say(ui, "%s",
           ui->travel.is_replay     ? "The recording has no sample to show"
           : ui->history.count <= 2 ? "There is no earlier sample yet"
                                    : "The rewind buffer is off, or too small for this machine; "
                                      "see --rewind");
    return false;
}

void travel_to(struct ui *ui, uint64_t position, enum direction direction)
{
    ui->travel.playing = false;
    if (can_travel(ui))
        show(ui, position, direction, false);
}

bool travel_fill_graphs(struct ui *ui)
{
    struct travel *travel = &ui->travel;
    if (!travel->away || (!ui->history.has_blanks && past_needed(ui) <= travel->past_filled))
        return false;
    struct time_range range = range_of(ui);
    /* The rewind buffer may have dropped what is shown; it then stays, without more of a past. */
    if (range.empty || travel->position < range.first)
        return false;
    show(ui, travel->position, BACKWARDS, true);
    return true;
}

void travel_to_live(struct ui *ui)
{
    struct travel *travel = &ui->travel;
    struct time_range range = range_of(ui);
    if (travel->away) {
        travel->away = travel->playing = false;
        if (!range.empty)
            read_up_to(ui, range.last, true);
        ui_feed(ui, ui->live);
    }
    ui_pause(ui, false);
}

static int64_t pause_ns(const struct ui *ui)
{
    int64_t interval = CLAMP(ui->shown->interval_ns, SHORTEST_INTERVAL, LONGEST_INTERVAL);
    return MIN((int64_t)((double)interval / travel_speed(&ui->travel)),
               (int64_t)(LONGEST_PAUSE / fmin(travel_speed(&ui->travel), 1)));
}

int travel_wait_ms(struct ui *ui)
{
    const struct travel *travel = &ui->travel;
    if (!travel->playing || travel->position >= range_of(ui).last)
        return -1;
    int64_t left = travel->played_ns + MAX(pause_ns(ui), SHORTEST_FRAME) - monotonic_ns();
    return (int)(MAX(left, 0) / MILLISECOND) + 1;
}

static void play_on(struct ui *ui)
{
    struct travel *travel = &ui->travel;
    int64_t pause = pause_ns(ui), now = monotonic_ns();
    uint64_t last = range_of(ui).last;
    /* At the end, the next sample is shown as soon as it is written. */
    int64_t earliest = now - (travel->position >= last ? pause : MAX(pause, 4 * SHORTEST_FRAME));
    travel->played_ns = MAX(travel->played_ns, earliest);
    int64_t samples = (now - travel->played_ns) / pause;
    if (samples && travel->position < last) {
        travel->played_ns += samples * pause;
        show(ui, travel->position + (uint64_t)samples, FORWARDS, false);
    }
    if (!travel->is_replay && travel->position >= last)
        travel_to_live(ui);
}

void travel_advance(struct ui *ui)
{
    struct travel *travel = &ui->travel;
    int64_t steps = travel->steps;
    uint64_t from = travel->position;
    travel->steps = 0;
    if (travel->is_replay && !travel->away && !range_of(ui).empty)
        show(ui, 0, FORWARDS, true);
    if (travel->playing && !steps)
        play_on(ui);
    if (!steps || !can_travel(ui))
        return;
    if (steps < 0 && from < range_of(ui).first) {
        ui_say(ui, "The samples before this one are no longer kept");
        return;
    }
    if (steps > 0 && !travel->is_replay && from + (uint64_t)steps > range_of(ui).last) {
        travel_to_live(ui);
        return;
    }
    travel_to(ui, steps > 0 ? from + (uint64_t)steps : rise((uint64_t)-steps, from),
              steps > 0 ? FORWARDS : BACKWARDS);
    if (travel->position == from)
        ui_say(ui, "This is the %s sample", steps > 0 ? "last" : "first");
}

bool is_away(struct ui *ui)
{
    return ui->travel.away || ui->travel.is_replay;
}

bool is_live_run(struct ui *ui)
{
    return !ui->travel.is_replay;
}

void act_step(struct ui *ui, int key)
{
    ui->travel.steps += key == '[' ? -1 : 1;
}

void act_minute(struct ui *ui, int key)
{
    struct timeline *timeline = ui->travel.timeline;
    uint64_t from = ui->travel.position;
    int64_t wanted = ui->shown->wall_ns + (key == '{' ? -60 : 60) * SECOND;
    uint64_t to = timeline->at_time(timeline, wanted - ui->shown->interval_ns / 2, from);
    if (key == '}' && !ui->travel.is_replay && wanted > range_of(ui).last_ns)
        travel_to_live(ui);
    else /* across a gap or a step of the clock, it still moves the way that was asked */
        ui->travel.steps =
            key == '{' ? MIN((int64_t)(to - from), -1) : MAX((int64_t)(to - from), 1);
}

void act_ends(struct ui *ui, int key)
{
    travel_to(ui, key == INPUT_HOME ? 0 : UINT64_MAX, key == INPUT_HOME ? FORWARDS : BACKWARDS);
    if (key == INPUT_END && ui->travel.away) /* and on, if there is more to come */
        ui->travel.playing = true;
}

void act_play(struct ui *ui, int key)
{
    struct travel *travel = &ui->travel;
    travel->playing = !travel->playing && can_travel(ui);
    travel->played_ns = monotonic_ns();
}

void act_speed(struct ui *ui, int key)
{
    char speed[NUMBER_SIZE];
    int step = ui->travel.speed + (key == '-' ? -1 : 1);
    ui->travel.speed = CLAMP(step, -REAL_TIME, (int)COUNT_OF(speeds) - 1 - REAL_TIME);
    if (!ui->travel.playing)
        ui_say(ui, "Space plays at %sx", format_exact(speed, travel_speed(&ui->travel), 2));
}

void act_live(struct ui *ui, int key)
{
    if (ui->travel.is_replay)
        act_ends(ui, INPUT_END);
    else
        travel_to_live(ui);
}

static void time_typed(struct ui *ui, const char *text)
{
    struct timeline *timeline = ui->travel.timeline;
    struct time_range range = range_of(ui);
    int64_t shown_ns = ui->shown->wall_ns, wall_ns;
    /* Someone who has just opened a long recording means last night. */
    bool has_moved = ui->travel.position != range.first;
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
    uint64_t from = ui->travel.position, to = timeline->at_time(timeline, wall_ns, from);
    bool into_gap_behind = to == from && wall_ns < shown_ns - ui->shown->interval_ns;
    travel_to(ui, into_gap_behind ? rise(1, to) : to, into_gap_behind ? BACKWARDS : FORWARDS);
    if (llabs(ui->shown->wall_ns - wall_ns) > ui->shown->interval_ns + SECOND)
        ui_say(ui, "There is no sample from %s; this is the %s",
               format_local(time, "%F %T", wall_ns),
               ui->shown->wall_ns > wall_ns ? "next" : "one before");
}

void act_go_to_time(struct ui *ui, int key)
{
    static const struct prompt prompt = {"Go to", TIME_EXAMPLES, .ended = time_typed};
    if (can_travel(ui))
        prompt_open(ui, &prompt, "");
}

static bool stop_at_event(void *context, uint64_t position, struct snapshot *moment)
{
    struct journey *journey = context;
    journey->target = position;
    journey->moved = is_worth_a_stop(journey->ui, moment);
    return !journey->moved;
}

void act_event(struct ui *ui, int key)
{
    struct timeline *timeline = ui->travel.timeline;
    enum direction direction = key == 'n' ? FORWARDS : BACKWARDS;
    struct journey journey = {ui};
    uint64_t from = ui->travel.position;
    if (direction == FORWARDS || from)
        timeline->read_events(timeline, direction == FORWARDS ? from + 1 : from - ui->travel.away,
                              direction, SEVERITY_NOTICE, stop_at_event, &journey);
    if (journey.moved)
        travel_to(ui, journey.target, direction);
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
    if (ui->travel.is_replay) {
        ui_say(ui, "This is a recording already");
    } else if (key == 'r') {
        confirmation_open(ui, "%s",
                          ui->recording ? "Stop recording?" : "Start recording to a file?");
        confirmation_add_answers(ui, set_recording)->number = !ui->recording;
    } else if (can_travel(ui)) {
        confirmation_open(ui, "Write the rewind buffer to a file?");
        confirmation_add_answers(ui, save_rewind);
    }
}
