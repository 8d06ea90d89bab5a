sources += files('interfaces.c', 'listeners.c', 'rdma.c', 'sock_diag.c', 'socket_owners.c', 'tcp.c')
