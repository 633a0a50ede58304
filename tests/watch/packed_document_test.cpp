#include "watch/objects/packed_document.hpp"

#include <nlohmann/json.hpp>

#include "support/catch.hpp"
#include "watch/kube/codec.hpp"
#include "watch/objects/field.hpp"

using namespace rollcall;
using namespace rollcall::watch;

namespace {

/// Returns what each way of reading a field gives, or its error, and the same for every field inside it.
std::vector<std::string> all_readings(const Field& field) {
  std::vector<std::string> results{field.path()};
  const auto attempt = [&](const std::function<Json()>& read) {
    try {
      results.push_back(read().dump());
    } catch (const FieldError& error) {
      results.emplace_back(error.what());
    }
  };
  const auto descend = [&](const Field& inner) { std::ranges::move(all_readings(inner), std::back_inserter(results)); };
  attempt([&] { return field.json(); });
  attempt([&] { return field.string("fallback"); });
  attempt([&] { return field.flag(true); });
  attempt([&] { return field.integer(7); });
  attempt([&] { return field.port(); });
  attempt([&] { return field.equals(80); });
  attempt([&] { return field["clusterIP"].path(); });
  attempt([&] {
    std::ranges::for_each(field.items(), descend);
    return field.is_list();
  });
  attempt([&] {
    for (const auto& [key, member] : field.members()) descend(member);
    return field.is_mapping();
  });
  return results;
}

}  // namespace

TEST_CASE("a packed document reads exactly as its tree does") {
  Json tree = Json::parse(R"({"": null, "empty": [{}, [], ""], "flags": [true, false, null], "text": "a\u0000\u00e9",
      "numbers": [0, 80, 80.0, -1, 1.5, 70000, 18446744073709551615, -9223372036854775808],
      "right": {"clusterIP": "None", "ClusterIP": 1}, "misspelt": {"clusterIp": "None"}})");
  tree["long"] = Json::array({std::string(15, 'x'), std::string(16, 'x'), std::string(300'000, 'x')});
  for (const PackedDocument& packed : {PackedDocument(tree), PackedDocument::parse(tree.dump())}) {
    CHECK(packed.unpack().dump() == tree.dump());
    CHECK(all_readings(packed) == all_readings(tree));
    CHECK(packed == PackedDocument(tree));
  }
  CHECK(PackedDocument(Json(int64_t{5})) == PackedDocument(Json(uint64_t{5})));
  CHECK_FALSE(PackedDocument(Json(5)) == PackedDocument(Json("5")));
}

TEST_CASE("packing JSON leaves out managed fields, and nothing else") {
  const auto packed = [](std::string_view text) { return PackedDocument::parse(text).unpack().dump(); };
  CHECK(packed(R"({"metadata": {"managedFields": [{"metadata": {"a": [1]}}, 2], "name": "a"}, "b": 1})") ==
        R"({"b":1,"metadata":{"name":"a"}})");
  CHECK(packed(R"([{"metadata": {"managedFields": null}}, 3])") == R"([{"metadata":{}},3])");
  const std::string_view kept = R"({"data":{"managedFields":"x"},"metadata":{"labels":{"managedFields":"y"}}})";
  CHECK(packed(kept) == kept);
  CHECK_THROWS(packed(R"({"a": )"));
  CHECK_THROWS_WITH(packed(std::string(100'000, '[')), has("nested too deeply"));
}

TEST_CASE("a packed object is the same in a list and in a watch event") {
  const auto codec = kube::Codec::for_watch({.kind = Kind::stateful_set, .unstructured = true, .packed = true});
  const std::string metadata = R"("metadata": {"name": "db", "namespace": "a", "resourceVersion": "7"})";
  const kube::Page page = codec->read_page(
      R"({"metadata": {"resourceVersion": "8"}, "items": [{)" + metadata + "}, 5]}", [](std::string_view) {});
  const std::string line =
      R"({"type": "ADDED", "object": {"kind": "StatefulSet", "apiVersion": "apps/v1", )" + metadata + "}}\n";
  std::string_view stream = line;
  const kube::Item changed = codec->take_event(stream).value().item;

  REQUIRE(page.items.size() == 2);
  CHECK(page.items[0].key.to_string() == "a/db");
  CHECK(page.items[0].digest == changed.digest);
  CHECK(std::get<PackedDocument>(page.items[0].object).unpack() == Json::parse(line).at("object"));
  CHECK(page.items[1].fault == "items[1]: is not an object");
}
