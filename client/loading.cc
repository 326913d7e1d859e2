// Has sandboxes read the inputs.

#include <fmt/format.h>

#include <algorithm>
#include <future>

#include "client/inputs.h"
#include "client/load_cache.h"
#include "project/compilers.h"
#include "project/link_source.h"
#include "project/linker_call.h"
#include "system/signals.h"
#include "system/text.h"

namespace optswarm {
namespace {

/// Takes out the flags that clang names in `error` as unknown to it.
std::vector<std::string> drop_unknown_flags(pb::Source& source, const std::string& error) {
  std::vector<std::string> dropped;
  auto& flags = *source.mutable_flags();
  for (const std::string& line : split(error, '\n')) {
    if (line.find("unknown argument") == std::string::npos &&
        line.find("unsupported option") == std::string::npos &&
        line.find("unsupported argument") == std::string::npos) {
      continue;
    }
    const auto named = std::ranges::find_if(flags, [&](const std::string& flag) {
      return line.find("'" + flag + "'") != std::string::npos ||
             line.find("'" + flag.substr(0, flag.find('=')) + "='") != std::string::npos;
    });
    if (named == flags.end()) continue;
    dropped.push_back(*named);
    flags.erase(named);
  }
  return dropped;
}

void ask_compiler(Input& input) {
  pb::Source& source = input.source;
  try {
    const std::vector<std::string> flags =
        flags_as_compiler(input.compiler, input.compiler_flags, source.path(), source.directory());
    source.mutable_flags()->Assign(flags.begin(), flags.end());
  } catch (const Error& error) {
    input.error = valid_utf8(fmt::format("{}: {}", source.path(), error.what()));
  }
}

/// What a link makes also depends on its response files, and on what its compiler finds installed.
void spell_out_link(pb::Source& source) {
  if (source.by_rustc()) return;
  try {
    const fs::path directory = link_directory_of(source);
    set_link(spelled_out(link_command_of(source), directory), directory, source);
  } catch (const Error&) {
    return;  // Loading will say what is wrong.
  }
}

void load(Input& input, Slot& slot, const LoadCache* cache) {
  if (!input.compiler.empty() && input.error.empty()) ask_compiler(input);
  input.asked = input.source;
  if (cache != nullptr && !input.source.link_command().empty()) spell_out_link(input.asked);
  if (cache != nullptr && input.error.empty() && cache->recall(input)) return;
  std::vector<std::string> dropped;
  while (input.error.empty() && !input.loaded.has_program()) {
    pb::Task task;
    *task.mutable_load() = input.source;
    try {
      input.loaded = slot.call(task).loaded();
    } catch (const Error& error) {
      const auto more = input.foreign_flags ? drop_unknown_flags(input.source, error.what())
                                            : std::vector<std::string>();
      dropped.insert(dropped.end(), more.begin(), more.end());
      if (more.empty()) input.error = error.what();
    }
  }
  if (!dropped.empty())
    input.loaded.add_notes(
        fmt::format("clang does not take {}, so it was searched without", fmt::join(dropped, " ")));
}

}  // namespace

void load_inputs(std::vector<Input>& inputs, unsigned parallel, const SlotOptions& options,
                 const std::function<void(size_t)>& progress, const LoadCache* cache) {
  std::atomic<size_t> next = 0;
  std::atomic<size_t> loaded = 0;
  std::vector<std::future<void>> threads;
  while (threads.size() < std::min<size_t>(parallel, inputs.size())) {
    threads.push_back(std::async(std::launch::async, [&] {
      Slot slot(options);
      for (size_t i = next++; i < inputs.size() && stop_signal() == 0; i = next++) {
        load(inputs[i], slot, cache);
        ++loaded;
      }
    }));
  }

  for (std::future<void>& thread : threads) {
    while (thread.wait_for(2ms) != std::future_status::ready) {
      if (progress) progress(loaded);
    }
    thread.get();  // Trouble is no input's fault, and ends the command.
  }
}

}  // namespace optswarm
