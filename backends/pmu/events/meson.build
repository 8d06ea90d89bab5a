# Only its headers are needed to build: the library is loaded when a name needs it.
cc.has_header('perfmon/pfmlib_perf_event.h', required: true)

sources += files('devices.c', 'generic.c', 'libpfm.c', 'names.c', 'presets.c')
