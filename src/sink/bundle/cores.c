/* Finds core files by kernel.core_pattern, and recognises the job's own by the pid in each file. */
#include <elf.h>
#include <fcntl.h>
#include <glob.h>
#include <link.h>
#include <sys/procfs.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "sink/bundle/bundle.h"

#define PATTERN_SIZE 256
#define WHAT "core files"

struct search {
    struct bundle *bundle;
    uint64_t room;
    int found;
    bool found_command_core;
};

static const char *read_pattern(char out[PATTERN_SIZE])
{
    return file_read_first_line(AT_FDCWD, "/proc/sys/kernel/core_pattern", out, PATTERN_SIZE) == 0
               ? out
               : "core";
}

static bool names_end_in_pid(void)
{
    int64_t uses_pid = 0;
    file_read_integer(AT_FDCWD, "/proc/sys/kernel/core_uses_pid", &uses_pid);
    return uses_pid != 0;
}

/* The type of the file where a process in this directory would dump core, or 0 if there is none. */
static mode_t type_at_core_path(const char *directory, const char *pattern)
{
    char path[PATH_MAX];
    struct stat status;
    FORMAT(path, "%s/%s", pattern[0] == '/' ? "" : directory, pattern);
    return lstat(path, &status) == 0 ? status.st_mode & S_IFMT : 0;
}

static void protect_existing_core(struct bundle *bundle, int pid, const char *pattern)
{
    char link[32], directory[PATH_MAX];
    struct rlimit limit;
    mode_t type = type_at_core_path(FORMAT(link, "/proc/%d/cwd", pid), pattern);
    if (!type || type == S_IFDIR || prlimit(pid, RLIMIT_CORE, NULL, &limit) < 0 ||
        limit.rlim_cur != MIN(limit.rlim_max, bundle->options.core_size))
        return;
    limit.rlim_cur = 0;
    prlimit(pid, RLIMIT_CORE, &limit, NULL);
    if (!bundle->protected_a_file && link_read(AT_FDCWD, link, directory, sizeof directory) > 0)
        manifest_note(bundle, "skipped", WHAT,
                      "switched off for processes in %s, where a core would replace the file '%s'",
                      directory, pattern);
    bundle->protected_a_file = true;
}

void protect_existing_cores(struct bundle *bundle, const int_vector *pids)
{
    if (!bundle->raised_core_limit || !pids->count || names_end_in_pid())
        return;
    char text[PATTERN_SIZE];
    const char *pattern = read_pattern(text);
    vector_each(pid, pids)
        protect_existing_core(bundle, *pid, pattern);
}

void allow_cores(struct bundle *bundle)
{
    struct rlimit *core =
        bundle->context->launch ? &bundle->context->launch->saved_state.core : NULL;
    if (!core || core->rlim_cur > bundle->options.core_size || !bundle->options.core_size)
        return;
    char text[PATTERN_SIZE];
    const char *pattern = read_pattern(text);
    mode_t type = names_end_in_pid() ? 0 : type_at_core_path(".", pattern);
    if (core->rlim_max == 0) {
        manifest_note(bundle, "skipped", WHAT, "the hard limit on their size is 0; see ulimit -Hc");
        return;
    }
    if (type == S_IFDIR) {
        manifest_note(bundle, "noted", WHAT,
                      "the kernel cannot write one where a folder is named '%s'", pattern);
    } else if (type && core->rlim_cur == 0) {
        manifest_note(bundle, "skipped", WHAT, "a new one would replace the file '%s'", pattern);
        return;
    }
    bundle->raised_core_limit = core->rlim_cur == 0;
    core->rlim_cur = MIN(core->rlim_max, bundle->options.core_size);
}

struct core {
    struct elf_prpsinfo process;
    uint64_t size; /* from its headers; a truncated file is smaller */
};

static bool find_process_note(int fd, const ElfW(Phdr) * part, struct elf_prpsinfo *process)
{
    ElfW(Nhdr) note;
    for (uint64_t at = part->p_offset; at + sizeof note <= part->p_offset + part->p_filesz;) {
        if (pread(fd, &note, sizeof note, (off_t)at) != sizeof note)
            return false;
        at += sizeof note + ((note.n_namesz + UINT64_C(3)) & ~UINT64_C(3));
        if (note.n_type == NT_PRPSINFO)
            return pread(fd, process, sizeof *process, (off_t)at) == sizeof *process;
        at += (note.n_descsz + UINT64_C(3)) & ~UINT64_C(3);
    }
    return false;
}

