#include "watch/kube/codec.hpp"

#include <utility>

#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "watch/objects/from_json.hpp"
#include "watch/objects/from_protobuf.hpp"
#include "watch/objects/protobuf_fields.hpp"

namespace rollcall::watch::kube {
namespace {

constexpr std::string_view protobuf_magic("k8s\0", 4);

Event::Type event_type(std::string_view name) {
  if (name == "ADDED" || name == "MODIFIED") return Event::Type::changed;
  if (name == "DELETED") return Event::Type::deleted;
  if (name == "BOOKMARK") return Event::Type::bookmark;
  if (name == "ERROR") return Event::Type::error;
  throw std::runtime_error("unknown watch event type " + quote(name));
}

void check_event_size(size_t size) {
  if (size > Codec::max_event_size) throw std::runtime_error("a watch event is larger than the limit of 16 MiB");
}

Page begin_page(std::string_view resource_version, std::string_view continuation, const Codec::OnMore& on_more) {
  if (resource_version.empty()) throw std::runtime_error("the list has no resourceVersion");
  if (!continuation.empty()) on_more(continuation);
  return {std::string(resource_version), continuation.empty()};
}

/// Strips the magic number and the runtime.Unknown envelope.
std::string_view unwrap(std::string_view bytes) {
  if (!bytes.starts_with(protobuf_magic)) throw std::runtime_error("the response is not Kubernetes protobuf");
  return Fields::bytes_of(bytes.substr(protobuf_magic.size()), tag::envelope::raw);
}

Status status_from_protobuf(std::string_view message) {
  return {static_cast<int>(Fields::number_of(message, tag::status::code)),
          std::string(Fields::bytes_of(message, tag::status::reason)),
          std::string(Fields::bytes_of(message, tag::status::message))};
}

Status status_from_json(const Field& status) {
  return {status["code"].count(), status["reason"].string(), status["message"].string()};
}

class ProtobufCodec final : public Codec {
 public:
  ProtobufCodec(Kind kind, Detail detail) : kind_(kind), detail_(detail) {}

  std::string_view media_type() const override { return "application/vnd.kubernetes.protobuf"; }

  Page read_page(std::string_view body, const OnMore& on_more) const override {
    const std::string_view list = unwrap(body);
    const std::string_view metadata = Fields::bytes_of(list, tag::list::metadata);
    Page page = begin_page(Fields::bytes_of(metadata, tag::list_meta::resource_version),
                           Fields::bytes_of(metadata, tag::list_meta::continuation), on_more);
    for (Fields field(list); field.next();) {
      if (field.is(tag::list::items)) page.items.push_back(read_item(field.bytes()));
    }
    return page;
  }

  std::optional<Event> take_event(std::string_view& stream) const override {
    constexpr size_t prefix_size = 4;
    if (stream.size() < prefix_size) return std::nullopt;
    size_t size = 0;
    for (const char byte : stream.substr(0, prefix_size)) size = size << 8 | static_cast<uint8_t>(byte);
    check_event_size(size);
    if (stream.size() < prefix_size + size) return std::nullopt;
    const std::string_view frame = stream.substr(prefix_size, size);
    stream.remove_prefix(prefix_size + size);

    Event event{event_type(Fields::bytes_of(frame, tag::watch_event::type))};
    const std::string_view object =
        unwrap(Fields::bytes_of(Fields::bytes_of(frame, tag::watch_event::object), tag::raw_extension::raw));
    if (event.type == Event::Type::error) {
      event.status = status_from_protobuf(object);
    } else {
      event.item = read_item(object);
    }
    return event;
  }

 private:
  Item read_item(std::string_view message) const {
    Item item;
    try {
      Identity identity = identity_from_protobuf(message);
      item.key = std::move(identity.key);
      item.resource_version = std::move(identity.resource_version);
      item.digest = std::hash<std::string_view>()(message);
      item.object = object_from_protobuf(kind_, message, detail_, &item.fault);
    } catch (const std::exception& error) {
      item.fault = error.what();
    }
    return item;
  }

