#include "app/options.h"

#include <getopt.h>
#include <limits.h>
#include <strings.h>
#include <sys/stat.h>

#include "config/host_list.h"
#include "log/file_check.h"
#include "sink/stream_sink.h"
#include "util/parse.h"
#include "util/suggest.h"

#define USUAL_HIGHLIGHT (5 * SECOND)

/* `target` is the option's own member of struct options. */
typedef bool option_parser(void *target, const char *argument, struct buffer *problem);

struct option_spec {
    const char *name;
    char letter;
    const char *argument; /* its name in the help; NULL if there is none */
    const char *help;
    option_parser *parse;
    size_t member;
    const char *heading; /* starts a new part of the help; or `also` */
};

static bool set_flag(void *target, const char *argument, struct buffer *problem)
{
    *(bool *)target = true;
    return true;
}

static bool set_string(void *target, const char *argument, struct buffer *problem)
{
    *(const char **)target = argument;
    if (!*argument)
        buffer_printf(problem, "the value is empty");
    return *argument;
}

/* Refuses a second value, which would silently replace a file, a port or a time. */
static bool set_once(void *target, const char *argument, struct buffer *problem)
{
    const char *earlier = *(const char **)target;
    if (!earlier || equals(earlier, argument))
        return set_string(target, argument, problem);
    buffer_printf(problem, "it takes one value, but was given '%s' and '%s'", earlier, argument);
    return false;
}

static bool has_string(const string_vector *strings, const char *wanted)
{
    vector_each(string, strings)
        if (equals(*string, wanted))
            return true;
    return false;
}

/* Adds the items of a comma-separated list that `known` lacks. False if the list has no item. */
static bool add_items(string_vector *items, const char *list, const string_vector *known)
{
    char *copy = xstrdup(list), *rest = copy;
    bool has_items = false;
    for (const char *item; (item = next_item(&rest)); has_items = true)
        if (!has_string(known, item))
            vector_push(items, xstrdup(item));
    free(copy);
    return has_items;
}

static bool append_users(void *target, const char *argument, struct buffer *problem)
{
    if (add_items(target, argument, target))
        return true;
    buffer_printf(problem, *argument ? "no user is named" : "the value is empty");
    return false;
}

/* Appends to a comma-separated list, leaving out what an earlier option has named. */
static bool append_list(void *target, const char *argument, struct buffer *problem)
{
    struct buffer *joined = target;
    string_vector earlier = {0}, added = {0};
    if (!set_string(&argument, argument, problem))
        return false;
    if (!joined->length) {
        buffer_add_string(joined, argument);
        return true;
    }
    add_items(&earlier, joined->bytes, &earlier);
    add_items(&added, argument, &earlier);
    vector_each(item, &added)
        buffer_printf(joined, ",%s", *item);
    strings_free(&earlier);
    strings_free(&added);
    return true;
}

static bool append_where(void *target, const char *argument, struct buffer *problem)
{
    struct buffer *joined = target;
    char *all =
        joined->length ? xformat("(%s) and (%s)", joined->bytes, argument) : xstrdup(argument);
    buffer_clear(joined);
    buffer_add_string(joined, all);
    free(all);
    return set_string(&argument, argument, problem);
}

static bool set_interval(void *target, const char *argument, struct buffer *problem)
{
    return parse_interval(argument, target, problem);
}

static bool set_duration(void *target, const char *argument, struct buffer *problem)
{
    if (parse_duration(argument, target) && *(int64_t *)target > 0)
        return true;
    buffer_printf(problem, "'%s' is not a length of time such as 30, 90s, 10m or 1h30m", argument);
    return false;
}

static bool set_highlight(void *target, const char *argument, struct buffer *problem)
{
    *(int64_t *)target = USUAL_HIGHLIGHT;
    return !argument || set_duration(target, argument, problem);
}

static bool set_monochrome(void *target, const char *argument, struct buffer *problem)
{
    return set_string(target, "monochrome", problem);
}

static bool set_count(void *target, const char *argument, struct buffer *problem)
{
    if (parse_integer(argument, 1, INT64_MAX, target))
        return true;
    buffer_printf(problem, "'%s' is not a whole number of at least 1", argument);
    return false;
}

