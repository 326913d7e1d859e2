// The behaviour check as a search runs it on its winner, with a fixed amount of work.
//
//   whole_check INPUT.bc WINNER.bc      prints a line for each function:
//                                       its verdict, blocks run, blocks and name

#include <iostream>

#include "compiler/checks/comparing.h"
#include "proto/comparison.h"
#include "system/files.h"

int main(int argc, char** argv) try {
  using namespace optswarm;
  const std::vector<std::string> words(argv, argv + argc);
  Monitor monitor;
  const pb::Comparison comparison = compare_bitcode(
      read_file(words.at(1), SIZE_MAX), read_file(words.at(2), SIZE_MAX), std::nullopt, monitor);
  for (const pb::FunctionComparison& function : comparison.functions()) {
    std::cout << function.verdict() << ' ' << function.blocks_run() << ' ' << function.blocks()
              << ' ' << function.name() << '\n';
    if (function.verdict() == "differs")
      std::cerr << function.name() << " differs:\n" << describe_difference(function) << '\n';
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
