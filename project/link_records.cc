#include "project/link_records.h"

#include <nlohmann/json.hpp>
#include <set>

#include "project/compiler_args.h"
#include "project/linker_call.h"
#include "proto/digest.h"
#include "system/error.h"
#include "system/text.h"

namespace optswarm {

namespace {

/// JSON holds only UTF-8. So in other text, each byte past ASCII is kept as a character of
/// Unicode's area for private use: U+F780 for 0x80, and so on.
constexpr std::array<std::string_view, 2> kByteStarts{"\xEF\x9E", "\xEF\x9F"};

std::string escaped(const std::string& text) {
  const auto has = [&](std::string_view start) { return text.find(start) != std::string::npos; };
  if (valid_utf8(text) == text && std::ranges::none_of(kByteStarts, has)) return text;
  std::string plain;
  for (const unsigned char byte : text) {
    if (byte >= 0x80) plain += kByteStarts.at(byte >> 6 & 1);
    plain += static_cast<char>(byte >= 0x80 ? byte & 0xBF : byte);
  }
  return plain;
}

std::string unescaped(std::string_view plain) {
  std::string text;
  while (!plain.empty()) {
    const auto* start = std::ranges::find(kByteStarts, plain.substr(0, 2));
    const bool is_byte = start != kByteStarts.end() && plain.size() > 2;
    text += is_byte ? static_cast<char>(plain[2] | (start - kByteStarts.begin()) << 6) : plain[0];
    plain.remove_prefix(is_byte ? 3 : 1);
  }
  return text;
}

}  // namespace

void record_link(const fs::path& folder, const std::vector<std::string>& command) {
  const fs::path output = fs::absolute(output_of(command, ".")).lexically_normal();
  // Build tools delete their response files after the link.
  std::vector<std::string> words = expand_response_files(command, ".");
  for (std::string& word : words) word = escaped(word);
  const nlohmann::ordered_json entry{
      {"directory", escaped(fs::current_path())}, {"file", escaped(output)}, {"arguments", words}};
  write_file(folder / fmt::format("{}-{}.link", output.filename().string(),
                                  digest_of(output.string()).substr(0, 6)),
             nlohmann::ordered_json::array({entry}).dump(2) + "\n");
}

std::vector<DatabaseEntry> recorded_links(const fs::path& path) {
  std::set<fs::path> files;
  std::error_code unused;
  if (!fs::is_directory(path, unused)) files.insert(path);
  for (const fs::directory_entry& entry : fs::directory_iterator(path, unused)) {
    if (entry.path().extension() == ".link") files.insert(entry.path());
  }
  std::vector<DatabaseEntry> links;
  for (const fs::path& file : files) {
    for (DatabaseEntry& link : read_database(read_file(file, kMaxProgramBytes), file)) {
      link.directory = unescaped(link.directory.native());
      link.source = unescaped(link.source);
      for (std::string& word : link.command) word = unescaped(word);
      links.push_back(std::move(link));
    }
  }
  if (links.empty()) {
    refuse("{0}: no link is recorded there\n  build with `optswarm cc --record {0} --lto` first",
           path.string());
  }
  return links;
}

}  // namespace optswarm
