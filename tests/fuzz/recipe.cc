#include "proto/recipe_json.h"
#include "tests/fuzz/fuzz.h"
#include "worker/session/backend.h"

void optswarm::fuzz(std::string_view input) {
  const auto recipe = unless_refused([&] { return parse_recipe(input); });
  if (!recipe) return;
  expect(parse_recipe(to_json(*recipe)).SerializeAsString() == recipe->SerializeAsString(),
         "a recipe reads back");
  for (const std::string& step : pipeline_steps(recipe->pipeline()))
    expect(recipe->pipeline().find(step) != std::string::npos, "a step is part of its pipeline");
}
