sources += files('interfaces.c', 'listeners.c', 'rdma.c', 'rdma_port.c', 'sock_diag.c', 'socket_owners.c', 'tcp.c')
