#include "util/find_program.h"

#include <unistd.h>

bool find_program(const char *name, const char *folder, struct path *found)
{
    const char *listed = getenv("PATH");
    char *folders = xformat("%s:%s", listed ? listed : "/usr/bin", folder ? folder : "");
    bool exists = false;
    for (char *rest = folders, *one; !exists && (one = strsep(&rest, ":"));)
        exists = *one == '/' && access(FORMAT(found->text, "%s/%s", one, name), X_OK) == 0;
    free(folders);
    return exists;
}

bool find_vendor_program(const char *name, const char *folder, struct path *found)
{
    char folders[PATH_MAX];
    FORMAT(folders, "/usr/local/sbin:/usr/local/bin:%s", folder ? folder : "");
    return find_program(name, folders, found);
}
