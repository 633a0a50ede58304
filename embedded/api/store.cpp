#include "embedded/api/store.hpp"

#include <utility>

#include "watch/objects/from_json.hpp"

namespace rollcall::embedded {
namespace {

Object view_of(const WatchSpec& spec, const std::variant<Gone, Store::Stored>& state) {
  if (const auto* gone = std::get_if<Gone>(&state)) return *gone;
  const auto& stored = std::get<Store::Stored>(state);
  if (!spec.unstructured) return watch::object_from_json(spec.kind, stored.root(), spec.detail);
  return spec.packed ? Object(stored.packed()) : Object(stored.get());
}

}  // namespace

Store::Stored::Stored(Kind kind, Document object) {
  if (kind == Kind::service) {
    object_ = PackedDocument(*object);
  } else {
    object_ = std::move(object);
  }
}

Document Store::Stored::get() const {
  const auto* packed = std::get_if<PackedDocument>(&object_);
  return packed != nullptr ? packed->share() : std::get<Document>(object_);
}

PackedDocument Store::Stored::packed() const {
  const auto* tree = std::get_if<Document>(&object_);
  return tree != nullptr ? PackedDocument(**tree) : std::get<PackedDocument>(object_);
}

Field Store::Stored::root() const {
  const auto* tree = std::get_if<Document>(&object_);
  return tree != nullptr ? Field(**tree) : Field(std::get<PackedDocument>(object_));
}

bool Store::Watch::covers(const Key& key, const std::optional<Stored>& object, bool dump) const {
  if (!object || (dump && dumps == Dumps::hidden) || (!spec.ns.empty() && spec.ns != key.ns)) return false;
  return spec.selector.empty() || spec.selector.matches(object->root()["metadata"]["labels"].labels());
}

Document Store::find(const Ref& ref) const {
  const auto found = all(ref.kind).find(ref.key);
  return found == all(ref.kind).end() ? nullptr : found->second.get();
}

void Store::put(const Ref& ref, const Document& object, bool dump) {
  ++changes_;
  const bool was_dump = dumps_.erase(ref) > 0;
  if (dump) dumps_.insert(ref);
  Objects& objects = objects_.at(static_cast<size_t>(ref.kind));
  const auto place = objects.lower_bound(ref.key);
  const auto before = place != objects.end() && place->first == ref.key ? std::optional(place->second) : std::nullopt;
  const auto stored = object ? std::optional(Stored(ref.kind, object)) : std::nullopt;
  for (const auto& entry : watches_) {
    const auto watch = entry.lock();
    if (!watch || watch->spec.kind != ref.kind) continue;
    if (watch->covers(ref.key, stored, dump)) {
      watch->queue.emplace_back(ref.key, *stored);
    } else if (watch->covers(ref.key, before, was_dump)) {
      watch->queue.emplace_back(ref.key, Gone{.still_exists = object != nullptr});
    }
  }
  if (stored) {
    objects.insert_or_assign(place, ref.key, *stored);
  } else {
    objects.erase(ref.key);
  }
  schedule_delivery();
}

Handle Store::watch(const WatchSpec& spec, Observer& observer, Dumps dumps) {
  const auto watch = std::make_shared<Watch>(Watch{spec, observer, dumps});
  for (const auto& [key, object] : all(spec.kind)) {
    if (watch->covers(key, object, is_dump({spec.kind, key}))) watch->queue.emplace_back(key, object);
  }
  std::erase_if(watches_, [](const auto& entry) { return entry.expired(); });
  watches_.push_back(watch);
  schedule_delivery();
  return watch;
}

void Store::schedule_delivery() {
  if (!delivery_) delivery_ = scheduler_.after(0s, [this] { deliver(); });
}

void Store::deliver() {
  delivery_.reset();
  // Observers may start and drop watches meanwhile.
  std::vector<std::weak_ptr<Watch>> touched;
  for (const auto& entry : std::vector(watches_)) {
    const auto watch = entry.lock();
    if (!watch || (watch->queue.empty() && watch->listed)) continue;
    touched.push_back(entry);
    for (const auto& [key, object] : std::exchange(watch->queue, {})) {
      watch->observer.on_change({{watch->spec.kind, key}, view_of(watch->spec, object)});
    }
  }
  for (const auto& entry : touched) {
    const auto watch = entry.lock();
    if (!watch) continue;
    watch->observer.on_batch_end();
    if (!std::exchange(watch->listed, true)) watch->observer.on_health(watch->spec, Health::live);
  }
}

}  // namespace rollcall::embedded
