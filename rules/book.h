// Many rules, and the best use of them on a window.
#pragma once

#include <map>

#include "rules/rule.h"

namespace optswarm::rules {

class Book {
 public:
  /// The rules that come with optswarm. They were mined from programs outside its benchmarks.
  static const Book& built_in(const InstructionSet& set);

  struct Use {
    const Rule* rule;
    Sequence code;
  };

  void add(Rule rule);
  /// Whether some rule's longer code begins with the forms of `code`.
  [[nodiscard]] bool may_begin(const Sequence& code) const;
  /// The shortest that a rule makes of the whole window, of what Z3 proves to do the same.
  [[nodiscard]] std::optional<Use> shorten(const Window& window) const;

 private:
  using Key = std::vector<const Form*>;
  static Key key_of(const Sequence& code);

  /// It also has each beginning of a key, perhaps with no rules.
  std::map<Key, std::vector<Rule>> rules_;
};

/// The lines of a file of rules, without blank ones and those that begin with '#'. Each is proved.
/// Throws Error that names the line at fault.
std::vector<std::string> proved_lines(std::string_view text, size_t most);

}  // namespace optswarm::rules
