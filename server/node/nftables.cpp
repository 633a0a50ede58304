#include "server/node/nftables.hpp"

#include <linux/netlink.h>

#include <fmt/core.h>
#include <linux/netfilter/nfnetlink.h>

#include "base/random.hpp"

namespace rollcall::node::nftables {
namespace {

using namespace netlink;

Message nftables_request(int type, const std::string& attributes, uint16_t flags = NLM_F_CREATE,
                         uint8_t family = NFPROTO_INET) {
  return {static_cast<uint16_t>(NFNL_SUBSYS_NFTABLES << 8 | type), flags,
          bytes_of(nfgenmsg{family, NFNETLINK_V0, 0}) + attributes};
}

Message batch_mark(uint16_t type) {
  return {type, 0, bytes_of(nfgenmsg{AF_UNSPEC, NFNETLINK_V0, htons(NFNL_SUBSYS_NFTABLES)})};
}

std::string load_meta(uint32_t key) {
  return expression("meta", number_attribute(NFTA_META_KEY, key) + number_attribute(NFTA_META_DREG, NFT_REG_1));
}

std::string load_immediate(uint32_t destination, const std::string& data) {
  return expression("immediate",
                    number_attribute(NFTA_IMMEDIATE_DREG, destination) + nested(NFTA_IMMEDIATE_DATA, data));
}

std::string register_is(std::string_view value, uint32_t comparison = NFT_CMP_EQ) {
  return expression("cmp", number_attribute(NFTA_CMP_SREG, NFT_REG_1) + number_attribute(NFTA_CMP_OP, comparison) +
                               nested(NFTA_CMP_DATA, attribute(NFTA_DATA_VALUE, value)));
}

std::string field_is(uint32_t header, uint32_t offset, std::string_view value) {
  return expression("payload", number_attribute(NFTA_PAYLOAD_DREG, NFT_REG_1) +
                                   number_attribute(NFTA_PAYLOAD_BASE, header) +
                                   number_attribute(NFTA_PAYLOAD_OFFSET, offset) +
                                   number_attribute(NFTA_PAYLOAD_LEN, static_cast<uint32_t>(value.size()))) +
         register_is(value);
}

std::string counter_named(const std::string& table, const std::string& name) {
  return text_attribute(NFTA_OBJ_TABLE, table) + text_attribute(NFTA_OBJ_NAME, name) +
         number_attribute(NFTA_OBJ_TYPE, NFT_OBJECT_COUNTER);
}

std::string set_named(const std::string& table, const std::string& name) {
  return text_attribute(NFTA_SET_ELEM_LIST_TABLE, table) + text_attribute(NFTA_SET_ELEM_LIST_SET, name);
}

std::string_view attributes_of(std::string_view payload) {
  return payload.substr(std::min(sizeof(nfgenmsg), payload.size()));
}

std::optional<uint64_t> number_in(std::string_view attributes, uint16_t type) {
  const std::string_view bytes = find_attribute(attributes, type);
  uint64_t number = 0;
  for (const char byte : bytes) number = number << 8 | static_cast<uint8_t>(byte);
  return bytes.empty() ? std::nullopt : std::optional(number);
}

std::string text_in(std::string_view attributes, uint16_t type) {
  const std::string_view bytes = find_attribute(attributes, type);
  return std::string(bytes.substr(0, bytes.find('\0')));
}

}  // namespace

std::string expression(const std::string& name, const std::string& attributes) {
  return nested(NFTA_LIST_ELEM, text_attribute(NFTA_EXPR_NAME, name) + nested(NFTA_EXPR_DATA, attributes));
}

std::string meta_is(uint32_t key, std::string_view value, uint32_t comparison) {
  return load_meta(key) + register_is(value, comparison);
}

std::string protocol_is_in(const std::string& set) {
  return load_meta(NFT_META_L4PROTO) +
         expression("lookup", text_attribute(NFTA_LOOKUP_SET, set) + number_attribute(NFTA_LOOKUP_SREG, NFT_REG_1));
}

std::string renew_in(const std::string& set, uint8_t protocol) {
  return load_immediate(NFT_REG_1, attribute(NFTA_DATA_VALUE, bytes_of(protocol))) +
         expression("dynset", text_attribute(NFTA_DYNSET_SET_NAME, set) +
                                  number_attribute(NFTA_DYNSET_OP, NFT_DYNSET_OP_UPDATE) +
                                  number_attribute(NFTA_DYNSET_SREG_KEY, NFT_REG_1));
}

std::string drop() {
  return load_immediate(NFT_REG_VERDICT, nested(NFTA_DATA_VERDICT, number_attribute(NFTA_VERDICT_CODE, NF_DROP)));
}

std::string match(End end, const SocketAddress& server, uint8_t protocol) {
  // In each header, the destination follows the source.
  const auto place = static_cast<uint32_t>(end);
  const bool is_v4 = server.address.is_v4();
  return meta_is(NFT_META_NFPROTO, bytes_of(static_cast<uint8_t>(is_v4 ? NFPROTO_IPV4 : NFPROTO_IPV6))) +
         field_is(NFT_PAYLOAD_NETWORK_HEADER, is_v4 ? 12 + 4 * place : 8 + 16 * place, server.address.bytes()) +
         meta_is(NFT_META_L4PROTO, bytes_of(protocol)) +
         field_is(NFT_PAYLOAD_TRANSPORT_HEADER, 2 * place, bytes_of(htons(server.port)));
}

std::vector<std::vector<Expression>> read_rules(uint8_t family, const std::string& table) {
  const Message request = nftables_request(NFT_MSG_GETRULE, text_attribute(NFTA_RULE_TABLE, table), NLM_F_DUMP, family);
  std::vector<std::vector<Expression>> rules;
  for (const std::string& payload : Socket(NETLINK_NETFILTER).send({request}).payloads) {
    std::vector<Expression>& rule = rules.emplace_back();
    std::string_view list = find_attribute(attributes_of(payload), NFTA_RULE_EXPRESSIONS);
    for (std::string_view item; !(item = find_attribute(list, NFTA_LIST_ELEM)).empty();) {
      rule.push_back({text_in(item, NFTA_EXPR_NAME), std::string(find_attribute(item, NFTA_EXPR_DATA))});
      // A nested attribute's size includes its padding, so the next item follows at once.
      list.remove_prefix(static_cast<size_t>(item.end() - list.begin()));
    }
  }
  return rules;
}

// The name has a random part, because two processes run during an upgrade and both have the process ID 1.
OwnedTable::OwnedTable(const std::string& purpose)
    : socket_(NETLINK_NETFILTER),
      prefix_("rollcall-" + purpose + "-"),
      name_(fmt::format("{}{:x}", prefix_, unpredictable_number())),
      batch_{batch_mark(NFNL_MSG_BATCH_BEGIN),
             nftables_request(NFT_MSG_NEWTABLE, text_attribute(NFTA_TABLE_NAME, name_) +
                                                    number_attribute(NFTA_TABLE_FLAGS, NFT_TABLE_F_OWNER))} {}

void OwnedTable::add_chain(const std::string& name, uint32_t hook, int priority) {
  const std::string place =
      number_attribute(NFTA_HOOK_HOOKNUM, hook) + number_attribute(NFTA_HOOK_PRIORITY, static_cast<uint32_t>(priority));
  batch_.push_back(nftables_request(NFT_MSG_NEWCHAIN,
                                    text_attribute(NFTA_CHAIN_TABLE, name_) + text_attribute(NFTA_CHAIN_NAME, name) +
                                        text_attribute(NFTA_CHAIN_TYPE, "filter") + nested(NFTA_CHAIN_HOOK, place)));
}

void OwnedTable::add_rule(const std::string& chain, const std::string& expressions) {
  batch_.push_back(nftables_request(NFT_MSG_NEWRULE, text_attribute(NFTA_RULE_TABLE, name_) +
                                                         text_attribute(NFTA_RULE_CHAIN, chain) +
                                                         nested(NFTA_RULE_EXPRESSIONS, expressions)));
}

void OwnedTable::add_protocol_set(const std::string& name, Duration timeout) {
  // This is nft's number for the type inet_proto. The kernel only stores it.
  constexpr uint32_t protocol_type = 12;
  const uint64_t milliseconds = htobe64(static_cast<uint64_t>(timeout / 1ms));
  batch_.push_back(nftables_request(
      NFT_MSG_NEWSET, text_attribute(NFTA_SET_TABLE, name_) + text_attribute(NFTA_SET_NAME, name) +
                          number_attribute(NFTA_SET_ID, static_cast<uint32_t>(batch_.size())) +
                          number_attribute(NFTA_SET_FLAGS, NFT_SET_TIMEOUT | NFT_SET_EVAL) +
                          number_attribute(NFTA_SET_KEY_TYPE, protocol_type) + number_attribute(NFTA_SET_KEY_LEN, 1) +
                          attribute(NFTA_SET_TIMEOUT, bytes_of(milliseconds))));
}

std::string OwnedTable::add_counter(const std::string& name) {
  batch_.push_back(nftables_request(NFT_MSG_NEWOBJ, counter_named(name_, name) + nested(NFTA_OBJ_DATA, "")));
  return expression("objref", number_attribute(NFTA_OBJREF_IMM_TYPE, NFT_OBJECT_COUNTER) +
                                  text_attribute(NFTA_OBJREF_IMM_NAME, name));
}

int OwnedTable::install() {
  batch_.push_back(batch_mark(NFNL_MSG_BATCH_END));
  return socket_.send(std::exchange(batch_, {})).error;
}

void OwnedTable::flush_set(const std::string& set) const {
  socket_.send({batch_mark(NFNL_MSG_BATCH_BEGIN), nftables_request(NFT_MSG_DELSETELEM, set_named(name_, set), 0),
                batch_mark(NFNL_MSG_BATCH_END)});
}

bool OwnedTable::is_empty_in_a_sibling(const std::string& set) const {
  const auto has_elements = [](const std::string& payload) {
    return !find_attribute(attributes_of(payload), NFTA_SET_ELEM_LIST_ELEMENTS).empty();
  };
  for (const std::string& table : socket_.send({nftables_request(NFT_MSG_GETTABLE, "", NLM_F_DUMP)}).payloads) {
    const std::string name = text_in(attributes_of(table), NFTA_TABLE_NAME);
    if (name == name_ || !name.starts_with(prefix_)) continue;
    const Socket::Result elements =
        socket_.send({nftables_request(NFT_MSG_GETSETELEM, set_named(name, set), NLM_F_DUMP)});
    if (elements.error == 0 && std::ranges::none_of(elements.payloads, has_elements)) return true;
  }
  return false;
}

std::optional<uint64_t> OwnedTable::packets_in(const std::string& counter) const {
  const Socket::Result result = socket_.send({nftables_request(NFT_MSG_GETOBJ, counter_named(name_, counter), 0)});
  if (result.payloads.empty()) return std::nullopt;
  return number_in(find_attribute(attributes_of(result.payloads.front()), NFTA_OBJ_DATA), NFTA_COUNTER_PACKETS);
}

std::string OwnedTable::find_dropping_chain(uint32_t hook) const {
  for (const uint8_t family : std::initializer_list<uint8_t>{NFPROTO_INET, NFPROTO_IPV4, NFPROTO_IPV6}) {
    for (const std::string& payload :
         socket_.send({nftables_request(NFT_MSG_GETCHAIN, "", NLM_F_DUMP, family)}).payloads) {
      const std::string_view chain = attributes_of(payload);
      if (number_in(chain, NFTA_CHAIN_POLICY) == NF_DROP &&
          number_in(find_attribute(chain, NFTA_CHAIN_HOOK), NFTA_HOOK_HOOKNUM) == hook)
        return text_in(chain, NFTA_CHAIN_TABLE) + "/" + text_in(chain, NFTA_CHAIN_NAME);
    }
  }
  return "";
}

}  // namespace rollcall::node::nftables
