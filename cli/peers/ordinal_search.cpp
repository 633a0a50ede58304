#include "cli/peers/ordinal_search.hpp"

#include <algorithm>
#include <utility>

namespace rollcall::peers {
namespace {

/// A round ends after this many negative answers, which bounds what an idle waiter costs the server.
constexpr size_t misses_per_round = 24;

}  // namespace

OrdinalSearch::OrdinalSearch(const std::vector<std::string>& names)
    : names_(names), missing_(names.begin(), names.end()) {}

void OrdinalSearch::add(const std::string& name) {
  missing_.erase(name);
}

size_t OrdinalSearch::ask(const std::vector<std::string>& names, const Discovery& discovery) {
  size_t misses = 0;
  for (const Peer& peer : discovery.resolve(names, Discovery::Families::any)) {
    if (peer.addresses.empty()) {
      ++misses;
    } else {
      add(peer.name);
    }
  }
  return misses;
}

void OrdinalSearch::ask_for(const std::string& name, const Discovery& discovery) {
  if (missing_.contains(name)) ask({name}, discovery);
}

void OrdinalSearch::run_round(size_t enough, const Discovery& discovery) {
  // In a random order, the members that are late cannot hide those that are not, whichever ordinals they have.
  std::vector<std::string> unasked(missing_.begin(), missing_.end());
  size_t misses = 0;
  while (!unasked.empty() && misses < misses_per_round && names_.size() - missing_.size() < enough) {
    std::vector<std::string> batch;
    while (!unasked.empty() && batch.size() < Discovery::batch_size) {
      std::swap(unasked[random_.below(unasked.size())], unasked.back());
      batch.push_back(std::move(unasked.back()));
      unasked.pop_back();
    }
    misses += ask(batch, discovery);
  }
}

std::vector<Peer> OrdinalSearch::found() const {
  std::vector<Peer> peers;
  for (const std::string& name : names_) {
    if (!missing_.contains(name)) peers.push_back({name});
  }
  return peers;
}

}  // namespace rollcall::peers
