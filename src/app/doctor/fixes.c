/* From the reasons that back ends give to the commands that would remove them. */
#include <errno.h>

#include "app/doctor/doctor.h"
#include "util/parse.h"

#define AS_ROOT "sudo hwtop"
#define IN_A_CONTAINER "docker run --pid=host --network=host --cgroupns=host --privileged ..."
#define WITH_BOOT_OPTION(option)                                                      \
    "sudo sed -i 's/^GRUB_CMDLINE_LINUX=\"/&" option " /' /etc/default/grub && sudo " \
    "update-grub && sudo reboot"

/* The first that fits is taken. */
static const struct remedy {
    const char *reason; /* a part of it */
    const char *vendor; /* of the card, if it matters */
    const char *command;
} remedies[] = {
    {"give hwtop CAP_SYS_PTRACE", NULL, "docker run --cap-add=SYS_PTRACE ..."},
    {"hidepid", NULL, AS_ROOT},
    {"psi=1", NULL, WITH_BOOT_OPTION("psi=1")},
    {"cgroup version 1", NULL, WITH_BOOT_OPTION("systemd.unified_cgroup_hierarchy=1")},
    {"no cgroup file system", NULL, "sudo mount -t cgroup2 cgroup2 /sys/fs/cgroup"},
    {"task_delayacct", NULL, "sudo sysctl kernel.task_delayacct=1"},
    {"virtual PMU", NULL,
     "virt-xml GUEST --edit --cpu host-passthrough --features pmu.state=on  # on the host"},
    {"namespace", NULL, IN_A_CONTAINER},
    {"in a container", NULL, IN_A_CONTAINER},
    {"denies even this root", NULL, IN_A_CONTAINER},
    {"denies even root", NULL, NULL},
    {"no driver", "NVIDIA", "sudo modprobe nvidia"},
    {"no driver", "AMD", "sudo modprobe amdgpu"},
    {"no driver", "Intel", "sudo modprobe -a i915 xe"},
    {"no driver", "MetaX", "sudo modprobe metax"},
    {"no driver", "Habana", "sudo modprobe habanalabs"},
    {"library path", "NVIDIA", "sudo apt-get install libnvidia-ml1"},
    {"library path", "MetaX", "LD_LIBRARY_PATH=$MACA_PATH/lib hwtop  # from the MACA SDK"},
    {"library path", "Huawei", "sudo ./Ascend-hdk-*-npu-driver_*.run --full"},
    {"libbpf.so", NULL, "sudo apt-get install libbpf1"},
    {"root", NULL, AS_ROOT},
    {"denies it to this user", NULL, AS_ROOT},
    {"Permission denied", NULL, AS_ROOT},
};

char *remedy_for(const char *reason, const char *vendor)
{
    static const char paranoid[] = "kernel.perf_event_paranoid=", unsafe[] = "root will not load ";
    const char *at = strstr(reason, paranoid);
    int64_t level;
    if (at && (at += strlen(paranoid), scan_i64(&at, &level)))
        return xformat("sudo sysctl %s%d", paranoid, (int)level);
    if (starts_with(reason, unsafe))
        return xformat("namei -l %.*s  # then chown root and chmod go-w what is not",
                       (int)strcspn(reason + strlen(unsafe), ","), reason + strlen(unsafe));
    array_each(remedy, remedies) {
        if (!strstr(reason, remedy->reason) ||
            (remedy->vendor && !(vendor && strcasestr(vendor, remedy->vendor))))
            continue;
        if (!remedy->command)
            return NULL;
        return equals(remedy->command, AS_ROOT) ? xformat("sudo %s", program_invocation_name)
                                                : xstrdup(remedy->command);
    }
    return NULL;
}
