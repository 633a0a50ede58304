#include <algorithm>

#include "base/sockets.hpp"
#include "base/text.hpp"
#include "tools/config/setup.hpp"

namespace rollcall::config {
namespace {

std::vector<Address> read_addresses(const Directive& line) {
  line.expect_args(1, Directive::unlimited);
  std::vector<Address> addresses;
  for (const std::string& text : line.args) {
    const size_t count = addresses.size();
    if (const auto address = Address::parse(text)) addresses.push_back(*address);
    for (const InterfaceAddress& local : interface_addresses()) {
      if (local.interface == text) addresses.push_back(local.address);
    }
    if (addresses.size() == count) line.fail(quote(text) + " is neither an IP address nor an interface that has one");
  }
  return addresses;
}

}  // namespace

void read_bind(const Directive& directive, Setup& setup) {
  std::vector<Address> skipped = setup.block.addresses;
  setup.read_options(directive, {{"except", [&](const Directive& option) {
                                    for (const Address& address : read_addresses(option)) skipped.push_back(address);
                                  }}});
  for (const Address& address : read_addresses(directive)) {
    if (std::find(skipped.begin(), skipped.end(), address) != skipped.end()) continue;
    setup.block.addresses.push_back(address);
    skipped.push_back(address);
  }
  if (setup.block.addresses.empty()) directive.fail("no address is left to listen on");
}

}  // namespace rollcall::config
