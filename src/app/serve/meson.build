# Only its header is needed to build. It brings in GnuTLS, so it is loaded when --serve needs it.
microhttpd = dependency(
  'libmicrohttpd',
  version: '>= 0.9.71',
  required: get_option('exporter'),
  include_type: 'system',
)
summary('--serve', microhttpd.found(), section: 'Features', bool_yn: true)

if not microhttpd.found()
  serve_sources = files('absent.c')
  subdir_done()
endif

libraries += microhttpd.partial_dependency(compile_args: true, includes: true)
serve_sources = files(
  '../../output/metrics/catalogue.c',
  '../../output/metrics/exposition.c',
  '../../output/metrics/health.c',
  '../../output/metrics/integrals.c',
  '../../output/metrics/metrics.c',
  '../../output/metrics/programs.c',
  '../../output/metrics/series.c',
  '../../output/pcm/figures.c',
  '../../output/pcm/formats.c',
  '../../output/pcm/history.c',
  'edition.c',
  'http.c',
  'listener.c',
  'routes.c',
  'serve.c',
  'visitors.c',
)
