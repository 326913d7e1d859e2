#pragma once

#include <cstddef>
#include <functional>
#include <list>
#include <unordered_map>
#include <utility>

namespace optswarm {

/// A map that drops its least recently used entries once their costs exceed a capacity. The newest
/// entry always stays. A pointer to a value is valid until the next put. Not thread-safe.
template <class Key, class Value, class Hash = std::hash<Key>>
class LruCache {
 public:
  explicit LruCache(size_t capacity) : capacity_(capacity) {}

  Value* find(const Key& key) {
    const auto found = index_.find(key);
    if (found == index_.end()) return nullptr;
    entries_.splice(entries_.begin(), entries_, found->second);
    return &found->second->value;
  }

  Value& put(const Key& key, Value value, size_t cost = 1) {
    erase(key);
    entries_.push_front({key, std::move(value), cost});
    index_[key] = entries_.begin();
    used_ += cost;
    while (used_ > capacity_ && entries_.size() > 1) erase(entries_.back().key);
    return entries_.front().value;
  }

  void erase(const Key& key) {
    const auto found = index_.find(key);
    if (found == index_.end()) return;
    const auto entry = found->second;
    used_ -= entry->cost;
    index_.erase(found);
    entries_.erase(entry);
  }

  void clear() { *this = LruCache(capacity_); }

  [[nodiscard]] size_t size() const { return entries_.size(); }

 private:
  struct Entry {
    Key key;
    Value value;
    size_t cost;
  };
  size_t capacity_;
  size_t used_ = 0;
  std::list<Entry> entries_;
  std::unordered_map<Key, typename std::list<Entry>::iterator, Hash> index_;
};

}  // namespace optswarm
