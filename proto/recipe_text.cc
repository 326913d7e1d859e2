// Writes the text; recipe_text_reader.cc reads it.
#include "proto/recipe_text.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "proto/call_kinds.h"
#include "proto/recipe_fields.h"
#include "proto/short_names.h"

namespace optswarm {
namespace {

using Words = std::vector<std::string>;

/// With its angle brackets.
constexpr size_t kLongestInlineParameter = 6;
/// A shorter pipeline is no longer than its name.
constexpr size_t kLeastSharedSteps = 3;

/// Whether it can stand between blanks, and so needs no JSON.
bool is_word(std::string_view text) {
  return !text.empty() && text[0] != '{' && text[0] != '[' && text[0] != '#' &&
         std::ranges::none_of(text, [](unsigned char c) { return c <= ' '; });
}

bool is_code(std::string_view text) {
  return std::ranges::all_of(text, [](unsigned char c) { return std::isalnum(c) != 0; });
}

/// A pipeline's steps. Joined by commas, they are the pipeline again.
Words steps_of(const std::string& pipeline) {
  Words steps(pipeline.empty() ? 0 : 1);
  int depth = 0;
  for (const char c : pipeline) {
    depth += c == '(' || c == '<' ? 1 : (c == ')' || c == '>' ? -1 : 0);
    if (c == ',' && depth == 0) {
      steps.emplace_back();
    } else {
      steps.back() += c;
    }
  }
  return steps;
}

/// A step without a parameter that is a small number, and that parameter.
std::pair<std::string, std::string> parts_of(const std::string& step) {
  const size_t open = step.find('<');
  if (open == 0 || open == std::string::npos || step.size() - open > kLongestInlineParameter ||
      step.find_first_not_of("0123456789", open + 1) != step.size() - 1 || step.back() != '>')
    return {step, ""};
  return {step.substr(0, open), step.substr(open)};
}

/// A field that is added later makes its function a line of JSON, and so is not lost.
bool fits_a_line(const pb::FunctionRecipe& function) {
  pb::FunctionRecipe rest = function;
  rest.clear_name();
  rest.clear_digest();
  rest.clear_pipeline();
  rest.clear_attributes();
  return rest.ByteSizeLong() == 0 && is_word(function.name()) && is_code(function.digest()) &&
         std::ranges::all_of(steps_of(function.pipeline()), is_word) &&
         std::ranges::all_of(function.attributes(), is_word);
}

bool fits_a_line(const pb::CallChoice& call) {
  pb::CallChoice rest = call;
  rest.clear_callee();
  if (kind_of(call) == CallKind::kConvention) {
    rest.clear_convention();
  } else {
    rest.clear_inlined();
    if (is_word(call.caller())) rest.clear_caller();
    if (is_word(call.caller())) rest.clear_ordinal();
  }
  return rest.ByteSizeLong() == 0 && is_word(call.callee()) && is_code(call.convention());
}

class Writer {
 public:
  explicit Writer(const pb::Recipe& recipe) : recipe_(as_written(recipe)) {
    for (const pb::FunctionRecipe& function : recipe_.functions()) {
      if (fits_a_line(function)) lines_.push_back(&function);
    }
    name_attributes();
    name_passes();
  }

  std::string text() {
    add(fmt::format("{}{}", kRecipeTextStart, recipe_.version()));
    for (const FieldText& field : fields_of(recipe_)) {
      if (field.name == "version" || field.name == "calls" || field.name == "functions") continue;
      for (const std::string& value : field.values) add(field.name + " " + value);
    }
    heading_ = "[attributes]";
    for (const std::string& attribute : order_) {
      add(fmt::format("{} {}{}", attributes_.at(attribute), attribute,
                      usual_.contains(attribute) ? " usual" : ""));
    }
    heading_ = "[passes]";
    for (const auto& [pass, name] : passes_) add(fmt::format("{} {}", name, pass));
    for (const auto& [pipeline, name] : shared_) add(name + " " + spelled(pipeline));
    heading_ = "[inlining]";
    add_calls();
    heading_ = "[functions]";
    for (const pb::FunctionRecipe& function : recipe_.functions())
      add(fits_a_line(function) ? line_of(function) : json_line(function));
    return std::move(text_);
  }

 private:
  void add(const std::string& line) {
    if (!heading_.empty()) text_ += std::exchange(heading_, "") + "\n";
    text_ += line + "\n";
  }

