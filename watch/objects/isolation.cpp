#include "watch/objects/isolation.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"

namespace rollcall::watch {

void Isolation::set_option(std::string_view name, const std::vector<std::string>& args) {
  if (name == "isolate") {
    only_observes = args.size() == 2 && args[1] == "observe";
    if (args.size() != (only_observes ? 2U : 1U) || !is_label_key(args[0]))
      throw InputError("needs the key of one label of Namespaces, such as example.com/tenant, and may end in observe");
    if (to_lower(args[0]) == "observe" || (only_observes && to_lower(args[0]) == "off"))
      throw InputError("needs the key of a label of Namespaces before observe");
    constexpr std::array switches{"on", "true", "yes", "false", "no"};
    if (std::ranges::count(switches, to_lower(args[0])) > 0)
      throw InputError(quote(args[0]) + " is taken for a mistake; give the key of a label of Namespaces, or off");
    label = to_lower(args[0]) == "off" ? "" : args[0];
    is_configured = true;
    return;
  }
  const bool takes_subnets = name == "unrestricted";
  auto& namespaces = takes_subnets ? unrestricted_namespaces : shared_namespaces;
  namespaces.clear();
  if (takes_subnets) {
    unrestricted_subnets.clear();
    restricts_dns_pods = false;
  }
  for (const std::string& word : args) {
    if (const auto subnet = takes_subnets ? Subnet::parse(word) : std::nullopt) {
      unrestricted_subnets.push_back(*subnet);
    } else if (is_dns_label(word)) {
      namespaces.insert(word);
    } else {
      throw InputError(quote(word) + " is not a namespace's name" + (takes_subnets ? " or a subnet" : ""));
    }
  }
}

Isolation::Options Isolation::options() const {
  if (!is_on()) return {};
  Options options{{"isolate", {label}},
                  {"shared_namespaces", std::vector<std::string>(shared_namespaces.begin(), shared_namespaces.end())}};
  if (only_observes) options["isolate"].emplace_back("observe");
  if (restricts_dns_pods) return options;
  std::vector<std::string>& unrestricted = options["unrestricted"];
  unrestricted.assign(unrestricted_namespaces.begin(), unrestricted_namespaces.end());
  for (const Subnet& subnet : unrestricted_subnets) unrestricted.push_back(subnet.to_string());
  return options;
}

bool Isolation::is_unrestricted(const Address& client) const {
  return std::ranges::any_of(unrestricted_subnets, [&](const Subnet& subnet) { return subnet.contains(client); });
}

std::string Isolation::tenant_of(std::string_view ns, const Labels& labels) const {
  const std::string_view value = labels.find(label).value_or("");
  return value.empty() ? std::string(ns) : label + "=" + std::string(value);
}

}  // namespace rollcall::watch
