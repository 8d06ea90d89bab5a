sources += files(
  'containers.c',
  'docker_api.c',
  'metadata.c',
  'name_cache.c',
  'name_lookup.c',
  'runtimes.c',
)
