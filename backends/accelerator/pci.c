#include "backends/accelerator/pci.h"

#include <errno.h>
#include <limits.h>
#include <pci/pci.h>
#include <setjmp.h>

#include "backends/accelerator/built_in_names.h"
#include "backends/accelerator/vendor.h"
#include "backends/backend.h"
#include "backends/common/procfs.h"

#define BASE_CLASS_ACCELERATOR 0x12

/*
 * The display chips of management controllers and hypervisors, which only draw a console. A vendor
 * that also makes accelerators lists such chips in its own file.
 */
static const struct {
    uint16_t vendor;
    struct device_ids ids;
} consoles[] = {
    {0x1a03, ALL_DEVICE_IDS},   /* ASPEED */
    {0x102b, ALL_DEVICE_IDS},   /* Matrox, in iLO and iDRAC */
    {0x18ca, ALL_DEVICE_IDS},   /* XGI */
    {0x126f, ALL_DEVICE_IDS},   /* Silicon Motion */
    {0x1234, {0x1111, 0x1111}}, /* QEMU */
    {0x1013, ALL_DEVICE_IDS},   /* Cirrus Logic */
    {0x1b36, {0x0100, 0x0100}}, /* QXL */
    {0x15ad, ALL_DEVICE_IDS},   /* VMware */
    {0x1414, {0x5353, 0x5353}}, /* Hyper-V */
    {0x80ee, ALL_DEVICE_IDS},   /* VirtualBox */
    {0x1d0f, {0x1111, 0x1111}}, /* Amazon EC2 */
};

struct scan {
    const struct sysroot *root;
    struct pci_access *access;
    struct pci_dev *device;
    struct pci_identity identity;
    bool wanted;
    struct reason *reason;
    jmp_buf on_error;
};

/* libpci passes no context to its handlers. Its error handler must not return, so it jumps. */
static _Thread_local struct scan *running;

static __attribute__((noreturn)) PRINTF_LIKE(1) void on_error(char *format, ...)
{
    char message[200];
    bool denied = is_denial(-errno);
    FORMAT_ARGUMENTS(message, format);
    if (denied)
        reason_set_denied(running->reason, "libpci: %s", message);
    else
        reason_set(running->reason, REASON_UNREADABLE, "libpci: %s", message);
    longjmp(running->on_error, 1);
}

static void ignore(char *format, ...)
{
}

static bool run_guarded(struct scan *scan, void (*step)(struct scan *scan))
{
    if (setjmp(scan->on_error))
        return false;
    errno = 0; /* on_error reads it */
    step(scan);
    return true;
}

static bool has_id_in(const struct pci_dev *device, struct device_ids ids)
{
    return ids.last && device->device_id >= ids.first && device->device_id <= ids.last;
}

static bool is_console(const struct pci_dev *device, const struct vendor *vendor)
{
    array_each(console, consoles)
        if (console->vendor == device->vendor_id && has_id_in(device, console->ids))
            return true;
    for (size_t i = 0; vendor && i < COUNT_OF(vendor->console_ids); i++)
        if (has_id_in(device, vendor->console_ids[i]))
            return true;
    return false;
}

static bool is_accelerator(const struct pci_dev *device, bool virtual_function)
{
    const struct vendor *vendor = vendor_with_id(device->vendor_id);
    int base = device->device_class >> 8;
    if (base == PCI_BASE_CLASS_DISPLAY)
        return !is_console(device, vendor);
    /*
     * Intel's co-processors are for cryptography and queues (QAT, DLB). Some small NPUs have this
     * class too. A co-processor can have dozens of virtual functions, with nothing to read.
     */
    if (device->device_class == PCI_CLASS_PROCESSOR_CO)
        return !virtual_function && device->vendor_id != PCI_VENDOR_ID_INTEL;
    /* A card's own bridges and audio function can have ids in the vendor's range too. */
    return base == BASE_CLASS_ACCELERATOR ||
           (base != PCI_BASE_CLASS_BRIDGE && base != PCI_BASE_CLASS_MULTIMEDIA && vendor &&
            has_id_in(device, vendor->accelerator_ids));
}

