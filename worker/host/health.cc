#include "worker/host/health.h"

namespace optswarm {
namespace {

/// With so much free, what filled the disk has probably gone.
constexpr uint64_t kPlentyOfBytes = uint64_t{64} << 20;
constexpr uint64_t kPlentyOfFiles = 4096;
/// Less than this is not room that somebody made.
constexpr uint64_t kMoreBytes = uint64_t{1} << 20;
constexpr uint64_t kMoreFiles = 16;

}  // namespace

void Health::note(const std::string& trouble) {
  if (!trouble_.empty()) return;
  trouble_ = trouble;
  room_ = look_();
  rested_ = since_look_ = {};
}

bool Health::is_mended(const Room& room) const {
  const auto grew = [](uint64_t before, uint64_t now, uint64_t by) {
    return now > before && now - before >= by;
  };
  return !room_.trouble.empty() || rested_ >= kLongestRest ||
         (room.bytes >= kPlentyOfBytes && room.files >= kPlentyOfFiles) ||
         grew(room_.bytes, room.bytes, kMoreBytes) || grew(room_.files, room.files, kMoreFiles);
}

void Health::rest(Millis elapsed) {
  if (trouble_.empty() && !watchful_) return;
  rested_ += elapsed;
  since_look_ += elapsed;
  if (since_look_ < kLookEvery) return;
  since_look_ = {};
  const Room room = look_();
  if (!room.trouble.empty()) {
    trouble_ = room.trouble;
    room_ = room;
  } else if (is_mended(room)) {
    trouble_.clear();
  }
}

}  // namespace optswarm
