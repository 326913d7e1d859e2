optswarm_library(architectures LLVM machine
  SOURCES aarch64.cc architecture.cc attributes.cc encoder.cc instructions.cc liveness.cc riscv.cc
          short_forms.cc sizes.cc thumb.cc x86.cc x86_frames.cc
  USES optswarm::system)
