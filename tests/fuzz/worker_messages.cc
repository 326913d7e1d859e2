#include "tests/fuzz/cluster.h"

void optswarm::fuzz(std::string_view input) {
  ScriptedCluster(input, ScriptedCluster::Distorts::kMessages).run();

  // The same bytes as a stream, in two pieces.
  FrameReader reader;
  size_t read = 0;
  for (const std::string_view piece :
       {input.substr(0, input.size() / 2), input.substr(input.size() / 2)}) {
    reader.feed(piece);
    try {
      for (; const auto payload = reader.next(64); read += 4 + payload->size())
        expect(*payload == input.substr(read + 4, payload->size()), "a payload arrives whole");
    } catch (const Error&) {
      return;
    }
  }
}
