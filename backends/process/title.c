/*
 * A title holds the names of programs, scripts, modules and well-known subcommands. It never holds
 * code or the value of an option, so it is safe to show where a command line is not.
 */
#include "backends/process/title.h"

#include "backends/process/columns.h"
#define KERNEL_NAME_LENGTH 15 /* the kernel cuts a program's name here */
#define SPAWNED_WORKER "multiprocessing"

struct arguments {
    const char *next, *end;
};

/* NULL after the last argument. */
static const char *next_argument(struct arguments *arguments)
{
    const char *argument = arguments->next;
    if (argument >= arguments->end)
        return NULL;
    arguments->next += strlen(argument) + 1;
    return argument;
}

static const char *file_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash && slash[1] ? slash + 1 : path;
}

/* Whether `word` is in a list that has a space after each word. */
static bool is_listed(const char *word, const char *list)
{
    size_t length = strlen(word);
    for (const char *end; (end = strchr(list, ' ')); list = end + 1)
        if ((size_t)(end - list) == length && memcmp(list, word, length) == 0)
            return true;
    return false;
}

/* What an interpreter's command line says that it runs. */
struct program {
    const char *name;   /* NULL if the command line names none */
    const char *option; /* the option that gave the interpreter code to run, such as "-c" */
    bool is_script;
};

static struct program script(const char *path)
{
    bool is_input = !path || !*path || equals(path, "-");
    return (struct program){is_input ? NULL : path, .is_script = true};
}

static struct program python_code(const char *code)
{
    if (code && starts_with(code, "from multiprocessing.resource_tracker "))
        return (struct program){"resource_tracker"};
    if (code && (starts_with(code, "from multiprocessing.spawn ") ||
                 starts_with(code, "from multiprocessing.forkserver ")))
        return (struct program){SPAWNED_WORKER};
    return (struct program){.option = "-c"};
}

static struct program python_module(const char *module)
{
    if (module && is_listed(module, "torch.distributed.run torch.distributed.launch "))
        return (struct program){"torchrun"};
    if (module && ends_with(module, ".popen_loky_posix")) /* joblib */
        return (struct program){SPAWNED_WORKER};
    return (struct program){module};
}

/* Short options can be joined, and a value can follow its letter at once: -uXdev, -Bmpytest. */
static struct program parse_python(struct arguments *arguments)
{
    const char *argument;
    while ((argument = next_argument(arguments)) && argument[0] == '-' && argument[1]) {
        if (equals(argument, "--"))
            return script(next_argument(arguments));
        if (equals(argument, "--check-hash-based-pycs"))
            next_argument(arguments);
        const char *letter = argument[1] == '-' ? NULL : strpbrk(argument, "cmWX");
        if (!letter)
            continue;
        const char *value = letter[1] ? letter + 1 : next_argument(arguments);
        if (*letter == 'c')
            return python_code(value);
        if (*letter == 'm')
            return python_module(value);
    }
    return script(argument);
}

static struct program parse_shell(struct arguments *arguments)
{
    const char *argument;
    while ((argument = next_argument(arguments)) && (argument[0] == '-' || argument[0] == '+')) {
        if (is_listed(argument, "- -- "))
            return script(next_argument(arguments));
        bool is_long = argument[1] == '-';
        if (is_long ? starts_with(argument, "--command") : strchr(argument, 'c') != NULL)
            return (struct program){.option = "-c"};
        if (!is_long && strchr(argument, 's')) /* the commands come from the standard input */
            return script(NULL);
        if (is_long ? is_listed(argument, "--rcfile --init-file --init-command ")
                    : strpbrk(argument, "oO") != NULL || equals(argument, "-C"))
            next_argument(arguments);
    }
    return script(argument);
}

/* "org.apache.kafka.Kafka" and "app/org.example.Main" are known by their last word. */
static struct program java_class(const char *name)
{
    if (!name || ends_with(name, ".java"))
        return script(name);
    const char *dot = strrchr(name, '.');
    return (struct program){dot && dot[1] ? dot + 1 : name};
}

static struct program parse_java(struct arguments *arguments)
{
    const char *argument;
    while ((argument = next_argument(arguments)) && argument[0] == '-') {
        if (equals(argument, "-jar"))
            return script(next_argument(arguments));
        if (is_listed(argument, "-m --module "))
            return java_class(next_argument(arguments));
        if (starts_with(argument, "--module="))
            return java_class(strchr(argument, '=') + 1);
        if (is_listed(argument, "-cp -classpath --class-path -p --module-path --add-modules "
                                "--upgrade-module-path --limit-modules --add-opens --add-exports "
                                "--add-reads --patch-module --enable-native-access --source "))
            next_argument(arguments);
    }
    /* A file of arguments may name the class, and what follows is then the program's. */
    return java_class(argument && argument[0] == '@' ? NULL : argument);
}

