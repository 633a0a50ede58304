#include <nlohmann/json.hpp>

#include "embedded/manifests/manifest_loader.hpp"
#include "support/catch.hpp"
#include "support/scratch_folder.hpp"

using namespace rollcall;
using namespace rollcall::watch;

namespace {

std::string as_json(const std::string& yaml) {
  return parse_documents(yaml, "f").at(0).root.unpack().dump();
}

std::string service_with(const std::string& spec) {
  return "apiVersion: v1\nkind: Service\nmetadata:\n  name: web\nspec:\n" + spec;
}

std::string fault_in(const std::string& text) {
  try {
    embedded::parse_manifests(text, "f");
  } catch (const InputError& error) {
    return error.what();
  }
  return "accepted";
}

}  // namespace

TEST_CASE("scalars follow YAML 1.1, as in Kubernetes") {
  CHECK(as_json("- [80, '80', no, 'no', 0644, 0x1f, 1_000, 1.5, ~, 10.0.0.1, 1e, !!str 5, -3]") ==
        R"([[80,"80",false,"no",420,31,1000,1.5,null,"10.0.0.1","1e","5",-3]])");
  CHECK(as_json("on: 1\n80: x") == R"({"80":"x","on":1})");
}

TEST_CASE("anchors and merge keys") {
  CHECK(as_json("a: &x {p: 1, q: 2}\nb: {q: 3, <<: *x}\nc: {<<: [{p: 9}, *x], q: 4}") ==
        R"({"a":{"p":1,"q":2},"b":{"p":1,"q":3},"c":{"p":9,"q":4}})");
}

TEST_CASE("JSON may be a stream, and hold what YAML parsers reject") {
  const auto documents = parse_documents("{\"a\": \"\\ud83d\\ude00\\/\"}\n\t{\"b\":\n [1,\n 2]}", "f");
  REQUIRE(documents.size() == 2);
  CHECK(documents[0].root.unpack().at("a") == "\U0001F600/");
  CHECK(documents[1].lines->line_of("b[1]") == 4);
  CHECK_THROWS_WITH(parse_documents("{\"a\": 1,\n\"b\" 2}", "f.json"), has("f.json:2: not valid JSON"));
}

TEST_CASE("hostile YAML is refused quickly") {
  std::string laughs = "a0: &a0 [x, x, x, x, x, x, x, x, x]\n";
  for (int i = 1; i < 12; ++i) {
    const std::string previous = "*a" + std::to_string(i - 1) + ", ";
    laughs.append("a" + std::to_string(i)).append(": &a" + std::to_string(i)).append(" [");
    for (int copy = 0; copy < 9; ++copy) laughs += previous;
    laughs += "]\n";
  }
  CHECK_THAT(fault_in(laughs), has("aliases expand to more than the limit"));
  CHECK_THAT(fault_in("&a [*a]"), has("f:1: an alias refers to a node that contains it"));
  CHECK_THAT(fault_in(","), has("f:1: unexpected punctuation"));
  CHECK_THAT(fault_in(std::string(100000, '[') + std::string(100000, ']')), has("nested deeper than the limit"));
}

TEST_CASE("a bad manifest is refused by line and cause") {
  const std::vector<std::pair<std::string, std::string>> cases{
      {service_with("  clusterIp: None\n"), "f:6: spec.clusterIp: unknown field; did you mean \"clusterIP\"?"},
      {service_with("  clusterIP: none\n"), "f:6: spec.clusterIP: \"none\" is neither an IP address nor None"},
      {service_with("  selector: {a: b}\n"), "f:5: spec.ports: is required"},
      {service_with("  ports:\n  - {name: a, port: 1}\n  - port: 2\n"), "f:8: spec.ports[1].name: is required when"},
      {service_with("  clusterIP: None\n  selector: {v: 1}\n"),
       "f:7: spec.selector.v: expected text (put it in quotes)"},
      {service_with("  clusterIP: None\n  type: NodePort\n"), "f:6: spec.clusterIP: may be None only"},
      {service_with("  clusterIP: \"None\n"), "f:6: a quote opened on or before this line is never closed"},
      {service_with("  clusterIP: {{ .Values.ip }}\n"), "f:6: a key must be plain text; is this a template"},
      {service_with("  clusterIP: None\n") + service_with(""), "f:8: \"kind\" appears twice; is a --- missing"},
      {"kind: List\nitems:\n- {kind: Service, apiVersion: v1, metadata: {name: Web}}",
       "f:3: metadata.name: \"Web\" is not"},
      {"```yaml\nkind: Service\n```", "f:1: this is a Markdown code fence"},
      {"apiVersion:\u00a0v1\nkind: Service", "a colon is followed by a no-break space"},
      {"\n\nreplicas: 3", "f:3: kind: is required; is this a Kubernetes manifest?"},
      {"apiVersion: v1\nkind: service", "f:2: kind: expected one of Service"},
      {"apiVersion: discovery.k8s.io/v1beta1\nkind: EndpointSlice",
       "f:1: apiVersion: expected one of discovery.k8s.io/v1"},
  };
  for (const auto& [text, fault] : cases) CHECK_THAT(fault_in(text), has(fault));
}

TEST_CASE("other kinds and empty documents are passed over, and defaults filled in") {
  const auto manifests = embedded::parse_manifests(
      "---\n# Source: empty.yaml\n---\n{apiVersion: serving.knative.dev/v1, kind: Service}\n---\n"
      "{apiVersion: v1, kind: ServiceList, items: [{metadata: {name: a}, spec: {ports: [{port: 80}]}}]}\n---\n",
      "f");
  REQUIRE(manifests.size() == 1);
  CHECK(manifests[0].ref.to_string() == "Service default/a");
  CHECK(manifests[0].object.unpack().at("spec").dump() ==
        R"({"ipFamilies":["IPv4"],"ports":[{"port":80,"protocol":"TCP","targetPort":80}],"type":"ClusterIP"})");
}

TEST_CASE("files that contradict one another are both named") {
  const test::ScratchFolder folder;
  const auto load = [&] { embedded::ManifestLoader().load(embedded::find_manifest_files({folder.path()})); };
  const std::string web = service_with("  clusterIP: 10.96.0.5\n  ports: [{port: 80}]\n");
  folder.write("a.yaml", web);
  folder.write("b.yaml", web);
  CHECK_NOTHROW(load());
  folder.write("b.yaml", web + "  type: NodePort\n");
  CHECK_THROWS_WITH(load(), has("b.yaml:1: Service default/web: already defined, differently, at") && has("a.yaml:1"));
  folder.write("b.yaml", std::string(web).replace(web.find("web"), 3, "www"));
  CHECK_THROWS_WITH(load(), has("b.yaml:6: Service default/www: spec.clusterIP: 10.96.0.5 already belongs to"));
}

TEST_CASE("selectors") {
  const Selector selector = Selector::parse("app == db, tier notin (web, cache),!canary,zone");
  CHECK(selector.to_string() == "app=db,tier notin (web,cache),!canary,zone");
  CHECK(selector.matches({{"app", "db"}, {"zone", ""}}));
  CHECK_FALSE(selector.matches({{"app", "db"}, {"zone", "a"}, {"tier", "web"}}));
  CHECK_FALSE(selector.matches({{"app", "db"}, {"zone", "a"}, {"canary", "no"}}));
  for (const char* bad : {"a in b", "a in (b", "=b", "a=b c", "a,,b", "a&b=c"})
    CHECK_THROWS_AS(Selector::parse(bad), InputError);
}
