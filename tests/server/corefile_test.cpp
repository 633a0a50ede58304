#include "base/text.hpp"
#include "plugins/list.hpp"
#include "support/catch.hpp"
#include "support/scratch_folder.hpp"

using namespace rollcall;
using corefile::Directive;

namespace {

std::string outline(const std::vector<Directive>& lines) {
  std::string text;
  for (const Directive& line : lines) {
    text +=
        line.name + "(" + join(line.args, "|") + ")" + (line.options.empty() ? "" : "{" + outline(line.options) + "}");
  }
  return text;
}

std::string outline(const std::string& text, const std::string& path = "f") {
  std::string result;
  for (const auto& block :
       corefile::parse_corefile(text, path, Environment(Environment::Variables{{"PORT", "54"}})).blocks) {
    result += join(block.keys, "|") + "{" + outline(block.directives) + "}";
  }
  return result;
}

Lines errors_in(const std::string& text, const Environment& environment = Environment()) {
  return config::make_config(corefile::parse_corefile(text, "f", environment), plugins::all(), 53, environment).errors;
}

}  // namespace

TEST_CASE("the Corefile grammar") {
  CHECK(outline("a:{$PORT},\nb c # note\n{\n x 1 \"2 \\\"3\\\" \\d\" {\n y {%PORT%} {$UNSET}\n }\n z { }\n}") ==
        R"(a:54|b|c{x(1|2 "3" \d){y(54)}z()})");
  CHECK(outline(".\nx 1\ny") == ".{x(1)y()}");
  CHECK(outline(". { x { y \"}\" } }") == ".{x(){y(})}}");
  CHECK(outline("(s) {\n x {\n y\n }\n}\na {\n import s\n}\nb {\n z {\n import s\n }\n}") ==
        "a{x(){y()}}b{z(){x(){y()}}}");
}

TEST_CASE("imports are relative to their file, and globs may be empty") {
  const test::ScratchFolder folder;
  folder.write("1.override", "x");
  folder.write("2.override", "y");
  folder.write("a.server", "a {\nimport 2.override\n}");
  const std::string path = folder.path() + "/Corefile";
  CHECK(outline(". {\nimport *.override\nimport *.none\n}\nimport *.server", path) == ".{x()y()}a{y()}");
  CHECK_THROWS_WITH(outline("\nimport absent", path), has("Corefile:2: import: there is no snippet or file"));
  folder.write("self", "import self");
  CHECK_THROWS_WITH(outline("import self", path), has("self:1: import: nested deeper than the limit"));
}

TEST_CASE("broken grammar is refused by line") {
  CHECK_THROWS_WITH(outline(". {\n x {\n}"), "f:1: this { is never closed");
  CHECK_THROWS_WITH(outline(". {\n}\n}"), has("f:3: expected a zone"));
  CHECK_THROWS_WITH(outline(". {\n}\ncache 30"), has("f:3: expected {"));
  CHECK_THROWS_WITH(outline(". {\n x \"y\n}"), "f:2: this quote is never closed");
  CHECK_THROWS_WITH(outline("# nothing"), "f: there is no server block");
}

TEST_CASE("every line that cannot be run is listed") {
  CHECK(errors_in(". {\n erratic\n kubernetes z {\n  odd\n  ttl 4000\n  pods maybe\n }\n}\nquic://a {\n}\n.:53 {\n}") ==
        Lines{"f:2: unsupported directive \"erratic\"; Rollcall does not implement it",
              "f:4: kubernetes: unsupported option \"odd\"", "f:5: ttl: \"4000\" is not a number from 0 to 3600",
              "f:6: pods: \"maybe\" is not one of disabled, insecure, verified",
              "f:9: \"quic://a\": only dns:// and tls:// are served",
              "f:11: zone . is already served on port 53 by the block at f:1"});
  CHECK(errors_in("10.0.0.0/8 {\nkubernetes\n}") == Lines{"f:2: kubernetes: needs a zone that is not a reverse zone"});
}

TEST_CASE("our own options can come from the environment, and the Corefile wins") {
  const Environment environment(Environment::Variables{{"ROLLCALL_MEMBER_TTL", "soon"}});
  CHECK(errors_in("z {\nkubernetes\n}", environment) ==
        Lines{"ROLLCALL_MEMBER_TTL: member_ttl: \"soon\" is not a number from 0 to 3600"});
  CHECK(errors_in("z {\nkubernetes {\nmember_ttl 3\n}\n}", environment).empty());
}

TEST_CASE("what cannot be run is refused by name, with the way forward") {
  const auto error_for = [](const std::string& line) { return join(errors_in(". {\n" + line + "\n}"), "|"); };
  CHECK_THAT(error_for("proxy . 192.0.2.1"), has("Write: forward . 192.0.2.1"));
  CHECK_THAT(error_for("kubernetes z {\nresyncperiod 1m\n}"), has("Delete the line"));
  CHECK_THAT(error_for("kubernetes z {\nupstream\n}"), has("Delete the line"));
  CHECK_THAT(error_for("cahce"), has("did you mean cache?"));
  CHECK_THAT(error_for("foward . 192.0.2.1"), has("did you mean forward?"));
  CHECK_THAT(error_for("forward . 192.0.2.1 {\nforce-tcp\n}"), has("did you mean force_tcp?"));
  for (const std::string name : {"etcd", "route53", "dnssec", "auto", "secondary", "grpc", "trace"})
    CHECK_THAT(error_for(name), has("\"" + name + "\"; Rollcall does not implement"));
  CHECK_THAT(error_for("view v {\nexpr geoip() == 1\n}"), has("\"geoip\" is not a supported function"));
  CHECK_THAT(error_for("view v {\nexpr id() / 2 == 1\n}"), has("unsupported expression at \"/ 2 == 1\""));
  for (const std::string name : {"dynupdate", "siit", "geoip", "proxyproto", "erratic", "on"})
    CHECK_THAT(error_for(name), has("\"" + name + "\"; Rollcall does not implement"));
  CHECK_THAT(error_for("view v {\nexpr group(1) == ''\n}"), has("\"group\" is not a supported function"));
  for (const std::string line : {"var 1a 1", "var a-b 1", "var name 1", "var group 1", "var len 1", "var let 1"})
    CHECK_THAT(error_for("template IN A {\n" + line + "\n}"), has("is not a valid variable name"));
  CHECK_THAT(error_for("template IN A {\nvar a 1\nvar a 2\n}"), has("is already a variable"));
  CHECK_THAT(error_for("template IN A {\nexpr a == 1\nvar a 1\n}"), has("\"a\" is neither a function, a variable"));
  for (const std::string to : {"{missing}", "{test/}", "{/value}", "{a/b", "a}", "{a/{b}}", "{2}", "{-1}"})
    CHECK_THAT(error_for("rewrite name regex (.*) " + to + " metadata"), has("f:2: rewrite: "));
  CHECK_THAT(error_for("rewrite name suffix a b metadata"), has("only for regex rules"));
  CHECK_THAT(error_for("rewrite name regex (.*) {1}{2}"), has("has no group 2"));
  CHECK_THAT(error_for("shed 1"), has("unexpected argument"));
  CHECK_THAT(error_for("cache\ncache"), has("only once"));
  CHECK_THAT(error_for("template IN A {\nanswer \"{{ range .Match }}\"\n}"), has("range"));
}
