#include "plugins/local/local.hpp"

#include <algorithm>

namespace rollcall::dns {
namespace {

using std::string_view_literals::operator""sv;

constexpr uint32_t local_ttl = 604800;
constexpr NameView localhost("\011localhost\0"sv);
constexpr NameView own_reverse("\0011\0010\0010\003127\007in-addr\004arpa\0"sv);
constexpr std::array loopback_zones{NameView("\0010\007in-addr\004arpa\0"sv),
                                    NameView("\003127\007in-addr\004arpa\0"sv),
                                    NameView("\003255\007in-addr\004arpa\0"sv)};
/// The SOA data `localhost. root.localhost. 1 0 0 0 604800`, in wire format.
constexpr auto soa_data = "\011localhost\0\004root\011localhost\0\0\0\0\1\0\0\0\0\0\0\0\0\0\0\0\0\0\x09\x3a\x80"sv;

}  // namespace

Outcome Local::serve(const Question& question, Exchange& exchange) const {
  const NameView name = question.name;
  const bool has_prefix = matches_prefix_ && !name.is_root() && name.first_label() == "localhost";
  const bool is_localhost = has_prefix || name.is_within(localhost);
  const auto* const zone = std::ranges::find_if(loopback_zones, [&](NameView each) { return name.is_within(each); });
  if (!is_localhost && zone == loopback_zones.end()) return pass_on(question, exchange);

  if (is_localhost && name != localhost) lookalikes_->count(exchange);
  Reply& reply = exchange.reply;
  const NameView apex = is_localhost ? name : *zone;
  const bool is_apex = name == localhost || (!is_localhost && name == apex);
  const Record soa{apex, Type::soa, local_ttl, soa_data};
  if (is_localhost && question.type == Type::a) reply.answer.push_back({name, Type::a, local_ttl, "\177\0\0\1"sv});
  if (is_localhost && question.type == Type::aaaa)
    reply.answer.push_back({name, Type::aaaa, local_ttl, "\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\1"sv});
  if (is_apex && question.type == Type::soa) reply.answer.push_back(soa);
  if (is_apex && question.type == Type::ns) reply.answer.push_back({name, Type::ns, local_ttl, localhost.wire()});
  if (name == own_reverse && question.type == Type::ptr)
    reply.answer.push_back({name, Type::ptr, local_ttl, localhost.wire()});
  if (!is_localhost && !is_apex && name != own_reverse) reply.rcode = Rcode::name_error;
  if (reply.answer.empty()) reply.authority.push_back(soa);
  reply.source = "local";
  return Outcome::answered;
}

}  // namespace rollcall::dns
