#include <fmt/ranges.h>
#include <google/protobuf/util/json_util.h>

#include <algorithm>
#include <charconv>
#include <set>

#include "proto/recipe_text.h"
#include "system/error.h"
#include "system/text.h"

namespace optswarm {
namespace {

using Words = std::vector<std::string>;

Words words_of(const std::string& line) { return split(replace_all(line, "\t", " "), ' '); }

bool is_blank(std::string_view line) { return line.empty() || line[0] == '#'; }

/// Takes it off `text`, and trims it.
std::string_view take_line(std::string_view& text) {
  const size_t end = std::min(text.find('\n'), text.size());
  const std::string_view line = trim(text.substr(0, end));
  text.remove_prefix(std::min(end + 1, text.size()));
  return line;
}

uint32_t number_in(const std::string& word) {
  uint32_t number = 0;
  const char* const last = word.data() + word.size();
  const auto [end, error] = std::from_chars(word.data(), last, number);
  if (error != std::errc() || end != last) refuse("\"{}\" is not a number", word);
  return number;
}

template <class Message>
Message from_json(const std::string& text) {
  Message message;
  if (const auto status = google::protobuf::util::JsonStringToMessage(text, &message); !status.ok())
    refuse("{}", first_line(status.message().as_string()));
  return message;
}

class Reader {
 public:
  explicit Reader(uint32_t version) { recipe_.set_version(version); }

  void read(const std::string& line) {
    if (is_blank(line)) return;
    if (line.starts_with("<<<<<<<") || line.starts_with(">>>>>>>") || line == "=======")
      refuse("it has a merge conflict");
    if (line[0] == '[') return begin_part(line);
    (this->*part_)(line);
  }

  pb::Recipe finish() { return as_written(std::move(recipe_)); }

 private:
  using Part = void (Reader::*)(const std::string&);

  struct Attribute {
    std::string name;
    std::string text;
    bool usual = false;
  };

  void begin_part(const std::string& heading) {
    static const std::map<std::string, Part> parts{{"[attributes]", &Reader::read_attribute},
                                                   {"[passes]", &Reader::read_pass},
                                                   {"[inlining]", &Reader::read_call},
                                                   {"[functions]", &Reader::read_function}};
    const auto found = parts.find(heading);
    if (found == parts.end()) refuse("it has no part {}", heading);
    part_ = found->second;
  }

  void read_field(const std::string& line) {
    const size_t blank = line.find_first_of(" \t");
    const std::string name = line.substr(0, blank);
    const auto* field = pb::Recipe::descriptor()->FindFieldByName(name);
    if (field == nullptr || name == "version") refuse("it has no field \"{}\"", name);
    if (blank == std::string::npos) refuse("{} has no value", name);
    const std::string_view value = trim(std::string_view(line).substr(blank));
    recipe_.MergeFrom(from_json<pb::Recipe>(field->is_repeated() && value.starts_with('{')
                                                ? fmt::format("{{\"{}\":[{}]}}", name, value)
                                                : fmt::format("{{\"{}\":{}}}", name, value)));
  }

  void read_attribute(const std::string& line) {
    const Words words = words_of(line);
    if (words.size() != 2 && (words.size() != 3 || words[2] != "usual"))
      refuse("a short name, its attribute and perhaps \"usual\" were expected");
    if (std::ranges::count(attributes_, words[0], &Attribute::name) != 0)
      refuse("{} is defined twice", words[0]);
    attributes_.push_back({.name = words[0], .text = words[1], .usual = words.size() == 3});
  }

  void read_pass(const std::string& line) {
    const Words words = words_of(line);
    if (words.size() != 2) refuse("a short name and its passes were expected");
    if (!passes_.try_emplace(words[0], line[0] == '@' ? pipeline_of(words[1]) : words[1]).second)
      refuse("{} is defined twice", words[0]);
  }

  void read_call(const std::string& line) {
    pb::CallChoice& call = *recipe_.add_calls();
    if (line[0] == '{') {
      call = from_json<pb::CallChoice>(line);
      return;
    }
    const Words words = words_of(line.substr(1));
    if ((line[0] != '+' && line[0] != '-') || (words.size() != 1 && words.size() != 3))
      refuse("+CALLEE or -CALLEE, and perhaps a caller and a number, were expected");
    call.set_inlined(line[0] == '+');
    call.set_callee(words[0]);
    if (words.size() == 1) return;
    call.set_caller(words[1]);
    call.set_ordinal(number_in(words[2]));
  }