static bool append_pids(void *target, const char *argument, struct buffer *problem)
{
    static const char separators[] = ", \t\n"; /* as pidof and pgrep print them */
    int_vector *pids = target;
    const char *at = argument + strspn(argument, separators);
    do {
        const char *item = at;
        uint64_t pid;
        if (!scan_u64(&at, &pid) || pid == 0 || pid > INT_MAX || !strchr(separators, *at)) {
            buffer_printf(problem, "'%.*s' is not a process id", (int)strcspn(item, separators),
                          item);
            return false;
        }
        if (!ints_contain(pids, (int)pid))
            vector_push(pids, (int)pid);
        at += strspn(at, separators);
    } while (*at);
    vector_sort(pids, compare_ints);
    return true;
}

static bool append_scope(selector_vector *scopes, enum selector_kind kind, const char *argument,
                         struct buffer *problem)
{
    return set_string(&vector_push(scopes, (struct cgroup_selector){kind})->pattern, argument,
                      problem);
}

static bool append_container(void *target, const char *argument, struct buffer *problem)
{
    return append_scope(target, BY_CONTAINER, argument, problem);
}

static bool append_cgroup(void *target, const char *argument, struct buffer *problem)
{
    return append_scope(target, BY_CGROUP, argument, problem);
}

static bool set_format(void *target, const char *argument, struct buffer *problem)
{
    static const char *const names[] = {[FORMAT_TEXT] = "text",
                                        [FORMAT_JSON] = "json",
                                        [FORMAT_CSV] = "csv",
                                        [FORMAT_FOLDED] = "folded"};
    for (enum format format = FORMAT_TEXT; format <= FORMAT_FOLDED; format++) {
        if (strcasecmp(argument, names[format]) == 0) {
            *(enum format *)target = format;
            return true;
        }
    }
    buffer_printf(problem, "'%s' is not text, json, csv or folded", argument);
    return false;
}

static bool set_grouping(void *target, const char *argument, struct buffer *problem)
{
    char plural[32];
    for (enum grouping grouping = 0; grouping <= BY_PROCESSES; grouping++) {
        const char *name = grouping_names[grouping];
        FORMAT(plural, "%s%s", name, ends_with(name, "s") ? "es" : "s");
        if (strcasecmp(argument, name) == 0 || strcasecmp(argument, plural) == 0) {
            *(struct grouping_option *)target = (struct grouping_option){true, grouping};
            return true;
        }
    }
    buffer_printf(problem, "'%s' is not container, user, program or process", argument);
    return false;
}

static bool set_batch(void *target, const char *argument, struct buffer *problem)
{
    return *(enum format *)target != FORMAT_NONE || set_format(target, "text", problem);
}

static bool set_size(uint64_t *bytes, const char *argument, struct buffer *problem)
{
    if (parse_size(argument, bytes))
        return true;
    buffer_printf(problem, "'%s' is not a size such as 500K, 64M or 2G", argument);
    return false;
}

static bool set_max_size(void *target, const char *argument, struct buffer *problem)
{
    if (!set_size(target, argument, problem))
        return false;
    if (*(uint64_t *)target < LEAST_MAX_SIZE)
        buffer_printf(problem, "'%s' is less than 64K", argument);
    return *(uint64_t *)target >= LEAST_MAX_SIZE;
}

static bool set_given_size(void *target, const char *argument, struct buffer *problem)
{
    struct size_option *size = target;
    size->given = true;
    return set_size(&size->bytes, argument, problem);
}

static bool set_keep(void *target, const char *argument, struct buffer *problem)
{
    return rotation_parse_keep(target, argument, problem);
}

static bool append_hosts(void *target, const char *argument, struct buffer *problem)
{
    return host_list_add(target, argument, problem);
}

/* For an option that may be repeated. */
static bool append_string(void *target, const char *argument, struct buffer *problem)
{
    return set_string(vector_push((path_list *)target, NULL), argument, problem);
}

#define INTO(parser, name) parser, offsetof(struct options, name)

