/*
 * A pattern must match a whole message, and the first that matches counts. Its fields are:
 *
 *   {device} {word}    text without a space     {pid} {number} {n}   digits
 *   {pci}              a PCI address            {detail} {*}         any text
 *   {mc}               a memory controller      {bus}                an address on any bus
 *   {name}             a task's name            {prose}              words without punctuation
 *
 * {word}, {n}, {bus}, {prose} and {*} are not kept. {pci} and {mc} are kept as the device.
 *
 * A process chooses its own name, of up to 15 bytes. Some messages start with that name and end
 * with the name of a file. So a pattern needs more than 15 bytes of fixed text before its first
 * {detail} or {*}. The unit test `kernel_log` tries to forge each pattern in this way.
 */
#include "backends/kernel_log/patterns.h"

#include <ctype.h>

#include "backends/common/xids.h"

#define NOTICE SEVERITY_NOTICE
#define WARNING SEVERITY_WARNING
#define CRITICAL SEVERITY_CRITICAL
#define HARMLESS .effect = IS_HARMLESS
#define ENDS .effect = ENDS_FAULTS

#define XID "NVRM: Xid ({pci}): "
#define XID_IN_MIG "NVRM: Xid ({pci} GPU-I:{n}): "
#define XID_IN_MIG_PART "NVRM: Xid ({pci} GPU-I:{n} GPU-CI:{n}): "
#define SXID "nvidia-nvswitch{n}: SXid ({pci}): "
#define SEGFAULT "{name}[{pid}]: segfault at {word} ip {word} sp {word} error "
#define KILLED "Killed process {pid} ({name}) total-vm:{*}"
#define WAS_KILLED ABOUT_OOM_KILL, CRITICAL, "was killed for lack of memory"
#define SOFT_LOCKUP "BUG: soft lockup - CPU#{number} stuck for {n}s! [{*}"
#define HAS_SOFT_LOCKUP ABOUT_LOCKUP, CRITICAL, "has a soft lockup on CPU {number}"
#define CONNECTION_LOST "{device}: Connection to {word} (at {word}) was lost; {*}"
#define EVICTED "{device}: This client was evicted by {word}; {*}"
#define FAILED_REQUEST " error, dev {device}, sector {*}"
#define READ_ONLY ABOUT_FILESYSTEM, CRITICAL, "was remounted read-only after an error", CHECK_IT
#define SHUT_DOWN ABOUT_FILESYSTEM, CRITICAL, "was shut down after an error", CHECK_IT
#define HAS_ERROR ABOUT_FILESYSTEM, CRITICAL, "has an error"
#define CHECK_IT "unmount it and check it"
#define PCIE "{word} {pci}: "
#define PCIE_ERROR "PCIe Bus Error: severity="
#define PCIE_CORRECTED ABOUT_PCIE, NOTICE, "had a corrected PCIe error"
#define PCIE_UNCORRECTED ABOUT_PCIE, WARNING, "had an uncorrected PCIe error"
#define PCIE_FATAL ABOUT_PCIE, CRITICAL, "had a fatal PCIe error"
#define INTERFACE "{word} {bus} {device}: "
#define LINK_DOWN ABOUT_LINK, WARNING, "reports that its link is down"
#define LINK_UP ABOUT_LINK, NOTICE, "reports that its link is up"

