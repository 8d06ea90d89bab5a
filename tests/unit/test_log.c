/* Random histories go through the writer, and what the reader gives back is compared with them. */
#include "findings/findings.h"
#include "log/rewind.h"
#include "tests/unit/unit.h"

#define EPOCH (INT64_C(1772400000) * SECOND)

static const struct column thing_columns[] = {
    {"pid", "PID", KIND_GAUGE},   {"name", "NAME", KIND_TEXT},
    {"work", "WORK", KIND_RATE},  {"all_work", "ALL", KIND_TOTAL, .of = 2},
    {"size", "SIZE", KIND_GAUGE}, {"note", "NOTE", KIND_TEXT}};
static const struct column event_columns[] = {{"severity", "SEVERITY", KIND_TEXT}};
static const struct table_spec things = {"things", COLUMNS(thing_columns)};
static const struct table_spec slow_things = {"slow_things", COLUMNS(thing_columns)};
static const struct table_spec events = {"events", COLUMNS(event_columns), .kind = TABLE_EVENTS};
static const struct filter everything;

struct recording {
    struct schema *schema;
    uint64_t seed;
    uint32_t rows;
    VECTOR(struct snapshot *) samples;
    VECTOR(size_t) ends; /* where each sample's last byte is */
    struct buffer bytes;
};

static uint32_t roll(struct recording *recording, uint32_t limit)
{
    return random_below(&recording->seed, limit);
}

static void change_random_cells(struct recording *recording, struct row *row)
{
    static const int64_t extremes[] = {0, -1, INT64_MAX, INT64_MIN, 127, 128};
    static const char *const texts[] = {"", "a", "\xff\n\"", "漢字",
                                        "a longer command --with flags"};
    for (int column = 0; column < row->width; column++) {
        if (!column_has_cell(&thing_columns[column]) || roll(recording, 2))
            continue;
        if (!roll(recording, 5))
            row_unset(row, column);
        else if (thing_columns[column].kind == KIND_TEXT)
            row_set_string(row, column, texts[roll(recording, COUNT_OF(texts))]);
        else if (roll(recording, 4))
            row_add(row, column, roll(recording, 100000));
        else
            row_set(row, column, extremes[roll(recording, COUNT_OF(extremes))]);
    }
}

static void read_again(struct recording *recording, struct snapshot *snapshot, int slot)
{
    const struct table *earlier = snapshot->now[slot];
    struct table *table =
        table_new(recording->schema->specs.items[slot], snapshot->time_ns + roll(recording, 1000),
                  roll(recording, 9) ? snapshot->time_ns : -1);
    for (size_t i = 0; i < table_size(earlier); i++) {
        if (!roll(recording, 10))
            continue;
        table_share(table, earlier->rows.items[i]);
        if (!roll(recording, 3))
            change_random_cells(recording, row_edit(&table->rows.items[table->rows.count - 1]));
    }
    while (table->rows.count < recording->rows && roll(recording, 8))
        change_random_cells(
            recording,
            table_add(table, (struct key){roll(recording, 5) ? roll(recording, 99) : UINT64_MAX,
                                          roll(recording, 3)}));
    if (!roll(recording, 4))
        table_set_missing(table, (int)roll(recording, 4) - 1, REASON_UNREADABLE, "reason %u",
                          roll(recording, 2));
    table_seal(table);
    snapshot_put(snapshot, slot, table);
}

static struct snapshot *next_sample(struct recording *recording, uint32_t break_every)
{
    size_t count = recording->samples.count;
    struct snapshot *snapshot = count ? snapshot_copy(recording->samples.items[count - 1])
                                      : snapshot_new(recording->schema);
    snapshot->sequence++;
    snapshot->interval_ns = SECOND;
    snapshot->time_ns += SECOND;
    snapshot->wall_ns = count ? snapshot->wall_ns + SECOND : EPOCH;
    if (break_every && count && count % break_every == 0)
        snapshot->wall_ns += 100 * SECOND;
    text_assign(&snapshot->boot_id, "boot");

    read_again(recording, snapshot, 0);
    for (uint32_t readings = roll(recording, 3); readings; readings--)
        read_again(recording, snapshot, 1);
    if (!roll(recording, 9))
        snapshot_drop(snapshot, 1);
    snapshot_put(snapshot, 2, table_new(&events, snapshot->time_ns, 0));
    if (!roll(recording, 7))
        row_set_string(table_add(snapshot->now[2], (struct key){count}), 0,
                       severity_name(SEVERITY_MINOR + roll(recording, 4)));
    return *vector_push(&recording->samples, snapshot);
}

