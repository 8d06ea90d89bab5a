/*
 * The module for Huawei Ascend. CANN writes its logs and dumps into the bundle, and msnpureport
 * exports the logs of the device.
 */
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "sink/bundle/bundle.h"
#include "util/parse.h"

#define CANN_LOGS "log/host/cann"
#define EXPORTED "log/device-msreport"

void prepare_ascend(struct bundle *bundle)
{
    if (!bundle->context->launch)
        return;
    /* CANN writes its graphs and operators to extra-info/ below this folder. */
    vector_push(&bundle->context->launch->variables,
                xformat("NPU_COLLECT_PATH=%s", bundle->folder));
    set_default_variable(bundle, "DUMP_GE_GRAPH", "2");
    set_default_variable(bundle, "DUMP_GRAPH_LEVEL", "2");
    set_default_variable(bundle, "ASCEND_PROCESS_LOG_PATH", bundle_path(bundle, CANN_LOGS).text);
}

/* A log is named "plog-PID_TIME.log" or "device-PID_TIME.log". */
static bool is_log_of_job(const struct bundle *bundle, const char *name)
{
    const char *at = strchr(name, '-');
    uint64_t pid;
    return at && scan_literal(&at, "-") && scan_u64(&at, &pid) && pid <= INT_MAX &&
           vector_search(&bundle->pids, &(int){(int)pid}, compare_ints);
}

static void collect_install_logs(struct bundle *bundle)
{
    const char *home = getenv("HOME");
    char path[PATH_MAX];
    FORMAT(path, "%s/var/log/ascend_seclog", geteuid() && home ? home : bundle->root->prefix);
    bundle_collect(bundle, path, "log/host/install", NULL);
    FORMAT(path, "%s/etc/ascend_install.info", bundle->root->prefix);
    bundle_collect(bundle, path, "log/host/install/ascend_install.info", NULL);
}

/* msnpureport exports into a folder named after the time. Unknown parts stay in that folder. */
static void move_exported_logs(void *context, const char *name, unsigned char type)
{
    static const char *const places[][2] = {{"hisi_logs", "extra-info/bbox"},
                                            {"stackcore", "extra-info/stackcore/device"},
                                            {"message", "log/device/driver"},
                                            {"slog", "log/device/system"}};
    const struct bundle *bundle = context;
    array_each(place, places) {
        struct path from = bundle_path(bundle, EXPORTED "/%s/%s", name, (*place)[0]);
        struct path to = bundle_path(bundle, "%s", (*place)[1]);
        if (!file_exists(AT_FDCWD, from.text))
            continue;
        make_parents(to.text, 0700);
        rename(from.text, to.text);
    }
}

static void collect_device_logs(struct bundle *bundle)
{
    static const char what[] = "Ascend device logs and black box";
    struct path tool, folder = bundle_path(bundle, EXPORTED);
    if (!find_program("msnpureport", "/usr/local/Ascend/driver/tools", &tool))
        manifest_note(bundle, "skipped", what, "absent: msnpureport is not installed");
    else if (subprocess_run(bundle, "msnpureport", (const char *[]){tool.text, "-f", NULL},
                            folder.text, EXPORTED "/msnpureport.log"))
        directory_visit(AT_FDCWD, folder.text, move_exported_logs, bundle);
    else if (geteuid() != 0)
        manifest_note(bundle, "skipped", what, "not root");
}

void collect_ascend(struct bundle *bundle)
{
    const char *own_logs = getenv("ASCEND_PROCESS_LOG_PATH");
    if (own_logs && *own_logs)
        bundle_collect(bundle, own_logs, CANN_LOGS, is_log_of_job);
    if (!file_exists(AT_FDCWD, bundle_path(bundle, CANN_LOGS).text))
        manifest_note(bundle, "skipped", "Ascend CANN logs", "absent: this run wrote none");
    collect_install_logs(bundle);
    collect_device_logs(bundle);
}
