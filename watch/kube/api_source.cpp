#include "watch/kube/api_source.hpp"

#include "watch/kube/watcher.hpp"

namespace rollcall::watch::kube {

Handle ApiSource::watch(const Subscription& subscription, Observer& observer) {
  return std::make_shared<Watcher>(subscription, observer, *client_, scheduler_, Random::seeded_by_system(), log_);
}

}  // namespace rollcall::watch::kube
