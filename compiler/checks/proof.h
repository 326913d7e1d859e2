// The proof of one run of the code generator: each step of ours against its own input, and the
// linked file against the last machine code. check/proof and check/bytes have the arguments.
#pragma once

#include <map>
#include <memory>
#include <set>

#include "check/proof/conventions.h"
#include "check/proof/literals.h"
#include "check/proof/throwing.h"
#include "compiler/checks/byte_proof.h"
#include "machine/observer.h"
#include "proto/program.pb.h"
#include "proto/versions.h"
#include "system/units.h"

namespace optswarm {

class Proof final : public machine::Observer {
 public:
  /// Null for a target that none of our passes works on.
  static std::unique_ptr<Proof> for_target(const llvm::Triple& triple);

  void before(const machine::Scene& scene) override;
  void after(const machine::Scene& scene) override;
  llvm::Pass* pass_before(llvm::Pass& printer) override { return bytes_.pass_before(printer); }
  llvm::raw_pwrite_stream& watch(llvm::raw_pwrite_stream& object) override {
    return bytes_.watch(object);
  }

  struct Outcome {
    /// Of functions that our passes may have made wrong, one each.
    std::vector<proof::Doubt> rejected;
    /// Its bytes, and the other functions that are not proved.
    pb::Proof proof;
  };
  /// Of `file`, which has its map, and was linked from the `object` that this saw being made. If
  /// the file is empty, it is only of the steps.
  [[nodiscard]] Outcome conclude(const pb::LinkedFile& file, std::string_view object) const;

  /// What the steps have taken it.
  [[nodiscard]] Clock::duration time() const { return time_; }

  /// What it would reject if the step that is under way ended now. Conventions are matched with
  /// those that `earlier` saw in the same module. It is for trying faults out.
  std::vector<proof::Doubt> try_out(const machine::Scene& scene, const Proof& earlier);

 private:
  /// What the steps have shown.
  struct Findings {
    std::vector<proof::Doubt> doubts;
    std::vector<proof::Passing> passings;
    /// The functions that a step has changed.
    std::set<std::string> rewritten;
    /// By the name of a function that has stubs, those that use them.
    std::map<std::string, std::set<std::string>> users;
    proof::Throwing throwing;
  };

  void check(const machine::Scene& scene, Findings& findings);
  void check_function(const machine::Scene& scene, const proof::Code& before,
                      const proof::Code& after, Findings& findings);
  void check_sharing(machine::Step step, const std::vector<proof::Code>& after, Findings& findings);
  void check_rewriting(const machine::Scene& scene, const std::vector<proof::Code>& after,
                       Findings& findings);
  void check_packing(const machine::Scene& scene, const std::vector<proof::Code>& after,
                     Findings& findings) const;
  void check_literals(const machine::Scene& scene, const std::vector<proof::Code>& after,
                      Findings& findings) const;
  const proof::Units& reserved_by_user(const proof::Code& any);

  proof::CodeReader reader_;
  std::vector<proof::Code> before_;
  proof::Literals literals_before_;
  std::optional<proof::Units> reserved_;
  Findings findings_;
  ByteProof bytes_;
  Clock::duration time_{};
};

}  // namespace optswarm