/* From an option with this heading up to the next heading, the help gives only the names. */
static const char also[] = "also";

// clang-format off
static const struct option_spec specs[] = {
    {"pid", 'p', "PID,...", "only these processes",
        INTO(append_pids, pids), "Who is using the machine?"},
    {"user", 'u', "USER,...", "only these users' processes", INTO(append_users, users)},
    {"name", 0, "PROCESS,...", "only this name or title, such as train.py or 'post*'",
        INTO(append_string, names)},
    {"container", 0, "NAME", "only this container: a name, id prefix, pod or glob",
        INTO(append_container, scopes)},
    {"where", 0, "EXPRESSION", "only rows such as 'rss>1G and user!=root'",
        INTO(append_where, where)},
    {"sort", 's', "COLUMN", "sort by this column", INTO(set_string, print.sort)},
    {"hosts", 0, "NAME,...", "several hosts over ssh: a,b or 'gpu[1-8]' or @FILE",
        INTO(append_hosts, hosts)},
    {"cgroup", 0, "PATH", "only this cgroup (a path or unit) and its children",
        INTO(append_cgroup, scopes), also},
    {"filter", 'F', "WORDS", "list only the processes with these words; a|b is either",
        INTO(set_once, print.words)},
    {"sort-key", 0, "COLUMN", "the same as --sort", INTO(set_string, print.sort)},
    {"reverse", 0, NULL, "reverse the sort order", INTO(set_flag, print.reversed)},
    {"ssh", 0, "COMMAND", "use this in place of ssh, such as 'ssh -p 2222'", INTO(set_once, ssh)},
    {"sysroot", 0, "DIR", "read proc/, sys/, etc/, run/ and var/lib/ under DIR",
        INTO(set_string, sysroot)},

    {"stacks", 0, NULL, "print where each thread of the chosen processes is",
        INTO(set_flag, print.stacks), "Why is this job slow or hung?"},
    {"trace", 0, "KIND,...", "trace these: syscalls, profile, latency:read, ...",
        INTO(append_string, traces)},
    {"counters", 0, "EVENT,...", "count these PMU events (perf or libpfm4 names)",
        INTO(append_string, counters)},
    {"report", 0, "DIR", "write report.html and CSV files on a job or a period",
        INTO(set_once, report)},
    {"bundle", 0, "FILE.tar.gz", "pack the logs, cores and report of a failing COMMAND",
        INTO(set_once, bundle.archive)},
    {"module", 0, "SCRIPT", "run this script to add files to the bundle",
        INTO(append_string, bundle.scripts), also},
    {"no-module", 0, "NAME,...", "switch off: core, ascend, smi, stacks or a script",
        INTO(append_string, bundle.without)},
    {"module-timeout", 0, "TIME", "stop a module after this long (default 60s)",
        INTO(set_duration, bundle.timeout_ns)},
    {"core-size", 0, "SIZE", "pack at most this much of core files (default 2G)",
        INTO(set_given_size, core_size)},
    {"bundle-env", 0, NULL, "pack the environment variables too",
        INTO(set_flag, bundle.with_environment)},

    {"record", 0, "FILE", "record to FILE; with --replay, write an excerpt",
        INTO(set_once, record), "What happened last night?"},
    {"headless", 0, NULL, "record or alert with no screen", INTO(set_flag, headless)},
    {"keep", 0, "N|TIME", "keep N old files, or those newer than TIME, as in 30d",
        INTO(set_keep, rotation)},
    {"replay", 0, "FILE...", "show or print recordings, a folder, or - for a pipe",
        INTO(append_string, replay)},
    {"from", 0, "TIME", "start here: 03:14, '2026-03-02 03:14', -10m", INTO(set_once, from)},
    {"to", 0, "TIME", "end here; +5m means 5 minutes after the start", INTO(set_once, to)},
    {"summary", 0, NULL, "print what happened, and who used how much", INTO(set_flag, summary)},
    {"by", 0, "WHAT", "add up by container, user, program or process", INTO(set_grouping, by)},
    {"every", 0, "TIME", "print one sample for each such period, such as 10m",
        INTO(set_duration, every_ns), also},
    {"compare", 0, "FILE|TIME", "compare with a recording, or with an earlier period",
        INTO(set_once, compare)},
    {"info", 0, NULL, "describe the recordings: host, time, size, damage", INTO(set_flag, info)},
    {"max-size", 0, "SIZE", "rotate FILE at this size, to FILE.000001 and so on",
        INTO(set_max_size, rotation.max_size)},
    {"redact", 0, NULL, "leave out arguments, variables, paths and addresses",
        INTO(set_flag, redact)},
    {"rewind", 0, "SIZE", "memory for the live screen's history (default 8M)",
        INTO(set_given_size, rewind)},
    {"requests", 0, NULL, "with --record -: obey the viewer on the standard input",
        INTO(set_flag, takes_requests)},

    {"batch", 'b', NULL, "print text (the default if not on a terminal)",
        INTO(set_batch, print.format), "How do I print the figures, or get alerts?"},
    {"format", 0, "FORMAT", "print text, json, csv or folded (stacks)",
        INTO(set_format, print.format)},
    {"tables", 0, "NAME,...", "the tables to print, such as accelerators or findings",
        INTO(append_list, tables)},
    {"columns", 0, "NAME,...", "show these columns, in this order", INTO(append_list, columns)},
    {"top", 0, "N", "only the first N rows of each ranked table", INTO(set_count, print.top)},
    {"delay", 'd', "SECONDS", "time between samples: 0.02 to 3600 (default 1)",
        INTO(set_interval, interval_ns)},
    {"count", 'n', "N", "stop after N samples", INTO(set_count, count)},
    {"serve", 0, "[ADDRESS:]PORT", "serve Prometheus metrics, by default on 127.0.0.1",
        INTO(set_once, serve)},
    {"check", 0, NULL, "print one line; exit as a Nagios plug-in does", INTO(set_flag, check)},
    {"alert", 0, "COMMAND", "run this for each finding and crash; it reads JSON",
        INTO(set_once, alert)},
    {"duration", 0, "TIME", "stop after this long: 30, 90s, 10m, 1h30m",
        INTO(set_duration, duration_ns), also},
    {"output", 0, "FILE", "print to FILE; - is the standard output", INTO(set_once, output)},
    {"serve-commands", 0, NULL, "serve command lines too", INTO(set_flag, serve_commands)},
    {"real-time", 0, NULL, "sample at real-time priority", INTO(set_flag, real_time)},
    {"alert-timeout", 0, "TIME", "stop that command after this long (default 30s)",
        INTO(set_duration, alert_timeout_ns)},

    {"keys", 0, "NAME", "the key map: default, htop, vi, or the path of a file",
        INTO(set_string, keys), "How do I change the screen?"},
    {"theme", 0, "NAME", "a theme's name, or the path of its file", INTO(set_string, theme)},
    {"no-color", 'C', NULL, "the same as --theme monochrome", INTO(set_monochrome, theme), also},
    {"ascii", 0, NULL, "use only ASCII characters", INTO(set_flag, print.ascii)},
    {"no-unicode", 'U', NULL, "the same as --ascii", INTO(set_flag, print.ascii)},
    {"tree", 't', NULL, "start with the process tree", INTO(set_flag, tree)},
    {"highlight-changes", 'H', "[SECONDS]", "mark new and ended processes for this long (default 5)",
        INTO(set_highlight, highlight_ns)},
    {"no-mouse", 'M', NULL, "leave the mouse to the terminal", INTO(set_flag, no_mouse)},
    {"readonly", 0, NULL, "no key signals, changes or traces a process", INTO(set_flag, read_only)},
    {"config", 0, "FILE", "the settings (default ~/.config/hwtop/hwtop.ini)",
        INTO(set_string, config)},

    {"doctor", 0, NULL, "say what hwtop cannot read here, and the fix",
        INTO(set_flag, doctor), "What can hwtop see here?"},
    {"list-columns", 0, NULL, "describe every table and column", INTO(set_flag, list_columns)},
    {"verify", 0, NULL, "with --doctor: compare with the vendors' tools and perf",
        INTO(set_flag, verify), also},
    {"list-counters", 0, "[PATTERN]", "list this machine's events for --counters",
        INTO(set_flag, list_counters)},
    {"list-traces", 0, "[PATTERN]", "list the kinds, calls and functions for --trace",
        INTO(set_flag, list_traces)},
    {"list-themes", 0, NULL, "list the themes", INTO(set_flag, list_themes)},
    {"list-keys", 0, NULL, "print the keys in force, as a file for --keys",
        INTO(set_flag, list_keys)},
    {"help", 'h', NULL, "show this help", INTO(set_flag, help)},
    {"version", 'V', NULL, "show the version", INTO(set_flag, version)},
};
// clang-format on