  /// They are listed in the order that the functions have them in, as far as there is one.
  void name_attributes() {
    std::map<std::string, int> uses;
    std::map<std::string, std::set<std::string>> follows;
    for (const pb::FunctionRecipe* function : lines_) {
      for (int i = 0; i < function->attributes_size(); ++i) {
        ++uses[function->attributes(i)];
        std::set<std::string>& earlier = follows[function->attributes(i)];
        if (i > 0) earlier.insert(function->attributes(i - 1));
      }
    }
    while (!follows.empty()) {
      const auto next =
          std::ranges::min_element(follows, {}, [](const auto& one) { return one.second.size(); });
      order_.push_back(next->first);
      follows.erase(next);
      for (auto& [attribute, earlier] : follows) earlier.erase(order_.back());
    }
    for (const auto& [attribute, count] : uses) {
      if (std::cmp_greater(2 * count, lines_.size())) usual_.insert(attribute);
    }
    attributes_ = short_names(uses);
  }

  void name_passes() {
    std::map<std::string, int> passes;
    std::map<std::string, int> pipelines;
    for (const pb::FunctionRecipe* function : lines_) {
      const Words steps = steps_of(function->pipeline());
      for (const std::string& step : steps) ++passes[parts_of(step).first];
      if (steps.size() >= kLeastSharedSteps) ++pipelines[function->pipeline()];
    }
    std::erase_if(pipelines, [](const auto& one) { return one.second < 2; });
    passes_ = short_names(passes);
    shared_ = short_names(pipelines, "@");
  }

  [[nodiscard]] std::string spelled(const std::string& pipeline) const {
    Words steps = steps_of(pipeline);
    for (std::string& step : steps) {
      const auto [pass, parameter] = parts_of(step);
      step = passes_.at(pass) + parameter;
    }
    return fmt::format("{}", fmt::join(steps, ","));
  }

  void add_calls() {
    std::map<std::string, int> entries;
    std::map<std::string, int> conventions;
    for (const pb::FunctionRecipe* function : lines_) ++entries[function->name()];
    for (const pb::CallChoice& call : recipe_.calls())
      conventions[call.callee()] += kind_of(call) == CallKind::kConvention ? 1 : 0;
    for (const pb::CallChoice& call : recipe_.calls()) {
      const std::string& callee = call.callee();
      if (fits_a_line(call) && kind_of(call) == CallKind::kInlining) {
        add((call.inlined() ? "+" : "-") + callee +
            (call.caller().empty() ? "" : fmt::format(" {} {}", call.caller(), call.ordinal())));
      } else if (fits_a_line(call) && entries[callee] == 1 && conventions[callee] == 1) {
        conventions_[callee] = call.convention();
      } else {
        add(json_line(call));
      }
    }
  }

  /// How they differ from the usual ones; or, after a colon, all of them in an order of their own.
  [[nodiscard]] std::string attributes_of(const pb::FunctionRecipe& function) const {
    std::string changes;
    Words in_order;
    for (const std::string& attribute : order_) {
      const bool has = std::ranges::count(function.attributes(), attribute) != 0;
      if (has) in_order.push_back(attribute);
      if (has != usual_.contains(attribute))
        changes += (has ? "+" : "-") + attributes_.at(attribute);
    }
    std::string all = ":";
    for (const std::string& attribute : function.attributes())
      all += (all.size() > 1 ? "+" : "") + attributes_.at(attribute);
    return std::ranges::equal(in_order, function.attributes()) && changes.size() <= all.size()
               ? changes
               : all;
  }

  [[nodiscard]] std::string line_of(const pb::FunctionRecipe& function) const {
    const auto convention = conventions_.find(function.name());
    const auto shared = shared_.find(function.pipeline());
    Words words{function.name(), function.digest().empty() ? "." : function.digest(),
                convention != conventions_.end() ? "=" + convention->second : "",
                shared != shared_.end() ? shared->second : spelled(function.pipeline()),
                attributes_of(function)};
    std::erase(words, "");
    return fmt::format("{}", fmt::join(words, " "));
  }

  const pb::Recipe recipe_;
  /// The functions that need no JSON.
  std::vector<const pb::FunctionRecipe*> lines_;
  Words order_;
  std::set<std::string> usual_;
  ShortNames attributes_, passes_, shared_;
  std::map<std::string, std::string> conventions_;
  /// It is written before the first line under it.
  std::string heading_;
  std::string text_;
};

}  // namespace

pb::Recipe as_written(pb::Recipe recipe) {
  for (pb::FunctionRecipe& function : *recipe.mutable_functions())
    function.set_digest(function.digest().substr(0, kWrittenDigits));
  // The order of inlining choices counts, and that of two conventions for one function.
  const auto key = [](const pb::CallChoice* call) {
    const bool is_convention = kind_of(*call) == CallKind::kConvention;
    return std::pair(is_convention, is_convention ? std::string_view(call->callee()) : "");
  };
  std::stable_sort(recipe.mutable_calls()->pointer_begin(), recipe.mutable_calls()->pointer_end(),
                   [&](const auto* one, const auto* other) { return key(one) < key(other); });
  return recipe;
}

std::string to_text(const pb::Recipe& recipe) { return Writer(recipe).text(); }

}  // namespace optswarm
