sources += files(
  'deaths.c',
  'incidents.c',
  'last_stacks.c',
  'memory_growth.c',
  'sentence.c',
  'symptoms.c',
  'table.c',
  'topics.c',
)