static bool read_core(int fd, struct core *core)
{
    ElfW(Ehdr) header;
    ElfW(Phdr) part;
    bool found = false;
    if (pread(fd, &header, sizeof header, 0) != sizeof header ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_type != ET_CORE ||
        header.e_phentsize != sizeof part)
        return false;
    for (size_t i = 0;
         i < header.e_phnum &&
         pread(fd, &part, sizeof part, (off_t)(header.e_phoff + i * sizeof part)) == sizeof part;
         i++) {
        found = found || (part.p_type == PT_NOTE && find_process_note(fd, &part, &core->process));
        core->size = MAX(core->size, part.p_offset + part.p_filesz);
    }
    return found;
}

static bool is_in_job(const struct bundle *bundle, int pid)
{
    return vector_search(&bundle->pids, &pid, compare_ints);
}

static void collect_core(struct search *search, const char *path, int fd, const struct stat *status)
{
    struct bundle *bundle = search->bundle;
    struct core core = {0};
    char size[NUMBER_SIZE], limit[NUMBER_SIZE], target[PATH_MAX];
    if (!S_ISREG(status->st_mode) || status->st_mtime < bundle->began_ns / SECOND - 1 ||
        !read_core(fd, &core) ||
        !(is_in_job(bundle, core.process.pr_pid) || is_in_job(bundle, core.process.pr_ppid)))
        return;
    search->found++;
    search->found_command_core |= core.process.pr_pid == job_facts(bundle->context->job)->pid;
    FORMAT(target, "extra-info/stackcore/host/core.%d", core.process.pr_pid);
    bool fits = core.size <= search->room;
    if (!fits)
        manifest_note(bundle, "skipped", path, "too large: %s, and --core-size is %s",
                      format_bytes(size, (double)core.size),
                      format_bytes(limit, (double)bundle->options.core_size));
    else if (!bundle_copy_file(bundle, target, fd))
        return;
    else
        manifest_note(bundle, "noted", target,
                      "the core of %.15s; its memory includes its environment variables",
                      core.process.pr_fname);
    search->room -= fits ? core.size : 0;
    /* The file exists only because hwtop raised the limit, so it is not left behind. */
    if (bundle->raised_core_limit && (fits || (uint64_t)status->st_size < core.size))
        unlink(path);
}

static void search_folder(struct search *search, const char *folder, const char *pattern)
{
    struct buffer wild = {0};
    glob_t matches;
    for (const char *at = folder; *at; at++) {
        buffer_repeat(&wild, '\\', strchr("*?[\\", *at) != NULL);
        buffer_add_char(&wild, *at);
    }
    buffer_add_string(&wild, *folder ? "/" : "");
    for (const char *at = pattern; *at; at++)
        buffer_add(&wild, *at == '%' && at[1] && *++at != '%' ? "*" : at, 1);
    buffer_add_char(&wild, '*'); /* kernel.core_uses_pid can add a suffix */
    if (glob(wild.bytes, 0, NULL, &matches) == 0) {
        for (size_t i = 0; i < matches.gl_pathc; i++) {
            struct stat status;
            int fd = open(matches.gl_pathv[i], O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
            if (fd >= 0 && fstat(fd, &status) == 0)
                collect_core(search, matches.gl_pathv[i], fd, &status);
            file_close(&fd);
        }
        globfree(&matches);
    }
    buffer_free(&wild);
}

void collect_cores(struct bundle *bundle)
{
    struct search search = {bundle, bundle->options.core_size};
    char text[PATTERN_SIZE];
    const char *pattern = read_pattern(text);
    if (!bundle->context->job) {
        manifest_note(bundle, "skipped", WHAT, "absent: no command was run");
        return;
    }
    if (pattern[0] == '|' || pattern[0] == '@') {
        manifest_note(bundle, "skipped", WHAT,
                      "the kernel gives them to %s; try coredumpctl, or /var/crash", pattern + 1);
        return;
    }
    if (pattern[0] == '/')
        search_folder(&search, "", pattern);
    else
        vector_each(directory, &bundle->directories)
            search_folder(&search, *directory, pattern);
    int status = job_facts(bundle->context->job)->status;
    if (status >= 0 && WIFSIGNALED(status) && WCOREDUMP(status) && !search.found_command_core)
        manifest_note(bundle, "skipped", "the command's core",
                      "another core replaced it, or it is in a folder where no sample saw the job");
    else if (!search.found)
        manifest_note(bundle, "skipped", WHAT,
                      "absent: no core of this job was found at kernel.core_pattern (%s)", pattern);
}
