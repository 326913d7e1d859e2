#pragma once

#include "compiler/llvm_backend.h"
#include "tests/errors.h"
#include "worker/session/runtime.h"

namespace optswarm {

/// A program open in the LLVM backend, in this process.
struct Opened {
  explicit Opened(const pb::Source& source, const pb::SearchOptions& options = objective("size")) {
    Subject subject{.program = backend->load(source).program(), .catalog = {}, .options = options};
    subject.catalog = backend->catalog(subject.program, options);
    environment = backend->open(subject, monitor);
  }

  static pb::SearchOptions objective(const std::string& name) {
    pb::SearchOptions options;
    options.set_objective(name);
    return options;
  }

  static pb::Source ir(const std::string& text) {
    pb::Source source;
    source.set_path("test.ll");
    source.set_content(text);
    return source;
  }

  static pb::Source sample() {
    pb::Source source;
    source.set_path(OPTSWARM_SOURCE_DIR "/examples/lzpack.c");
    return source;
  }

  std::unique_ptr<Backend> backend = llvm_backend().make();
  Monitor monitor;
  SessionRuntime runtime{monitor};
  std::shared_ptr<Environment> environment;
};

}  // namespace optswarm
