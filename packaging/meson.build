install_data(
  configure_file(
    input: 'hwtop-record.service.in',
    output: 'hwtop-record.service',
    configuration: {'bindir': get_option('prefix') / get_option('bindir')},
  ),
  install_dir: get_option('prefix') / 'lib/systemd/system',
)