// clang-format off
const struct log_pattern log_patterns[] = {
    /* Processes. The first message quotes a path, which could pass for a name and a segfault. */
    {"process '{*}' started with executable stack", ABOUT_CRASH, HARMLESS},
    {SEGFAULT "{word} in {detail}[{*}", ABOUT_CRASH, CRITICAL, "had a segfault in {detail}"},
    {SEGFAULT "{*}", ABOUT_CRASH, CRITICAL, "had a segfault"},
    {"traps: {name}[{pid}] general protection{*}",
        ABOUT_CRASH, CRITICAL, "had a general protection fault"},
    {"traps: {name}[{pid}] trap invalid opcode ip:{*}",
        ABOUT_CRASH, CRITICAL, "ran an instruction that the CPU does not have"},
    {"traps: {name}[{pid}] trap divide error ip:{*}", ABOUT_CRASH, CRITICAL, "divided by zero"},
    {"INFO: task {name}:{pid} blocked for more than {number} seconds.",
        ABOUT_HUNG_TASK, WARNING, "has been blocked for more than {number} seconds"},
    {"INFO: task {name}:{pid} blocked in I/O wait for more than {number} seconds.",
        ABOUT_HUNG_TASK, WARNING, "has been blocked for more than {number} seconds"},
    {"oom-kill:constraint={*},task_memcg={detail},task={name},pid={pid},uid={n}",
        ABOUT_OOM_KILL, .effect = PLACES_VICTIM},
    {"Memory cgroup out of memory: " KILLED, WAS_KILLED},
    {"Out of memory: " KILLED, WAS_KILLED},
    {"Out of memory (oom_kill_allocating_task): " KILLED, WAS_KILLED},
    {KILLED, WAS_KILLED},
    {"Killed process {pid} ({name}), UID {n}, total-vm:{*}", WAS_KILLED},

    /* NVIDIA's cards and switches. describe_xid() gives an Xid its severity and its words. */
    {XID "154, {*} to 0x0 (None)", ABOUT_CARD, ENDS},
    {XID "{number}, {*}GPU recovery action changed from {*} to {word} ({detail})", ABOUT_CARD},
    {XID "{number}, pid={pid}, {*}", ABOUT_CARD},
    {XID "{number}, {*}", ABOUT_CARD},
    {XID_IN_MIG "{number}, pid={pid}, {*}", ABOUT_CARD},
    {XID_IN_MIG "{number}, {*}", ABOUT_CARD},
    {XID_IN_MIG_PART "{number}, pid={pid}, {*}", ABOUT_CARD},
    {XID_IN_MIG_PART "{number}, {*}", ABOUT_CARD},
    {"NVRM: GPU {pci}: GPU has fallen off the bus.", ABOUT_CARD},
    {"NVRM: GPU at {pci} has fallen off the bus.", ABOUT_CARD},
    {"NVRM: loading NVIDIA UNIX {*}", ABOUT_CARD, ENDS},
    {SXID "{n}, Data {*}", ABOUT_NVSWITCH, HARMLESS},
    {SXID "{n}, Severity {*}", ABOUT_NVSWITCH, HARMLESS},
    {SXID "{number}, Fatal, {*}", ABOUT_NVSWITCH, CRITICAL, "reports SXid {number}, a fatal error"},
    {SXID "{number}, {*}", ABOUT_NVSWITCH, NOTICE, "reports SXid {number}, which is not fatal"},
    {"nvidia-nvswitch: Probing device {pci}, {*}", ABOUT_NVSWITCH, ENDS},

    /* The kernel itself */
    {"watchdog: " SOFT_LOCKUP, HAS_SOFT_LOCKUP},
    {"NMI watchdog: " SOFT_LOCKUP, HAS_SOFT_LOCKUP},
    {SOFT_LOCKUP, HAS_SOFT_LOCKUP},
    {"NMI watchdog: Watchdog detected hard LOCKUP on cpu {number}",
        ABOUT_LOCKUP, CRITICAL, "has a hard lockup on CPU {number}"},
    {"watchdog: Watchdog detected hard LOCKUP on cpu {number}",
        ABOUT_LOCKUP, CRITICAL, "has a hard lockup on CPU {number}"},
    {"watchdog: CPU{n}: Watchdog detected hard LOCKUP on cpu {number}",
        ABOUT_LOCKUP, CRITICAL, "has a hard lockup on CPU {number}"},
    {"rcu: INFO: {word} detected stalls on CPUs/tasks:{*}", ABOUT_LOCKUP, WARNING, "has an RCU stall"},
    {"rcu: INFO: {word} self-detected stall on CPU{*}", ABOUT_LOCKUP, WARNING, "has an RCU stall"},
    {"INFO: {word} detected stalls on CPUs/tasks:{*}", ABOUT_LOCKUP, WARNING, "has an RCU stall"},
    {"INFO: {word} self-detected stall on CPU{*}", ABOUT_LOCKUP, WARNING, "has an RCU stall"},
    {"BUG: kernel NULL pointer dereference, {*}", ABOUT_OOPS, CRITICAL, "used a bad address"},
    {"BUG: unable to handle {*}", ABOUT_OOPS, CRITICAL, "used a bad address"},
    {"Unable to handle kernel {*}", ABOUT_OOPS, CRITICAL, "used a bad address"},
    {"general protection fault{*}", ABOUT_OOPS, CRITICAL, "used a bad address"},
    {"Oops: general protection fault{*}", ABOUT_OOPS, CRITICAL, "used a bad address"},
    {"kernel BUG at {word}:{n}!", ABOUT_OOPS, CRITICAL, "found a bug in itself"},

    /* Shared storage */
    {"nfs: server {device} not responding, {*}", ABOUT_NFS, WARNING, "is not responding"},
    {"nfs: server {device} OK", ABOUT_NFS, NOTICE, "responds again"},
    {"Lustre: " CONNECTION_LOST, ABOUT_LUSTRE, WARNING, "lost its connection"},
    {"LustreError: " CONNECTION_LOST, ABOUT_LUSTRE, WARNING, "lost its connection"},
    {"LustreError: {n}-{word}: " CONNECTION_LOST, ABOUT_LUSTRE, WARNING, "lost its connection"},
    {"LustreError: " EVICTED, ABOUT_LUSTRE, CRITICAL, "was evicted by its server"},
    {"LustreError: {n}-{word}: " EVICTED, ABOUT_LUSTRE, CRITICAL, "was evicted by its server"},
    {"Lustre: {device}: Connection restored to {*}", ABOUT_LUSTRE, NOTICE, "is connected again"},

    /* Disks. An empty drive fails reads, and many disks refuse to discard or to write zeroes. */
    {"I/O error, dev fd{n}, sector {*}", ABOUT_DISK, HARMLESS},
    {"I/O error, dev sr{n}, sector {*}", ABOUT_DISK, HARMLESS},
    {"critical target error, dev {word}, sector {n} op {word}:(DISCARD) {*}", ABOUT_DISK, HARMLESS},
    {"critical target error, dev {word}, sector {n} op {word}:(WRITE_ZEROES) {*}",
        ABOUT_DISK, HARMLESS},
    {"I/O" FAILED_REQUEST, ABOUT_DISK, CRITICAL, "had an I/O error"},
    {"critical medium" FAILED_REQUEST, ABOUT_DISK, CRITICAL, "had an I/O error: a bad sector"},
    {"critical space allocation" FAILED_REQUEST,
        ABOUT_DISK, CRITICAL, "had an I/O error: its storage pool is full"},
    {"critical {word}" FAILED_REQUEST, ABOUT_DISK, CRITICAL, "had an I/O error"},
    {"protection" FAILED_REQUEST, ABOUT_DISK, CRITICAL, "had an I/O error: a wrong checksum"},
    {"device offline" FAILED_REQUEST, ABOUT_DISK, CRITICAL, "had an I/O error: it is offline"},
    {"timeout" FAILED_REQUEST, ABOUT_DISK, WARNING, "had an I/O error: a timeout"},
    {"recoverable transport" FAILED_REQUEST, ABOUT_DISK, WARNING, "had an I/O error on its path"},
    {"Buffer I/O error on dev fd{n}, {*}", ABOUT_DISK, HARMLESS},
    {"Buffer I/O error on dev sr{n}, {*}", ABOUT_DISK, HARMLESS},
    {"Buffer I/O error on dev {device}, {*}", ABOUT_DISK, CRITICAL, "had an I/O error"},
    {"Buffer I/O error on device {device}, {*}", ABOUT_DISK, CRITICAL, "had an I/O error"},
    {"nvme {device}: I/O {n} QID {n} timeout, reset controller",
        ABOUT_DISK, WARNING, "is being reset after a timeout"},
    {"nvme {device}: I/O tag {n} {*}timeout, reset controller",
        ABOUT_DISK, WARNING, "is being reset after a timeout"},
    {"nvme {device}: controller is down; will reset: {*}",
        ABOUT_DISK, WARNING, "is being reset, because its controller is down"},
    {"nvme {device}: Disabling device after reset failure: {*}",
        ABOUT_DISK, CRITICAL, "was disabled after a failed reset", "check or replace it"},
    {"nvme {device}: Removing after probe failure status: {*}",
        ABOUT_DISK, CRITICAL, "was disabled after a failed reset", "check or replace it"},
    {"nvme {device}: {n}/{n}/{n} default/read/poll queues", ABOUT_DISK, ENDS},
    {"nvme {device}: pci function {word}", ABOUT_DISK, ENDS},
    {"md/raid{word} Disk failure on {device}, disabling device.{*}",
        ABOUT_DISK, CRITICAL, "has failed, and was taken out of its RAID array"},

    /* File systems */
    {"EXT4-fs error (device {device}){*}", HAS_ERROR},
    {"EXT4-fs ({device}): Remounting filesystem read-only", READ_ONLY},
    {"EXT4-fs ({device}): mounted filesystem {*}", ABOUT_FILESYSTEM, ENDS},
    {"EXT4-fs ({device}): unmounting filesystem{*}", ABOUT_FILESYSTEM, ENDS},
    {"XFS ({device}): Metadata corruption detected {*}", HAS_ERROR},
    {"XFS ({device}): Metadata CRC error detected {*}", HAS_ERROR},
    {"XFS ({device}): Corruption of {*}Shutting down filesystem{*}", SHUT_DOWN},
    {"XFS ({device}): {word} I/O Error {*}Shutting down filesystem{*}", SHUT_DOWN},
    {"XFS ({device}): Block device removal {*}Shutting down filesystem{*}", SHUT_DOWN},
    {"XFS ({device}): I/O Error Detected. Shutting down filesystem", SHUT_DOWN},
    {"XFS ({device}): Filesystem has been shut down due to log error {*}", SHUT_DOWN},
    {"XFS ({device}): Mounting V{n} Filesystem{*}", ABOUT_FILESYSTEM, ENDS},
    {"XFS ({device}): Unmounting Filesystem{*}", ABOUT_FILESYSTEM, ENDS},
    {"BTRFS info (device {device}: state {word}): forced readonly", READ_ONLY},
    {"BTRFS info (device {device} state {word}): forced readonly", READ_ONLY},
    {"BTRFS info (device {device}): forced readonly", READ_ONLY},
    {"BTRFS info (device {device}): first mount of filesystem {*}", ABOUT_FILESYSTEM, ENDS},
    {"BTRFS info (device {device}): using {word} ({word}) checksum algorithm", ABOUT_FILESYSTEM, ENDS},

    /* Memory, CPUs and PCIe */
    {"EDAC {mc}: {n} CE {prose}on {*}",
        ABOUT_MEMORY, NOTICE, "corrected a memory error"},
    {"EDAC {mc}: {n} UE {prose}on {*}",
        ABOUT_MEMORY, CRITICAL, "could not correct a memory error"},
    {"Memory failure: 0x{word}: recovery action for {*}",
        ABOUT_MACHINE_CHECK, CRITICAL, "lost a page of memory to a hardware error"},
    {"mce: Uncorrected hardware memory error in user-access at {word}",
        ABOUT_MACHINE_CHECK, CRITICAL, "had an uncorrected memory error"},
    {"mce: [Hardware Error]: Machine check events logged",
        ABOUT_MACHINE_CHECK, NOTICE, "logged a machine check"},
    {"mce: [Hardware Error]: CPU {number}: Machine Check Exception: {*}",
        ABOUT_MACHINE_CHECK, CRITICAL, "had a machine check exception on CPU {number}"},
    {"{word}[Hardware Error]: event severity: corrected",
        ABOUT_MACHINE_CHECK, NOTICE, "had a corrected hardware error"},
    {"{word}[Hardware Error]: event severity: recoverable",
        ABOUT_MACHINE_CHECK, WARNING, "had a recoverable hardware error"},
    {"{word}[Hardware Error]: event severity: fatal",
        ABOUT_MACHINE_CHECK, CRITICAL, "had a fatal hardware error"},
    {PCIE PCIE_ERROR "Correct{*}", PCIE_CORRECTED},
    {PCIE PCIE_ERROR "Uncorrect{word} (Fatal), {*}", PCIE_FATAL},
    {PCIE PCIE_ERROR "Uncorrect{*}", PCIE_UNCORRECTED},
    {PCIE "AER: " PCIE_ERROR "Correct{*}", PCIE_CORRECTED},
    {PCIE "AER: " PCIE_ERROR "Uncorrect{word} (Fatal), {*}", PCIE_FATAL},
    {PCIE "AER: " PCIE_ERROR "Uncorrect{*}", PCIE_UNCORRECTED},

    /* The network. Each driver has its own words. */
    {INTERFACE "Link down", LINK_DOWN},
    {INTERFACE "Link is Down", LINK_DOWN},
    {INTERFACE "Link is down", LINK_DOWN},
    {INTERFACE "NIC Link is Down", LINK_DOWN},
    {INTERFACE "igb: {word} NIC Link is Down", LINK_DOWN},
    {"e1000{word} {device} NIC Link is Down", LINK_DOWN},
    {"mlx4_en: {device}: Link Down", LINK_DOWN},
    {INTERFACE "Link up", LINK_UP},
    {INTERFACE "Link is up at {*}", LINK_UP},
    {INTERFACE "Link is Up{*}", LINK_UP},
    {INTERFACE "NIC Link is Up{*}", LINK_UP},
    {INTERFACE "NIC Link is up{*}", LINK_UP},
    {INTERFACE "igb: {word} NIC Link is Up{*}", LINK_UP},
    {"e1000{word} {device} NIC Link is Up{*}", LINK_UP},
    {"mlx4_en: {device}: Link Up", LINK_UP},
    {INTERFACE "NETDEV WATCHDOG: CPU: {*}", ABOUT_LINK, WARNING, "timed out while sending"},
    {"NETDEV WATCHDOG: {device} ({word}): transmit queue {*}",
        ABOUT_LINK, WARNING, "timed out while sending"},
    {"mlx5_core {pci}: Port module event[error]: module {n}, {detail}",
        ABOUT_ADAPTER, WARNING, "reports a problem with its cable: {detail}"},
    {"mlx5_core {pci}: {word}(pid {n}): High temperature on sensors {*}",
        ABOUT_ADAPTER, WARNING, "is too hot"},
    {"mlx5_core {pci}: {word}(pid {n}): Detected insufficient power on the PCIe slot {*}",
        ABOUT_ADAPTER, NOTICE, "gets too little power from its slot"},
};
// clang-format on

