/* Pausing, moving in time, and recording. */
#include "ui/input/handlers.h"
#include "util/time_parse.h"

bool is_live(struct ui *ui)
{
    return !shows_history(ui);
}

bool is_rewound(struct ui *ui)
{
    return shows_history(ui) && !ui->playback.is_replay;
}

void act_pause(struct ui *ui, struct command command)
{
    ui_pause(ui, !ui->paused);
}

void act_step(struct ui *ui, struct command command)
{
    ui->playback.steps += command.action == ACTION_STEP_FORWARD ? 1 : -1;
}

void act_minute(struct ui *ui, struct command command)
{
    struct timeline *timeline = ui->playback.timeline;
    bool forward = command.action == ACTION_MINUTE_FORWARD;
    uint64_t from = ui->playback.position;
    int64_t wanted = ui->shown->wall_ns + (forward ? 60 : -60) * SECOND;
    uint64_t to = timeline->at_time(timeline, wanted - ui->shown->interval_ns / 2, from);
    if (forward && !ui->playback.is_replay && wanted > playback_range(ui).last_ns)
        playback_go_live(ui);
    else /* move at least one sample in that direction, even across a gap or a clock change */
        ui->playback.steps = forward ? MAX((int64_t)(to - from), 1) : MIN((int64_t)(to - from), -1);
}

void act_first_sample(struct ui *ui, struct command command)
{
    playback_seek(ui, 0, FORWARDS);
}

void act_last_sample(struct ui *ui, struct command command)
{
    playback_seek(ui, UINT64_MAX, BACKWARDS);
    ui->playback.playing = ui->playback.in_history; /* to show new samples as they are written */
}

void act_speed(struct ui *ui, struct command command)
{
    char speed[NUMBER_SIZE];
    playback_change_speed(&ui->playback, command.action == ACTION_FASTER ? 1 : -1);
    if (!ui->playback.playing)
        ui_say(ui, "%s plays at %sx", ui_key_name(ui, ACTION_PLAY).text,
               format_exact(speed, playback_speed(&ui->playback), 2));
}

void act_live(struct ui *ui, struct command command)
{
    if (ui->playback.is_replay)
        act_last_sample(ui, command);
    else
        playback_go_live(ui);
}

void act_play(struct ui *ui, struct command command)
{
    struct playback *playback = &ui->playback;
    playback->playing = !playback->playing && require_history(ui);
    playback->played_ns = monotonic_ns();
}

static void time_typed(void *owner, const char *text)
{
    struct ui *ui = owner;
    struct timeline *timeline = ui->playback.timeline;
    struct time_range range = playback_range(ui);
    int64_t shown_ns = ui->shown->wall_ns, wall_ns;
    /* Until the user moves, a time such as 03:14 is looked for near the end of the recording. */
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
        ui_say(ui, "There is no sample from %s; this is the %s sample",
               format_local(time, "%F %T", wall_ns),
               ui->shown->wall_ns > wall_ns ? "next" : "previous");
}

void act_go_to_time(struct ui *ui, struct command command)
{
    static const struct prompt prompt = {
        .label = "Go to", .example = TIME_EXAMPLES, .ended = time_typed};
    if (require_history(ui))
        prompt_open(&ui->dialog, &prompt, "");
}

struct click {
    uint64_t position, end;
};

static bool find_marked(void *context, uint64_t position, struct snapshot *sample)
{
    struct click *click = context;
    if (position <= click->end)
        click->position = position;
    return false;
}

/* A click on an event's mark goes to the event's own sample, not to the column's first sample. */
void click_timeline(struct ui *ui, size_t column)
{
    struct playback *playback = &ui->playback;
    const struct timeline_bucket *buckets = playback->buckets.items;
    while (column + 1 < playback->buckets.count && !buckets[column].sampled)
        column++;
    size_t beyond = column + 2;
    struct click click = {buckets[column].position,
                          beyond < playback->buckets.count && buckets[beyond].sampled
                              ? buckets[beyond].position
                              : UINT64_MAX};
    if (buckets[column].severity)
        playback->timeline->read_events(playback->timeline, click.position, FORWARDS,
                                        buckets[column].severity, find_marked, &click);
    playback_seek(ui, click.position, FORWARDS);
}

static void set_recording(void *owner, struct menu_item *yes)
{
    struct ui *ui = owner;
    /* A recording can fail, or start late, while the question is open. */
    if (ui->recording != yes->number)
        ui->setup->host.toggle_recording(ui->setup->host.context);
}

static void save_rewind(void *owner, struct menu_item *yes)
{
    struct ui *ui = owner;
    ui->setup->host.save_rewind(ui->setup->host.context);
}

static bool can_record(struct ui *ui)
{
    if (ui->playback.is_replay)
        ui_say(ui, "This is already a recording");
    return !ui->playback.is_replay;
}

void act_record(struct ui *ui, struct command command)
{
    if (!can_record(ui))
        return;
    confirmation_open(&ui->dialog, "%s",
                      ui->recording ? "Stop recording?" : "Start recording to a file?");
    confirmation_add_answers(&ui->dialog, set_recording)->number = !ui->recording;
}

void act_write_rewind(struct ui *ui, struct command command)
{
    if (!can_record(ui) || !require_history(ui))
        return;
    confirmation_open(&ui->dialog, "Write the rewind buffer to a file?");
    confirmation_add_answers(&ui->dialog, save_rewind);
}
