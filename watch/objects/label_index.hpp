#pragma once

#include <map>
#include <set>

#include "watch/objects/labels.hpp"

namespace rollcall::watch {

/// Finds the objects that a selector may match, or the selectors that may match an object. The results are only
/// candidates, which the caller must check. One index holds either objects or selectors.
template <typename Item>
class LabelIndex {
 public:
  using Items = std::set<Item>;

  void add_object(const std::string& ns, const Labels& labels, const Item& item) {
    items_[key_of(ns, {})].insert(item);
    for (const Labels::Pair& pair : labels.pairs()) items_[key_of(ns, pair)].insert(item);
  }
  const Items& objects_for(const std::string& ns, const Labels& selector) const { return at(rarest(ns, selector)); }

  /// A selector is indexed under just one of its labels, since a matching object has them all.
  void add_selector(const std::string& ns, const Labels& selector, const Item& item) {
    if (!selector.empty()) items_[rarest(ns, selector)].insert(item);
  }
  std::vector<Item> selectors_for(const std::string& ns, const Labels& labels) const {
    std::vector<Item> found;
    for (const Labels::Pair& pair : labels.pairs()) {
      const Items& items = at(key_of(ns, pair));
      found.insert(found.end(), items.begin(), items.end());
    }
    return found;
  }

  void remove(const std::string& ns, const Labels& labels, const Item& item) {
    std::vector<Labels::Pair> pairs = labels.pairs();
    pairs.emplace_back();
    for (const Labels::Pair& pair : pairs) {
      const auto entry = items_.find(key_of(ns, pair));
      if (entry != items_.end() && entry->second.erase(item) > 0 && entry->second.empty()) items_.erase(entry);
    }
  }

 private:
  /// The empty pair stands for the whole namespace.
  static std::string key_of(std::string ns, const Labels::Pair& pair) {
    return std::move(ns.append(" ").append(pair.first).append("=").append(pair.second));
  }
  const Items& at(const std::string& key) const {
    const auto entry = items_.find(key);
    return entry != items_.end() ? entry->second : none_;
  }
  std::string rarest(const std::string& ns, const Labels& selector) const {
    std::string best;
    for (const Labels::Pair& pair : selector.pairs()) {
      std::string key = key_of(ns, pair);
      if (best.empty() || at(key).size() < at(best).size()) best = std::move(key);
    }
    return best.empty() ? key_of(ns, {}) : best;
  }

  std::map<std::string, Items> items_;
  Items none_;
};

}  // namespace rollcall::watch
