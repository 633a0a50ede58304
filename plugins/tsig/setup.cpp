#include "plugins/common/setup.hpp"

#include <algorithm>
#include <string>
#include <vector>

#include "base/os/files.hpp"
#include "base/text.hpp"
#include "dns/pipeline/tsig_gate.hpp"
#include "plugins/tsig/key_file.hpp"

// Other plugins quote the offending word in their errors. This one does not, because that word may be a secret.
namespace rollcall::plugins::tsig_plugin {
namespace {

using Policy = dns::TsigGate::Policy;

struct Settings {
  Policy policy;
  std::vector<dns::KeyStatement> keys = {};
  std::vector<std::string> files = {};
};

void read_required_types(Line line, Policy& policy) {
  line.expect_args(1, Directive::unlimited);
  policy.required_types.clear();
  for (size_t i = 0; i < line.args.size(); ++i) {
    policy.requires_all_types |= line.args[i] == "all";
    if (line.args[i] != "all" && line.args[i] != "none") policy.required_types.insert(line.type(i));
  }
}

void read_required_opcodes(Line line, Policy& policy) {
  line.expect_args(1, Directive::unlimited);
  if (!policy.required_opcodes.all()) policy.required_opcodes.reset();
  for (size_t i = 0; i < line.args.size(); ++i) {
    // The names are listed in the order of their opcodes. Opcode 3 is unassigned, so "none" takes its position.
    const size_t index = line.index_of(i, {"QUERY", "IQUERY", "STATUS", "none", "NOTIFY", "UPDATE", "all"});
    if (line.args[i] == "all") {
      policy.required_opcodes.set();
    } else if (line.args[i] != "none") {
      policy.required_opcodes.set(index);
    }
  }
}

dns::TsigKeys load_keys(const Settings& settings, const Log& log) {
  std::vector<dns::KeyStatement> statements = settings.keys;
  for (const std::string& path : settings.files) {
    for (dns::KeyStatement& each : dns::parse_key_file(read_text_file(path), path))
      statements.push_back(std::move(each));
  }
  dns::TsigKeys keys;
  for (const dns::KeyStatement& each : statements) {
    dns::TsigKey key{each.secret};
    if (const auto algorithm = dns::Name::parse(each.algorithm); algorithm && dns::is_tsig_algorithm(*algorithm)) {
      key.algorithm = algorithm;
    } else if (!each.algorithm.empty()) {
      log.warning("{}: this key's algorithm is not supported; clients must use it with HMAC-SHA1 or HMAC-SHA2",
                  each.place.to_string());
    }
    if (!keys.emplace(each.name, std::move(key)).second)
      throw InputError(each.place, "there is already a key named " + each.name.to_text());
  }
  return keys;
}

void warn_of_open_transfers(Line directive, const Policy& policy, const BlockParser& parser) {
  // An IXFR query can get the whole zone too.
  if (policy.requires_all_types || policy.required_opcodes.test(0) ||
      (policy.required_types.contains(dns::Type::axfr) && policy.required_types.contains(dns::Type::ixfr)))
    return;
  for (Line transfer : parser.source.lines_named("transfer")) {
    for (Line option : transfer.options) {
      if (option.name != "to" || std::ranges::count(option.args, "*") == 0) continue;
      return parser.warn(directive,
                         "tsig: with `to *`, anyone can transfer the zone without a key; add `require AXFR IXFR`");
    }
  }
}

Settings parse(Line directive, BlockParser& parser) {
  if (std::ranges::any_of(directive.args, [](const std::string& word) { return word.ends_with('='); }))
    directive.fail("takes only zones; write `secret NAME KEY` in its braces");
  Settings settings{{directive.zones(0, parser.zones)}};
  const BlockParser::OptionReaders readers{
      {"secret",
       [&](Line line) {
         if (line.args.size() != 2) line.fail("needs a name and a key");
         settings.keys.push_back(dns::parse_key(line.place, line.args[0], line.args[1]));
       }},
      {"secrets",
       [&](Line line) {
         if (line.args.size() != 1 || line.args[0].ends_with('=')) line.fail("needs the name of one file");
         settings.files.push_back(parser.needed_file(line, line.args[0]));
       }},
      {"require", [&](Line line) { read_required_types(line, settings.policy); }},
      {"require_opcode", [&](Line line) { read_required_opcodes(line, settings.policy); }}};
  for (Line option : directive.options) {
    if (!readers.contains(option.name))
      throw InputError(option.place, "tsig: unsupported option; it has secret, secrets, require and require_opcode");
  }
  parser.read_options(directive, readers);
  for (const char* name : {"require", "require_opcode"}) {
    if (std::ranges::count(directive.options, name, &Directive::name) > 1)
      parser.warn(directive,
                  std::string(name) + ": a later line replaces the list of an earlier one; write them as one");
  }
  warn_of_open_transfers(directive, settings.policy, parser);
  load_keys({{}, settings.keys}, Log::discarding());
  parser.check_files(directive, settings.files, [settings] { load_keys(settings, Log::discarding()); });
  return settings;
}

void build(const Settings& settings, ChainBuilder& builder) {
  Policy policy = settings.policy;
  policy.keys = load_keys(settings, builder.process().log);
  for (Chain& chain : builder.chains()) {
    chain.tsig = &chain.add<dns::TsigGate>(policy);
    // A later handler such as `rewrite` may turn an unprotected name into a protected one, so the check is repeated.
    builder.when_complete([policy, &chain] {
      if (chain.last_renamer != nullptr)
        chain.insert_after(*chain.last_renamer, std::make_unique<dns::TsigGate>(policy));
    });
  }
}

}  // namespace

Plugin plugin() {
  return describe("tsig", parse, build);
}

}  // namespace rollcall::plugins::tsig_plugin