#define OPERAND 1 /* getopt's code for a word that is not an option */
#define FIRST_LONG_CODE 256
#define FORM_WIDTH 20 /* of "--name ARGUMENT" in the help */
#define HELP_WIDTH 80

/* An argument in brackets is optional. It follows "=", or else it is the first operand. */
static int argument_kind(const struct option_spec *spec)
{
    return !spec->argument                  ? no_argument
           : ends_with(spec->argument, "]") ? optional_argument
                                            : required_argument;
}

static const struct option_spec *spec_of(int code)
{
    if (code >= FIRST_LONG_CODE)
        return &specs[code - FIRST_LONG_CODE];
    array_each(spec, specs)
        if (code && spec->letter == code)
            return spec;
    return NULL;
}

static void explain_bad_option(int code, const char *word, struct buffer *problem)
{
    const struct option_spec *spec = spec_of(optopt);
    if (spec) {
        buffer_printf(problem, "--%s %s%s", spec->name, code == ':' ? "needs " : "takes no value",
                      code == ':' ? spec->argument : "");
    } else if (optopt) {
        buffer_printf(problem, "unknown option '-%c'", optopt);
    } else {
        char name[64], hint[96];
        word += strspn(word, "-");
        struct suggestion nearest = {.typed = FORMAT(name, "%.*s", (int)strcspn(word, "="), word)};
        array_each(known, specs)
            suggestion_offer(&nearest, known->name);
        buffer_printf(problem, "unknown option '--%s'%s", name,
                      nearest.name ? FORMAT(hint, "; did you mean '--%s'?", nearest.name) : "");
    }
}