  Kind kind_;
  Detail detail_;
};

/// Takes the first line off a stream of JSON events, if it is complete.
std::optional<std::string_view> take_json_frame(std::string_view& stream) {
  const size_t end = stream.find('\n');
  check_event_size(std::min(end, stream.size()));
  if (end == std::string_view::npos) return std::nullopt;
  return std::exchange(stream, stream.substr(end + 1)).substr(0, end);
}

class JsonCodec final : public Codec {
 public:
  std::string_view media_type() const override { return "application/json"; }

  Page read_page(std::string_view body, const OnMore& on_more) const override {
    Json list = Json::parse(body);
    const Field metadata = Field(list)["metadata"];
    Page page = begin_page(metadata["resourceVersion"].text(), metadata["continue"].text(), on_more);
    for (Json& object : list["items"]) page.items.push_back(read_item(std::move(object)));
    return page;
  }

  std::optional<Event> take_event(std::string_view& stream) const override {
    const auto line = take_json_frame(stream);
    if (!line) return std::nullopt;
    Json frame = Json::parse(*line);
    Event event{event_type(Field(frame)["type"].text())};
    if (event.type == Event::Type::error) {
      event.status = status_from_json(Field(frame)["object"]);
    } else {
      event.item = read_item(std::move(frame["object"]));
    }
    return event;
  }

 private:
  static Item read_item(Json object) {
    Item item;
    try {
      if (!object.is_object()) Field(object).fail("is not an object");
      item.key = key_from_json(object);
      item.resource_version = Field(object)["metadata"]["resourceVersion"].text();
      for (const auto& [name, value] : object.get_ref<const Json::object_t&>()) {
        // `kind` and `apiVersion` are left out of the digest, because the items of a list lack them.
        if (name != "kind" && name != "apiVersion") item.digest = item.digest * 31 + std::hash<Json>()(value);
      }
      item.object = std::make_shared<const Json>(std::move(object));
    } catch (const FieldError& error) {
      item.fault = error.what();
    }
    return item;
  }
};

/// Reads JSON into PackedDocuments, several times as quickly as into trees.
class PackingCodec final : public Codec {
 public:
  explicit PackingCodec(Kind kind) : kind_(info(kind)) {}

  std::string_view media_type() const override { return "application/json"; }

  Page read_page(std::string_view body, const OnMore& on_more) const override {
    const PackedDocument list = PackedDocument::parse(body);
    const Field metadata = Field(list)["metadata"];
    Page page = begin_page(metadata["resourceVersion"].text(), metadata["continue"].text(), on_more);
    for (const Field& object : Field(list)["items"].items()) page.items.push_back(read_item(object));
    return page;
  }

  std::optional<Event> take_event(std::string_view& stream) const override {
    const auto line = take_json_frame(stream);
    if (!line) return std::nullopt;
    const PackedDocument frame = PackedDocument::parse(*line);
    Event event{event_type(Field(frame)["type"].text())};
    if (event.type == Event::Type::error) {
      event.status = status_from_json(Field(frame)["object"]);
    } else {
      event.item = read_item(Field(frame)["object"]);
    }
    return event;
  }

 private:
  Item read_item(const Field& object) const {
    Item item;
    try {
      if (!object.is_mapping()) object.fail("is not an object");
      PackedDocument document = PackedDocument::of_item(object.packed(), kind_.api_version, kind_.name);
      item.key = key_from_json(document);
      item.resource_version = Field(document)["metadata"]["resourceVersion"].text();
      item.digest = std::hash<std::string_view>()(document.bytes());
      item.object = std::move(document);
    } catch (const FieldError& error) {
      item.fault = error.what();
    }
    return item;
  }

  KindInfo kind_;
};

}  // namespace

Status read_status(int http_status, std::string_view body) {
  Status status;
  try {
    status = body.starts_with(protobuf_magic) ? status_from_protobuf(unwrap(body))
                                              : status_from_json(Field(Json::parse(body)));
  } catch (const std::exception&) {
    status.message = trim(body.substr(0, 200));  // The response may be a proxy's, in plain text.
  }
  status.code = http_status;
  return status;
}

std::unique_ptr<Codec> Codec::for_watch(const WatchSpec& spec) {
  if (spec.unstructured && spec.packed) return std::make_unique<PackingCodec>(spec.kind);
  if (spec.unstructured) return std::make_unique<JsonCodec>();
  return std::make_unique<ProtobufCodec>(spec.kind, spec.detail);
}

}  // namespace rollcall::watch::kube
