project(
  'hwtop',
  'c',
  version: '0.1.0',
  license: 'GPL-2.0-or-later',
  meson_version: '>= 0.53',
  default_options: ['c_std=c11', 'warning_level=2', 'buildtype=debugoptimized'],
)

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  '-DHWTOP_VERSION="@0@"'.format(meson.project_version()),
  cc.get_supported_arguments(
    '-Wconversion',
    '-Wshadow',
    '-Wstrict-prototypes',
    '-Wmissing-prototypes',
    '-Wformat-security',
    '-Wvla',
    '-fstack-protector-strong',
    # Callbacks ignore some arguments, and initialisers leave the rest of a structure zero.
    '-Wno-unused-parameter',
    '-Wno-missing-field-initializers',
  ),
  language: 'c',
)

portable = get_option('portable')
if portable
  # libpfm's tables hold 40,000 pointers. A position-independent program would relocate them at
  # each start, which costs 2 MB of memory even when no counter is named.
  add_project_arguments('-fno-pie', '-DHWTOP_PORTABLE', language: 'c')
  add_project_link_arguments('-no-pie', language: 'c')
  # The fts.h of glibc 2.17 refuses this macro, which changes nothing on a 64-bit machine.
  add_project_arguments('-U_FILE_OFFSET_BITS', language: 'c')
endif

includes = include_directories('.', 'src')
dl = cc.find_library('dl', required: false) # part of libc since glibc 2.34
libraries = [
  dependency('ncursesw', version: '>= 6.1', include_type: 'system'),
  dependency('libnl-3.0', version: '>= 3.2', include_type: 'system'),
  dependency('libnl-genl-3.0', version: '>= 3.2', include_type: 'system'),
  dependency('libzstd', version: '>= 1.3', include_type: 'system'),
  dependency('zlib', version: '>= 1.2.9', include_type: 'system'),
  dependency('inih', include_type: 'system'), # Debian 11's states no version
  dependency('json-c', version: '>= 0.13', include_type: 'system'),
  dependency('libpci', version: '>= 3.5', include_type: 'system'),
  dl,
  dependency('threads'),
  cc.find_library('m'),
]

# Each folder adds its own files, and the parts that a build can leave out.
sources = []
optional_parts = []
subdir('src')
subdir('backends')
subdir('ui')
subdir('themes')
subdir('packaging/parts')

program_sources = files('src/app/main.c')
program_link_args = []
linker_scripts = []
if portable
  subdir('packaging/portable')
endif

# Everything but main, so that the unit tests link what the program does.
internals = declare_dependency(
  link_with: static_library(
    'hwtop',
    sources + [built_in_themes],
    include_directories: includes,
    dependencies: libraries,
  ),
  include_directories: includes,
  dependencies: libraries,
)

executable(
  'hwtop',
  program_sources,
  link_args: program_link_args,
  link_depends: linker_scripts,
  dependencies: internals,
  install: true,
)

subdir('bench')
subdir('tests/unit')
subdir('tests/standins')
subdir('packaging')
install_man('man/hwtop.1', 'man/hwtop-log.5')