/* Abbreviations are refused, because a new option could change what one means. */
static bool is_spelled_out(const struct option_spec *spec, int code, char **argv)
{
    const char *word = optarg == argv[optind - 1] ? argv[optind - 2] : argv[optind - 1];
    if (code < FIRST_LONG_CODE || starts_with(word + 2, spec->name))
        return true;
    optind -= optarg == argv[optind - 1];
    optopt = 0;
    return false;
}

static bool is_number(const char *word)
{
    return *word && !word[strspn(word, "0123456789.")];
}

static bool read_arguments(struct options *options, int argc, char **argv, path_list *operands,
                           struct buffer *problem)
{
    struct option long_options[COUNT_OF(specs) + 1] = {0};
    char letters[3 * COUNT_OF(specs) + 3] = "-:", *end = letters + 2;
    for (int i = 0; i < (int)COUNT_OF(specs); i++) {
        long_options[i] =
            (struct option){specs[i].name, argument_kind(&specs[i]), NULL, FIRST_LONG_CODE + i};
        if (specs[i].letter)
            *end++ = specs[i].letter;
        if (specs[i].letter && specs[i].argument)
            *end++ = ':';
        if (specs[i].letter && argument_kind(&specs[i]) == optional_argument)
            *end++ = ':';
    }

    for (int code; (code = getopt_long(argc, argv, letters, long_options, NULL)) != -1;) {
        if (code == OPERAND) {
            vector_push(operands, optarg);
            continue;
        }
        const struct option_spec *spec = spec_of(code);
        if (!spec || !is_spelled_out(spec, code, argv)) {
            explain_bad_option(code, argv[optind - 1], problem);
            return false;
        }
        const char *argument = optarg;
        if (spec->parse == set_highlight && !argument && argv[optind] && is_number(argv[optind]))
            argument = argv[optind++];
        else if (spec->parse == set_flag && argument)
            vector_push(operands, argument);
        if (spec->letter)
            buffer_printf(problem, "-%c, ", spec->letter);
        buffer_printf(problem, "--%s: ", spec->name);
        if (!spec->parse((char *)options + spec->member, argument, problem))
            return false;
        buffer_clear(problem);
    }
    return true;
}

