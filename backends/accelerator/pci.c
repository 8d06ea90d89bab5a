#include "backends/accelerator/pci.h"

#include <limits.h>
#include <pci/pci.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>

#define ANY_DEVICE 0, 0xffff
#define BASE_CLASS_ACCELERATOR 0x12

struct id_range {
    uint16_t vendor, first, last;
};

/* Display chips that only draw a console: those of management controllers and hypervisors. */
static const struct id_range consoles[] = {
    {0x1a03, ANY_DEVICE},     /* ASPEED */
    {0x102b, ANY_DEVICE},     /* Matrox, in iLO and iDRAC */
    {0x19e5, 0x1711, 0x1711}, /* Huawei iBMC */
    {0x18ca, ANY_DEVICE},     /* XGI */
    {0x126f, ANY_DEVICE},     /* Silicon Motion */
    {0x1002, 0x515e, 0x515e}, /* ATI ES1000 */
    {0x1002, 0x4752, 0x4752}, /* ATI Rage XL */
    {0x1234, 0x1111, 0x1111}, /* QEMU */
    {0x1013, ANY_DEVICE},     /* Cirrus Logic */
    {0x1b36, 0x0100, 0x0100}, /* QXL */
    {0x15ad, ANY_DEVICE},     /* VMware */
    {0x1414, 0x5353, 0x5353}, /* Hyper-V */
    {0x80ee, ANY_DEVICE},     /* VirtualBox */
    {0x1d0f, 0x1111, 0x1111}, /* Amazon EC2 */
};

/* Accelerators whatever class they claim, but for their bridges and sound. */
static const struct id_range products[] = {
    {0x9999, ANY_DEVICE},     /* MetaX */
    {0x1da3, ANY_DEVICE},     /* Habana */
    {0x19e5, 0xd100, 0xd8ff}, /* Ascend */
};

/* Short names, also for those that pci.ids lacks. */
static const struct {
    uint16_t id;
    const char *name;
} makers[] = {{0x9999, "MetaX"}, {0x10de, "NVIDIA"}, {0x19e5, "Huawei"},
              {0x1002, "AMD"},   {0x8086, "Intel"},  {0x1da3, "Habana"}};

struct scan {
    const struct sysroot *root;
    struct pci_access *access;
    struct pci_dev *device;
    struct pci_identity identity;
    bool wanted;
    char *problem;
    jmp_buf on_error;
};

/* libpci's handlers take no context, and the one for errors must not return. */
static _Thread_local struct scan *running;

static __attribute__((noreturn)) PRINTF_LIKE(1) void on_error(char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(running->problem, NOTE_SIZE, format, arguments);
    va_end(arguments);
    longjmp(running->on_error, 1);
}

static void ignore(char *format, ...)
{
}

static bool run_guarded(struct scan *scan, void (*step)(struct scan *scan))
{
    if (setjmp(scan->on_error))
        return false;
    step(scan);
    return true;
}

static bool is_among(const struct pci_dev *device, const struct id_range *ranges, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (device->vendor_id == ranges[i].vendor && device->device_id >= ranges[i].first &&
            device->device_id <= ranges[i].last)
            return true;
    return false;
}

static bool is_accelerator(const struct pci_dev *device, bool virtual_function)
{
    int base = device->device_class >> 8;
    if (base == PCI_BASE_CLASS_DISPLAY)
        return !is_among(device, consoles, COUNT_OF(consoles));
    /* One crypto co-processor has dozens of virtual functions, with nothing to read. */
    if (device->device_class == PCI_CLASS_PROCESSOR_CO)
        return !virtual_function;
    return base == BASE_CLASS_ACCELERATOR ||
           (base != PCI_BASE_CLASS_BRIDGE && base != PCI_BASE_CLASS_MULTIMEDIA &&
            is_among(device, products, COUNT_OF(products)));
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
        if (!scan->root->live && file_exists(scan->root->fd, *list))
            pci_set_name_list_path(access, xformat("%s/%s", scan->root->prefix, *list), true);
    pci_init(access);
    pci_scan_bus(access);
}

/* These fields come from the kernel's copies; others would read the device's configuration. */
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
    /* "GA100 [A100 SXM4 80GB]" has the chip first, and the product in brackets. */
    const char *product = name && ends_with(name, "]") ? strrchr(name, '[') : NULL;
    if (product)
        FORMAT(identity->name, "%.*s", (int)strlen(product) - 2, product + 1);
    else if (name)
        FORMAT(identity->name, "%s", name);
    name = pci_lookup_name(scan->access, text, sizeof text, PCI_LOOKUP_VENDOR | quietly,
                           identity->vendor_id);
    if (name)
        FORMAT(identity->vendor, "%s", name);
}

static void complete_names(struct pci_identity *identity)
{
    array_each(maker, makers)
        if (maker->id == identity->vendor_id)
            FORMAT(identity->vendor, "%s", maker->name);
    if (!*identity->vendor)
        FORMAT(identity->vendor, "%04x", identity->vendor_id);
    if (!*identity->name)
        FORMAT(identity->name, "%.40s %04x", identity->vendor, identity->device_id);
}

void pci_find_accelerators(const struct sysroot *root, identity_vector *found,
                           char problem[NOTE_SIZE])
{
    struct scan scan = {root, pci_alloc(), .problem = problem};
    bool names_work = true;
    *problem = '\0';
    running = &scan;
    run_guarded(&scan, list_devices);
    for (scan.device = scan.access->devices; scan.device; scan.device = scan.device->next) {
        if (!run_guarded(&scan, identify) || !scan.wanted)
            continue;
        names_work = names_work && run_guarded(&scan, look_up_names);
        complete_names(&scan.identity);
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
