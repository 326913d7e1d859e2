#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace optswarm {

/// A text file's content as UTF-8 without a byte-order mark, from UTF-8 or UTF-16 with one.
std::string plain_text(std::string_view bytes);

/// `bytes` with every invalid UTF-8 sequence replaced by '?', as Protobuf and JSON strings need.
std::string valid_utf8(std::string_view bytes);

std::string_view trim(std::string_view text);
std::string first_line(std::string_view text);
std::string lower_case(std::string_view text);

/// The pieces between `separator`s, without the empty ones.
std::vector<std::string> split(std::string_view text, char separator);

std::string replace_all(std::string_view text, std::string_view from, std::string_view to);

/// `word` as one word for /bin/sh.
std::string shell_quote(std::string_view word);

/// The words of a command line, by the shell's rules for quotes and backslashes.
std::vector<std::string> shell_words(std::string_view line);

}  // namespace optswarm
