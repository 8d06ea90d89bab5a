/* Where a job's time goes: the sums, and the page of a job that this machine has no cards for. */
#include <locale.h>

#include "../standins/stage.h"
#include "query/job_time.h"
#include "ui/layout.h"
#include "ui/pages/pages.h"
#include "unit.h"

#define FIRST_PID 902110

static struct stage stage;

static struct actor spend(int pid, int number, const char *activity, const char *line, double time)
{
    struct actor row = {&stage, ACTIVITY_TABLE, (uint64_t)number};
    SET(row, "pid", (double)pid, "job_pid", 7.0, "time_seconds", time);
    return stage_name(stage_name(row, "activity", activity), "line", line);
}

/* The stage keys rows by id alone, but the rows of one process share an id. */
static void key_by_pid(struct table *table)
{
    int pid = relation_field(schema_relation(stage.schema, ACTIVITY_TABLE), "pid")->index;
    vector_each(row, &table->rows)
        (*row)->key = (struct key){row_counter(*row, pid), (*row)->key.id};
}

TEST(a_function_counts_with_all_its_lines)
{
    job_member_vector members = {0};
    stage_open(&stage);
    spend(7, 1, "peers", "step (a.py:9)", 4);
    spend(7, 2, "running", "load (a.py:2)", 2.5);
    spend(7, 3, "running", "load (a.py:3)", 1.5);
    spend(7, 4, "storage", "load (a.py:3)", 1.5);
    spend(7, 5, "from a later release", NULL, 0.5);
    spend(8, 6, "data", "step (a.py:9)", 30);
    stage_step(&stage, SECOND);
    key_by_pid(stage.now->now[schema_slot(stage.schema, ACTIVITY_TABLE)]);
    job_members_total(&members, stage.now);

    assert_int_equal(members.count, 2);
    const int expected[TIME_PARTS] = {
        [PART_RUNNING] = 40, [PART_PEERS] = 40, [PART_STORAGE] = 15, [PART_OTHER] = 5};
    assert_memory_equal(members.items->percent, expected, sizeof expected);
    assert_string_equal(members.items->line, "load (a.py:3)");
    assert_float_equal(members.items->line_percent, 55, 0.01);

    struct job_member both = fold_members(members.items, 2);
    assert_int_equal(both.percent[PART_DATA], 75);
    assert_string_equal(both.line, "step (a.py:9)");
    vector_free(&members);
    stage_close(&stage);
}

TEST(each_part_of_a_bar_is_within_one_cell_of_its_share)
{
    uint64_t seed = 1;
    for (int round = 0; round < 2000; round++) {
        struct job_member member = {0};
        int width = 1 + (int)random_below(&seed, 60), cells[TIME_PARTS] = {0};
        for (int left = 100, share; left; left -= share)
            member.percent[random_below(&seed, TIME_PARTS)] += share =
                1 + (int)random_below(&seed, (uint32_t)left);
        for (int cell = 0; cell < width; cell++)
            cells[part_in_cell(&member, cell, width)]++;
        for (int part = 0; part < TIME_PARTS; part++)
            assert_true(abs(100 * cells[part] - member.percent[part] * width) < 100);
    }
}

TEST(no_two_parts_have_the_same_symbol)
{
    array_each(a, time_parts)
        for (const struct time_part_spec *b = time_parts; b < a; b++)
            assert_true(a->symbol != b->symbol && a->ascii != b->ascii);
}

static struct actor add_member(int pid, int rank, const char *role, const char *line)
{
    static const char *const cards[] = {"0", "1", "2", "3", "4", "5", "6", "7"};
    struct actor process =
        SET(((struct actor){&stage, "processes", (uint64_t)pid}), "pid", (double)pid);
    struct actor member = {&stage, JOB_TABLE, (uint64_t)pid};
    stage_name(process, "accelerators", equals(role, "main") ? cards[rank] : NULL);
    SET(member, "pid", (double)pid, "job_pid", (double)FIRST_PID, "rank", (double)rank,
        "window_seconds", 60.0, "top_line_percent", 71.0);
    return stage_name(stage_name(stage_name(member, "role", role), "top_line", line), "title",
                      "train.py");
}

static void add_job(void)
{
    for (int rank = 0; rank < 8; rank++)
        SET(add_member(FIRST_PID + rank, rank, "main",
                       rank == 3 ? "tokenize (data.py:41)" : "step (train.py:61)"),
            "running_percent", rank == 3 ? 80.0 : 10.0, "card_wait_percent", 10.0,
            "peer_wait_percent", rank == 3 ? 0.0 : 70.0, "data_wait_percent", 10.0);
    for (int worker = 0; worker < 32; worker++)
        SET(add_member(FIRST_PID + 100 + worker, worker / 4, "worker", "decode (data.py:7)"),
            worker % 2 ? "running_percent" : "other_percent", 100.0);
}

static struct time_range no_samples(struct timeline *timeline)
{
    return (struct time_range){.empty = true};
}

static void assert_line(const struct ui *ui, int y, const char *expected)
{
    char line[81] = "";
    for (int x = 0; x < 80; x++)
        line[x] = (char)ui->canvas.cells.items[y * 80 + x].code;
    assert_string_equal(line, expected);
}

TEST(eight_ranks_with_their_cards_and_workers_fit_80_by_24)
{
    setlocale(LC_CTYPE, "C.UTF-8");
    stage_open(&stage);
    add_job();
    stage_step(&stage, SECOND);
    struct settings settings = {.interval_ns = SECOND, .switches[SWITCH_ASCII] = true};
    struct filter filter = {0};
    struct timeline timeline = {.range = no_samples};
    struct ui_setup setup = {
        .schema = stage.schema, .settings = &settings, .timeline = &timeline, .filter = &filter};
    struct ui *ui = ui_new(&setup);
    ui_show(ui, stage.now);
    open_job(ui, find_process(ui, (struct key){FIRST_PID + 3}));
    draw_screen(ui, 80, 24);
    const char *const expected[] = {
        "|    2  902112    2  #GG---------o   70% for peers   71% step (train.py:61)    |",
        "|    3  902113    3  ##########GGo   80% running     71% tokenize (data.py:41) |",
        "| + 32 workers       ######.......   50% running     71% decode (data.py:7)    |",
        "+ # running  G for card  - for peers  o for data  . other ---------------------+"};
    const int lines[] = {6, 7, 12, 13};
    for (size_t i = 0; i < COUNT_OF(lines); i++)
        assert_line(ui, lines[i], expected[i]);

    uint64_t seed = 1;
    const int keys[] = {INPUT_DOWN, INPUT_UP, INPUT_END, INPUT_PAGE_UP, '+', '-', 'f', 'v'};
    for (int round = 0; round < 300; round++) {
        ui_input(ui, (struct input){keys[random_below(&seed, COUNT_OF(keys))]});
        draw_screen(ui, (int)random_below(&seed, 160), (int)random_below(&seed, 50));
        assert_ptr_equal(ui_page(ui)->ops, &job_page);
    }
    ui_free(ui);
    stage_close(&stage);
}

RUN_TESTS(T(a_function_counts_with_all_its_lines),
          T(each_part_of_a_bar_is_within_one_cell_of_its_share),
          T(no_two_parts_have_the_same_symbol),
          T(eight_ranks_with_their_cards_and_workers_fit_80_by_24))
