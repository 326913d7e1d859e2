// Decides, as the runtime objective does, whether B is faster than A, and counts the yeses.
//
//   false_gains TRIALS A B

#include <iostream>

#include "worker/episodes/stopwatch.h"

int main(int argc, char** argv) try {
  using namespace optswarm;
  const std::vector<std::string> words(argv, argv + argc);
  const auto timed = [](const std::string& program) {
    return [program] { return to_seconds(run_user_command("{}", program, {}, 1min).time); };
  };
  int gains = 0;
  for (int trial = 0; trial < std::stoi(words.at(1)); ++trial) {
    gains +=
        time_in_pairs(timed(words.at(2)), timed(words.at(3)), Stopwatch::kDecidingPairs).low() > 1
            ? 1
            : 0;
  }
  std::cout << gains << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