static bool check_combinations(const struct options *options, struct buffer *problem)
{
    bool replays = options->replay.count, records = options->record;
    bool runs = options->command, stacks = options->print.stacks;
    bool chooses = options->pids.count || options->users.count || options->names.count ||
                   options->scopes.count;
    bool writes_stream = is_stream_output(options->record), reads_stream = false;
    bool reaches_hosts = options->hosts.count;
    bool records_to_output = records && equals(options->record, "-");
    vector_each(path, &options->replay)
        reads_stream |= is_stream_input(*path);
    const struct bundle_options *bundle = &options->bundle;
    const struct {
        bool broken;
        const char *rule;
    } rules[] = {
        {replays && records &&
             (options->rotation.max_size || options->rotation.keeps || options->info),
         "an excerpt is one file, and takes no --max-size, --keep or --info"},
        {options->redact && !records && !options->check && !options->alert && !options->summary &&
             !options_have_results(options) && !options->print.format && !options->output,
         "--redact needs --record, --report, --bundle, --summary, --check, --alert or --format"},
        {options->redact && (options->info || options->doctor),
         "--redact cannot be used with --info or --doctor"},
        {options->redact && (bundle->scripts.count || bundle->with_environment),
         "--redact cannot be used with --module or --bundle-env, whose files it cannot check"},
        {writes_stream && (options->rotation.max_size || options->rotation.keeps),
         "a pipe cannot be rotated, so --max-size and --keep need --record FILE"},
        {records_to_output && runs,
         "the COMMAND uses the standard output, so --record needs a file or a FIFO"},
        {records_to_output && !options->output &&
             (options->print.format || stacks || options->summary || options->every_ns),
         "--record - uses the standard output, so printing needs --output FILE"},
        {options->takes_requests && (!records_to_output || replays), "--requests needs --record -"},
        {options->takes_requests &&
             (options->output || options->serve || options->alert || options_have_results(options)),
         "with --requests the viewer chooses what is collected, so it takes no --output, --serve, "
         "--alert, --report or --bundle"},
        {reads_stream && (options->replay.count > 1 || options->from || options->to ||
                          options->info || options->compare),
         "a pipe is read once, so it takes no --from, --to, --info, --compare or second recording; "
         "save it to a file first"},
        {options->ssh && !reaches_hosts, "--ssh needs --hosts NAME"},
        {reaches_hosts && (replays || options->sysroot || runs || options->doctor ||
                           options->list_counters || options->list_traces || options->real_time),
         "--hosts watches other machines, so it takes no COMMAND, --replay, --sysroot, --doctor, "
         "--list-counters, --list-traces or --real-time"},
        {reaches_hosts &&
             (options->report || bundle->archive || options->serve || options->compare),
         "--report, --bundle, --serve and --compare are for one machine; run them on the host"},
        {reaches_hosts && writes_stream, "with --hosts, --record needs a folder"},
        {replays && options->sysroot, "--sysroot cannot be used with --replay"},
        {replays && options->list_counters, "--list-counters cannot be used with --replay"},
        {replays && options->list_traces, "--list-traces cannot be used with --replay"},
        {records && options->output && equals(options->record, options->output),
         "--output and --record need a file each"},
        {replays && options->serve, "--serve cannot be used with --replay"},
        {replays && options->real_time, "--real-time cannot be used with --replay"},
        {options->print.words && (options->summary || options->check || options->serve || stacks),
         "--filter narrows only the list of processes; with --summary, --check, --serve or "
         "--stacks, use --name or --where"},
        {options->serve_commands && !options->serve, "--serve-commands needs --serve PORT"},
        {options->check && (records || options_have_results(options) || options->serve ||
                            options->alert || options->traces.count || options->counters.count),
         "--check only watches, and takes no COMMAND, --record, --report, --bundle, --serve, "
         "--alert, --trace or --counters"},
        {options->check && (options->print.format || options->print.tables || options->output ||
                            options->print.stacks || options->info || options->doctor ||
                            options->list_counters || options->list_traces),
         "--check prints one line, so it cannot be used with an option that prints something else"},
        {options->alert && (replays || options->doctor),
         "--alert cannot be used with --replay or --doctor"},
        {options->alert_timeout_ns && !options->alert, "--alert-timeout needs --alert COMMAND"},
        {options->headless && !records && !options->alert,
         "--headless needs --record FILE or --alert COMMAND"},
        {runs && (replays || options->doctor), "a COMMAND cannot be run with --replay or --doctor"},
        {stacks && !chooses && !runs && !replays,
         "--stacks needs processes: choose them with -p, -u, --name, --container or --cgroup"},
        {stacks && (options->print.tables || options->traces.count || options->counters.count ||
                    options->serve || options->doctor || options->info),
         "--stacks cannot be used with --tables, --trace, --counters, --serve, --doctor or --info"},
        {stacks && options->print.format == FORMAT_FOLDED, "--stacks is text, json or csv"},
        {stacks && options->print.format <= FORMAT_TEXT && !options->print.columns &&
             (options->print.sort || options->print.top || options->print.reversed),
         "--stacks has an order of its own, so --sort, --top and --reverse need --columns, or "
         "--format json or csv"},
        {runs && chooses,
         "hwtop watches only the COMMAND's processes, so -p, -u, --name, --container and --cgroup "
         "do not apply"},
        {runs && options->where.length,
         "hwtop watches all of the COMMAND's processes, so --where does not apply"},
        {runs && (options->count || options->duration_ns),
         "a COMMAND is watched until it ends, so -n and --duration do not apply"},
        {runs &&
             (options->print.format || stacks || options->summary || options->every_ns ||
              (options->print.tables && !options->traces.count)) &&
             !options->output,
         "the COMMAND uses the standard output, so printing needs --output FILE"},
        {bundle->archive && replays, "--bundle cannot be used with --replay"},
        {(options->report || bundle->archive) && (options->info || options->doctor),
         "--report and --bundle cannot be used with --info or --doctor"},
        {!bundle->archive &&
             (bundle->scripts.count || bundle->without.count || bundle->timeout_ns ||
              options->core_size.given || bundle->with_environment),
         "--module, --no-module, --module-timeout, --core-size and --bundle-env "
         "need --bundle FILE.tar.gz"},
        {options->rotation.max_size && !records, "--max-size needs --record FILE"},
        {options->rotation.keeps && !records, "--keep needs --record FILE"},
        {options->summary && options->every_ns,
         "--summary and --compare cover the whole period, so --every does not apply; for usage in "
         "each period, use --every with --tables usage"},
        {options->by.given && !options->summary && !options->every_ns && !options->print.tables,
         "--by needs --summary, --compare or --every"},
        {(options->summary || options->every_ns) && (stacks || options->info || options->doctor),
         "--summary, --compare and --every cannot be used with --stacks, --info or --doctor"},
        {options->compare && options->print.format == FORMAT_FOLDED,
         "--compare is text, json or csv"},
        {options->from && !replays, "--from needs --replay FILE"},
        {options->to && !replays, "--to needs --replay FILE"},
        {options->doctor && (replays || records || options->output),
         "--doctor describes this machine on the standard output, and takes no --replay, --record "
         "or --output"},
        {options->verify && !options->doctor, "--verify needs --doctor"},
        {options->doctor && options->print.format > FORMAT_JSON, "--doctor is text or json"},
        {options->info && !replays, "--info needs --replay FILE"},
        {options->info && (options->from || options->to || options->output),
         "--info describes whole files on the standard output, and takes no --from, --to or "
         "--output"},
        {options->info && options->print.format >= FORMAT_CSV, "--info is text or json"},
    };
    array_each(rule, rules)
        if (rule->broken && !problem->length)
            buffer_add_string(problem, rule->rule);
    return !problem->length;
}

