#include "client/treemap.h"

#include <algorithm>
#include <array>
#include <map>
#include <span>

#include "client/html.h"

namespace optswarm {
namespace {

constexpr double kWidth = 960;
constexpr double kHeight = 560;
/// In the picture's units: the room for a name, and about that of one of its letters.
constexpr double kLine = 15;
constexpr double kLetter = 6.4;
/// What has less than this share of all bytes is too small to see, and joins its like.
constexpr double kLeastShare = 1.0 / 2000;
constexpr size_t kListedFiles = 15;
constexpr std::array kLevels{&Occupant::library, &Occupant::file, &Occupant::name};
/// By library, far enough apart to tell neighbours from each other.
constexpr std::array kHues{207, 32, 140, 280, 350, 55, 180, 100};

struct Part {
  std::string name;
  int64_t bytes = 0;
  /// The largest first.
  std::vector<Part> parts{};
};

struct Box {
  double x, y, width, height;
};

std::vector<Part> parts_of(const std::vector<const Occupant*>& occupants, size_t level,
                           double least) {
  if (level == kLevels.size()) return {};
  std::map<std::string, std::vector<const Occupant*>> groups;
  for (const Occupant* one : occupants) groups[one->*kLevels.at(level)].push_back(one);
  std::vector<Part> parts;
  Part rest;
  int small = 0;
  for (const auto& [name, members] : groups) {
    Part part{.name = name};
    for (const Occupant* one : members) part.bytes += one->bytes;
    if (static_cast<double>(part.bytes) < least) {
      rest.name = ++small == 1 ? name : fmt::format("{} more", small);
      rest.bytes += part.bytes;
      continue;
    }
    part.parts = parts_of(members, level + 1, least);
    parts.push_back(std::move(part));
  }
  if (rest.bytes > 0) parts.push_back(std::move(rest));
  std::ranges::stable_sort(parts, std::greater{}, &Part::bytes);
  return parts;
}

double bytes_of(std::span<const Part> parts) {
  double sum = 0;
  for (const Part& part : parts) sum += static_cast<double>(part.bytes);
  return sum;
}

/// Fills strips along the shorter side, each with as many parts as keeps them nearest to squares.
std::vector<Box> boxes_for(std::span<const Part> parts, Box free) {
  std::vector<Box> boxes;
  while (!parts.empty()) {
    const bool upright = free.width >= free.height;
    const double side = upright ? free.height : free.width;
    const double scale = free.width * free.height / bytes_of(parts);
    const auto depth = [&](size_t count) { return scale * bytes_of(parts.first(count)) / side; };
    const auto skew = [&](size_t count) {
      const double square = depth(count) * depth(count) / scale;
      return std::max(bytes_of(parts.first(1)) / square,
                      square / static_cast<double>(parts[count - 1].bytes));
    };
    size_t count = 1;
    while (count < parts.size() && skew(count + 1) <= skew(count)) ++count;
    const double thick = depth(count);
    double along = 0;
    for (const Part& part : parts.first(count)) {
      const double length = scale * static_cast<double>(part.bytes) / thick;
      boxes.push_back(upright ? Box{free.x, free.y + along, thick, length}
                              : Box{free.x + along, free.y, length, thick});
      along += length;
    }
    (upright ? free.x : free.y) += thick;
    (upright ? free.width : free.height) -= thick;
    parts = parts.subspan(count);
  }
  return boxes;
}

/// As much of it as fits, cut between two characters.
std::string fitted(const std::string& text, double width) {
  auto room = static_cast<size_t>(std::max(0.0, (width - 4) / kLetter));
  if (text.size() <= room) return text;
  if (room < 4) return "";
  for (--room; room > 0 && (text[room] & 0xC0) == 0x80;) --room;
  return text.substr(0, room) + "…";
}

void draw(const std::vector<Part>& parts, Box room, const std::string& path, int hue, int level,
          std::string& svg) {
  if (room.width < 1 || room.height < 1) return;
  const std::vector<Box> boxes = boxes_for(parts, room);
  for (size_t i = 0; i < parts.size(); ++i) {
    const Part& part = parts[i];
    if (part.name.empty()) continue;
    Box box = boxes[i];
    if (level == 0) hue = kHues.at(i % kHues.size());
    svg += fmt::format(
        R"svg(<rect x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{:.1f}" fill="hsl({} 55% {}%)">)svg"
        "<title>{}: {} bytes</title></rect>\n",
        box.x, box.y, box.width, box.height, hue, 62 + 13 * level, escaped(path + part.name),
        part.bytes);
    const std::string label = fitted(
        part.parts.empty() ? part.name : fmt::format("{} {}", part.name, part.bytes), box.width);
    if (!label.empty() && box.height >= kLine) {
      svg += fmt::format("<text x=\"{:.1f}\" y=\"{:.1f}\">{}</text>\n", box.x + 3,
                         box.y + kLine - 3.5, escaped(label));
      box.y += kLine;
      box.height -= kLine;
    }
    draw(part.parts, box, path + part.name + " / ", hue, level + 1, svg);
  }
}

std::string table_of(const std::vector<Part>& libraries) {
  std::vector<std::pair<const Part*, const Part*>> files;
  for (const Part& library : libraries) {
    for (const Part& file : library.parts) files.emplace_back(&library, &file);
  }
  std::ranges::stable_sort(files, {}, [](const auto& one) { return -one.second->bytes; });
  std::string html = "<table>\n" + row("th", {"file", "library", "bytes", "share"});
  for (const auto& [library, file] : std::span(files).first(std::min(files.size(), kListedFiles))) {
    html +=
        row("td",
            {file->name, library->name, std::to_string(file->bytes),
             fmt::format("{:.1f}%", 100 * static_cast<double>(file->bytes) / bytes_of(libraries))});
  }
  return html + "</table>\n";
}

}  // namespace

std::string treemap_html(const std::vector<Occupant>& occupants) {
  std::vector<const Occupant*> all;
  double total = 0;
  for (const Occupant& one : occupants) {
    if (one.bytes > 0) total += static_cast<double>(all.emplace_back(&one)->bytes);
  }
  if (all.empty()) return "";
  const std::vector<Part> libraries = parts_of(all, 0, total * kLeastShare);
  std::string html = fmt::format(
      "<h3>Where the remaining bytes are</h3>\n<svg class=\"treemap\" viewBox=\"0 0 {} {}\" "
      "role=\"img\" aria-label=\"Bytes by library, file and function\">\n",
      kWidth, kHeight);
  draw(libraries, {0, 0, kWidth, kHeight}, "", 0, 0, html);
  return html + "</svg>\n" + table_of(libraries);
}

}  // namespace optswarm
