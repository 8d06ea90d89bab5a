/* Decides whether a task is in the scope, and finds its ids in hwtop's pid namespace. */
#pragma once

#include "kernel.h"
#include "shared.h"

#define MAX_ANCESTORS 256
#define MAX_CGROUP_DEPTH 32

const volatile struct trace_settings settings SEC(".rodata.settings");

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct trace_state);
} state SEC(".maps");

MAP(scope_keys, HASH, struct scope_key, __u8, SCOPE_LIMIT);
MAP(scope_names, HASH, union task_name, __u8, SCOPE_LIMIT);

static __always_inline struct trace_state *shared_state(void)
{
    return bpf_map_lookup_elem(&state, &(__u32){0});
}

static __always_inline void count_lost(void)
{
    struct trace_state *shared = shared_state();
    if (shared)
        __sync_fetch_and_add(&shared->lost, 1);
}

/* hwtop runs this once in its own context, before it attaches anything. */
SEC("raw_tp")
int find_pid_namespace(void *context)
{
    struct trace_state *shared = shared_state();
    struct task_struct *task = (void *)bpf_get_current_task();
    struct pid *pid = BPF_CORE_READ(task, thread_pid);
    if (!shared)
        return 0;
    shared->pid_level = BPF_CORE_READ(pid, level);
    struct upid *number = number_at(pid, shared->pid_level);
    shared->pid_namespace = (__u64)BPF_CORE_READ(number, ns);
    return 0;
}

/*
 * Returns the task's thread id in hwtop's pid namespace, or 0 if the task is outside it. A function
 * that is not static is verified once, not at each call. It cannot take a kernel pointer, so the
 * address is passed as a number.
 */
__noinline int visible_id(__u64 address)
{
    struct trace_state *shared = shared_state();
    struct task_struct *task = (void *)address;
    struct pid *pid = BPF_CORE_READ(task, thread_pid);
    if (!shared || BPF_CORE_READ(pid, level) < shared->pid_level)
        return 0;
    struct upid *number = number_at(pid, shared->pid_level);
    return (__u64)BPF_CORE_READ(number, ns) == shared->pid_namespace ? BPF_CORE_READ(number, nr)
                                                                     : 0;
}

__noinline int visible_process(__u64 address)
{
    struct trace_state *shared = shared_state();
    struct task_struct *task = (void *)address;
    return shared && shared->pid_level ? visible_id((__u64)BPF_CORE_READ(task, group_leader))
                                       : BPF_CORE_READ(task, tgid);
}

/*
 * Walks up the parents for each event. A list of the job's processes could overflow, or be filled
 * too late.
 */
__noinline int descends_from_ancestor(__u64 address)
{
    struct task_struct *task = (void *)address;
    for (int depth = 0; depth < MAX_ANCESTORS; depth++) {
        task = BPF_CORE_READ(task, real_parent);
        __u32 pid = (__u32)visible_process((__u64)task);
        if (pid == settings.ancestor)
            return true;
        if (pid <= 1)
            break;
    }
    return false;
}

__noinline int cgroup_is_in_scope(__u64 kind, __u64 address)
{
    struct cgroup *cgroup = (void *)address;
    for (int depth = 0; cgroup && depth < MAX_CGROUP_DEPTH; depth++) {
        if (bpf_map_lookup_elem(&scope_keys,
                                &(struct scope_key){kind, BPF_CORE_READ(cgroup, kn, id)}))
            return true;
        cgroup = (void *)BPF_CORE_READ(cgroup, self.parent); /* `self` is the first member */
    }
    return false;
}

static __always_inline __u64 cgroup_of(struct css_set *set, __u64 controller)
{
    struct cgroup_subsys_state *member = NULL;
    bpf_probe_read_kernel(&member, sizeof(void *),
                          (void *)set + bpf_core_field_offset(set->subsys) +
                              controller * sizeof(void *));
    return (__u64)BPF_CORE_READ(member, cgroup);
}

