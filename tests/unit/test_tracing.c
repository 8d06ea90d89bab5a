/* Globs, totals, flame graphs and msprof's table on made-up samples. As root, also a real trace. */
#include "unit.h"

#include <fnmatch.h>
#include <locale.h>
#include <sys/wait.h>
#include <unistd.h>

#include "backends/backend.h"
#include "backends/trace/glob_compiler.h"
#include "backends/trace/tables.h"
#include "backends/trace/tracing.h"
#include "output/folded.h"
#include "output/report/flame_graph.h"
#include "output/report/msprof_os_runtime.h"
#include "output/trace_text.h"
#include "query/aggregate.h"
#include "query/period/accumulator.h"

static struct table *begin(struct snapshot *snapshot, enum trace_table which, int64_t time_ns)
{
    struct table *table = table_new(&trace_specs[which], time_ns, 0);
    snapshot_put(snapshot, schema_slot(snapshot->schema, table->spec->name), table);
    return table;
}

static void add_stack(struct table *table, int pid, const char *name, const char *frames, int count)
{
    struct row *row = table_add(table, (struct key){(uint64_t)pid, hash_string(frames)});
    row_set(row, STACK_PID, pid);
    row_set_string(row, STACK_NAME, name);
    row_set_string(row, STACK_FRAMES, frames);
    row_set(row, STACK_COUNT, count);
    table_total(table);
}

TEST(traces_are_parsed_with_their_steps)
{
    trace_vector traces = {0};
    struct buffer problem = {0};
    assert_true(
        traces_parse(&traces, "syscalls, latency:read:1.5us,size:write:4K,syscalls", &problem));
    assert_int_equal(traces.count, 3);
    assert_int_equal(traces.items[1].step, 1500);
    assert_string_equal(traces.items[2].subject, "write");
    assert_int_equal(traces.items[2].step, 4096);
    for (char step[32];
         traces_parse(&traces, FORMAT(step, "size:read:%zu", traces.count), &problem);)
        continue;
    assert_int_equal(traces.count, TRACE_LIMIT);
    assert_non_null(strstr(problem.bytes, "at most"));
    vector_free(&traces);
    buffer_free(&problem);
}

/* Joins up to `limit` random pieces, cut to the size of `out`. */
static void join_random(char *out, size_t size, const char *const *pieces, size_t count, int limit,
                        unsigned *seed)
{
    *out = '\0';
    for (int left = rand_r(seed) % (limit + 1); left; left--)
        format_into(out + strlen(out), size - strlen(out), "%s",
                    pieces[(size_t)rand_r(seed) % count]);
}

TEST(compiled_globs_agree_with_fnmatch)
{
    static const char *const items[] = {"a",    "b",         "*",  "*",      "?", "[",
                                        "]",    "!",         "\\", "-",      "é", "[ab]",
                                        "[!a]", "[:alpha:]", "[.", "aaaaaaa"};
    static const char *const letters[] = {"a", "a", "b", "[", "]", "-", "é", "\xc3", "aaaaaaa"};
    unsigned seed = 1, matches = 0;
    for (int round = 0; round < 6000; round++) {
        setlocale(LC_CTYPE, round % 2 ? "C" : "C.UTF-8");
        struct name_globs globs = {0};
        char texts[GLOB_LIMIT][80];
        int count = round % 50 ? 1 : GLOB_LIMIT;
        bool is_complete = true, is_usual = true;
        for (int i = 0; i < count; i++) {
            join_random(texts[i], sizeof texts[i], items, COUNT_OF(items), 6, &seed);
            is_complete &= name_globs_add(&globs, texts[i]);
            is_usual &= globs.groups[i / GLOBS_IN_A_GROUP].end >> i % GLOBS_IN_A_GROUP * 16 != 0;
        }
        for (int trial = 0; trial < 100; trial++) {
            union task_name name = {0};
            bool expected = false;
            join_random(name.bytes, sizeof name, letters, COUNT_OF(letters), 4, &seed);
            for (int i = 0; i < count; i++)
                expected |= fnmatch(texts[i], name.bytes, 0) == 0;
            bool found = name_globs_match(&globs, name.words[0], name.words[1]);
            bool may_miss = !is_complete && (!is_usual || strchr(name.bytes, '\xc3'));
            if (found ? !expected : expected && !may_miss)
                fail_msg("'%s' against '%s' gave %d", texts[0], name.bytes, found);
            matches += found;
        }
    }
    assert_true(matches > 10000);
}

