#include "check/ir/format.h"

namespace optswarm::check {
namespace {

constexpr llvm::StringLiteral kDigits = "0123456789";

/// Takes `3$` off the text.
std::optional<unsigned> take_position(llvm::StringRef& text) {
  llvm::StringRef rest = text;
  unsigned position = 0;
  if (rest.consumeInteger(10, position) || position == 0 || !rest.consume_front("$"))
    return std::nullopt;
  text = rest;
  return position - 1;
}

/// Takes `*` or `*3$` off the text.
std::optional<unsigned> take_star(llvm::StringRef& text, unsigned& next) {
  if (!text.consume_front("*")) return std::nullopt;
  const std::optional<unsigned> position = take_position(text);
  return position ? *position : next++;
}

}  // namespace

std::optional<Conversion> read_conversion(llvm::StringRef format, unsigned& next) {
  Conversion conversion;
  llvm::StringRef rest = format.drop_front();
  const std::optional<unsigned> position = take_position(rest);
  rest = rest.ltrim("-+ #0'I");
  conversion.width_argument = take_star(rest, next);
  rest = rest.ltrim(kDigits);
  if (rest.consume_front(".")) {
    conversion.precision_argument = take_star(rest, next);
    uint64_t precision = 0;
    if (!conversion.precision_argument)
      conversion.precision = rest.consumeInteger(10, precision) ? 0 : precision;
  }
  const bool is_long = rest.starts_with("l");
  rest = rest.consume_front("wf") || rest.consume_front("w") ? rest.ltrim(kDigits)
                                                             : rest.ltrim("hlLqjzZt");
  if (rest.empty() || !llvm::StringRef("diouxXbBeEfFgGaAcCsSpnm%").contains(rest[0]))
    return std::nullopt;
  conversion.letter = rest[0] == 'S' ? 's' : rest[0];
  conversion.wide = rest[0] == 'S' || (rest[0] == 's' && is_long);
  conversion.spelling = format.drop_back(rest.size() - 1);
  if (rest[0] != '%' && rest[0] != 'm') conversion.argument = position ? *position : next++;
  return conversion;
}

}  // namespace optswarm::check
