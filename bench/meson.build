crowd = executable(
  'crowd',
  'crowd.c',
  dependencies: dependency('threads'),
  override_options: ['b_sanitize=none'],
  build_by_default: get_option('tests').enabled(),
)
executable('lengthen', 'lengthen.c', dependencies: internals, build_by_default: false)
executable('pingpong', 'pingpong.c', build_by_default: false)

# With and without frame pointers. Each function keeps its own name, and its caller's frame.
foreach name, flag : {'traced': '-fomit-frame-pointer', 'traced-framed': '-fno-omit-frame-pointer'}
  executable(
    name,
    'traced.c',
    c_args: [flag, '-fno-optimize-sibling-calls'],
    dependencies: dependency('threads'),
    override_options: ['b_sanitize=none', 'b_lto=false', 'optimization=1'],
    build_by_default: get_option('tests').enabled(),
  )
endforeach