const size_t log_pattern_count = COUNT_OF(log_patterns);

/* Matching */

enum part {
    NOT_KEPT,
    DEVICE,
    NAME,
    DETAIL,
    PID,
    NUMBER,
    PARTS
};

struct span {
    const char *start;
    int length;
};

static int is_in_word(int c)
{
    return c != ' ';
}

static int is_in_address(int c)
{
    return isxdigit(c) || c == ':' || c == '.' || c == 'P' || c == 'I';
}

static int is_in_bus_address(int c)
{
    return isalnum(c) || strchr(":.-_", c);
}

/* Where a message has a task's name and then a file's name, there is punctuation between them. */
static int is_in_prose(int c)
{
    return isalnum(c) || c == ' ' || c == '-';
}

static int is_anything(int c)
{
    return true;
}

static const struct pattern_field {
    const char *mark;
    enum part part;
    int (*allows)(int c);
    int least, most;
} fields[] = {
    {"{word}", NOT_KEPT, is_in_word, 1, 255},   {"{name}", NAME, is_anything, 0, TASK_NAME_LIMIT},
    {"{device}", DEVICE, is_in_word, 1, 255},   {"{mc}", DEVICE, isalnum, 3, 8},
    {"{pci}", DEVICE, is_in_address, 5, 24},    {"{pid}", PID, isdigit, 1, 9},
    {"{number}", NUMBER, isdigit, 1, 9},        {"{n}", NOT_KEPT, isdigit, 1, 20},
    {"{detail}", DETAIL, is_anything, 1, 1023}, {"{prose}", NOT_KEPT, is_in_prose, 0, 1024},
    {"{*}", NOT_KEPT, is_anything, 0, 1024},    {"{bus}", NOT_KEPT, is_in_bus_address, 5, 64},
};

