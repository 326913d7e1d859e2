#include "coordinator/followers.h"

#include <algorithm>
#include <set>

namespace optswarm {
namespace {

/// A link that shares less with its leader gains more by time of its own. A guess.
constexpr double kLeastLikeness = 0.6;
/// Of the time that is not needed for the followers' first and last steps. The rest goes to the
/// code that only some have. A guess.
constexpr double kLeadingShare = 0.7;
/// The share of the budget for which the choice of leaders waits for slow baselines.
constexpr double kChoosingShare = 0.25;

}  // namespace

void Followers::choose_leaders(const Searches& searches) {
  std::vector<Search*> leaders;
  std::vector<Search*> undecided;
  for (const auto& search : searches) {
    if (search->is_searching() && !leaders_.contains(search.get()))
      (search->waits() ? undecided : leaders).push_back(search.get());
  }
  std::ranges::stable_sort(undecided, {}, &Search::fits);
  for (Search* search : undecided) {
    const auto leader = std::ranges::find_if(leaders, [&](const Search* other) {
      return search->likeness_to(*other) >= kLeastLikeness;
    });
    if (leader != leaders.end()) {
      leaders_[search] = *leader;
    } else {
      search->lead();
      leaders.push_back(search);
    }
  }
}

void Followers::advance(const Searches& searches, Millis budget, uint64_t slots) {
  const auto past = [&](const Search& search, double share, Millis of) {
    return static_cast<double>(search.record().elapsed_ms()) >=
           share * static_cast<double>(of.count());
  };
  if (std::ranges::none_of(searches, &Search::waits)) return;
  if (std::ranges::none_of(searches, [&](const auto& search) {
        return search->is_open() && search->record().stage() == pb::SearchRecord::PREPARING &&
               !past(*search, kChoosingShare, budget);
      }))
    choose_leaders(searches);

  Millis needed{};
  Millis longest{};
  for (const auto& search : searches) {
    if (!search->is_open()) continue;
    const Millis own = search->closing_time() + (search->waits() ? search->opening_time() : 0ms);
    needed += own;
    longest = std::max(longest, own);
  }
  needed = std::max(longest, needed / static_cast<int64_t>(std::max<uint64_t>(slots, 1)));
  std::set<Search*> published;
  std::erase_if(leaders_, [&](const auto& pair) {
    const auto [follower, leader] = pair;
    const bool is_urgent = !follower->fits() && leader->fits();
    const bool has_led = leader->record().state().incumbent().function_scope() &&
                         (is_urgent || past(*leader, kLeadingShare, budget - needed));
    if (leader->is_searching() && !has_led) return false;
    if (published.insert(leader).second) leader->publish();
    follower->follow();
    return true;
  });
}

}  // namespace optswarm
