bpf_objects = []
foreach name : ['calls', 'disk', 'files', 'functions', 'offcpu', 'profile']
  bpf_objects += custom_target(
    name + '.bpf.o',
    input: name + '.bpf.c',
    output: name + '.bpf.o',
    depfile: name + '.bpf.d',
    command: [clang, bpf_flags, '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@'],
  )
endforeach
