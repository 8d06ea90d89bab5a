# Each has the name of the vendor's library. With "old-" before that, it lacks the newer calls.
standins = {
  'metax': ['libmxsml', 'so'],
  'nvidia': ['libnvidia-ml.so', '1'],
  'ascend': ['libdcmi', 'so'],
}
if not cmocka.found()
  subdir_done()
endif

foreach vendor, file : standins
  foreach age, arguments : {'': [], 'old-': ['-DOLD_LIBRARY']}
    shared_module(
      age + file[0],
      [vendor + '.c', 'script.c'],
      name_prefix: '',
      name_suffix: file[1],
      c_args: ['-Wno-missing-prototypes', arguments],
    )
  endforeach
endforeach
