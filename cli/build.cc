#include "cli/command_line.h"
#include "launcher/launch.h"
#include "launcher/wrapping.h"
#include "system/error.h"

namespace optswarm {
namespace {

using Words = std::vector<std::string>;

class BuildCommand final : public Subcommand {
 public:
  void add_flags(Flags& flags, const BackendInfo& /*backend*/) override {
    const auto handed_on = [&](const char* name, const char* shown_as, const char* help) {
      flags.value(name, shown_as, help, [this, name](const std::string& value) {
        for_search_.insert(for_search_.end(), {name, value});
      });
    };
    handed_on("--time", "TIME", "The search's budget (default 60s)");
    handed_on("--episodes", "N", "A budget in episodes, which gives the same result anywhere");
    handed_on("--workers", "N", "The cores that the search uses (default all)");
    handed_on("--check", "COMMAND", "Your own test of the linked file {}");
    handed_on("--budget", "SIZE", "The bytes that the file has to fit");
    flags.toggle("--any-level", "Search a GCC build's units at -O0, -Og, -O2 and -O3 too",
                 any_level_);
    flags.text("--out", "DIR", "Where links and results go (default optswarm-out)", out_);
    flags.text("--recipes", "DIR", "Build with these recipes, and do not search", recipes_);
    flags.toggle("--quick", "Give links that have no recipe the presets, and do not search",
                 quick_);
  }

  int run(const Invocation& invocation) override {
    const Words& command = invocation.rest;
    if (command.empty()) refuse("the usage is `optswarm build [FLAGS] -- make ARGS...`");
    if (quick_ || !recipes_.empty()) return build_without_search(command);
    const fs::path out = fs::absolute(out_);
    const int first = run_wrapped(command, {"--lto", "--record", out / "links"});
    const std::vector<RecordedLink> links = links_to_search(out / "links");
    // A file that overflows its memory fails the build, and is not written.
    if (first != 0 &&
        std::ranges::all_of(links, [](const auto& one) { return fs::exists(one.output); }))
      return first;
    if (links.empty())
      refuse("`{}` compiled and linked nothing; clean the build first", command[0]);

    Words search{fs::canonical("/proc/self/exe"), "search", "--out", out, "--link"};
    for (const RecordedLink& link : links) search.push_back(link.record);
    search.insert(search.end(), for_search_.begin(), for_search_.end());
    if (any_level_) search.emplace_back("--any-level");
    const int searched = run_plain(search);
    if (searched != 0 && searched != static_cast<int>(Exit::kPartial)) return searched;
    // So the build links them again, and takes its later steps again too.
    for (const RecordedLink& link : links) fs::remove(link.output);
    const int second = run_wrapped(command, {"--lto", "--record", out / "links", "--recipes", out});
    return second != 0 ? second : searched;
  }

 private:
  [[nodiscard]] int build_without_search(const Words& command) const {
    if (!for_search_.empty()) refuse("{} is for a search, and there is none", for_search_[0]);
    Words flags{"--lto"};
    if (quick_) flags.emplace_back("--quick");
    if (!recipes_.empty()) {
      if (!fs::is_directory(recipes_)) refuse("{}: there is no such folder of recipes", recipes_);
      flags.insert(flags.end(), {"--recipes", fs::absolute(recipes_)});
    }
    return run_wrapped(command, flags);
  }

  Words for_search_;
  std::string out_ = "optswarm-out";
  std::string recipes_;
  bool any_level_ = false;
  bool quick_ = false;
};

}  // namespace

SubcommandInfo build_command() {
  return {.name = "build",
          .summary = "Run a build, search its links, and build again with the gain",
          .examples =
              "  optswarm build --time 2m -- make -j8\n"
              "  optswarm build --quick -- cmake --build build\n"
              "  optswarm build --recipes recipes -- make -j8",
          .kind = SubcommandInfo::Kind::kLauncher,
          .make = make_subcommand<BuildCommand>};
}

}  // namespace optswarm
