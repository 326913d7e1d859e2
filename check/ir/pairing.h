// Which function of the second version stands for which of the first, and how it gets its
// arguments.
#pragma once

#include <llvm/ADT/DenseSet.h>

#include <unordered_map>

#include "check/ir/code.h"

namespace optswarm::check {

/// Where a parameter of the second version comes from: an argument of the first, or what that
/// argument points at.
struct Source {
  unsigned argument;
  std::optional<int64_t> offset{};
};
/// One source for each parameter.
using Signature = std::vector<Source>;

struct Counterpart {
  /// What the second version may do with an argument of the first, whichever signature is right.
  struct Use {
    bool reads = true;
    bool writes = true;
    bool returned = false;
    /// The bytes behind it that the callee is sure to write, and those that its caller loads.
    uint64_t filled = 0;
    uint64_t loaded = 0;
  };

  const llvm::Function* first;
  const llvm::Function* second;
  /// The ways in which passes may have dropped or promoted arguments, the likeliest first. The IR
  /// does not say which one they took; calls that both versions make narrow them down.
  std::vector<Signature> signatures{};
  std::vector<Use> uses{};
  /// Whether one of the signatures is known to fit.
  bool confirmed = false;
  /// Whether passes leave a call of it where it is, unless they inline it.
  bool can_cut = false;
  bool never_returns = false;
  bool returns_nothing_useful = false;
  /// Whether passes may have looked at all calls of it.
  bool knows_callers = false;
  /// The arguments of one call that the program makes. Passes may have built into the second
  /// version what all callers pass, so an argument that it ignores gets this value.
  std::optional<std::vector<Cell>> passed{};

  /// Under the likeliest signature: whether the first version looks at the argument, and the second
  /// does not though it knows all its callers.
  [[nodiscard]] bool ignores(unsigned argument) const;
  [[nodiscard]] bool can_start() const;
  /// Whether another call could tell anything new.
  [[nodiscard]] bool is_unsettled() const {
    return !confirmed || signatures.size() > 1 || !can_start();
  }
  /// Keeps the signatures whose bits are set.
  void narrow(uint32_t fitting);
};

class Pairing {
 public:
  /// Pairs the functions that both modules define under one name.
  explicit Pairing(Code& shared);
  /// Pairs only these two, which have one type.
  Pairing(Code& shared, const llvm::Function& first, const llvm::Function& second);

  /// For a function of either version; null if it has no counterpart.
  Counterpart* of(const llvm::Function* function) const { return by_function_.lookup(function); }
  /// The defined functions that `function` calls by name, once for each call.
  const std::vector<const llvm::Function*>& callees_of(const llvm::Function& function);
  /// Whether a function of the second version, or one that it calls by name, loads from a variable.
  bool reads(const llvm::Function& function, const Global& variable);

  Code& code;

 private:
  void add(const llvm::Function& first, const llvm::Function& second);

  std::deque<Counterpart> counterparts_;
  llvm::DenseMap<const llvm::Function*, Counterpart*> by_function_;
  std::unordered_map<const llvm::Function*, std::vector<const llvm::Function*>> callees_;
  std::unordered_map<const Global*, llvm::DenseSet<const llvm::Function*>> readers_;
};

/// The callees that the runs of one function do not enter. A call of one is an event, as that of
/// code outside is: both versions have to make it alike, and get one generated answer. The callee
/// is compared by runs of its own.
class Cuts {
 public:
  /// Cuts nothing, and never will.
  Cuts() : is_open_(true) {}
  /// Cuts what the second version of `root` still calls.
  Cuts(Pairing& pairing, const Counterpart& root);

  /// Whether a call of the first version is cut, after so many events.
  [[nodiscard]] bool has(const llvm::Function* callee, size_t events) const {
    return events < until_.lookup(callee);
  }
  /// Whether the second version calls it too, so that its blocks are not this function's.
  [[nodiscard]] bool is_called(const llvm::Function* callee) const {
    return until_.contains(callee);
  }
  [[nodiscard]] bool is_empty() const;
  [[nodiscard]] bool may_cut() const { return !is_open_; }

  /// Runs enter it from now on, or only once they have had so many events.
  void open(const llvm::Function* callee);
  void open_after(const llvm::Function* callee, size_t events);
  void open_all();
  /// Cuts what this function of the second version calls, too.
  void add_callees(Pairing& pairing, const llvm::Function& second);
  /// Whether both versions of `root` have as many calls of it, so that none seems to be inlined.
  bool has_all_calls(Pairing& pairing, const Counterpart& root, const Counterpart& callee) const;

 private:
  llvm::DenseMap<const llvm::Function*, size_t> until_;
  llvm::DenseSet<const llvm::Function*> opened_;
  llvm::DenseSet<const llvm::Function*> added_;
  bool is_open_ = false;
};

}  // namespace optswarm::check
