#include "compiler/wasm/likeness.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <unordered_map>

#include "check/wasm/bytes.h"

namespace optswarm::wasm {
namespace {

// The best of four pairs on stb_vorbis, stb_truetype and zlib's enough.c.
constexpr size_t kPieceBytes = 5;
constexpr size_t kWindowBytes = 4000;
/// Keeps a tiny function from winning by a single piece.
constexpr size_t kPiecesOfDoubt = 20;
/// A piece that more functions have says nothing of any, and would take most of the time.
constexpr size_t kMostOwners = 256;

/// What each function shares with the window of functions that were placed last.
class Likeness {
 public:
  explicit Likeness(const std::vector<Function>& functions)
      : pieces_of_(functions.size()), shared_(functions.size()) {
    for (size_t function = 0; function < functions.size(); ++function) {
      const std::string_view code = functions[function].code;
      for (size_t start = 0; start + kPieceBytes <= code.size(); ++start) {
        Piece& piece = pieces_[code.substr(start, kPieceBytes)];
        if (!piece.owners.empty() && piece.owners.back() == function) continue;
        piece.owners.push_back(function);
        pieces_of_[function].push_back(&piece);
      }
    }
  }

  [[nodiscard]] int64_t of(size_t function) const {
    return shared_[function] / static_cast<int64_t>(pieces_of_[function].size() + kPiecesOfDoubt);
  }

  /// `change` is 1 as a function enters the window, and -1 as it leaves.
  void count(size_t function, int change) {
    for (Piece* piece : pieces_of_[function]) {
      const bool was_there = piece->in_window > 0;
      piece->in_window += change;
      if (was_there == (piece->in_window > 0) || piece->owners.size() > kMostOwners) continue;
      const int64_t weight = std::llround(1e6 / std::sqrt(piece->owners.size()));
      for (const size_t owner : piece->owners) shared_[owner] += change * weight;
    }
  }

 private:
  struct Piece {
    std::vector<size_t> owners;
    int in_window = 0;
  };
  std::unordered_map<std::string_view, Piece> pieces_;
  std::vector<std::vector<Piece*>> pieces_of_;
  std::vector<int64_t> shared_;
};

}  // namespace

std::vector<size_t> order_by_likeness(const Module& module) {
  Likeness likeness(module.functions);
  std::vector<size_t> order(module.functions.size());
  std::iota(order.begin(), order.end(), 0);
  const auto bytes = [&](auto place) { return module.functions[*place].code.size(); };
  size_t window = 0;
  for (auto next = order.begin(), oldest = next; next != order.end(); ++next) {
    const auto best = std::ranges::max_element(next, order.end(), {},
                                               [&](size_t one) { return likeness.of(one); });
    std::rotate(next, best, best + 1);
    likeness.count(*next, 1);
    for (window += bytes(next); window - bytes(oldest) > kWindowBytes; ++oldest) {
      window -= bytes(oldest);
      likeness.count(*oldest, -1);
    }
  }
  return order;
}

Module named_in_order(Module module, const std::vector<size_t>& order) {
  constexpr char kFunctionNames = 1;
  std::vector<size_t> ranks(order.size());
  for (size_t rank = 0; rank < order.size(); ++rank) ranks.at(order[rank]) = rank;
  std::string names = number(ranks.size());
  for (size_t i = 0; i < ranks.size(); ++i)
    names += number(module.imports.size() + i) + counted(fmt::format("f{:08}", ranks[i]));
  const std::string title = counted("name");
  std::erase_if(module.sections, [&](const Section& section) {
    return section.kind == 0 && section.content.starts_with(title);
  });
  module.sections.push_back({0, title + kFunctionNames + counted(names)});
  return module;
}

}  // namespace optswarm::wasm
