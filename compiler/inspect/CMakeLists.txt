optswarm_library(inspect
  SOURCES aarch64.cc arm.cc code_file.cc debug_frame.cc disassembler.cc flow.cc instruction.cc
          locate.cc riscv.cc source_lines.cc stack.cc state.cc x86.cc
  USES optswarm::machine optswarm::proto)
optswarm_use_llvm(optswarm_inspect)