static struct accumulator *new_totals(const struct schema *schema, const struct filter *filter)
{
    return accumulator_new(schema, (struct accumulator_config){filter, interval_slots(schema)});
}

static struct snapshot *finish_totals(struct accumulator *accumulator)
{
    struct snapshot *totals = accumulator_result(accumulator, BY_NOTHING);
    accumulator_free(accumulator);
    return totals;
}

static void write_profile(const struct snapshot *totals,
                          void (*write)(const struct flame *, struct buffer *), struct buffer *out)
{
    const struct relation *relation = schema_relation(totals->schema, "profile");
    struct view view = {0};
    struct flame flame = {0};
    view_build(&view, totals, &(struct query){relation});
    flame_build(&flame, &view, relation);
    buffer_clear(out);
    write(&flame, out);
    flame_free(&flame);
    view_free(&view);
}

TEST(stacks_add_up_over_samples_and_names_are_made_safe)
{
    struct schema *schema = backends_schema();
    struct snapshot *sample = snapshot_new(schema);
    struct filter filter = {.names = {(const char *[]){"a;b"}, 1}};
    struct accumulator *all = new_totals(schema, NULL), *chosen = new_totals(schema, &filter);
    struct buffer out = {0};

    for (int second = 1; second <= 2; second++) {
        struct table *table = begin(sample, PROFILE, second);
        add_stack(table, 1, "p", "main;f;read_[k]", 20);
        add_stack(table, 2, "p", "main;f;read_[k]", 10);
        add_stack(table, 1, "p", "main;f.part", 5);
        add_stack(table, 1, "p", "main;f", 5);
        add_stack(table, 3, "a;b", "<script>&\"\n\xff", 10);
        for (int again = 0; again < 2; again++)
            accumulator_add(all, sample);
        accumulator_add(chosen, sample);
    }
    struct snapshot *graph = finish_totals(all), *narrow = finish_totals(chosen);
    write_profile(graph, write_folded, &out);
    assert_string_equal(out.bytes, "a:b;<script>&\"�� 20\n"
                                   "p;main;f 10\np;main;f;read_[k] 60\np;main;f.part 10\n");
    write_profile(graph, write_flame_graph, &out);
    assert_non_null(strstr(out.bytes, "--x:20;--w:70;--d:3;"));
    assert_non_null(strstr(out.bytes, "\"f: 70 samples, 70.0%\">f</a>"));
    assert_non_null(strstr(out.bytes, "--x:30;--w:60;--d:4;"));
    assert_non_null(strstr(out.bytes, "\"read (kernel): 60 samples, 60.0%\">read</a>"));
    assert_non_null(strstr(out.bytes, "&#60;script&#62;&#38;&#34; �"));
    assert_true(!strstr(out.bytes, "<script") && !strstr(out.bytes, "http"));
    write_profile(narrow, write_folded, &out);
    assert_string_equal(out.bytes, "a:b;<script>&\"�� 20\n");

    buffer_free(&out);
    snapshot_unref(graph);
    snapshot_unref(narrow);
    snapshot_unref(sample);
    schema_free(schema);
}

static void add_calls(struct table *table, int tid, const char *name, const char *call,
                      const int64_t figures[4])
{
    const int first = 4; /* after the pid, the tid, the name and the call */
    struct row *row =
        table_add(table, (struct key){(uint64_t)tid, hash_string(call) ^ hash_string(name)});
    row_set(row, 0, 7);
    row_set(row, 1, tid);
    row_set_string(row, 2, name);
    row_set_string(row, 3, call);
    row_set(row, first + FIGURE_CALLS, figures[0]);
    row_set(row, first + FIGURE_TOTAL, figures[1]);
    row_set(row, first + FIGURE_MIN, figures[2]);
    row_set(row, first + FIGURE_MAX, figures[3]);
    table_total(table);
}

