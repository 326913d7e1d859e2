// fill_memory DIR FUNCTIONS: fills a memory with entries as many and as large as those of so many
// functions. Their keys are those of no program.

#include "coordinator/memory.h"
#include "proto/digest.h"

int main(int argc, char** argv) {
  using namespace optswarm;
  // Each has three entries, and a line in its program's. The sizes are those for Lua on Cortex-M4.
  constexpr uint64_t kOfProgram = 500;
  constexpr size_t kEntryBytes = 70;
  constexpr size_t kLineBytes = 130;
  if (argc != 3) return 2;
  Memory memory(argv[1]);
  std::vector<pb::MemoryEntry> entries;
  for (uint64_t number = 1, end = 3 * std::stoul(argv[2]); number <= end; ++number) {
    pb::MemoryEntry& entry = entries.emplace_back();
    entry.set_key(hash_of(std::to_string(number)));
    entry.mutable_value()->resize(number % (3 * kOfProgram) == 0 ? kOfProgram * kLineBytes
                                                                 : kEntryBytes);
    if (entries.size() == 300'000 || number == end) memory.add(std::exchange(entries, {}));
  }
  return memory.errors() == 0 ? 0 : 1;
}