  void read_function(const std::string& line) {
    pb::FunctionRecipe& function = *recipe_.add_functions();
    if (line[0] == '{') {
      function = from_json<pb::FunctionRecipe>(line);
      return;
    }
    const Words words = words_of(line);
    if (words.size() < 2 || (words[1] != "." && std::isalnum(words[1][0] & 0xFF) == 0))
      refuse("{} has no digest", words[0]);
    function.set_name(words[0]);
    if (words[1] != ".") function.set_digest(words[1]);
    auto word = words.begin() + 2;
    const auto begins_with = [&](std::string_view marks) {
      return word != words.end() && marks.find(word->front()) != std::string_view::npos;
    };
    if (begins_with("=") && word->size() > 1) {
      pb::CallChoice& call = *recipe_.add_calls();
      call.set_callee(words[0]);
      call.set_convention(word++->substr(1));
    }
    if (word != words.end() && !begins_with("+-:")) function.set_pipeline(pipeline_of(*word++));
    set_attributes(begins_with("+-:") ? *word++ : "", function);
    if (word != words.end()) refuse("\"{}\" is out of place", *word);
  }

  [[nodiscard]] std::string pipeline_of(const std::string& word) const {
    Words steps = split(word, ',');
    for (std::string& step : steps) {
      const std::string name = step.substr(0, step.find('<'));
      const auto found = passes_.find(name);
      if (found == passes_.end()) refuse("\"{}\" is not among its [passes]", name);
      // Or pipelines that name each other could grow without bound.
      if (name[0] == '@' && (steps.size() > 1 || part_ != &Reader::read_function))
        refuse("{} can only be all of a function's passes", name);
      step.replace(0, name.size(), found->second);
      count(step);
    }
    return fmt::format("{}", fmt::join(steps, ","));
  }

  [[nodiscard]] const Attribute& attribute_named(const std::string& name) const {
    const auto found = std::ranges::find(attributes_, name, &Attribute::name);
    if (found == attributes_.end()) refuse("\"{}\" is not among its [attributes]", name);
    return *found;
  }

  void set_attributes(const std::string& word, pb::FunctionRecipe& function) const {
    const auto add = [&](const Attribute& attribute) {
      count(attribute.text);
      function.add_attributes(attribute.text);
    };
    if (word.starts_with(':')) {
      for (const std::string& name : split(word.substr(1), '+')) add(attribute_named(name));
      return;
    }
    std::map<const Attribute*, bool> changes;
    for (size_t at = 0, end = 0; at < word.size(); at = end) {
      end = std::min(word.find_first_of("+-", at + 1), word.size());
      changes[&attribute_named(word.substr(at + 1, end - at - 1))] = word[at] == '+';
    }
    for (const Attribute& attribute : attributes_) {
      const auto change = changes.find(&attribute);
      if (change != changes.end() ? change->second : attribute.usual) add(attribute);
    }
  }

  /// A small file could name one long text many times.
  void count(const std::string& text) const {
    spelled_bytes_ += text.size();
    if (spelled_bytes_ > kMaxProgramBytes)
      refuse("spelled out, it has more than the limit of {} MiB", kMaxProgramBytes >> 20);
  }

  pb::Recipe recipe_;
  Part part_ = &Reader::read_field;
  std::vector<Attribute> attributes_;
  std::map<std::string, std::string> passes_;
  mutable size_t spelled_bytes_ = 0;
};

}  // namespace

bool is_recipe_text(std::string_view text) {
  std::string_view first;
  while (is_blank(first) && !text.empty()) first = take_line(text);
  return first.starts_with(kRecipeTextStart);
}

pb::Recipe parse_recipe_text(std::string_view text) {
  size_t number = 0;
  const auto next_line = [&] {
    const std::string_view line = take_line(text);
    ++number;
    if (!is_blank(line) && valid_utf8(line) != line) refuse("it is not UTF-8");
    return std::string(line);
  };
  uint32_t version = 0;
  try {
    std::string first = next_line();
    while (is_blank(first) && !text.empty()) first = next_line();
    if (first.starts_with(kRecipeTextStart))
      version = number_in(first.substr(kRecipeTextStart.size()));
    if (version == 0) refuse("it has no version");
    if (version <= kRecipeVersion) {
      Reader reader(version);
      while (!text.empty()) reader.read(next_line());
      return reader.finish();
    }
  } catch (const Error& error) {
    refuse("it is not a recipe: {} (line {})", error.what(), number);
  }
  refuse("it is a version {} recipe, and this optswarm reads up to version {}", version,
         kRecipeVersion);
}

}  // namespace optswarm
