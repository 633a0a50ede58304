#include <algorithm>

#include "app/config/setup.hpp"
#include "base/sockets.hpp"
#include "base/text.hpp"

namespace rollcall::config {
namespace {

std::vector<Address> read_addresses(Line line) {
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

void read_multisocket(Line directive, Setup& setup) {
  setup.read_options(directive);
  directive.expect_args(0, 1);
  // Without a number it asks for one socket a core, which is what we do anyway.
  if (directive.args.empty()) return;
  setup.config.workers = std::max<size_t>(setup.config.workers.value_or(0), directive.number(0, 1, dns::max_workers));
}

void read_bufsize(Line directive, Setup& setup) {
  setup.read_options(directive);
  directive.expect_args(0, 1);
  if (!directive.args.empty()) setup.block.options.udp_size = static_cast<uint16_t>(directive.number(0, 512, 4096));
}

void read_bind(Line directive, Setup& setup) {
  std::vector<Address> skipped = setup.block.addresses;
  setup.read_options(directive, {{"except", [&](Line option) {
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
