#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <utility>

#include "base/net/address.hpp"

namespace rollcall {

/// Tracks how much of a limited resource each client holds, so that the heaviest user can be found quickly. A client
/// that holds nothing takes no memory.
class ClientShares {
 public:
  void add(const Address& client, size_t amount) {
    if (amount == 0) return;
    total_ += amount;
    const auto [place, is_new] = positions_.try_emplace(client);
    place->second = is_new ? ranking_.emplace(amount, client) : move(place->second, place->second->first + amount);
  }

  /// The client must hold at least `amount`.
  void remove(const Address& client, size_t amount) {
    if (amount == 0) return;
    total_ -= amount;
    const auto place = positions_.find(client);
    if (place->second->first > amount) {
      place->second = move(place->second, place->second->first - amount);
      return;
    }
    ranking_.erase(place->second);
    positions_.erase(place);
  }

  size_t total() const { return total_; }
  size_t of(const Address& client) const {
    const auto place = positions_.find(client);
    return place == positions_.end() ? 0 : place->second->first;
  }
  size_t largest() const { return ranking_.empty() ? 0 : ranking_.begin()->first; }
  /// Returns the client that holds the most, of which there must be one. In a tie, it is the client whose share has
  /// been unchanged longest.
  const Address& heaviest() const { return ranking_.begin()->second; }

 private:
  using Ranking = std::multimap<size_t, Address, std::greater<>>;

  Ranking::iterator move(Ranking::iterator from, size_t share) {
    auto node = ranking_.extract(from);
    node.key() = share;
    return ranking_.insert(std::move(node));
  }

  Ranking ranking_;
  std::map<Address, Ranking::iterator> positions_;
  size_t total_ = 0;
};

}  // namespace rollcall