/*
 * A field takes as little text as it can. Only a task's name takes as much as it can, because it
 * may imitate the text that follows it.
 */
// NOLINTNEXTLINE(misc-no-recursion): it goes one level deeper for each field of the pattern
static bool match(const char *pattern, const char *text, struct span parts[PARTS])
{
    for (; *pattern != '{'; pattern++, text++)
        if (*pattern != *text || !*pattern)
            return *pattern == *text;
    const struct pattern_field *field = fields;
    while (!starts_with(pattern, field->mark))
        field++;
    const char *rest = pattern + strlen(field->mark);
    int longest = 0;
    while (longest < field->most && text[longest] && field->allows((unsigned char)text[longest]))
        longest++;
    for (int step = 0; step <= longest - field->least; step++) {
        int length = field->part == NAME ? longest - step : field->least + step;
        if (text[length] == *rest && match(rest, text + length, parts)) {
            parts[field->part] = (struct span){text, length};
            return true;
        }
    }
    return false;
}

/* Understanding a match */

/* These start a message in some versions of the kernel only. */
static const char *without_prefix(const char *text)
{
    static const char *const prefixes[] = {
        "blk_update_request: ", "print_req_error: ", "end_request: "};
    array_each(prefix, prefixes)
        if (starts_with(text, *prefix))
            return text + strlen(*prefix);
    return text;
}

