#include "watch/objects/packed_document.hpp"

#include <array>
#include <bit>
#include <stdexcept>
#include <utility>
#include <vector>

#include <nlohmann/json.hpp>
#include <protozero/varint.hpp>

namespace rollcall::watch {
namespace {

/// A value's header is one varint, with the type in its lowest bits and the size of the content above them.
constexpr unsigned packed_type_bits = 3;

class Packer {
 public:
  using Type = PackedValue::Type;

  void add(const PackedValue& value) {
    protozero::write_varint(std::back_inserter(bytes_), header(value.type, value.content.size()));
    bytes_ += value.content;
  }
  void add_flag(bool value) { add({Type::boolean, value ? "1" : ""}); }
  void add_number(uint64_t value) { add_varint(Type::natural, value); }
  void add_number(int64_t value) {
    const auto bits = static_cast<uint64_t>(value);
    value < 0 ? add_varint(Type::negative, ~bits) : add_number(bits);
  }
  void add_number(double value) { add_varint(Type::real, std::bit_cast<uint64_t>(value)); }

  /// Starts a list or a mapping, and returns its position for close().
  size_t open() const { return bytes_.size(); }
  void close(size_t start, PackedValue::Type type) {
    std::array<char, protozero::max_varint_length> buffer{};
    const int length = protozero::write_varint(buffer.data(), header(type, bytes_.size() - start));
    bytes_.insert(start, buffer.data(), static_cast<size_t>(length));
  }

  void add_tree(const Json& tree) {
    const size_t start = open();
    if (tree.is_string()) {
      add({Type::text, tree.get_ref<const std::string&>()});
    } else if (tree.is_object()) {
      for (const auto& [key, value] : tree.get_ref<const Json::object_t&>()) {
        add({Type::text, key});
        add_tree(value);
      }
      close(start, Type::mapping);
    } else if (tree.is_array()) {
      for (const Json& item : tree.get_ref<const Json::array_t&>()) add_tree(item);
      close(start, Type::list);
    } else if (tree.is_number_unsigned()) {
      add_number(tree.get<uint64_t>());
    } else if (tree.is_number_integer()) {
      add_number(tree.get<int64_t>());
    } else if (tree.is_number()) {
      add_number(tree.get<double>());
    } else if (tree.is_boolean()) {
      add_flag(tree.get<bool>());
    } else {
      add({});
    }
  }

  std::string_view bytes() const { return bytes_; }

 private:
  static uint64_t header(PackedValue::Type type, size_t size) {
    return uint64_t{size} << packed_type_bits | static_cast<uint64_t>(type);
  }

  void add_varint(Type type, uint64_t value) {
    std::array<char, protozero::max_varint_length> buffer{};
    add({type, {buffer.data(), static_cast<size_t>(protozero::write_varint(buffer.data(), value))}});
  }

  std::string bytes_;
};

/// Packs a JSON parser's events.
class PackingEvents final : public nlohmann::json_sax<Json> {
 public:
  explicit PackingEvents(Packer& packer) : packer_(packer) {}

  bool null() override {
    return unless_skipped([&] { packer_.add({}); });
  }
  bool boolean(bool value) override {
    return unless_skipped([&] { packer_.add_flag(value); });
  }
  bool number_integer(number_integer_t value) override { return number(value); }
  bool number_unsigned(number_unsigned_t value) override { return number(value); }
  bool number_float(number_float_t value, const string_t& /*text*/) override { return number(value); }
  bool string(string_t& value) override {
    return unless_skipped([&] { packer_.add({PackedValue::Type::text, value}); });
  }
  bool key(string_t& name) override {
    if (skipped_depth_ > 0) return true;
    is_skipping_ = open_.back().is_metadata && std::string_view(name) == "managedFields";
    follows_metadata_key_ = std::string_view(name) == "metadata";
    return is_skipping_ || string(name);
  }
  bool binary(binary_t& /*value*/) override { return false; }
  bool start_object(size_t /*size*/) override { return begin(); }
  bool start_array(size_t /*size*/) override { return begin(); }
  bool end_object() override { return end(PackedValue::Type::mapping); }
  bool end_array() override { return end(PackedValue::Type::list); }
  bool parse_error(size_t /*position*/, const std::string& /*token*/, const Json::exception& error) override {
    throw std::runtime_error(error.what());
  }

