# Says what the build leaves out, and why: in the summary, and in left_out.h. hwtop gives a sentence
# of that header to a user who asks for the part, and scripts/run prints them all once.
#
# An entry of optional_parts is: the part's option, its description, whether the user insists on
# it, and a list of what it needs but this build lacks.
left_out = configuration_data()
foreach option : ['bpf', 'exporter', 'tracing']
  left_out.set_quoted('WITHOUT_' + option.to_upper(), '')
endforeach

foreach part : optional_parts
  option = part[0]
  needs = ' and '.join(part[3])
  if needs != '' and part[2]
    error('@0@ is enabled, but it needs @1@'.format(option, needs))
  elif needs != ''
    left_out.set_quoted(
      'WITHOUT_' + option.to_upper(),
      'this hwtop was built without @0@; build it again with @1@, or use the portable build'.format(
        part[1],
        needs,
      ),
    )
  endif
  summary(option, needs == '' ? 'yes' : 'left out: it needs ' + needs, section: 'Optional parts')
endforeach

configure_file(output: 'left_out.h', configuration: left_out)
