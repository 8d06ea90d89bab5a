# Only its header is needed to build. It is loaded when --bundle needs it.
libarchive = dependency('libarchive', version: '>= 3.1', include_type: 'system')
libraries += libarchive.partial_dependency(compile_args: true, includes: true)

sources += files(
  'archive.c',
  'ascend.c',
  'bundle_sink.c',
  'cores.c',
  'files.c',
  'machine.c',
  'modules.c',
  'stacks.c',
  'subprocess.c',
)