#define IN_SCOPE_BY_CONTROLLER(kind, controller)                                \
    (hierarchies & 1U << (kind) &&                                              \
     bpf_core_enum_value_exists(enum cgroup_subsys_id, controller##_cgrp_id) && \
     cgroup_is_in_scope(                                                        \
         kind, cgroup_of(set, bpf_core_enum_value(enum cgroup_subsys_id, controller##_cgrp_id))))

__noinline int has_cgroup_in_scope(__u64 address)
{
    struct trace_state *shared = shared_state();
    struct task_struct *task = (void *)address;
    struct css_set *set = BPF_CORE_READ(task, cgroups);
    __u32 hierarchies = shared ? shared->hierarchies : 0;
    return (hierarchies & 1U << SCOPE_UNIFIED &&
            cgroup_is_in_scope(SCOPE_UNIFIED, (__u64)BPF_CORE_READ(set, dfl_cgrp))) ||
           IN_SCOPE_BY_CONTROLLER(SCOPE_CPU, cpu) ||
           IN_SCOPE_BY_CONTROLLER(SCOPE_CPUACCT, cpuacct) ||
           IN_SCOPE_BY_CONTROLLER(SCOPE_MEMORY, memory) ||
           IN_SCOPE_BY_CONTROLLER(SCOPE_PIDS, pids) || IN_SCOPE_BY_CONTROLLER(SCOPE_BLKIO, io) ||
           IN_SCOPE_BY_CONTROLLER(SCOPE_CPUSET, cpuset);
}

/* The verifier does not allow a cast from a pointer to a number, so a helper copies the bits. */
static __always_inline __u64 address_of(const void *pointer)
{
    __u64 address = 0;
    bpf_probe_read_kernel(&address, sizeof address, &pointer);
    return address;
}

static __always_inline void read_name(struct task_struct *task, struct task_id *owner)
{
    const __u64 *words = (const void *)task->group_leader->comm;
    owner->name.words[0] = words[0];
    owner->name.words[1] = words[1];
    /*
     * Zero the bytes after the NUL. Before Linux 5.17, they can hold the end of an earlier, longer
     * name.
     */
    __u64 first =
        (owner->name.words[0] - 0x0101010101010101) & ~owner->name.words[0] & 0x8080808080808080;
    __u64 second =
        (owner->name.words[1] - 0x0101010101010101) & ~owner->name.words[1] & 0x8080808080808080;
    owner->name.words[0] &= first ^ (first - 1);
    owner->name.words[1] &= first ? 0 : second ^ (second - 1);
}

/* A cheap test that saves a map lookup when a single pid is traced. */
static __always_inline bool is_another_process(void)
{
    struct trace_state *shared = shared_state();
    return settings.only_pid && shared && !shared->pid_level &&
           (__u32)bpf_get_current_task_btf()->tgid != settings.only_pid;
}

static __always_inline bool pid_is_in_scope(__u32 pid)
{
    if (settings.only_pid)
        return pid == settings.only_pid;
    if (settings.by_pid)
        return bpf_map_lookup_elem(&scope_keys, &(struct scope_key){SCOPE_PROCESS, pid});
    return pid != settings.own_pid;
}

static __always_inline bool is_named(const struct task_id *owner, const volatile __u64 *words)
{
    return owner->name.words[0] == words[0] && owner->name.words[1] == words[1];
}

static __always_inline bool user_is_in_scope(__u32 uid)
{
    if (settings.has_only_uid)
        return uid == settings.only_uid;
    return bpf_map_lookup_elem(&scope_keys, &(struct scope_key){SCOPE_USER, uid});
}

__noinline int matches_any_name(__u64 low, __u64 high)
{
    return name_globs_match(&settings.globs, low, high) ||
           bpf_map_lookup_elem(&scope_names, &(union task_name){.words = {low, high}});
}

static __always_inline bool name_is_in_scope(const struct task_id *owner)
{
    if (settings.has_only_name)
        return is_named(owner, settings.only_name.words);
    return matches_any_name(owner->name.words[0], owner->name.words[1]);
}

static __always_inline bool title_is_in_scope(const struct trace_state *shared, __u32 pid)
{
    return shared->has_titles &&
           bpf_map_lookup_elem(&scope_keys, &(struct scope_key){SCOPE_TITLE, pid});
}

/* The cheapest tests come first, because this runs for every task on the machine. */
static __always_inline bool is_traced(struct task_struct *task, struct task_id *owner)
{
    struct trace_state *shared = shared_state();
    if (!shared)
        return false;
    bool nested = shared->pid_level;
    owner->pid = (__u32)(nested ? visible_process(address_of(task)) : task->tgid);
    if (!owner->pid && (nested || !settings.includes_idle))
        return false;
    if (!pid_is_in_scope(owner->pid) ||
        (settings.by_user && !user_is_in_scope(task->cred->euid.val)))
        return false;
    read_name(task, owner);
    if ((settings.by_name && !name_is_in_scope(owner) && !title_is_in_scope(shared, owner->pid)) ||
        (settings.ancestor && is_named(owner, settings.subreaper_name.words)))
        return false;
    if ((settings.by_cgroup && !has_cgroup_in_scope(address_of(task))) ||
        (settings.ancestor && !descends_from_ancestor(address_of(task))))
        return false;
    owner->tid = (__u32)(nested ? visible_id(address_of(task)) : task->pid);
    return true;
}
