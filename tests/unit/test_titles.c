/* The titles of processes, and the ranks that launchers give them. */
#include "backends/process/launch_variables.h"
#include "backends/process/title.h"
#include "tests/unit/unit.h"

/* In these tests, "|" stands for the NUL between two arguments or variables. */
static struct buffer with_nuls(const char *text)
{
    struct buffer buffer = {0};
    buffer_add(&buffer, text, strlen(text) + 1);
    for (size_t i = 0; i < buffer.length; i++)
        if (buffer.bytes[i] == '|')
            buffer.bytes[i] = '\0';
    return buffer;
}

TEST(a_title_names_what_an_interpreter_runs)
{
    static const struct {
        const char *name, *arguments, *title;
    } cases[] = {
        {"python3", "python3|train.py|--epochs|3", "train.py"},
        {"python3.12", "/opt/my env/bin/python3.12|-u|/home/ada/my run.py", "my run.py"},
        {"python", "python|-X|faulthandler|-Wignore|-OO|--|-odd.py", "-odd.py"},
        {"python3.13t", "python3.13t|--check-hash-based-pycs|never|-uW|error|a.py", "a.py"},
        {"python3", "python3|-Bmhttp.server|80", "http.server"},
        {"python3", "python3|-u|-m|vllm.entrypoints.openai.api_server",
         "vllm.entrypoints.openai.api_server"},
        {"python3", "python3|-m|torch.distributed.run|ddp.py", "torchrun"},
        {"python3", "python3|-m|pip|install|torch", "pip install"},
        {"python3", "python3|-c|password = 'secret'", "python3 -c"},
        {"python3", "python3|-c|from multiprocessing.resource_tracker import main;main(3)",
         "resource_tracker"},
        {"python3", "python3|-|secret", "python3"},
        {"python3", "python3|-m", "python3"},
        {"python3", "python3", "python3"},
        {"python3", "python3|/srv/app/__main__.py", "app/__main__.py"},
        {"vllm", "/usr/bin/python3|/usr/local/bin/vllm|serve|Qwen/Qwen3", "vllm serve"},
        {"vllm", "/usr/bin/python3|/usr/local/bin/vllm|--help", "vllm"},
        {"login.py", "/usr/bin/python3|./login.py|secret", "login.py"},
        {"a_long_script_n", "/usr/bin/python3|./a_long_script_name.py", "a_long_script_name.py"},
        {"pt_elastic", "/env/bin/python|/env/bin/torchrun|--nproc-per-node|4|ddp.py", "torchrun"},
        {"pt_main_thread", "python|train.py", "train.py"},
        {"pt_data_worker", "python|train.py", "pt_data_worker"},
        {"VLLM::EngineCor", "VLLM::EngineCore|||", "VLLM::EngineCore"},
        {"pythonista", "pythonista|a.py", "pythonista"},
        {"bash", "-bash", "bash"},
        {"bash", "/bin/bash|-eo|pipefail|+x|./deploy.sh|prod", "deploy.sh"},
        {"bash", "bash|--rcfile|rc|--norc|run.sh", "run.sh"},
        {"sh", "sh|-ec|curl -u ada:secret", "sh -c"},
        {"sh", "sh|-s|secret", "sh"},
        {"ssh", "ssh|host", "ssh"},
        {"java", "java|-Xmx4g|-Dkey=secret|-jar|/opt/app.jar|x", "app.jar"},
        {"java", "java|-cp|a.jar:b.jar|--add-opens|a/b=c|kafka.Kafka|server.properties", "Kafka"},
        {"java", "java|-p|mods|-m|app/org.example.Main", "Main"},
        {"java", "java|@options|secret", "java"},
        {"node", "node|--max-old-space-size=4096|-r|dotenv/config|server.js", "server.js"},
        {"MainThread", "node|/srv/api/index.js", "api/index.js"},
        {"node", "node|-e|secret", "node -e"},
        {"systemd-journal", "/lib/systemd/systemd-journald", "systemd-journald"},
        {"postgres", "postgres: checkpointer", "postgres"},
    };
    array_each(each, cases) {
        char title[TITLE_SIZE];
        struct buffer arguments = with_nuls(each->arguments);
        assert_false(make_title(title, each->name, &arguments, false));
        assert_string_equal(title, each->title);
        buffer_free(&arguments);
    }
}

