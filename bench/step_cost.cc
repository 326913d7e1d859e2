// What the Python client's work costs in C++, with no service between.
//
//   step_cost INPUT.bc EPISODES ACTION...      prints seconds for a step, and for a module's clone

#include <llvm/Transforms/Utils/Cloning.h>

#include <iostream>

#include "compiler/ir/modules.h"
#include "compiler/llvm_backend.h"
#include "worker/session/runtime.h"

int main(int argc, char** argv) try {
  using namespace optswarm;
  const std::vector<std::string> words(argv, argv + argc);
  const auto backend = llvm_backend().make();
  pb::Source source;
  source.set_path(words.at(1));
  Subject subject{.program = backend->load(source).program(), .catalog = {}, .options = {}};
  subject.catalog = backend->catalog(subject.program, subject.options);
  Monitor monitor;
  SessionRuntime runtime(monitor);
  const std::shared_ptr environment = backend->open(subject, monitor);
  Context context;
  const auto module = parse_bitcode(subject.program.content(), context);

  // The fastest of the episodes, which are all alike.
  Clock::duration stepping = 1h;
  Clock::duration cloning = 1h;
  for (int episode = 0; episode < std::stoi(words.at(2)); ++episode) {
    Session session = runtime.start(environment);
    TimePoint begin = Clock::now();
    for (size_t i = 3; i < words.size(); ++i) {
      session.apply(std::stoul(words[i]));
      session.observe("autophase");
      session.observe("instructions");
    }
    stepping = std::min(stepping, Clock::now() - begin);
    begin = Clock::now();
    const auto copy = llvm::CloneModule(*module);
    cloning = std::min(cloning, Clock::now() - begin);
  }
  std::cout << to_seconds(stepping) / static_cast<double>(words.size() - 3) << ' '
            << to_seconds(cloning) << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
