#include "server/cluster/readiness_gate.hpp"

namespace rollcall::cluster {

class ReadinessGate::PodWatch final : public watch::Observer {
 public:
  PodWatch(const watch::WatchSpec& spec, watch::Source& source, const Feed& feed, watch::Observer& observer)
      : spec_(spec), feed_(feed), observer_(observer), watch_(source.watch(spec, *this)) {}

  void on_change(watch::Change change) override {
    held_.erase(change.ref.key);
    auto* pod = std::get_if<watch::Pod>(&change.object);
    if (pod != nullptr && pod->ready && feed_.has_yet_to_publish(*pod)) {
      held_.emplace(change.ref.key, std::move(*pod));
      return;
    }

    observer_.on_change(std::move(change));
  }

  void on_batch_end() override {
    observer_.on_batch_end();
    if (!listed_) report_health();  // The last pod held back may just have been deleted.
  }

  void on_health(const watch::WatchSpec& /*spec*/, watch::Health health) override {
    health_ = health;
    report_health();
  }

  void on_rewind(watch::Kind kind, uint64_t version) override { observer_.on_rewind(kind, version); }

  void release() {
    const size_t released = std::erase_if(held_, [&](const auto& entry) {
      if (feed_.has_yet_to_publish(entry.second)) return false;
      observer_.on_change({{watch::Kind::pod, entry.first}, entry.second});
      return true;
    });
    if (released > 0) on_batch_end();
  }

 private:
  void report_health() {
    // The list is not complete while pods are held back, because the controller would think that they do not exist.
    listed_ |= health_ == watch::Health::live && held_.empty();
    if (listed_) observer_.on_health(spec_, health_);
  }

  watch::WatchSpec spec_;
  const Feed& feed_;
  watch::Observer& observer_;
  std::map<watch::Key, watch::Pod> held_;
  watch::Health health_ = watch::Health::failing;
  bool listed_ = false;
  Handle watch_;
};

Handle ReadinessGate::watch(const watch::WatchSpec& spec, watch::Observer& observer) {
  if (spec.kind != watch::Kind::pod) return source_.watch(spec, observer);
  auto pod_watch = std::make_shared<PodWatch>(spec, source_, feed_, observer);
  pod_watch_ = pod_watch;
  return pod_watch;
}

void ReadinessGate::release() {
  if (const auto pod_watch = pod_watch_.lock()) pod_watch->release();
}

}  // namespace rollcall::cluster
