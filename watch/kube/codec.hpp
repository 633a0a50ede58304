#pragma once

#include <string>
#include <vector>

#include "watch/source.hpp"

namespace rollcall::watch::kube {

/// The API's account of an error.
struct Status {
  int code = 0;
  std::string reason = {};
  std::string message = {};

  /// The resource version asked for is no use, and only a new list helps.
  bool demands_relist() const { return code == 410 || message.find("Too large resource version") != std::string::npos; }
};

/// Reads an error response's body, in whichever format it came.
Status read_status(int http_status, std::string_view body);

struct Item {
  Key key;
  std::string resource_version;
  /// This is Gone if the object could not be read.
  Object object;
  /// Why the object, or else a part of it, could not be read.
  std::string fault;
  /// Of the whole object. Its version would not do, since a restored etcd gives versions out again.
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

/// A wire format of the API. An odd object becomes an Item with a fault, while damage around it throws.
class Codec {
 public:
  using OnMore = std::function<void(std::string_view continuation)>;

  /// etcd stores objects of at most 1.5 MiB, unless told otherwise.
  static constexpr size_t max_event_size = size_t{16} << 20;

  /// Protobuf for slim views, since JSON costs the API server four times as much. JSON for whole objects.
  static std::unique_ptr<Codec> for_watch(const WatchSpec& spec);
  virtual ~Codec() = default;

  virtual std::string_view media_type() const = 0;
  /// If the list goes on, `on_more` hears so before the items are read.
  virtual Page read_page(std::string_view body, const OnMore& on_more) const = 0;
  /// Takes the first event off `stream`, if it is complete.
  virtual std::optional<Event> take_event(std::string_view& stream) const = 0;
};

}  // namespace rollcall::watch::kube
