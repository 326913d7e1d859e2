#include "cli/command_line.h"
#include "launcher/launch.h"
#include "system/error.h"

namespace optswarm {
namespace {

class CcCommand final : public Subcommand {
 public:
  void add_flags(Flags& flags, const BackendInfo& /*backend*/) override {
    flags.text("--recipes", "DIR", "A folder of results, or of recipes copied from one", recipes_);
    flags.text("--record", "DIR", "Note each link there, for `search --link DIR`", record_);
    flags.toggle("--lto",
                 "Keep bitcode for the link: clang gets -flto and lld, and GCC runs as it is",
                 call_.add_lto);
    flags.toggle("--quick", "Give a link that has no recipe the presets, with no search",
                 call_.quick);
    flags.toggle("--strict", "Fail where a recipe is missing or not applied", call_.strict);
  }

  int run(const Invocation& invocation) override {
    call_.words = invocation.rest;
    if (call_.words.empty() ||
        (recipes_.empty() && record_.empty() && !call_.add_lto && !call_.quick))
      refuse("the usage is `optswarm cc --recipes DIR COMPILER ARGS...`");
    std::error_code unused;
    if (!recipes_.empty() && !fs::is_directory(recipes_, unused))
      refuse("{}: there is no such folder of recipes; a build may need its full path", recipes_);
    if (call_.strict && recipes_.empty() && !call_.quick) refuse("--strict needs --recipes");
    call_.recipes = recipes_;
    call_.record = record_;
    return launch(call_);
  }

 private:
  std::string recipes_, record_;
  Launch call_;
};

}  // namespace

SubcommandInfo cc_command() {
  return {.name = "cc",
          .summary =
              "A compiler launcher that applies recipes; the compiler's command follows its flags",
          .examples =
              "  optswarm cc --quick clang-22 -Oz -flto -fuse-ld=lld *.o -o app\n"
              "  make CC=\"optswarm cc --recipes $PWD/recipes clang-22\"\n"
              "  make CC=\"optswarm cc --lto --record $PWD/links clang-22\"\n"
              "  make CC=\"optswarm cc --lto --record $PWD/links arm-none-eabi-gcc\"\n"
              "  optswarm cc --recipes recipes cargo build --release\n"
              "  cmake -B build -DCMAKE_C_COMPILER=clang-22 "
              "\"-DCMAKE_C_COMPILER_LAUNCHER=optswarm;cc;--recipes;$PWD/recipes\"",
          .kind = SubcommandInfo::Kind::kLauncher,
          .make = make_subcommand<CcCommand>};
}

}  // namespace optswarm