#define COPY_SPAN(array, span) \
    FORMAT(array, "%.*s", (span).length, (span).start ? (span).start : "")

static int number_in(struct span span)
{
    int number = 0;
    for (int i = 0; i < span.length; i++)
        number = number * 10 + span.start[i] - '0';
    return number;
}

/* Gives a device the name that hwtop's tables use. An Xid's address lacks the function. */
static void normalise_device(struct log_message *message)
{
    char *device = message->device;
    bool is_address = strstr(message->pattern->text, "{pci}");
    if (is_address && starts_with(device, "PCI:"))
        memmove(device, device + 4, strlen(device + 4) + 1);
    if (is_address && !strchr(device, '.'))
        memcpy(device + strlen(device), ".0", sizeof ".0");
    for (char *c = device; *c && (is_address || message->pattern->topic == ABOUT_MEMORY); c++)
        *c = (char)tolower((unsigned char)*c);
}

static void describe_problem(struct log_message *message)
{
    const char *problem = message->pattern->problem, *mark = strchr(problem, '{');
    char number[16];
    if (!mark)
        FORMAT(message->problem, "%s", problem);
    else
        FORMAT(message->problem, "%.*s%s%s", (int)(mark - problem), problem,
               starts_with(mark, "{detail}") ? message->detail
                                             : FORMAT(number, "%d", message->number),
               strchr(mark, '}') + 1);
}

