#include "rules/book.h"

#include <sstream>

#include "check/equivalence/solver.h"
#include "system/error.h"
#include "system/text.h"

namespace optswarm {

/// The text of built_in.txt.
extern const std::string_view kBuiltInRules;

namespace rules {

const Book& Book::built_in(const InstructionSet& set) {
  static thread_local std::map<const InstructionSet*, Book> books;
  const auto [entry, fresh] = books.try_emplace(&set);
  if (!fresh) return entry->second;
  for (const std::string& line : split(kBuiltInRules, '\n')) {
    if (line.starts_with(set.name)) entry->second.add(Rule::parse(line));
  }
  return entry->second;
}

Book::Key Book::key_of(const Sequence& code) {
  Key key;
  for (const Instance& one : code) key.push_back(one.form);
  return key;
}

void Book::add(Rule rule) {
  Key key = key_of(rule.example().code);
  rules_[key].push_back(std::move(rule));
  for (; !key.empty(); key.pop_back()) rules_.try_emplace(key);
}

bool Book::may_begin(const Sequence& code) const { return rules_.contains(key_of(code)); }

std::optional<Book::Use> Book::shorten(const Window& window) const {
  const auto found = rules_.find(key_of(window.code));
  if (found == rules_.end()) return std::nullopt;
  std::optional<Use> best;
  std::vector<equivalence::Input> inputs;
  for (const Rule& rule : found->second) {
    std::optional<Sequence> made = rule.applied_to(window);
    if (!made || bytes_of(*made) >= bytes_of(best ? best->code : window.code)) continue;
    const auto claim = window.claim_for(*made);
    // Most guesses fail on the inputs that need no making.
    static thread_local const auto kUsual = equivalence::test_inputs(emulator::Isa::kThumb, {});
    if (!claim || !equivalence::passes(*claim, kUsual)) continue;
    if (inputs.empty()) inputs = equivalence::test_inputs(window.set->isa, window.numbers());
    if (equivalence::passes(*claim, inputs) && equivalence::holds(*claim))
      best = {&rule, std::move(*made)};
  }
  return best;
}

std::vector<std::string> proved_lines(std::string_view text, size_t most) {
  std::vector<std::string> lines;
  int number = 0;
  std::istringstream stream{std::string(text)};
  for (std::string raw; std::getline(stream, raw);) {
    ++number;
    const std::string line(trim(raw));
    if (line.empty() || line.starts_with('#')) continue;
    if (lines.size() == most) refuse("it has more than {} rules", most);
    with_context(fmt::format("line {}", number), [&] {
      const Rule rule = Rule::parse(line);
      if (!rule.is_proved())
        refuse("the rule does not give shorter code that does the same as its example");
      lines.push_back(rule.text());
    });
  }
  return lines;
}

}  // namespace rules
}  // namespace optswarm