TEST(half_an_argument_is_no_title)
{
    char title[TITLE_SIZE];
    struct buffer arguments = with_nuls("java|-cp|a.jar|org.example.Ma");
    buffer_set_length(&arguments, arguments.length - 1);
    make_title(title, "java", &arguments, true);
    assert_string_equal(title, "java");
    buffer_free(&arguments);
}

TEST(any_command_line_has_a_title)
{
    static const char *const words[] = {"python3", "bash",     "java", "node", "-", "--", "-m",
                                        "-c",      "-jar",     "-X",   "",     "/", ".",  "-o",
                                        "vllm",    "index.js", "\xe4", "|",    "|", "|"};
    uint64_t seed = 1;
    for (int round = 0; round < 20000; round++) {
        char title[TITLE_SIZE];
        struct buffer text = {0};
        buffer_printf(&text, "%s|", words[random_below(&seed, 4)]);
        for (uint32_t count = random_below(&seed, 12); count; count--)
            buffer_add_string(&text, words[random_below(&seed, COUNT_OF(words))]);
        struct buffer arguments = with_nuls(text.bytes);
        make_title(title, "python3", &arguments, random_below(&seed, 2));
        assert_true(*title);
        buffer_free(&arguments);
        buffer_free(&text);
    }
}

#define SRUN "SLURM_JOB_ID=41|SLURM_STEP_ID=0|SLURM_PROCID=1|SLURM_STEP_NUM_TASKS=2|SLURM_NTASKS=9|"

TEST(the_innermost_launcher_gives_the_rank)
{
    static const struct {
        const char *title, *environment;
        int rank, world_size; /* -1 if unknown */
        const char *launch;
    } cases[] = {
        {"a.py", SRUN, 1, 2, "slurm:41:0"},
        {"a.py", SRUN "PMIX_RANK=1|PMIX_NAMESPACE=slurm.pmix.41.0", 1, 2, "slurm:41:0"},
        {"torchrun", SRUN, -1, -1, ""},
        {"a.py",
         SRUN "RANK=11|WORLD_SIZE=16|MASTER_ADDR=n1|MASTER_PORT=29500|"
              "TORCHELASTIC_RUN_ID=none",
         11, 16, "torch:n1:29500"},
        {"a", SRUN "PMIX_RANK=5|OMPI_COMM_WORLD_RANK=5|OMPI_COMM_WORLD_SIZE=8|PMIX_NAMESPACE=77", 5,
         8, "openmpi:77"},
        {"a", SRUN "PMIX_RANK=1|PMI_RANK=6|PMI_SIZE=8", 6, 8, "pmi"},
        {"a", "PMIX_RANK=3|PMIX_NAMESPACE=prte@2", 3, -1, "pmix:prte@2"},
        {"a.py", "LOCAL_RANK=1|NODE_RANK=0|WORLD_SIZE=2", 1, 2, "torch"},
        {"a.py", "LOCAL_RANK=1|NODE_RANK=1|WORLD_SIZE=4", -1, -1, ""},
        {"batch.sh", "SLURM_JOB_ID=41|SLURM_PROCID=0|SLURM_NTASKS=8", -1, -1, ""},
        {"bash", "SLURM_JOB_ID=41|SLURM_STEP_ID=4294967290|SLURM_PROCID=0", -1, -1, ""},
        {"a", "RANK=captain|CRANK=1|RANKS=2|LOCAL_RANK=-1|WORLD_SIZE=4", -1, -1, ""},
    };
    array_each(each, cases) {
        struct buffer environment = with_nuls(each->environment);
        struct row *row = row_new(&process_launch_spec, (struct key){0});
        launch_variables_apply(row, &environment, each->title);
        assert_int_equal(row_has(row, LAUNCH_RANK) ? row_number(row, LAUNCH_RANK) : -1, each->rank);
        assert_int_equal(row_has(row, LAUNCH_WORLD_SIZE) ? row_number(row, LAUNCH_WORLD_SIZE) : -1,
                         each->world_size);
        assert_string_equal(row_string(row, LAUNCH_ID), each->launch);
        row_unref(row);
        buffer_free(&environment);
    }
}

RUN_TESTS(T(a_title_names_what_an_interpreter_runs), T(half_an_argument_is_no_title),
          T(any_command_line_has_a_title), T(the_innermost_launcher_gives_the_rank))
