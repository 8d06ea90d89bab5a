# Each has the name of the vendor's library. With "old-" before that, it lacks the newer calls.
standins = {
  'metax': ['libmxsml', 'so'],
  'nvidia': ['libnvidia-ml.so', '1'],
  'ascend': ['libdcmi', 'so'],
}

standin_libraries = []
foreach vendor, file : standins
  foreach age, arguments : {'': [], 'old-': ['-DOLD_LIBRARY']}
    standin_libraries += shared_module(
      age + file[0],
      [vendor + '.c', 'script.c'],
      name_prefix: '',
      name_suffix: file[1],
      c_args: ['-Wno-missing-prototypes', arguments],
      build_by_default: cmocka.found(),
    )
  endforeach
endforeach
alias_target('standins', standin_libraries)

# Preloaded by tests/e2e/test_slow_sources.py.
shared_module(
  'slow_kernel',
  'slow_kernel.c',
  override_options: ['b_sanitize=none'],
  build_by_default: cmocka.found(),
)

# Preloaded by tests/e2e/test_netlink.py.
shared_module(
  'faulty_netlink',
  'faulty_netlink.c',
  override_options: ['b_sanitize=none'],
  build_by_default: cmocka.found(),
)

# Preloaded by tests/e2e/test_old_kernels.py.
shared_module(
  'old_kernel',
  'old_kernel.c',
  c_args: '-U_FORTIFY_SOURCE',
  dependencies: meson.get_compiler('c').find_library('dl', required: false),
  override_options: ['b_sanitize=none'],
  build_by_default: cmocka.found(),
)

# Loaded by tests/jobs/ranks.py.
shared_module(
  'runtime',
  'runtime.c',
  c_args: '-Wno-missing-prototypes',
  override_options: ['b_sanitize=none'],
  build_by_default: cmocka.found(),
)
