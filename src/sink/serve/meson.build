# Only its header is needed to build. It brings in GnuTLS, so it is loaded when --serve needs it.
microhttpd = dependency(
  'libmicrohttpd',
  version: '>= 0.9.71',
  required: get_option('exporter'),
  include_type: 'system',
)
summary('--serve', microhttpd.found(), section: 'Features', bool_yn: true)

if not microhttpd.found()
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
