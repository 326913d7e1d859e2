#include "system/units.h"

#include "system/network.h"
#include "system/text.h"
#include "tests/fuzz/fuzz.h"

void optswarm::fuzz(std::string_view input) {
  if (const auto time = unless_refused([&] { return parse_duration(input); }))
    expect(parse_duration(fmt::format("{}ms", time->count())) == *time, "a duration reads back");
  if (const auto bytes = unless_refused([&] { return parse_bytes(input); }))
    expect(parse_bytes(std::to_string(*bytes)) == *bytes, "a size reads back");
  if (const auto address = unless_refused([&] { return Address::parse(input); })) {
    const auto again = unless_refused([&] { return Address::parse(address->str()); });
    expect(again && again->host == address->host && again->port == address->port,
           "an address reads back");
  }
  expect(valid_utf8(valid_utf8(input)) == valid_utf8(input), "valid text stays as it is");
  expect(shell_words(shell_quote(input)) == std::vector{std::string(input)},
         "a quoted word reads back");
}
