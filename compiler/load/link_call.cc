#include "compiler/load/link_call.h"

#include "compiler/link/shipping.h"
#include "system/any_bytes.h"
#include "system/error.h"
#include "system/text.h"

namespace optswarm {
namespace {

constexpr const char* kCompiled = "/optswarm-compiled";

}  // namespace

LinkerCall final_link(const std::vector<std::string>& command, const fs::path& directory,
                      const fs::path& compiled) {
  make_folder(compiled);
  LinkerCall call = LinkerCall::of(command, directory, compiled);
  if (llvm::is_contained(call.arguments, "-r") ||
      llvm::is_contained(call.arguments, "--relocatable"))
    refuse("a partial link (-r) is not what ships; search the final link");
  return call;
}

pb::Link describe_link(const LinkerCall& call, const fs::path& directory, const fs::path& compiled,
                       std::initializer_list<const LinkFolder*> folders) {
  pb::Link link;
  const fs::path gnu = call.program.find('/') != std::string::npos ? directory / call.program
                                                                   : fs::path(call.program);
  link.set_linker(call.is_wasm() ? "wasm-ld"
                                 : (call.is_lld() ? "ld.lld" : valid_utf8(gnu.string())));
  link.set_output(valid_utf8(fs::path(call.output).filename().native()));
  link.set_output_path(call.output == "/dev/null" ? "a.out" : call.output);
  link.set_wasm_opt(call.wasm_opt);
  for (const std::string& word : call.reports) link.add_reports(to_utf8(word));
  LinkerCall stable = call;
  stable.map_paths([&](const std::string& path) {
    if (!path.starts_with(compiled.native())) return path;
    const std::string name = fs::path(kCompiled) / fs::path(path).filename();
    for (const LinkFolder* folder : folders)
      write_scratch(folder->stand_in(name), read_file(path, SIZE_MAX));
    return name;
  });
  for (const std::string& word : stable.arguments) link.add_arguments(to_utf8(word));
  return link;
}

void fail_by_itself(const Completed& done, std::string_view program) {
  try {
    require_success(done, program);
  } catch (const Error& error) {
    refuse("the link command fails by itself: {}", error.what());
  }
  refuse("{} wrote no output", program);
}

}  // namespace optswarm
