#include "system/text.h"

#include <llvm/ADT/ArrayRef.h>
#include <llvm/Support/ConvertUTF.h>

#include <algorithm>
#include <cctype>
#include <cstdint>

#include "system/error.h"

namespace optswarm {
namespace {

constexpr std::string_view kSpace = " \t\r\n";

}  // namespace

std::string plain_text(std::string_view bytes) {
  if (bytes.starts_with("\xEF\xBB\xBF")) return std::string(bytes.substr(3));
  const llvm::ArrayRef<char> all(bytes.data(), bytes.size());
  if (!llvm::hasUTF16ByteOrderMark(all)) return std::string(bytes);
  // A copy, since it is read two aligned bytes at a time.
  const std::vector<char> aligned = all.vec();
  std::string text;
  if (!llvm::convertUTF16ToUTF8String(aligned, text))
    refuse("it begins as UTF-16 text, and is damaged");
  return text;
}

std::string valid_utf8(std::string_view bytes) {
  std::string text(bytes);
  auto* const begin = reinterpret_cast<llvm::UTF8*>(text.data());
  for (const llvm::UTF8* next = begin; llvm::isLegalUTF8String(&next, begin + text.size()) == 0;)
    begin[next - begin] = '?';
  return text;
}

std::string_view trim(std::string_view text) {
  const size_t begin = text.find_first_not_of(kSpace);
  if (begin == std::string_view::npos) return {};
  return text.substr(begin, text.find_last_not_of(kSpace) - begin + 1);
}

std::string first_line(std::string_view text) {
  text = trim(text);
  return std::string(trim(text.substr(0, text.find('\n'))));
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return lower;
}

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> pieces;
  while (!text.empty()) {
    const size_t end = std::min(text.find(separator), text.size());
    if (end > 0) pieces.emplace_back(text.substr(0, end));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return pieces;
}

std::string replace_all(std::string_view text, std::string_view from, std::string_view to) {
  std::string out;
  for (size_t at = text.find(from); at != std::string_view::npos; at = text.find(from)) {
    out.append(text.substr(0, at)).append(to);
    text.remove_prefix(at + from.size());
  }
  return out.append(text);
}

std::string shell_quote(std::string_view word) {
  const bool plain = !word.empty() && std::ranges::all_of(word, [](unsigned char c) {
    return std::isalnum(c) != 0 ||
           std::string_view("_-+=/.,:@").find(static_cast<char>(c)) != std::string_view::npos;
  });
  return plain ? std::string(word) : "'" + replace_all(word, "'", R"('\'')") + "'";
}

std::vector<std::string> shell_words(std::string_view line) {
  std::vector<std::string> words;
  bool in_word = false;
  char quote = 0;
  for (size_t i = 0; i < line.size(); ++i) {
    const char c = line[i];
    if (quote == 0 && kSpace.find(c) != std::string_view::npos) {
      in_word = false;
      continue;
    }
    if (!std::exchange(in_word, true)) words.emplace_back();
    const bool escapes =
        c == '\\' && i + 1 < line.size() && quote != '\'' &&
        (quote == 0 || std::string_view("\"\\$`").find(line[i + 1]) != std::string_view::npos);
    if (escapes) {
      words.back() += line[++i];
    } else if (quote == 0 && (c == '\'' || c == '"')) {
      quote = c;
    } else if (quote != 0 && c == quote) {
      quote = 0;
    } else {
      words.back() += c;
    }
  }
  if (quote != 0) refuse("a {} quote is not closed", quote);
  return words;
}

}  // namespace optswarm