static struct program parse_node(struct arguments *arguments)
{
    const char *argument;
    while ((argument = next_argument(arguments)) && argument[0] == '-' && argument[1]) {
        if (equals(argument, "--"))
            return script(next_argument(arguments));
        if (is_listed(argument, "-e -p -pe --eval --print ") || starts_with(argument, "--eval="))
            return (struct program){.option = "-e"};
        if (is_listed(argument, "-r --require --import --loader --experimental-loader -C "
                                "--conditions --env-file --title --inspect-port --watch-path "))
            next_argument(arguments);
    }
    return script(argument);
}

/* Such as "python", "python3.12", "python3.13t" and "pypy3". */
static bool is_python(const char *name, size_t length)
{
    static const char *const stems[] = {"python", "pypy", "platform-python"};
    array_each(stem, stems) {
        size_t at = strlen(*stem);
        if (name[0] != **stem || !starts_with(name, *stem))
            continue;
        size_t digits = strspn(name + at, "0123456789.");
        return at + digits + (digits ? strspn(name + at + digits, "dmtu") : 0) == length;
    }
    return false;
}

typedef struct program parser(struct arguments *arguments);

/* NULL if the program is not an interpreter. */
static parser *parser_for(const char *name)
{
    if (is_python(name, strlen(name)))
        return parse_python;
    if (ends_with(name, "sh"))
        return is_listed(name, "sh bash dash ash zsh ksh mksh csh tcsh fish ") ? parse_shell : NULL;
    if (equals(name, "java"))
        return parse_java;
    return equals(name, "node") || equals(name, "nodejs") ? parse_node : NULL;
}

bool command_runs_python(const char *command)
{
    size_t end = strcspn(command, " "), start = end;
    while (start && command[start - 1] != '/')
        start--;
    return is_python(command + start, end - start);
}

/* Whether `name` is what the kernel would make of `whole`. */
static bool is_kernel_name_of(const char *name, const char *whole)
{
    return strncmp(name, whole, KERNEL_NAME_LENGTH) == 0;
}

/* PyTorch and Node give every main thread the same name, which says less than the script's. */
static bool has_named_itself(const char *name, const char *interpreter, struct program program)
{
    return !is_kernel_name_of(name, interpreter) && !parser_for(name) &&
           !(program.name && is_kernel_name_of(name, file_name(program.name))) &&
           !is_listed(name, "pt_main_thread pt_elastic MainThread node-MainThread exe busybox ");
}

/* Any other program's first argument could be a secret. */
static const char *subcommand(const char *program, struct arguments *arguments)
{
    if (!is_listed(program, "accelerate airflow axolotl celery composer conda dask dvc hf "
                            "huggingface-cli jupyter litgpt llamafactory-cli lmdeploy manage.py "
                            "mlflow npm pip pip3 pnpm poetry ray sglang streamlit swift trl tune "
                            "vllm wandb yarn "))
        return NULL;
    const char *word = next_argument(arguments);
    bool is_word = word && *word >= 'a' && !word[strspn(word, "abcdefghijklmnopqrstuvwxyz-_")];
    return is_word ? word : NULL;
}

/* Every package has a file with one of these names, so the title includes the folder. */
static const char *script_name(const char *path)
{
    const char *name = file_name(path);
    if (name == path || !is_listed(name, "__main__.py index.js index.mjs "))
        return name;
    const char *folder = name - 1;
    while (folder > path && folder[-1] != '/')
        folder--;
    return folder[0] == '.' ? name : folder;
}

/* The name, with the rest of its last word if the kernel cut that off: "systemd-journald". */
static void write_whole_name(char title[TITLE_SIZE], const char *name, const char *first_argument)
{
    size_t length = strlen(name);
    const char *whole = length == KERNEL_NAME_LENGTH ? strstr(first_argument, name) : NULL;
    if (whole)
        length += strcspn(whole + length, " /");
    length = MIN(length, TITLE_SIZE - 1);
    memcpy(title, whole ? whole : name, length);
    title[length] = '\0';
    if (whole)
        drop_partial_character(title);
}

bool make_title(char title[TITLE_SIZE], const char *name, const struct buffer *text, bool is_cut)
{
    struct arguments arguments = {text->bytes, text->bytes + text->length};
    while (is_cut && arguments.end > arguments.next && arguments.end[-1])
        arguments.end--;
    const char *first = next_argument(&arguments);
    first = first ? first : "";
    const char *interpreter = file_name(first + (first[0] == '-')); /* a login shell is "-bash" */
    parser *parse = parser_for(interpreter);
    struct program program = parse ? parse(&arguments) : (struct program){0};

    if (!parse || has_named_itself(name, interpreter, program)) {
        write_whole_name(title, name, first);
        return false;
    }
    if (!program.name || !*program.name) {
        format_into(title, TITLE_SIZE, "%s%s%s", interpreter, program.option ? " " : "",
                    program.option ? program.option : "");
        return false;
    }
    const char *shown = program.is_script ? script_name(program.name) : program.name;
    const char *word = subcommand(shown, &arguments);
    format_into(title, TITLE_SIZE, "%s%s%s", shown, word ? " " : "", word ? word : "");
    return !program.is_script && equals(shown, SPAWNED_WORKER);
}
