#pragma once

#include <string>
#include <vector>

#include "compiler/load/clang_library.h"
#include "project/compilers.h"
#include "project/options.h"
#include "proto/program.pb.h"
#include "proto/versions.h"
#include "system/files.h"
#include "system/process.h"

namespace optswarm {

/// Compiles one source file with the matching clang and the user's flags. Failures are usage Errors
/// with clang's words.
class Clang {
 public:
  /// `language` is for clang's -x; empty if the flags name it.
  Clang(const pb::Source& source, std::string language);

  /// Bitcode that no pass has seen.
  [[nodiscard]] std::string front_end() const;
  /// What clang itself makes of the file: bitcode, or an object or PTX.
  [[nodiscard]] std::string optimised_bitcode() const;
  [[nodiscard]] std::string object(bool as_text) const;
  /// The passes that clang runs.
  [[nodiscard]] std::string pipeline() const;
  /// The object that its code generator makes of optimised bitcode.
  [[nodiscard]] std::string object_of(const std::string& bitcode) const;
  /// What the driver makes of the flags, for `clang -cc1`.
  [[nodiscard]] std::vector<ClangOption> options() const;

  /// Of the files that it has read; none if it cannot tell them all.
  [[nodiscard]] Stamps stamps() const { return knows_files_ ? stamps_ : Stamps(); }

 private:
  [[nodiscard]] std::vector<std::string> command(const std::vector<std::string>& extra,
                                                 const std::string& file) const;
  /// For a question that only the flags decide. A sandbox asks it once for many files.
  [[nodiscard]] Completed ask(const std::vector<std::string>& extra) const;
  [[nodiscard]] std::string compile(const std::vector<std::string>& extra,
                                    const std::string& file) const;

  [[nodiscard]] Completed call(const std::vector<std::string>& extra,
                               const std::string& file) const;

  const pb::Source& source_;
  std::string language_;
  std::vector<std::string> flags_;
  mutable Stamps stamps_;
  mutable bool knows_files_ = true;
};

/// Links with the matching clang. Throws Error with the linker's words.
void link_program(const fs::path& object, const std::vector<std::string>& flags,
                  const fs::path& executable, const fs::path& directory);

}  // namespace optswarm
