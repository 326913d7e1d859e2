// How optswarm talks to the two libraries that it preloads into a linker.
//
// The linker gets the user's own arguments and the user's own inputs, so it alone decides which
// members come in and where things go. The libraries change two things. One answers the linker's
// questions about files from a scratch folder, so that no path has to be rewritten. The other
// stands in for link-time optimisation.
#pragma once

#include <array>
#include <cstdint>

namespace optswarm::preload {

/// The variables of the environment: the scratch folder, a Files, and a Lto.
inline constexpr const char* kFolder = "OPTSWARM_LINK_FOLDER";
inline constexpr const char* kFiles = "OPTSWARM_LINK_FILES";
inline constexpr const char* kLto = "OPTSWARM_LINK_LTO";

/// Unless it only watches, all that the linker writes goes to the scratch folder.
enum class Files : char {
  /// It sees the real files, wherever the scratch folder has none in their place.
  kReal = 'r',
  /// It sees only those of the scratch folder.
  kPacked = 'p',
  /// Nothing is changed, but each process notes its command, and what it reads gets a stand-in.
  kWatch = 'w',
};

enum class Lto : char {
  /// Merges all bitcode, thin too, without optimising it, writes "merged", and ends the linker.
  kMerge = 'm',
  /// The same, and gives each function the attribute kSourceFile.
  kMergeWithSources = 'M',
  /// Runs as ever, and keeps "N.o" of each task N, and "N.bc" if there are thin objects. If
  /// there is one task, it also keeps "optimised", the module that it compiles, and "frames", the
  /// lines of -fstack-usage.
  kStock = 's',
  /// Compiles nothing. Each task N gives "N.o", if that is there.
  kSupply = 'o',
};

inline constexpr const char* kSourceFile = "optswarm-source-file";

/// The file "log" has these, each as its letter, its text and a zero byte.
enum class Event : char {
  /// A process began, in this folder. Its arguments follow.
  kProcess = 'p',
  kArgument = 'a',
  /// Of a path.
  kRead = 'r',
  kFound = 'f',
  kWritten = 'w',
  /// The number of a task whose object the linker now gets, a space, and its module's name.
  kTask = 't',
};

/// Adds to the log.
__attribute__((visibility("default"))) void note(Event event, const char* text);

/// The name of the file in "files/" that stands for a path, spelled just so. It is FNV-1a.
inline std::array<char, 17> name_for(const char* path) {
  uint64_t hash = 0xcbf29ce484222325;
  for (; *path != '\0'; ++path) hash = (hash ^ static_cast<unsigned char>(*path)) * 0x100000001b3;
  std::array<char, 17> name{};
  for (int digit = 0; digit < 16; ++digit) name[digit] = "0123456789abcdef"[hash >> 4 * digit & 15];
  return name;
}

}  // namespace optswarm::preload
