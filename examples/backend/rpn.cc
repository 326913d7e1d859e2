// A backend of one's own: it shortens programs for a stack calculator, such as "x 2 3 * + 0 +".
// It has no fork and knows nothing of sockets, yet it gets sessions, search and the cluster:
//
//   rpn search sum.rpn --episodes 20        rpn serve        rpn coordinator        rpn worker

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "cli/command_line.h"
#include "system/error.h"
#include "system/text.h"

namespace {

namespace pb = optswarm::pb;
using Tokens = std::vector<std::string>;

bool is_number(const std::string& token) {
  return token.size() < 10 &&
         std::ranges::all_of(token, [](char c) { return c >= '0' && c <= '9'; });
}

/// A rule looks at three tokens in a row, and gives what may stand in their place.
struct Rule {
  const char* name;
  std::optional<Tokens> (*rewrite)(const std::string&, const std::string&, const std::string&);
};

using Word = const std::string&;
const std::array<Rule, 3> kRules{{
    {"fold",
     [](Word a, Word b, Word op) -> std::optional<Tokens> {
       if (!is_number(a) || !is_number(b) || (op != "+" && op != "*")) return std::nullopt;
       return Tokens{
           std::to_string(op == "+" ? std::stol(a) + std::stol(b) : std::stol(a) * std::stol(b))};
     }},
    {"identity",
     [](Word a, Word b, Word op) -> std::optional<Tokens> {
       return (b == "0" && op == "+") || (b == "1" && op == "*") ? std::optional(Tokens{a})
                                                                 : std::nullopt;
     }},
    {"commute",
     [](Word a, Word b, Word op) -> std::optional<Tokens> {
       return is_number(a) && b == "x" && (op == "+" || op == "*") ? std::optional(Tokens{b, a, op})
                                                                   : std::nullopt;
     }},
}};

class Session final : public optswarm::CompilationSession {
 public:
  explicit Session(const std::string& text) : tokens_(optswarm::shell_words(text)) {}

  /// Rewrites the first place where the rule fits.
  bool apply(uint32_t action) override {
    for (auto at = tokens_.begin(); tokens_.end() - at >= 3; ++at) {
      if (const auto other = kRules.at(action).rewrite(at[0], at[1], at[2])) {
        tokens_.insert(tokens_.erase(at, at + 3), other->begin(), other->end());
        return true;
      }
    }
    return false;
  }

  pb::Observation observe(const std::string& space) override {
    if (space == "length") return optswarm::scalar_observation(std::ssize(tokens_));
    if (space != "program") optswarm::refuse("there is no observation \"{}\"", space);
    pb::Observation observation;
    observation.set_binary(fmt::format("{}\n", fmt::join(tokens_, " ")));
    return observation;
  }

 private:
  Tokens tokens_;
};

struct Environment final : optswarm::Environment {
  using optswarm::Environment::Environment;

  std::unique_ptr<optswarm::CompilationSession> start() override {
    return std::make_unique<Session>(program().content());
  }
};

struct Backend final : optswarm::Backend {
  pb::Catalog catalog(const pb::Program& /*program*/,
                      const pb::SearchOptions& /*options*/) override {
    pb::Catalog catalog;
    for (const Rule& rule : kRules) {
      pb::Action& action = *catalog.add_actions();
      action.set_name(rule.name);
      action.set_pipeline(rule.name);
    }
    catalog.set_space(kRules.size());
    return catalog;
  }

  std::vector<pb::ObservationSpace> observation_spaces() override {
    return {optswarm::observation_space("length", "scalar"),
            optswarm::observation_space("program", "binary")};
  }

  std::unique_ptr<optswarm::Environment> open(optswarm::Subject subject,
                                              optswarm::Monitor& /*monitor*/) override {
    return std::make_unique<Environment>(std::move(subject));
  }
};

}  // namespace

int main(int argc, char** argv) {
  return optswarm::run_command_line(
      argc, argv,
      {.compiler = "rpn 1", .objectives = {"length"}, .extensions = {".rpn"}, .make = [] {
         return std::make_unique<Backend>();
       }});
}
