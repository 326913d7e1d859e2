// Holds a program's links to its stock link, and works out what to fence where one differs.
#pragma once

#include "check/audit/audit.h"
#include "compiler/link/linker.h"

namespace optswarm {

/// Of a program that has a stock link, and must outlive it.
audit::Layout stock_layout(const pb::Program& program);

class LinkAudit {
 public:
  /// `program` has a stock link, and must outlive it.
  explicit LinkAudit(const pb::Program& program);

  /// Of a file that `linker` has made with `object`. Takes its map, and marks it if it passes.
  [[nodiscard]] std::vector<audit::Difference> differences(pb::LinkedFile& file,
                                                           const Linker& linker,
                                                           const std::string& object) const;

  /// Adds to Recipe.placed what may mend the differences. Returns false if nothing is left to add.
  bool fence(const std::vector<audit::Difference>& differences, pb::Recipe& recipe) const;

 private:
  audit::Layout stock_;
  std::set<std::string> must_stay_;
};

}  // namespace optswarm
