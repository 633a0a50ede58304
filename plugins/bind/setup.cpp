#include "plugins/common/setup.hpp"

#include "base/net/sockets.hpp"

namespace rollcall::plugins::bind_plugin {
namespace {

std::vector<Address> read_addresses(Line line, config::BlockConfig& block) {
  line.expect_args(1, Directive::unlimited);
  std::vector<Address> addresses;
  for (const std::string& text : line.args) {
    const size_t count = addresses.size();
    if (const auto address = Address::parse(text)) addresses.push_back(dual_stack(address->unmapped()));
    for (const InterfaceAddress& local : interface_addresses(/*with_link_local=*/true)) {
      if (local.interface != text) continue;
      addresses.push_back(local.address);
      if (local.scope != 0) block.scopes.emplace(local.address, local.scope);
    }
    if (addresses.size() == count) line.fail(quote(text) + " is neither an IP address nor an interface that has one");
  }
  return addresses;
}

void parse(Line directive, BlockParser& parser) {
  std::vector<Address> skipped = parser.block.addresses;
  parser.read_options(directive, {{"except", [&](Line option) {
                                     for (const Address& address : read_addresses(option, parser.block))
                                       skipped.push_back(address);
                                   }}});
  for (const Address& address : read_addresses(directive, parser.block)) {
    if (std::find(skipped.begin(), skipped.end(), address) != skipped.end()) continue;
    parser.block.addresses.push_back(address);
    skipped.push_back(address);
  }
  if (parser.block.addresses.empty()) directive.fail("no address is left to listen on");
}

}  // namespace

Plugin plugin() {
  return describe_setting("bind", /*repeatable=*/true, parse);
}

}  // namespace rollcall::plugins::bind_plugin