/* Whether an operand without --replay is meant as a recording, and not as a command without "--".
 */
static bool names_recording(const char *word)
{
    struct stat status;
    return strstr(word, ".hwtop") ||
           (stat(word, &status) == 0 && !(S_ISREG(status.st_mode) && status.st_mode & S_IXUSR));
}

bool options_parse(struct options *options, int argc, char **argv, struct buffer *problem)
{
    path_list operands = {0};
    *options = (struct options){0};
    bool valid = read_arguments(options, argc, argv, &operands, problem);
    options->summary |= options->compare != NULL;
    options->print.tables = options->tables.bytes;
    options->print.columns = options->columns.bytes;
    if ((options->list_counters || options->list_traces) && operands.count) {
        options->list_pattern = operands.items[0];
        vector_remove(&operands, 0);
    }
    const char *stray = NULL;
    vector_each(operand, &operands)
        if (!stray && !options->replay.count && !names_recording(*operand))
            stray = *operand;
    options->command = argv[optind] ? argv + optind : NULL;
    if (valid && stray)
        buffer_printf(problem,
                      "unexpected argument '%s': it is no recording, and a command goes after --",
                      stray);
    else if (valid && !options->command && argc > 1 && equals(argv[argc - 1], "--"))
        buffer_printf(problem, "no command follows --");
    vector_each(operand, &operands)
        vector_push(&options->replay, *operand);
    vector_free(&operands);
    vector_each(path, &options->replay)
        if (equals(*path, "-"))
            *path = STANDARD_INPUT_PATH;
    valid = valid && !problem->length && check_combinations(options, problem);
    if (options->output && equals(options->output, "-")) {
        options->output = NULL;
        options->print.format = options->print.format ? options->print.format : FORMAT_TEXT;
    }
    return valid;
}

