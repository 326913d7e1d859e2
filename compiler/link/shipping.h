// From the linker's output to the file that ships, and its score.
#pragma once

#include <string>
#include <vector>

#include "proto/program.pb.h"
#include "proto/versions.h"
#include "system/process.h"

namespace optswarm {

/// Throws Error with the words of the tool `what`, or Trouble, if it has failed.
void require_success(const Completed& done, std::string_view what);

/// The module that wasm-opt makes of `content` with these flags. It validates both.
std::string run_wasm_opt(const std::string& content, const std::vector<std::string>& flags);

/// `level` is Link.wasm_opt.
std::string after_wasm_opt(const std::string& content, const std::string& level);

/// Makes `file` what ships, notes its sections, and returns its score. The command runs in
/// `directory`.
int64_t ship(pb::LinkedFile& file, const pb::Shipping& shipping, const std::string& directory);

}  // namespace optswarm
