sources += files(
  'command.c',
  'connection.c',
  'failure.c',
  'ssh_hosts.c',
)
