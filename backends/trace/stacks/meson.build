sources += files(
  'address_space.c',
  'drain_thread.c',
  'elf_file.c',
  'elf_module.c',
  'frame_pointer.c',
  'python_symbols.c',
  'sampling.c',
  'stack_text.c',
  'symbols.c',
  'unwind.c',
  'x86_instruction.c',
)