void options_free(struct options *options)
{
    vector_free(&options->pids);
    strings_free(&options->users);
    vector_free(&options->names);
    buffer_free(&options->where);
    buffer_free(&options->tables);
    buffer_free(&options->columns);
    vector_free(&options->scopes);
    vector_free(&options->counters);
    vector_free(&options->traces);
    vector_free(&options->replay);
    strings_free(&options->hosts);
    vector_free(&options->bundle.scripts);
    vector_free(&options->bundle.without);
}

static void describe_option(struct buffer *out, const struct option_spec *spec)
{
    char letter[8] = "", form[48];
    if (spec->letter)
        FORMAT(letter, "-%c,", spec->letter);
    FORMAT(form, "--%s %s", spec->name, spec->argument ? spec->argument : "");
    buffer_printf(out, "\n  %-3s %-*s", letter, FORM_WIDTH, form);
    if (strlen(form) > FORM_WIDTH)
        buffer_printf(out, "\n      %*s", FORM_WIDTH, "");
    buffer_printf(out, " %s", spec->help);
}

static void name_option(struct buffer *out, const struct option_spec *spec)
{
    char letter[8] = "", form[48];
    if (spec->letter)
        FORMAT(letter, "-%c ", spec->letter);
    FORMAT(form, " %s--%s", letter, spec->name);
    buffer_add_string(out, spec->heading ? "\n      also" : ",");
    if (strlen(strrchr(out->bytes, '\n')) + strlen(form) > HELP_WIDTH)
        buffer_add_string(out, "\n          ");
    buffer_add_string(out, form);
}

void options_help(struct buffer *out)
{
    buffer_printf(out,
                  "Usage: hwtop [OPTION]... [RECORDING... | -- COMMAND [ARG]...]\n"
                  "Show this machine, replay a RECORDING, or run a COMMAND and say what it used.");
    const char *part = NULL;
    array_each(spec, specs) {
        part = spec->heading ? spec->heading : part;
        if (spec->heading && part != also)
            buffer_printf(out, "\n\n%s", part);
        if (part == also)
            name_option(out, spec);
        else
            describe_option(out, spec);
    }
    buffer_printf(
        out, "\n\nOn the screen, ? lists the keys. 'man hwtop' has every option, and examples.\n");
}
