# A build without tracing still has these, to replay recorded traces and to explain --trace.
sources += files('collector.c', 'glob_compiler.c', 'tables.c')

trace_family = host_machine.cpu_family()
tracing = get_option('tracing').require(
  trace_family in ['x86_64', 'aarch64'] and host_machine.endian() == 'little',
  error_message: 'tracing is for x86-64 and aarch64',
)
clang = find_program('clang', native: true, required: tracing)
has_tracing = clang.found()

# The build needs only the headers. The libraries are loaded at the first trace.
trace_headers = []
bpf_flags = []
foreach name, version : {'libbpf': '>= 1.0', 'libelf': '>= 0.160', 'libdw': '>= 0.160'}
  found = dependency(name, version: version, required: tracing, include_type: 'system')
  has_tracing = has_tracing and found.found()
  if found.found()
    trace_headers += found.partial_dependency(compile_args: true, includes: true)
    bpf_flags += ['-idirafter', found.get_variable(pkgconfig: 'includedir')]
  endif
endforeach
summary('tracing', has_tracing, bool_yn: true)

if not has_tracing
  sources += files('absent.c')
  subdir_done()
endif

# Debian keeps the architecture's kernel headers in a folder that clang does not search for BPF.
multiarch = run_command(cc.cmd_array(), '-print-multiarch', check: false).stdout().strip()
bpf_flags += [
  ['-idirafter', '/usr/include' / multiarch, '-idirafter', '/usr' / multiarch / 'include'],
  ['-target', 'bpfel', '-std=gnu17', '-O2', '-g', '-DHWTOP_' + trace_family.to_upper()],
  ['-Wall', '-Wextra', '-Wconversion', '-Wno-unused-parameter', '-Wno-missing-field-initializers'],
  get_option('werror') ? ['-Werror'] : [],
]

subdir('bpf')

embed = find_program('embed.py')
libraries += trace_headers
sources += [
  custom_target(
    'built_in_objects',
    input: bpf_objects,
    output: 'built_in_objects.c',
    command: [embed, 'programs', '@OUTPUT@', '@INPUT@'],
  ),
  custom_target(
    'built_in_syscalls',
    output: 'built_in_syscalls.c',
    command: [embed, 'syscalls', '@OUTPUT@', cc.cmd_array()],
  ),
]
sources += files(
  'bpf_object.c',
  'libraries.c',
  'prerequisites.c',
  'scope_cgroups.c',
  'scope_tasks.c',
  'stats.c',
  'syscall_names.c',
  'tracer.c',
)

subdir('kinds')
subdir('stacks')
