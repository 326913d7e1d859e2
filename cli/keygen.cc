#include <iostream>

#include "actors/keys.h"
#include "cli/command_line.h"

namespace optswarm {
namespace {

class KeygenCommand final : public Subcommand {
 public:
  void add_flags(Flags& flags, const BackendInfo& /*backend*/) override {
    flags.argument("DIR", "Where to write them", folder_);
  }

  int run(const Invocation& /*invocation*/) override {
    Keys(folder_).generate();
    std::cout
        << "Wrote keys to " << folder_ << ". Each side needs only its own:\n"
        << "  coordinator  ca.pem coordinator.pem coordinator.key server.secret clients.allow\n"
        << "  worker       ca.pem worker.pem worker.key\n"
        << "  client       server.public client.secret\n";
    return 0;
  }

 private:
  std::string folder_;
};

}  // namespace

SubcommandInfo keygen_command() {
  return {.name = "keygen",
          .summary = "Make the keys for a cluster",
          .examples = "  optswarm keygen keys",
          .kind = SubcommandInfo::Kind::kBrief,
          .make = make_subcommand<KeygenCommand>};
}

}  // namespace optswarm
