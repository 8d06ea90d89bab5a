cmocka = dependency('cmocka', required: get_option('tests'), include_type: 'system')
if not cmocka.found()
  subdir_done()
endif

suites = ['util', 'timed_call', 'model', 'findings', 'log', 'backends', 'taskstats', 'counters', 'tracing', 'ui']
suites += ['cells']
suites += ['rotation', 'oversize']
suites += ['processes', 'open_in_root']
suites += 'titles'
suites += 'kernel_log'
suites += ['incidents', 'accumulator', 'job_time', 'jobs', 'evidence']
suites += ['alert_queue', 'expression', 'redact']
if has_tracing
  suites += 'hostile_files'
  suites += 'stacks'
endif
suites += ['json_writer', 'aggregate', 'remote_clock']

# ThreadSanitizer runs only the suites that start threads.
if get_option('b_sanitize') == 'thread'
  suites = ['timed_call']
endif

# These write recordings of small made-up schemas, which lack the tables that hwtop relies on.
with_made_up_schemas = ['log', 'oversize', 'rotation']

run_suite = find_program('run-suite')
foreach name : suites
  check_names = name in with_made_up_schemas ? {} : {'HWTOP_CHECK_NAMES': '1'}
  standins = name in ['accumulator', 'findings', 'incidents', 'job_time', 'jobs', 'evidence'] ? ['../standins/stage.c'] : []
  program = 'test_' + name
  test(
    name,
    run_suite,
    args: executable(program, program + '.c', standins, dependencies: [internals, cmocka]),
    env: check_names + {
      'CMOCKA_MESSAGE_OUTPUT': 'TAP',
      'TSAN_OPTIONS': 'halt_on_error=1:atexit_sleep_ms=0',
      'UBSAN_OPTIONS': 'halt_on_error=1',
    },
    protocol: 'tap',
    workdir: meson.current_source_dir() / '../..',
  )
endforeach

# The fuzz tests build these with clang; here they are only made known to the compiler and clang-tidy.
fuzz_targets = files('../fuzz/expression.c', '../fuzz/metadata.c', '../fuzz/reader.c')
fuzz_targets += files('../fuzz/kernel_log.c')
if has_tracing
  fuzz_targets += files('../fuzz/elf.c', '../fuzz/python.c', '../fuzz/unwind.c')
endif
static_library('fuzz', fuzz_targets, dependencies: internals)

# Preloaded by tests/e2e/test_counters_hardware.py.
shared_module(
  'counters',
  '../standins/counters.c',
  c_args: ['-Wno-missing-prototypes', '-U_FORTIFY_SOURCE'],
  dependencies: dl,
  override_options: ['b_sanitize=none'],
)
