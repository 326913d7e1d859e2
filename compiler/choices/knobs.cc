#include "compiler/choices/knobs.h"

#include "machine/arch/attributes.h"

namespace optswarm::knobs {
namespace {

using enum Knob::Kind;

Knob make(Knob::Kind kind, std::string_view subject, std::string_view prefix = "") {
  return {.kind = kind, .text = std::string(prefix).append(subject), .subject = subject};
}

}  // namespace

Knob attribute(std::string_view text) { return make(kAttribute, text); }

Knob flag(std::string_view text) { return make(kFlag, text); }

Knob skip(std::string_view pass) { return make(kSkip, pass, machine::kSkip); }

Knob option(std::string_view setting) { return make(kOption, setting, machine::kSet); }

Knob feature(std::string_view name, std::string_view needed_symbol) {
  return make(kFeature, name, machine::kUse).with(&Knob::needs, needed_symbol);
}

Knob own_pass(std::string_view name, std::string_view part) {
  return make(kOwnPass, name).with(&Knob::part, part);
}

}  // namespace optswarm::knobs
