# Two libraries for the user's linker, and the code that runs a linker with them.
optswarm_preload(files)
optswarm_preload(lto)
optswarm_use_llvm(preload_lto)

optswarm_library(preload SOURCES embedded.cc link_folder.cc USES optswarm::system)
optswarm_embed_preloads(optswarm_preload link_folder.cc files lto)
