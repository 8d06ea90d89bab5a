/* Saves the machine's state before the job, and the kernel's messages during the job. */
#include <fcntl.h>
#include <unistd.h>

#include "sink/bundle/bundle.h"
#include "util/parse.h"

#define ENVIRONMENT "extra-info/environment/"
#define KERNEL_LOG "log/host/driver/kernel.log"
#define MAX_MESSAGES_AT_ONCE 4096

static void run_hwtop(struct bundle *bundle, const char *output, const char *const *options)
{

    path_list argv = {0};
    vector_push(&argv, "/proc/self/exe");
    while (*options)
        vector_push(&argv, *options++);
    if (bundle->options.is_redacted && !equals(argv.items[1], "--doctor"))
        vector_push(&argv, "--redact");
    if (bundle->options.sysroot) {
        vector_push(&argv, "--sysroot");
        vector_push(&argv, bundle->options.sysroot);
    }
    vector_push(&argv, NULL);
    subprocess_run(bundle, output, argv.items, NULL, output);
    vector_free(&argv);
}

#define RUN_HWTOP(bundle, output, ...) \
    run_hwtop(bundle, output, (const char *[]){__VA_ARGS__, NULL})

static void save_file(struct bundle *bundle, const char *source, const char *target)
{
    struct buffer content = {0};
    int result = file_read_all(bundle->root->fd, source + 1, &content, FILE_SIZE_LIMIT);
    if (result < 0)
        manifest_note_error(bundle, source, -result);
    else
        bundle_write_file(bundle, target, &content);
    buffer_free(&content);
}

static void save_variables(struct bundle *bundle)
{
    struct buffer content = {0};
    for (char **variable = environ; *variable; variable++)
        buffer_printf(&content, "%s\n", *variable);
    if (bundle->options.with_environment)
        bundle_write_file(bundle, ENVIRONMENT "variables", &content);
    else
        manifest_note(bundle, "skipped", "environment variables",
                      "not asked for; see --bundle-env");
    buffer_free(&content);
}

void save_machine_state(struct bundle *bundle)
{
    bool has_own = file_exists(bundle->root->fd, "etc/os-release");
    save_file(bundle, "/proc/meminfo", ENVIRONMENT "cache_memory_status");
    save_file(bundle, "/proc/version", ENVIRONMENT "kernel_info");
    save_file(bundle, has_own ? "/etc/os-release" : "/usr/lib/os-release", ENVIRONMENT "os_info");
    RUN_HWTOP(bundle, ENVIRONMENT "disk_memory_status", "-bn1", "-d0.02", "--tables",
              "filesystems");
    RUN_HWTOP(bundle, ENVIRONMENT "process_status", "-bn1", "-d0.1", "--tables",
              "system,processes");
    save_variables(bundle);
    if (bundle->options.is_redacted) {
        manifest_note(bundle, "skipped", KERNEL_LOG, NOT_REDACTABLE);
        return;
    }

    bundle->kernel_log = open("/dev/kmsg", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (bundle->kernel_log < 0 || lseek(bundle->kernel_log, 0, SEEK_END) < 0) {
        manifest_note_error(bundle, "the kernel's messages (" KERNEL_LOG ")", errno);
        file_close(&bundle->kernel_log);
    } else {
        bundle->kernel_copy = bundle_create_file(bundle, KERNEL_LOG);
    }
}

/*
 * Each record of /dev/kmsg is "priority,number,microseconds,flags;text". The copy looks like dmesg.
 */
void copy_kernel_messages(struct bundle *bundle)
{
    char record[8192];
    struct buffer lines = {0};
    for (int i = 0; bundle->kernel_copy >= 0 && i < MAX_MESSAGES_AT_ONCE; i++) {
        ssize_t length = read(bundle->kernel_log, record, sizeof record - 1);
        if (length < 0 && errno == EPIPE)
            buffer_add_string(&lines, "[hwtop: the kernel overwrote some messages here]\n");
        else if (length <= 0)
            break;
        record[MAX(length, 0)] = '\0';
        const char *at = record, *text = strchr(record, ';');
        uint64_t time = 0;
        for (int field = 0; field < 3 && scan_u64(&at, &time); field++)
            scan_literal(&at, ",");
        if (text)
            buffer_printf(&lines, "[%12.6f] %.*s\n", (double)time / 1e6,
                          (int)strcspn(text + 1, "\n"), text + 1);
    }
    int result = fd_write_all(bundle->kernel_copy, lines.bytes, lines.length);
    if (result < 0) {
        manifest_note(bundle, "failed", KERNEL_LOG, "%s", strerror(-result));
        file_close(&bundle->kernel_copy);
    }
    buffer_free(&lines);
}

void save_doctor_output(struct bundle *bundle)
{
    RUN_HWTOP(bundle, OWN_FOLDER "/doctor.txt", "--doctor");
    RUN_HWTOP(bundle, OWN_FOLDER "/doctor.json", "--doctor", "--format", "json");
}
