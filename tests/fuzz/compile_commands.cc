#include <fstream>

#include "client/inputs.h"
#include "system/files.h"
#include "system/text.h"
#include "tests/fuzz/fuzz.h"

void optswarm::fuzz(std::string_view input) {
  // The input is also the response file "flags".
  static const TempFolder folder;
  std::ofstream(folder.path() / "flags") << input;
  const auto inputs = unless_refused(
      [&] { return read_compile_commands(input, folder.path() / "compile_commands.json", {}); });
  if (!inputs) return;
  for (const Input& entry : *inputs) {
    expect(entry.error == valid_utf8(entry.error), "an error can go into JSON");
    expect(!entry.error.empty() || pb::Source().ParseFromString(entry.source.SerializeAsString()),
           "a source can be sent to a sandbox");
  }
}
