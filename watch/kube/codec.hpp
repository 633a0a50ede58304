#pragma once

#include <string>
#include <vector>

#include "watch/source.hpp"

namespace rollcall::watch::kube {

/// The API's description of an error.
struct Status {
  int code = 0;
  std::string reason = {};
  std::string message = {};

  /// Whether the requested resource version is unusable, so that only a new list can help.
  bool demands_relist() const { return code == 410 || message.find("Too large resource version") != std::string::npos; }
};

/// Reads an error response's body, in whichever format it came.
Status read_status(int http_status, std::string_view body);

struct Item {
  Key key;
  std::string resource_version;
  /// This is Gone if the object could not be read.
  Object object;
  /// Why the object, or a part of it, could not be read.
  std::string fault;
  /// A hash of the whole object, to detect changes. The resource version would not do, since a restored etcd reuses
  /// versions.
  uint64_t digest = 0;
};

struct Page {
  std::string resource_version;
  bool is_last = true;
  std::vector<Item> items;
};

struct Event {
  enum class Type { changed, deleted, bookmark, error };

  Type type = Type::changed;
  Item item;
  Status status;
};

/// A wire format of the API. A malformed object becomes an Item with a fault. Damage to the list or the stream around
/// it throws.
class Codec {
 public:
  using OnMore = std::function<void(std::string_view continuation)>;

  /// etcd stores objects of at most 1.5 MiB, unless told otherwise.
  static constexpr size_t max_event_size = size_t{16} << 20;

  /// Chooses protobuf for slim views, since JSON costs the API server four times as much, and JSON for whole objects.
  static std::unique_ptr<Codec> for_watch(const WatchSpec& spec);
  virtual ~Codec() = default;

  virtual std::string_view media_type() const = 0;
  /// If another page follows, `on_more` is called before the items are read.
  virtual Page read_page(std::string_view body, const OnMore& on_more) const = 0;
  /// Takes the first event off `stream`, if it is complete.
  virtual std::optional<Event> take_event(std::string_view& stream) const = 0;
};

}  // namespace rollcall::watch::kube
