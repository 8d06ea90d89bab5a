# A build without tracing still has these, to replay recorded traces and to explain --trace.
sources += files('collector.c', 'glob_compiler.c', 'tables.c')
sources += files('threads/collector.c', 'threads/columns.c', 'threads/results.c')
sources += files('threads/evidence.c', 'threads/triggers.c')
subdir('jobs')

trace_family = host_machine.cpu_family()
lacking = get_option('tracing').disabled() ? ['-Dtracing=enabled'] : []
if trace_family not in ['x86_64', 'aarch64'] or host_machine.endian() != 'little'
  lacking += 'an x86-64 or aarch64 machine'
endif

# The build needs only the headers of these libraries. They are loaded at the first trace.
foreach name : ['libelf', 'libdw']
  found = dependency(name, required: false, include_type: 'system')
  if found.found() and found.version().version_compare('>= 0.160')
    libraries += found.partial_dependency(compile_args: true, includes: true)
  else
    version = found.found() ? found.version() : 'none'
    lacking += '@0@ 0.160 or later (found @1@)'.format(name, version)
  endif
endforeach

is_required = get_option(get_option('tracing').auto() ? 'bpf' : 'tracing').enabled()
optional_parts += [['tracing', 'tracing', is_required, lacking]]
has_tracing = lacking.length() == 0
if not has_tracing
  sources += files('absent.c', 'threads/absent.c', 'without_task_iterator.c')
  subdir_done()
endif

embed = find_program('embed.py')
sources += custom_target(
  'built_in_syscalls',
  output: 'built_in_syscalls.c',
  command: [embed, 'syscalls', '@OUTPUT@', cc.cmd_array()],
)
sources += files('libraries.c', 'prerequisites.c', 'syscall_names.c', 'tracer.c')

subdir('bpf')
if has_bpf
  sources += files('bpf_object.c', 'libbpf.c', 'scope_cgroups.c', 'scope_tasks.c', 'stats.c')
  sources += files('task_iterator.c')
else
  sources += files('without_bpf.c', 'without_task_iterator.c')
endif

subdir('kinds')
subdir('python')
subdir('stacks')
subdir('threads')
