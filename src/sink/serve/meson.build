# Only its header is needed to build. It brings in GnuTLS, so it is loaded when --serve needs it.
microhttpd = dependency('libmicrohttpd', required: false, include_type: 'system')
lacking = get_option('exporter').disabled() ? ['-Dexporter=enabled'] : []
if not microhttpd.found() or microhttpd.version().version_compare('< 0.9.71')
  lacking += 'libmicrohttpd 0.9.71 or later (found @0@)'.format(
    microhttpd.found() ? microhttpd.version() : 'none',
  )
endif

optional_parts += [['exporter', 'the exporter', get_option('exporter').enabled(), lacking]]
has_exporter = lacking.length() == 0
if not has_exporter
  sources += files('absent.c')
  subdir_done()
endif

libraries += microhttpd.partial_dependency(compile_args: true, includes: true)
sources += files(
  'cached_response.c',
  'connections.c',
  'http.c',
  'listener.c',
  'routes.c',
  'serve.c',
)
