#include "plugins/loadbalance/address_order.hpp"

#include <algorithm>
#include <sstream>

#include "base/error.hpp"
#include "base/text.hpp"

namespace rollcall::dns {
namespace {

/// Returns the first consecutive run of A and AAAA records in the answer section.
std::span<Record> addresses_in(Reply& reply) {
  const auto is_address = [](const Record& record) { return record.type == Type::a || record.type == Type::aaaa; };
  const auto first = std::ranges::find_if(reply.answer, is_address);
  return {first, std::find_if_not(first, reply.answer.end(), is_address)};
}

}  // namespace

Weights parse_weights(std::string_view text, const std::string& path) {
  Weights weights;
  std::optional<Name> name;
  std::istringstream lines{std::string(text)};
  Place place{path};
  for (std::string line; std::getline(lines, line);) {
    ++place.line;
    const auto words = split(std::string_view(line).substr(0, line.find('#')), " \t\r");
    if (words.empty()) continue;
    const auto address = Address::parse(words[0]);
    const uint8_t weight = words.size() == 2 ? parse_integer<uint8_t>(words[1]).value_or(0) : 0;
    if (words.size() == 1 && !address) name = Name::parse(words[0]);
    if (!name || (words.size() == 1 ? address.has_value() : !address || weight == 0))
      throw InputError(place, "expected a name, or below one an address and a weight from 1 to 255");
    if (address) weights[*name][*address] = weight;
  }
  return weights;
}

Outcome WeightedOrder::serve(const Question& question, Exchange& exchange) const {
  const Outcome outcome = pass_on(question, exchange);
  const std::span<Record> records = addresses_in(exchange.reply);
  if (records.size() < 2) return outcome;
  exchange.request.limit_age(0);  // A node cache does not know the weights.
  const Weights& all = weights_->get(exchange.worker.index);
  const auto weights = all.find(Name(records.front().owner));
  size_t total = 0;
  Record* chosen = nullptr;
  for (Record& record : records) {
    const Address address = Address::from_bytes(record.data);
    const size_t weight = weights != all.end() && weights->second.contains(address) ? weights->second.at(address) : 1;
    total += weight;
    if (exchange.worker.random.below(total) < weight) chosen = &record;
  }
  if (chosen != nullptr) std::swap(records.front(), *chosen);
  return outcome;
}

Outcome PreferredOrder::serve(const Question& question, Exchange& exchange) const {
  const Outcome outcome = pass_on(question, exchange);
  std::span<Record> rest = addresses_in(exchange.reply);
  if (rest.size() > 1) exchange.request.limit_age(0);  // A node cache does not know the subnets.
  for (const Subnet& subnet : subnets_) {
    const auto is_inside = [&](const Record& record) { return subnet.contains(Address::from_bytes(record.data)); };
    rest = {std::partition(rest.begin(), rest.end(), is_inside), rest.end()};
  }
  return outcome;
}

}  // namespace rollcall::dns
