#include "worker/session/retreat.h"

#include "search/scores.h"

namespace optswarm {

int64_t evaluate(FunctionLab& lab, const std::string& function, const pb::Genome& genome) {
  lab.run(function, genome);
  return lab.measure(function, genome);
}

void retreat(FunctionLab& lab, pb::FunctionPlan& function, const pb::Catalog& catalog) {
  std::vector<pb::Genome> genomes(2);
  *genomes[0].mutable_actions() = function.genome().actions();
  for (int attribute = catalog.attributes_size() - 1; attribute >= 0; --attribute) {
    if (catalog.attributes(attribute).changes_frames())
      genomes.emplace_back().add_attributes(attribute);
  }
  for (const pb::Genome& genome : genomes) {
    const int64_t score = evaluate(lab, function.name(), genome);
    if (score >= kPenalty) continue;
    function.set_score(score);
    *function.mutable_genome() = genome;
    return;
  }
}

}  // namespace optswarm
