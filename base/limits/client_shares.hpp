#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <utility>

#include "base/net/address.hpp"

namespace rollcall {

/// How much of something scarce each client holds, and who holds most. A client that holds nothing takes no memory.
class ClientShares {
 public:
  void add(const Address& client, size_t amount) {
    if (amount == 0) return;
    total_ += amount;
    const auto [place, is_new] = places_.try_emplace(client);
    place->second = is_new ? ranking_.emplace(amount, client) : move(place->second, place->second->first + amount);
  }

  /// The client must hold that much.
  void remove(const Address& client, size_t amount) {
    if (amount == 0) return;
    total_ -= amount;
    const auto place = places_.find(client);
    if (place->second->first > amount) {
      place->second = move(place->second, place->second->first - amount);
      return;
    }
    ranking_.erase(place->second);
    places_.erase(place);
  }

  size_t total() const { return total_; }
  size_t of(const Address& client) const {
    const auto place = places_.find(client);
    return place == places_.end() ? 0 : place->second->first;
  }
  size_t largest() const { return ranking_.empty() ? 0 : ranking_.begin()->first; }
  /// There must be one. Of equals, it is the one whose share has stood longest.
  const Address& heaviest() const { return ranking_.begin()->second; }

 private:
  using Ranking = std::multimap<size_t, Address, std::greater<>>;

  Ranking::iterator move(Ranking::iterator from, size_t share) {
    auto node = ranking_.extract(from);
    node.key() = share;
    return ranking_.insert(std::move(node));
  }

  Ranking ranking_;
  std::map<Address, Ranking::iterator> places_;
  size_t total_ = 0;
};

}  // namespace rollcall