static struct recording begin_recording(uint64_t seed, uint32_t rows)
{
    return (struct recording){
        schema_new((const struct table_spec *[]){&things, &slow_things, &events}, 3), seed, rows};
}

/* With a gap in the wall clock, and so a new segment, every so many samples. */
static struct recording record_random_samples(uint64_t seed, uint32_t rows, size_t samples,
                                              uint32_t break_every)
{
    struct recording recording = begin_recording(seed, rows);
    struct log_writer writer;
    struct buffer frames = {0};
    writer_init(&writer, &everything);
    put_log_header(&recording.bytes);
    while (recording.samples.count < samples) {
        struct segment earlier = writer.segment;
        buffer_clear(&frames);
        assert_int_equal(writer_add(&writer, next_sample(&recording, break_every), &frames), 0);
        if (writer.segment.count == 1)
            put_index(&earlier, &recording.bytes);
        buffer_add(&recording.bytes, frames.bytes, frames.length);
        vector_push(&recording.ends, recording.bytes.length);
    }
    put_index(&writer.segment, &recording.bytes);
    writer_free(&writer);
    buffer_free(&frames);
    return recording;
}

static void recording_free(struct recording *recording)
{
    vector_each(sample, &recording->samples)
        snapshot_unref(*sample);
    vector_free(&recording->samples);
    vector_free(&recording->ends);
    buffer_free(&recording->bytes);
    schema_free(recording->schema);
}

static void assert_same_table(const struct table *a, const struct table *b)
{
    assert_int_equal(a == NULL, b == NULL);
    if (!a || !b)
        return;
    assert_int_equal(a->time_ns, b->time_ns);
    assert_int_equal(a->uptime_ns, b->uptime_ns);
    assert_int_equal(a->rows.count, b->rows.count);
    for (int column = WHOLE_TABLE; column < a->spec->column_count; column++) {
        const char *ours = table_reason_sentence(a, column),
                   *theirs = table_reason_sentence(b, column);
        assert_string_equal(ours ? ours : "none", theirs ? theirs : "none");
    }
    for (size_t i = 0; i < a->rows.count; i++) {
        assert_true(key_equal(a->rows.items[i]->key, b->rows.items[i]->key));
        for (int column = 0; column < a->spec->column_count; column++)
            assert_true(row_cell_equal(a->rows.items[i], b->rows.items[i], column));
    }
}

struct check {
    const struct recording *recording;
    size_t most;
    int_vector seen; /* indices in the story */
};

static bool check_sample(void *context, uint64_t position, struct snapshot *snapshot)
{
    struct check *check = context;
    assert_in_range(snapshot->sequence, 1, check->recording->samples.count);
    const struct snapshot *written = check->recording->samples.items[snapshot->sequence - 1];
    assert_int_equal(snapshot->wall_ns, written->wall_ns);
    assert_int_equal(snapshot->time_ns, written->time_ns);
    assert_int_equal(snapshot->interval_ns, written->interval_ns);
    assert_true(text_equal(snapshot->boot_id, written->boot_id));
    for (int slot = 0; slot < 3; slot++) {
        assert_same_table(snapshot->now[slot], written->now[slot]);
        if (slot < 2)
            assert_same_table(snapshot->before[slot], written->before[slot]);
    }
    vector_push(&check->seen, (int)snapshot->sequence - 1);
    return check->seen.count != check->most;
}

static struct log *open_bytes(const struct recording *recording, const char *bytes, size_t length,
                              bool verify)
{
    struct buffer copy = {0};
    buffer_add(&copy, bytes, length);
    struct log_source *source = log_source_in_memory(copy);
    struct log *log = log_new(recording->schema);
    (verify ? log_source_scan_frames : log_source_scan_indexes)(source);
    log_add_source(log, source);
    return log;
}

/* Which samples it gives; each must be right. */
static int_vector read_all(const struct recording *recording, struct log *log)
{
    struct check check = {recording};
    log->timeline.read(&log->timeline, 0, check_sample, &check);
    return check.seen;
}

static size_t count_all(const struct recording *recording, struct log *log)
{
    int_vector seen = read_all(recording, log);
    size_t count = seen.count;
    vector_free(&seen);
    return count;
}