 private:
  /// Unpacking recurses, and closing a container moves its content, so both need a limit.
  static constexpr size_t max_depth = 500;

  struct Open {
    size_t start;
    bool is_metadata;
  };

  template <typename Add>
  bool unless_skipped(const Add& add) {
    if (!is_skipping_) add();
    return true;
  }
  template <typename Number>
  bool number(Number value) {
    return unless_skipped([&] { packer_.add_number(value); });
  }
  bool begin() {
    if (is_skipping_) {
      ++skipped_depth_;
      return true;
    }
    if (open_.size() == max_depth) throw std::runtime_error("the JSON is nested too deeply");
    open_.push_back({packer_.open(), std::exchange(follows_metadata_key_, false)});
    return true;
  }
  bool end(PackedValue::Type type) {
    if (skipped_depth_ > 0) {
      --skipped_depth_;
      return true;
    }
    is_skipping_ = false;
    packer_.close(open_.back().start, type);
    open_.pop_back();
    return true;
  }

  Packer& packer_;
  std::vector<Open> open_;
  bool follows_metadata_key_ = false;
  /// True from a key that is left out, until the next key or the end of the same mapping.
  bool is_skipping_ = false;
  size_t skipped_depth_ = 0;
};

uint64_t unpack_varint(std::string_view content) {
  const char* start = content.data();
  return protozero::decode_varint(&start, start + content.size());
}

}  // namespace

PackedValue PackedValue::take(std::string_view& bytes) {
  const char* start = bytes.data();
  const char* const end = start + bytes.size();
  const uint64_t header = protozero::decode_varint(&start, end);
  const size_t size = header >> packed_type_bits;
  bytes = {start + size, end};
  return {static_cast<Type>(header % (1U << packed_type_bits)), {start, size}};
}

Json PackedValue::unpack() const {
  std::string_view rest = content;
  switch (type) {
    case Type::null:
      return nullptr;
    case Type::boolean:
      return !content.empty();
    case Type::natural:
      return unpack_varint(content);
    case Type::negative:
      return static_cast<int64_t>(~unpack_varint(content));
    case Type::real:
      return std::bit_cast<double>(unpack_varint(content));
    case Type::text:
      return std::string(content);
    case Type::list: {
      Json::array_t items;
      while (!rest.empty()) items.push_back(take(rest).unpack());
      return items;
    }
    case Type::mapping:
      break;
  }
  Json::object_t members;
  while (!rest.empty()) {
    const std::string_view key = take(rest).content;
    members.emplace_hint(members.end(), key, take(rest).unpack());
  }
  return members;
}

PackedDocument::PackedDocument(const Json& tree) {
  Packer packer;
  packer.add_tree(tree);
  *this = of_bytes(packer.bytes());
}

PackedDocument PackedDocument::parse(std::string_view text) {
  Packer packer;
  PackingEvents events(packer);
  Json::sax_parse(text, &events);
  return of_bytes(packer.bytes());
}

PackedDocument PackedDocument::of_item(const PackedValue& item, std::string_view api_version, std::string_view kind) {
  Packer packer;
  for (const std::string_view word : std::array<std::string_view, 4>{"apiVersion", api_version, "kind", kind})
    packer.add({PackedValue::Type::text, word});
  for (std::string_view rest = item.content; !rest.empty();) {
    const PackedValue key = PackedValue::take(rest);
    const PackedValue value = PackedValue::take(rest);
    if (key.content == "apiVersion" || key.content == "kind") continue;
    packer.add(key);
    packer.add(value);
  }
  packer.close(0, PackedValue::Type::mapping);
  return of_bytes(packer.bytes());
}

PackedDocument PackedDocument::of_bytes(std::string_view bytes) {
  PackedDocument document;
  document.size_ = bytes.size();
  document.bytes_ = std::make_shared<char[]>(bytes.size());
  bytes.copy(document.bytes_.get(), bytes.size());
  return document;
}

PackedValue PackedDocument::root() const {
  std::string_view all = bytes();
  return PackedValue::take(all);
}

Json PackedDocument::unpack() const {
  return root().unpack();
}

Document PackedDocument::share() const {
  return std::make_shared<const Json>(unpack());
}

}  // namespace rollcall::watch
