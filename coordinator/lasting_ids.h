#pragma once

#include <unordered_map>
#include <vector>

#include "proto/planner.h"
#include "search/edits.h"

namespace optswarm {

/// Translates between a catalog's indexes and ids that mean the same in every catalog: hashes of
/// the actions' and knobs' text. What comes back is fit to search with, whatever went in: it lacks
/// all that this catalog does not offer, or that this search may not use in that place.
class LastingIds {
 public:
  /// `brief` outlives it.
  explicit LastingIds(const Brief& brief);

  [[nodiscard]] pb::Genome to_ids(const pb::Genome& genome) const;
  [[nodiscard]] pb::ModulePlan to_ids(const pb::ModulePlan& plan) const;
  [[nodiscard]] pb::Genome to_indexes(const pb::Genome& genome) const;
  [[nodiscard]] pb::ModulePlan to_indexes(const pb::ModulePlan& plan) const;

 private:
  /// One of the catalog's lists.
  struct Table {
    /// An entry without text is not offered.
    void add(const std::string& text);
    [[nodiscard]] Indexes to_ids(const Indexes& list) const;
    [[nodiscard]] Indexes to_indexes(const Indexes& list) const;

    std::vector<uint32_t> ids;
    std::unordered_map<uint32_t, uint32_t> indexes;
  };

  /// Of module passes, which nothing vets one by one.
  [[nodiscard]] Indexes steps_of(const Indexes& ids) const;

  const Brief& brief_;
  Table actions_, attributes_, flags_;
};

}  // namespace optswarm