TEST(the_os_runtime_table_joins_samples_names_and_both_sources)
{
    struct schema *schema = backends_schema();
    struct snapshot *sample = snapshot_new(schema);
    struct accumulator *all = new_totals(schema, NULL);
    struct buffer out = {0};
    assert_false(os_runtime_csv(sample, &out) || out.length);

    struct table *table = begin(sample, THREAD_SYSCALLS, 1);
    add_calls(table, 7, "sh", "read", (int64_t[]){2, 1000, 250, 750});
    add_calls(table, 8, "job", "read", (int64_t[]){1, 500, 500, 500});
    accumulator_add(all, sample);
    table = begin(sample, THREAD_SYSCALLS, 2);
    add_calls(table, 7, "job", "read", (int64_t[]){1, 2000, 2000, 2000});
    add_calls(table, 8, "job", "read", (int64_t[]){2, 500, 100, 400});
    add_calls(begin(sample, PTHREAD_CALLS, 2), 7, "job", "pthread_join",
              (int64_t[]){1, 6000, 6000, 6000});
    accumulator_add(all, sample);

    struct snapshot *runtime = finish_totals(all);
    assert_true(os_runtime_csv(runtime, &out));
    assert_string_equal(out.bytes,
                        "Process ID,Thread ID,Name,Time(%),Time(us),Count,Avg(us),Max(us),Min(us)\n"
                        "7,7,pthread_join,60.000,6.000,1,6.000,6.000,6.000\n"
                        "7,7,read,30.000,3.000,3,1.000,2.000,0.250\n"
                        "7,8,read,10.000,1.000,3,0.333,0.500,0.100\n");
    buffer_free(&out);
    snapshot_unref(runtime);
    snapshot_unref(sample);
    schema_free(schema);
}

TEST(totals_are_bounded_and_shares_follow_them)
{
    struct schema *schema = backends_schema();
    struct snapshot *sample = snapshot_new(schema);
    struct accumulator *all = new_totals(schema, NULL);
    const uint64_t batch = TOTAL_ROW_LIMIT * 2 / 3;
    for (uint64_t second = 1; second <= 2; second++) {
        struct table *opens = begin(sample, OPENS, (int64_t)second);
        for (uint64_t time = second * batch; time < (second + 1) * batch; time++)
            row_set_counter(table_add(opens, (struct key){time}), EVENT_AGE, time);
        struct table *buckets = begin(sample, HISTOGRAMS, (int64_t)second);
        row_set_counter(table_add(buckets, (struct key){1, second}), BUCKET_COUNT, 2 * second - 1);
        table_total(buckets);
        accumulator_add(all, sample);
    }
    struct snapshot *totals = finish_totals(all);
    const struct table *opens = snapshot_table(totals, "opens");
    assert_true(table_size(opens) <= TOTAL_ROW_LIMIT && table_reason_sentence(opens, WHOLE_TABLE));
    assert_true(table_find_id(opens, 3 * batch - 1) && !table_find_id(opens, batch));
    const struct field *share = schema_field(schema, "histograms", "share_percent");
    assert_true(field_value(totals, share, row_pair_find_id(totals, share->slot, 1)).number == 25);
    assert_true(field_value(sample, share, row_pair_find_id(sample, share->slot, 1)).number == 100);
    snapshot_unref(totals);
    snapshot_unref(sample);
    schema_free(schema);
}

TEST(a_summary_has_the_busiest_rows_of_the_whole_run)
{
    struct schema *schema = backends_schema();
    struct snapshot *sample = snapshot_new(schema);
    struct accumulator *all = new_totals(schema, NULL);
    trace_vector traces = {0};
    struct buffer out = {0};
    char name[16];
    traces_parse(&traces, "pthread", &out);
    for (int second = 1; second <= 2; second++) {
        struct table *table = begin(sample, PTHREAD_CALLS, second);
        for (int i = 0; i <= BUSIEST_ROWS; i++)
            add_calls(table, 8, "job", FORMAT(name, "f%d", i), (int64_t[]){21, 1000 + i, 1, 1});
        accumulator_add(all, sample);
    }
    struct snapshot *totals = finish_totals(all);
    print_totals(totals, &traces, (struct print_choice){.ascii = true}, (struct where){0}, &out);
    assert_true(strstr(out.bytes, " f1          42 ") && !strstr(out.bytes, " f0 "));
    buffer_free(&out);
    vector_free(&traces);
    snapshot_unref(totals);
    snapshot_unref(sample);
    schema_free(schema);
}

