#include "client/hot_code.h"

#include <algorithm>

#include "system/error.h"
#include "system/text.h"

namespace optswarm {
namespace {

/// What the smallest code is taken to cost, as a share of its own time.
constexpr double kSlowdownOfSmallCode = 0.6;

/// The hottest functions, until the rest may all be slowed down.
std::vector<std::string> hottest(const pb::Survey& survey, double slowdown) {
  std::vector<std::pair<double, std::string>> ranked;
  for (const auto& [name, share] : survey.heat()) ranked.emplace_back(share, name);
  std::ranges::sort(ranked, std::greater{});
  std::vector<std::string> names;
  double rest = 1;
  for (const auto& [share, name] : ranked) {
    if (rest * kSlowdownOfSmallCode <= slowdown) break;
    rest -= share;
    names.push_back(name);
  }
  return names;
}

}  // namespace

void spare_hot_functions(std::vector<Input>& inputs, const pb::SearchOptions& options,
                         const SlotOptions& slots) {
  Slot slot(slots);
  for (Input& input : inputs) {
    if (!input.error.empty()) continue;
    try {
      pb::Task task;
      task.mutable_lease()->mutable_prepare()->set_heat(true);
      const pb::Reply reply = slot.call(task, assignment_for(input.loaded.program(), options));
      for (std::string& name : hottest(reply.prepared().survey(), options.max_slowdown()))
        input.source.mutable_fences()->add_functions(std::move(name));
      input.loaded.clear_program();
    } catch (const Error& error) {
      input.loaded.add_notes("its hot functions are not known, and so not spared: " +
                             first_line(error.what()));
    }
  }
  load_inputs(inputs, 1, slots);
}

}  // namespace optswarm
