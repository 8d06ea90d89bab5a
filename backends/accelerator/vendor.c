#include "backends/accelerator/vendor.h"

#define HIGHEST_PID (1 << 22)

const struct vendor *vendor_with_id(unsigned pci_vendor)
{
    for (size_t i = 0; i < vendor_count; i++)
        if (vendors[i]->pci_vendor == pci_vendor)
            return vendors[i];
    return NULL;
}

const struct vendor *vendor_with_display_name(const char *name)
{
    for (size_t i = 0; i < vendor_count; i++)
        if (equals(vendors[i]->display_name, name))
            return vendors[i];
    return NULL;
}

const struct sysfs_driver *vendor_driver_named(const char *name)
{
    static const struct sysfs_driver unlisted = {""};
    for (size_t i = 0; i < vendor_count; i++)
        for (size_t at = 0; at < vendors[i]->driver_count; at++)
            if (equals(vendors[i]->drivers[at].name, name))
                return &vendors[i]->drivers[at];
    return &unlisted;
}

bool vendor_uses_library(const struct vendor *vendor, const char *driver)
{
    const struct vendor_library *library = vendor ? vendor->library : NULL;
    return library && (!library->driver || equals(library->driver, driver));
}

struct client *reply_add_client(struct vendor_reply *reply, int64_t pid, int instance)
{
    if (pid <= 0 || pid > HIGHEST_PID || reply->client_count == MAX_CLIENTS)
        reply->client_list = READ_INVALID;
    if (reply->client_list != READ_OK)
        return NULL;
    struct client *client = reply->clients, *end = client + reply->client_count;
    while (client < end && (client->pid != pid || client->instance != instance))
        client++;
    if (client == end)
        reply->clients[reply->client_count++] =
            (struct client){(int)pid, instance, UNKNOWN, UNKNOWN};
    return client;
}

struct instance *reply_add_instance(struct vendor_reply *reply, int id)
{
    for (size_t i = 0; i < reply->instance_count; i++)
        if (reply->instances[i].id == id)
            return NULL;
    if (reply->instance_count == MAX_INSTANCES)
        return NULL;
    struct instance *instance = &reply->instances[reply->instance_count++];
    *instance = (struct instance){id, UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN};
    return instance;
}