TEST(every_history_comes_back_in_any_order)
{
    for (uint64_t seed = 1; seed <= 30; seed++) {
        struct recording recording = record_random_samples(seed, 30, 80, (uint32_t)(seed % 4) * 11);
        struct log *log =
            open_bytes(&recording, recording.bytes.bytes, recording.bytes.length, seed % 2);
        assert_int_equal(count_all(&recording, log), 80);
        for (int i = 0; i < 20; i++) {
            struct check check = {&recording, .most = 1};
            uint64_t position = roll(&recording, 80);
            log->timeline.read(&log->timeline, position, check_sample, &check);
            assert_true(ints_contain(&check.seen, (int)position));
            assert_int_equal(
                log_at_time(&log->timeline, recording.samples.items[position]->wall_ns - 1, 0),
                position);
            vector_free(&check.seen);
        }
        assert_int_equal(log->sources.items[0]->damage_count, 0);
        log_free(log);
        recording_free(&recording);
    }
}

static size_t samples_within(const struct recording *recording, size_t length)
{
    size_t count = 0;
    vector_each(end, &recording->ends)
        count += *end <= length;
    return count;
}

TEST(a_log_cut_at_any_byte_gives_every_whole_sample_and_all_that_is_appended)
{
    struct recording recording = record_random_samples(5, 3, 9, 3);
    for (size_t length = LOG_HEADER_SIZE; length <= recording.bytes.length; length++) {
        struct log *log = open_bytes(&recording, recording.bytes.bytes, length, false);
        assert_int_equal(count_all(&recording, log), samples_within(&recording, length));
        assert_int_equal(log->sources.items[0]->damage_count, 0);

        /* A recorder starts again, both under a reader that follows and before a new one comes. */
        struct buffer *bytes = &log->sources.items[0]->memory;
        buffer_add(bytes, recording.bytes.bytes + LOG_HEADER_SIZE,
                   recording.bytes.length - LOG_HEADER_SIZE);
        log_catch_up(log);
        struct log *later = open_bytes(&recording, bytes->bytes, bytes->length, false);
        assert_in_range(count_all(&recording, log) - samples_within(&recording, length), 9, 10);
        assert_int_equal(count_all(&recording, later), count_all(&recording, log));
        log_free(later);
        log_free(log);
    }
    recording_free(&recording);
}

TEST(a_log_that_grows_byte_by_byte_is_followed)
{
    struct recording recording = record_random_samples(6, 3, 9, 3);
    struct log *log = open_bytes(&recording, recording.bytes.bytes, LOG_HEADER_SIZE, false);
    for (size_t length = LOG_HEADER_SIZE; length < recording.bytes.length; length++) {
        buffer_add(&log->sources.items[0]->memory, recording.bytes.bytes + length, 1);
        log_catch_up(log);
        assert_int_equal(log->end, samples_within(&recording, length + 1));
    }
    assert_int_equal(count_all(&recording, log), 9);
    assert_int_equal(log->sources.items[0]->damage_count, 0);
    log_free(log);
    recording_free(&recording);
}

TEST(damage_to_any_byte_costs_only_the_rest_of_its_segment)
{
    struct recording recording = record_random_samples(7, 3, 9, 3);
    for (size_t at = LOG_HEADER_SIZE; at < recording.bytes.length; at++) {
        int hit = (int)samples_within(&recording, at);
        for (int verify = 0; verify < 2; verify++) {
            struct log *log =
                open_bytes(&recording, recording.bytes.bytes, recording.bytes.length, true);
            struct buffer bytes = log->sources.items[0]->memory;
            bytes.bytes[at] = (char)(bytes.bytes[at] ^ 1 << at % 8);
            struct log *damaged = open_bytes(&recording, bytes.bytes, bytes.length, verify);
            int_vector seen = read_all(&recording, damaged);
            for (int i = 0; i < 9; i++)
                assert_true(ints_contain(&seen, i) || (i >= hit && i / 3 == hit / 3));
            const struct log_source *source = damaged->sources.items[0];
            if (verify || seen.count < 9)
                assert_true(source->damage_count || source->scanned < source->size);
            vector_free(&seen);
            log_free(damaged);
            log_free(log);
        }
    }
    recording_free(&recording);
}

TEST(a_missing_frame_is_noticed_although_the_rest_are_valid)
{
    struct recording recording = record_random_samples(8, 10, 6, 0);
    struct buffer bytes = {0};
    buffer_add(&bytes, recording.bytes.bytes, recording.ends.items[1]);
    buffer_add(&bytes, recording.bytes.bytes + recording.ends.items[2],
               recording.bytes.length - recording.ends.items[2]);
    struct log *log = open_bytes(&recording, bytes.bytes, bytes.length, false);
    assert_int_equal(count_all(&recording, log), 2);
    assert_int_equal(log->sources.items[0]->damages.items[0].samples, 3);
    log_free(log);
    buffer_free(&bytes);
    recording_free(&recording);
}

