crowd = executable(
  'crowd',
  'crowd.c',
  dependencies: dependency('threads'),
  override_options: ['b_sanitize=none'],
  build_by_default: get_option('tests').enabled(),
)
executable('lengthen', 'lengthen.c', dependencies: internals, build_by_default: false)
executable('pingpong', 'pingpong.c', build_by_default: false)
