lacking = get_option('bpf').disabled() ? ['-Dbpf=enabled'] : []

libbpf = dependency('libbpf', required: false, include_type: 'system')
if not libbpf.found() or libbpf.version().version_compare('< 1.0')
  lacking += 'libbpf 1.0 or later (found @0@)'.format(libbpf.found() ? libbpf.version() : 'none')
endif

# The programs look up the values of the kernel's enums, which clang can do since version 12.
clang = find_program('clang', native: true, required: false)
if not clang.found()
  lacking += 'clang 12 or later (found none)'
else
  trial = ['-target', 'bpfel', '-x', 'c', '-S', '/dev/null', '-o', '-']
  clang_version = run_command(clang, '-dumpversion', check: false).stdout().strip()
  if clang_version.version_compare('< 12')
    lacking += 'clang 12 or later (found @0@)'.format(clang_version)
  elif run_command(clang, trial, check: false).returncode() != 0
    lacking += 'a clang that has the target bpf'
  endif
endif

if not cc.has_header_symbol('linux/bpf.h', 'BPF_FUNC_get_attach_cookie')
  lacking += 'the headers of Linux 5.15 or later'
endif

# -Dtracing=enabled asks for every kind of trace, unless -Dbpf says otherwise.
is_required = get_option(get_option('bpf').auto() ? 'tracing' : 'bpf').enabled()
optional_parts += [['bpf', 'BPF, so profile is its only kind of trace', is_required, lacking]]
has_bpf = lacking.length() == 0
if not has_bpf
  subdir_done()
endif

libraries += libbpf.partial_dependency(compile_args: true, includes: true)

# Debian keeps the architecture's kernel headers in a folder that clang does not search for BPF.
multiarch = run_command(cc.cmd_array(), '-print-multiarch', check: false).stdout().strip()
bpf_flags = [
  ['-idirafter', libbpf.get_variable(pkgconfig: 'includedir')],
  ['-idirafter', '/usr/include' / multiarch, '-idirafter', '/usr' / multiarch / 'include'],
  ['-target', 'bpfel', '-std=gnu17', '-O2', '-g', '-DHWTOP_' + trace_family.to_upper()],
  ['-Wall', '-Wextra', '-Wconversion', '-Wno-unused-parameter', '-Wno-missing-field-initializers'],
  get_option('werror') ? ['-Werror'] : [],
]

bpf_objects = []
foreach name : ['calls', 'disk', 'files', 'functions', 'offcpu', 'profile', 'tasks']
  bpf_objects += custom_target(
    name + '.bpf.o',
    input: name + '.bpf.c',
    output: name + '.bpf.o',
    depfile: name + '.bpf.d',
    command: [clang, bpf_flags, '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@'],
  )
endforeach

sources += custom_target(
  'built_in_objects',
  input: bpf_objects,
  output: 'built_in_objects.c',
  command: [embed, 'programs', '@OUTPUT@', '@INPUT@'],
)
