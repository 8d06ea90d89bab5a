units = ['hwtop-record.service']
if has_exporter
  units += 'hwtop-exporter.service'
  install_data(
    'hwtop.sysusers',
    rename: 'hwtop.conf',
    install_dir: get_option('prefix') / 'lib/sysusers.d',
  )
  install_data(
    'grafana/hwtop.json',
    'prometheus/hwtop.rules.yml',
    install_dir: get_option('datadir') / 'hwtop',
  )
endif

foreach unit : units
  configure_file(
    input: unit + '.in',
    output: unit,
    configuration: {'bindir': get_option('prefix') / get_option('bindir')},
    install_dir: get_option('prefix') / 'lib/systemd/system',
  )
endforeach

custom_target(
  'completions',
  input: '../src/app/options.c',
  output: ['hwtop', '_hwtop', 'hwtop.fish'],
  command: [find_program('../scripts/completions.py'), '@INPUT@', '@OUTPUT@'],
  install: true,
  install_dir: [
    get_option('datadir') / 'bash-completion/completions',
    get_option('datadir') / 'zsh/site-functions',
    get_option('datadir') / 'fish/vendor_completions.d',
  ],
)