static void list_devices(struct scan *scan)
{
    static const char *const name_lists[] = {"usr/share/misc/pci.ids", "usr/share/hwdata/pci.ids"};
    char path[PATH_MAX];
    struct pci_access *access = scan->access;
    access->method = PCI_ACCESS_SYS_BUS_PCI;
    access->id_lookup_mode = 0;
    access->error = on_error;
    access->warning = access->debug = ignore;
    pci_set_param(access, "sysfs.path", FORMAT(path, "%s/sys/bus/pci", scan->root->prefix));
    array_each(list, name_lists)
        if (file_exists(scan->root->fd, *list))
            pci_set_name_list_path(access, xformat("%s/%s", scan->root->prefix, *list), true);
    pci_init(access);
    pci_scan_bus(access);
}

/* The kernel caches these fields. Any other would be read from the device, and could wake it. */
static void identify(struct scan *scan)
{
    char bus_id[BUS_ID_SIZE], path[96];
    struct pci_dev *device = scan->device;
    struct pci_identity *identity = &scan->identity;
    pci_fill_info(device, PCI_FILL_IDENT | PCI_FILL_CLASS);
    *identity = (struct pci_identity){
        bus_address((uint32_t)device->domain, device->bus, device->dev, device->func),
        device->vendor_id, device->device_id};
    if (is_accelerator(device, false))
        identity->virtual_function =
            file_exists(scan->root->fd, FORMAT(path, PCI_DEVICES "/%s/physfn",
                                               format_bus_id(bus_id, identity->address)));
    scan->wanted = is_accelerator(device, identity->virtual_function);
}

static void look_up_names(struct scan *scan)
{
    const int quietly = PCI_LOOKUP_NO_NUMBERS | PCI_LOOKUP_NO_HWDB;
    char text[256];
    struct pci_identity *identity = &scan->identity;
    const char *name = pci_lookup_name(scan->access, text, sizeof text, PCI_LOOKUP_DEVICE | quietly,
                                       identity->vendor_id, identity->device_id);
    if (!name)
        name = built_in_pci_name(identity->vendor_id, identity->device_id);
    /* "GA100 [A100 SXM4 80GB]" has the chip first, and the product in brackets. */
    const char *product = name && ends_with(name, "]") ? strrchr(name, '[') : NULL;
    if (product)
        FORMAT(identity->name, "%.*s", (int)strlen(product) - 2, product + 1);
    else if (name)
        FORMAT(identity->name, "%s", name);
    name = pci_lookup_name(scan->access, text, sizeof text, PCI_LOOKUP_VENDOR | quietly,
                           identity->vendor_id);
    if (!name)
        name = built_in_pci_name(identity->vendor_id, VENDOR_ITSELF);
    if (name)
        FORMAT(identity->vendor, "%s", name);
}

void pci_complete_names(struct pci_identity *identity)
{
    const struct vendor *vendor = vendor_with_id(identity->vendor_id);
    if (vendor)
        FORMAT(identity->vendor, "%s", vendor->display_name);
    if (!*identity->vendor)
        FORMAT(identity->vendor, "%04x", identity->vendor_id);
    if (!*identity->name)
        FORMAT(identity->name, "%.40s %04x", identity->vendor, identity->device_id);
}

void pci_find_accelerators(const struct sysroot *root, identity_vector *found,
                           struct reason *reason)
{
    struct scan scan = {root, pci_alloc(), .reason = reason};
    bool names_work = true;
    *reason = (struct reason){0};
    running = &scan;
    run_guarded(&scan, list_devices);
    for (scan.device = scan.access->devices; scan.device; scan.device = scan.device->next) {
        if (!run_guarded(&scan, identify) || !scan.wanted)
            continue;
        names_work = names_work && run_guarded(&scan, look_up_names);
        pci_complete_names(&scan.identity);
        vector_push(found, scan.identity);
    }
    pci_cleanup(scan.access);
    running = NULL;
}

static void add_to_fingerprint(void *fingerprint, const char *name, unsigned char type)
{
    *(uint64_t *)fingerprint += hash_string(name);
}

int pci_fingerprint(const struct sysroot *root, uint64_t *fingerprint)
{
    *fingerprint = 0;
    return directory_visit(root->fd, PCI_DEVICES, add_to_fingerprint, fingerprint);
}
