# Every build has the tables, so that recordings replay, and the options, to say why it cannot.
trace_sources = files(
  '../../src/app/trace_options.c',
  '../../src/app/trace_watch.c',
  '../../src/model/flame.c',
  '../../src/model/totals.c',
  '../../src/model/trace.c',
  '../../src/output/flame_graph.c',
  '../../src/output/os_runtime.c',
  '../../src/output/traced.c',
  'collector.c',
  'derived.c',
  'tables.c',
)

trace_family = host_machine.cpu_family()
tracing = get_option('tracing').require(
  trace_family in ['x86_64', 'aarch64'] and host_machine.endian() == 'little',
  error_message: 'tracing is for x86-64 and aarch64',
)
clang = find_program('clang', native: true, required: tracing)
has_tracing = clang.found()

# Only their headers are needed to build: they are loaded at the first trace.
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
  trace_sources += files('absent.c')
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

bpf_objects = []
foreach name : ['calls', 'disk', 'files', 'functions', 'offcpu', 'profile']
  bpf_objects += custom_target(
    name + '.bpf.o',
    input: 'bpf' / name + '.bpf.c',
    output: name + '.bpf.o',
    depfile: name + '.bpf.d',
    command: [clang, bpf_flags, '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@'],
  )
endforeach

embed = find_program('embed.py')
libraries += trace_headers
trace_sources += [
  custom_target(
    'built_in_programs',
    input: bpf_objects,
    output: 'built_in_programs.c',
    command: [embed, 'programs', '@OUTPUT@', '@INPUT@'],
  ),
  custom_target(
    'built_in_syscalls',
    output: 'built_in_syscalls.c',
    command: [embed, 'syscalls', '@OUTPUT@', cc.cmd_array()],
  ),
  files(
    'calls.c',
    'chosen.c',
    'disk.c',
    'elf_file.c',
    'files.c',
    'function.c',
    'libraries.c',
    'module.c',
    'names.c',
    'obstacles.c',
    'offcpu.c',
    'profile.c',
    'program.c',
    'pthread.c',
    'reader.c',
    'sampling.c',
    'spaces.c',
    'symbols.c',
    'tallies.c',
    'thread_library.c',
    'tracer.c',
    'unwind.c',
  ),
]
