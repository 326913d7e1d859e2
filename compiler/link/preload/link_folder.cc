#include "compiler/link/preload/link_folder.h"

#include "compiler/link/preload/embedded.h"
#include "system/error.h"
#include "system/text.h"
#include "system/trouble.h"

OPTSWARM_EMBED(files)
OPTSWARM_EMBED(lto)

namespace optswarm {
namespace {

using preload::Event;

constexpr Millis kPatience = 30min;

void read_log(const std::string& log, LinkerRun& run) {
  LinkerRun::Task* task = nullptr;
  for (const std::string& entry : split(log, '\0')) {
    const std::string text = entry.substr(1);
    switch (static_cast<Event>(entry[0])) {
      case Event::kProcess:
        run.processes.push_back({.argv = {}, .directory = text});
        break;
      case Event::kArgument:
        if (Command& process = run.processes.back(); process.program.empty()) {
          process.program = text;
        } else {
          process.argv.push_back(text);
        }
        break;
      case Event::kRead:
        run.read.insert(text);
        break;
      case Event::kFound:
        run.found.insert(text);
        break;
      case Event::kWritten:
        run.written.insert(text);
        if (task != nullptr) std::exchange(task, nullptr)->file = text;
        break;
      case Event::kTask:
        task = &(run.tasks[std::stoul(text)] = {.module = text.substr(text.find(' ') + 1)});
    }
  }
  std::erase_if(run.read, [&](const std::string& path) { return run.written.contains(path); });
  std::erase_if(run.found, [&](const std::string& path) {
    return run.written.contains(path) || run.read.contains(path);
  });
}

}  // namespace

fs::path LinkFolder::stand_in(const std::string& path) const {
  return folder_ / "files" / preload::name_for(path.c_str()).data();
}

LinkerRun LinkFolder::run(Command command, preload::Files files,
                          std::optional<preload::Lto> lto) const {
  static const EmbeddedLibrary for_files(optswarm_files_begin, optswarm_files_end);
  static const EmbeddedLibrary for_lto(optswarm_lto_begin, optswarm_lto_end);
  make_folder(folder_ / "files");
  write_scratch(folder_ / "log", "");
  const auto set = [&](const char* name, const auto& value) {
    command.environment.push_back(fmt::format("{}={}", name, value));
  };
  set("LD_PRELOAD", for_files.path() + (lto ? ":" + for_lto.path() : ""));
  set(preload::kFolder, (folder_ / "").string());
  set(preload::kFiles, static_cast<char>(files));
  if (lto) set(preload::kLto, static_cast<char>(*lto));
  // A linker's own scratch files get stand-ins too, so they need no folder that exists.
  if (files != preload::Files::kWatch) set("TMPDIR", "/optswarm-scratch");
  LinkerRun result{.done = optswarm::run(command, kPatience)};
  if (result.done.status != 0) suspect_disk(result.done.err);
  read_log(read_file(folder_ / "log", SIZE_MAX), result);
  if (result.processes.empty()) {
    fail("cannot follow {}, which {}; it has to be a dynamically linked program\n{}",
         command.argv[0], result.done.ending(), trim(result.done.err));
  }
  return result;
}

}  // namespace optswarm