static void call_often(int times)
{
    while (times--)
        getppid();
}

/*
 * For each byte that it reads, it makes 5 calls itself, and a short-lived grandchild makes 1,000.
 */
static void run_subreaper(int collect, int answers)
{
    for (char byte; read(collect, &byte, 1) == 1;) {
        call_often(5);
        if (fork() == 0) {
            if (fork() == 0)
                call_often(1000);
            wait(NULL);
            _exit(0);
        }
        if (wait(NULL) < 0 || write(answers, &byte, 1) != 1)
            break;
    }
    _exit(0);
}

static double sum_of(const struct snapshot *sample, const char *table, const char *column,
                     const struct filter *scope, const char *word)
{
    const struct field *field = schema_field(sample->schema, table, column);
    struct filter filter = {0};
    struct view view = {0};
    double sum = 0;
    filter_copy(&filter, scope);
    filter_set(&filter.words, word);
    view_build(&view, sample, &(struct query){field->relation, &filter});
    vector_each(record, &view.rows)
        sum += field_value(sample, field, *record).number;
    view_free(&view);
    filter_free(&filter);
    return sum;
}

static void trace_job(const struct sysroot *root, int subreaper, int requests_fd, int answers_fd)
{
    extern const struct backend trace_backend;
    struct schema *schema = backends_schema();
    struct filter filter = {.ancestor = subreaper};
    struct collect_config collect = {.filter = &filter};
    struct snapshot *sample = snapshot_new(schema);
    struct sample_context ctx = {root, .collect = &collect, .request = &(struct request){0},
                                 .snapshot = sample};
    void *state = xcalloc(1, trace_backend.state_size);
    assert_true(traces_parse(&collect.traces, "syscalls", &(struct buffer){0}));
    trace_backend.sample(state, &ctx);
    /*
     * On a busy machine the kernel may skip a program. That counts as lost, and the test tries
     * again.
     */
    int tries = 0;
    do {
        call_often(7);
        assert_true(write(requests_fd, "", 1) == 1 && read(answers_fd, &(char){0}, 1) == 1);
        trace_backend.sample(state, &ctx);
    } while (++tries < 100 && sum_of(sample, "traces", "lost", &filter, "") > 0);
    assert_int_equal(sum_of(sample, "syscalls", "calls", &filter, "getppid"), 1000);
    trace_backend.close(state);
    free(state);
    snapshot_unref(sample);
    vector_free(&collect.traces);
    schema_free(schema);
}

TEST(a_job_is_the_descendants_of_its_subreaper_even_if_they_have_ended)
{
    struct sysroot root;
    struct reason reason;
    int collect[2] = {-1, -1}, answers[2] = {-1, -1};
    assert_int_equal(sysroot_open(&root, NULL), 0);
    if (!bpf_is_possible(&root, &reason)) {
        sysroot_close(&root);
        print_message("# %s\n", reason.sentence);
        skip();
    }
    assert_true(pipe(collect) == 0 && pipe(answers) == 0);
    int subreaper = fork();
    if (subreaper == 0) {
        close(collect[1]);
        run_subreaper(collect[0], answers[1]);
    }
    trace_job(&root, subreaper, collect[1], answers[0]);
    close(collect[1]);
    waitpid(subreaper, NULL, 0);
    sysroot_close(&root);
}

RUN_TESTS(T(traces_are_parsed_with_their_steps), T(compiled_globs_agree_with_fnmatch),
          T(stacks_add_up_over_samples_and_names_are_made_safe),
          T(the_os_runtime_table_joins_samples_names_and_both_sources),
          T(totals_are_bounded_and_shares_follow_them),
          T(a_summary_has_the_busiest_rows_of_the_whole_run),
          T(a_job_is_the_descendants_of_its_subreaper_even_if_they_have_ended))