/* Xid 154 ends with the driver's own verdict on the Xids before it. */
static enum card_action action_of_verdict(const char *verdict)
{
    if (equals(verdict, "Node Reboot Required"))
        return RESTART_MACHINE;
    return strstr(verdict, "Reset") ? RESET_CARD : NO_ACTION;
}

/* A process's name comes earlier in the line, and can hold either word. */
static bool says_nonfatal(const char *line)
{
    const char *word = strstr(line, " Nonfatal ");
    return word && !strstr(word, " Fatal ");
}

/* A card's own fault hits all its users, so the process that noticed it first is left out. */
static void describe_xid(struct log_message *message, const char *line)
{
    char text[XID_TEXT_SIZE];
    if (!strstr(message->pattern->text, "{number}"))
        message->number = XID_FALLEN_OFF_THE_BUS;
    struct xid xid = xid_numbered((uint64_t)message->number);
    bool is_nonfatal = xid.kind == XID_MAY_BE_FATAL && says_nonfatal(line);
    bool is_critical = xid.kind == XID_FAULT || (xid.kind == XID_MAY_BE_FATAL && !is_nonfatal);
    FORMAT(message->problem, "reports %s%s", format_xid(text, (uint64_t)message->number),
           is_nonfatal ? " that is not fatal" : "");
    message->severity = is_critical ? SEVERITY_CRITICAL : SEVERITY_WARNING;
    enum card_action action = *message->detail ? action_of_verdict(message->detail) : xid.action;
    message->action = action >= RESET_CARD ? card_action_name(action) : NULL;
    message->pid = xid.kind == XID_PROGRAM_ERROR ? message->pid : 0;
}

/* The numbers are those that NVIDIA's guide to the Fabric Manager calls always fatal. */
static bool stops_whole_fabric(int sxid)
{
    return sxid == 12020 || sxid == 22003 || sxid == 22011 || (sxid >= 23001 && sxid <= 23017);
}

static void describe(struct log_message *message, const char *line)
{
    if (message->pattern->topic == ABOUT_CARD)
        describe_xid(message, line);
    else
        describe_problem(message);
    if (message->pattern->topic == ABOUT_NVSWITCH && stops_whole_fabric(message->number)) {
        FORMAT(message->problem, "reports SXid %d, which stops the whole fabric", message->number);
        message->severity = SEVERITY_CRITICAL;
        message->action = card_action_name(RESTART_MACHINE);
    }
}

bool log_message_parse(const char *text, struct log_message *message)
{
    struct span parts[PARTS] = {{0}};
    const struct log_pattern *pattern = log_patterns;
    text = without_prefix(text);
    while (!match(pattern->text, text, parts))
        if (++pattern == log_patterns + log_pattern_count)
            return false;
    *message =
        (struct log_message){pattern, pattern->severity, pattern->action,
                             .pid = number_in(parts[PID]), .number = number_in(parts[NUMBER])};
    COPY_SPAN(message->device, parts[DEVICE]);
    COPY_SPAN(message->name, parts[NAME]);
    COPY_SPAN(message->detail, parts[DETAIL]);
    normalise_device(message);
    if (pattern->effect == IS_PROBLEM)
        describe(message, text);
    return true;
}
