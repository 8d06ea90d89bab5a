# What only the portable build has. scripts/dist sets it up, with a sysroot of static libraries.
sysroot = meson.get_external_property('sys_root')

# The libraries that other builds load at run time. libsupc++ has the C++ demangler.
foreach name : ['pfm', 'microhttpd', 'archive', 'bpf', 'dw', 'elf', 'z', 'supc++']
  libraries += cc.find_library(name, dirs: sysroot / 'usr/lib64', static: true)
endforeach

# A terminal that is not among these is drawn on as xterm-256color.
terminals = ['dumb', 'linux', 'vt100', 'vt102', 'vt220', 'xterm', 'xterm-256color']
terminals += ['screen', 'screen-256color', 'screen.xterm-256color', 'tmux', 'tmux-256color']
terminals += ['rxvt', 'rxvt-unicode', 'rxvt-unicode-256color']

# These go into the program itself, so that the linker has them before it searches any library.
program_sources += [
  files('glibc_shims.c'),
  custom_target(
    'built_in_terminfo',
    output: 'built_in_terminfo.c',
    command: [
      find_program('../../scripts/embed_terminfo.py'),
      '@OUTPUT@',
      sysroot / 'usr/share/terminfo',
      terminals,
    ],
  ),
  custom_target(
    'built_in_pci_names',
    input: ['accelerators.ids', sysroot / 'usr/share/pci.ids'],
    output: 'built_in_pci_names.c',
    command: [find_program('../../scripts/embed_pci_ids.py'), '@OUTPUT@', '@INPUT@'],
  ),
]

program_link_args += ['-Wl,--gc-sections', '-Wl,-z,relro,-z,now,-z,noexecstack']
linker_scripts += files('layout.ld')
program_link_args += '-Wl,-T,' + meson.current_source_dir() / 'layout.ld'
if host_machine.cpu_family() == 'aarch64'
  # Kylin and RHEL 8 have pages of 64 KiB.
  program_link_args += '-Wl,-z,max-page-size=65536,-z,common-page-size=65536'
endif