TEST(key_frames_are_at_most_ten_minutes_apart)
{
    struct recording recording = record_random_samples(9, 1, 1300, 0);
    struct log *log = open_bytes(&recording, recording.bytes.bytes, recording.bytes.length, false);
    assert_int_equal(log->segments.count, 3);
    vector_each(segment, &log->segments)
        assert_in_range((*segment)->count, 1, 600);
    log_free(log);
    recording_free(&recording);
}

static bool note_position(void *context, uint64_t position, struct snapshot *snapshot)
{
    assert_true(worst_event(snapshot) >= SEVERITY_WARNING);
    vector_push((int_vector *)context, (int)position);
    return true;
}

TEST(events_and_gaps_are_found_without_reading_samples)
{
    struct recording recording = record_random_samples(10, 5, 300, 100);
    struct log *log = open_bytes(&recording, recording.bytes.bytes, recording.bytes.length, false);
    int_vector found = {0}, expected = {0};
    for (int i = 250; i >= 0; i--)
        if (worst_event(recording.samples.items[i]) >= SEVERITY_WARNING)
            vector_push(&expected, i);
    log->timeline.read_events(&log->timeline, 250, BACKWARDS, SEVERITY_WARNING, note_position,
                              &found);
    assert_int_equal(found.count, expected.count);
    assert_memory_equal(found.items, expected.items, found.count * sizeof(int));

    /* Three runs of 100 s with 100 s between, by the segments' summaries and by each frame. */
    for (size_t count = 25; count <= 500; count *= 20) {
        struct timeline_bucket buckets[500];
        log_summarize(&log->timeline, buckets, count);
        for (size_t fifth = 0; fifth < 5; fifth++)
            assert_int_equal(buckets[count * (2 * fifth + 1) / 10].sampled, fifth % 2 == 0);
        assert_true(buckets[count * 2 / 5].after_gap);
        assert_int_equal(buckets[count * 2 / 5].position, 100);
    }
    assert_int_equal(log_at_time(&log->timeline, EPOCH + 150 * SECOND, 0), 100);
    assert_false(log_limit(log, EPOCH + 120 * SECOND, EPOCH + 150 * SECOND));
    assert_true(log_limit(log, EPOCH + 90 * SECOND, EPOCH + 205 * SECOND));
    assert_int_equal(log_time_range(&log->timeline).first, 90);
    assert_int_equal(log_time_range(&log->timeline).last, 105);
    vector_free(&found);
    vector_free(&expected);
    log_free(log);
    recording_free(&recording);
}

TEST(the_rewind_buffer_keeps_the_latest_within_its_limit)
{
    for (uint64_t limit = 100; limit < 300000; limit *= 5) {
        struct recording recording = begin_recording(limit, 30);
        struct rewind rewind;
        rewind_init(&rewind, recording.schema, &everything, limit);
        uint64_t held = 0;
        for (int i = 0; i < 400; i++) {
            rewind_add(&rewind, next_sample(&recording, 0));
            held = 0;
            vector_each(source, &rewind.log->sources)
                held += (*source)->memory.length;
            assert_in_range(held, 0, limit);
            assert_true(rewind.too_small ||
                        log_time_range(&rewind.log->timeline).last == (uint64_t)i);
        }
        assert_int_equal(rewind.too_small, limit <= 500);
        assert_true(limit < 10000 || held > limit * 2 / 3);

        put_log_header(&recording.bytes);
        rewind_export(&rewind, &recording.bytes);
        struct log *written =
            open_bytes(&recording, recording.bytes.bytes, recording.bytes.length, false);
        assert_int_equal(count_all(&recording, written), count_all(&recording, rewind.log));
        log_free(written);
        rewind_free(&rewind);
        recording_free(&recording);
    }
}

RUN_TESTS(T(every_history_comes_back_in_any_order),
          T(a_log_cut_at_any_byte_gives_every_whole_sample_and_all_that_is_appended),
          T(a_log_that_grows_byte_by_byte_is_followed),
          T(damage_to_any_byte_costs_only_the_rest_of_its_segment),
          T(a_missing_frame_is_noticed_although_the_rest_are_valid),
          T(key_frames_are_at_most_ten_minutes_apart),
          T(events_and_gaps_are_found_without_reading_samples),
          T(the_rewind_buffer_keeps_the_latest_within_its_limit))
