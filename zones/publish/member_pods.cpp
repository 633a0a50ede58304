#include "zones/publish/member_pods.hpp"

#include <algorithm>
#include <span>

#include <boost/unordered/unordered_flat_set.hpp>

#include "base/text.hpp"

namespace rollcall::zones {
namespace {

// These placeholders cannot occur in a label value or a hostname.
constexpr std::string_view name_mark = "\1";
constexpr std::string_view ordinal_mark = "\2";
constexpr char index_mark = '\3';

/// This limits the time spent looking for a template to share.
constexpr size_t max_recent_templates = 64;

// The layout of a member's byte of state.
constexpr unsigned phase_bits = 7;
constexpr unsigned ready_bit = 8;
constexpr unsigned terminating_bit = 16;
constexpr unsigned host_network_bit = 32;

std::string_view ordinal_in(std::string_view name) {
  return name.substr(name.rfind('-') + 1);
}

/// A pod of an Indexed Job is named JOB-INDEX-SUFFIX.
std::string_view index_in(std::string_view name) {
  return ordinal_in(name.substr(0, name.rfind('-')));
}

std::string marked(std::string_view value, std::string_view name) {
  if (value == name) return std::string(name_mark);
  if (value == ordinal_in(name)) return std::string(ordinal_mark);
  const std::string_view index = index_in(name);
  if (index.empty() || !is_digit(index[0]) || ordinal_in(value) != index) return std::string(value);
  return std::string(value.substr(0, value.size() - index.size())) + index_mark;
}

std::string unmarked(std::string_view value, std::string_view name) {
  if (value.ends_with(index_mark)) return std::string(value.substr(0, value.size() - 1)).append(index_in(name));
  return std::string(value == name_mark ? name : value == ordinal_mark ? ordinal_in(name) : value);
}

watch::Labels with_values(const watch::Labels& labels, std::string_view name,
                          std::string (*convert)(std::string_view, std::string_view)) {
  watch::Labels result;
  for (const auto& [key, value] : labels.pairs()) result.add(key, convert(value, name));
  return result;
}

}  // namespace

boost::intrusive_ptr<const MemberPods::SharedTemplate> MemberPods::share(Template shape) {
  auto& recent = recent_templates_;
  const auto same = std::find_if(recent.rbegin(), recent.rend(), [&](const auto& each) { return *each == shape; });
  if (same != recent.rend()) {
    std::rotate(recent.rbegin(), same, same + 1);
    return recent.back();
  }
  std::erase_if(recent, [](const auto& each) { return each->use_count() == 1; });
  if (recent.size() == max_recent_templates) recent.erase(recent.begin());
  return recent.emplace_back(new SharedTemplate(std::move(shape)));
}

void MemberPods::put(const std::string& name, const watch::Pod& pod) {
  auto shape = share({with_values(pod.labels, name, marked), marked(pod.hostname, name), pod.ports});
  std::string packed(
      1, static_cast<char>(static_cast<unsigned>(pod.phase) | (pod.ready ? ready_bit : 0) |
                           (pod.deletion ? terminating_bit : 0) | (pod.is_on_host_network ? host_network_bit : 0)));
  const auto append = [&](std::string_view bytes) { packed.append(1, static_cast<char>(bytes.size())).append(bytes); };
  append(name);
  for (const Address& address : std::span(pod.addresses).first(std::min<size_t>(pod.addresses.size(), 2)))
    append(address.bytes());

  const watch::UidDigest uid = watch::digest_uid(pod.uid);
  deleted_.erase({name, uid});
  pods_.insert({std::move(shape), uid, {packed.data(), packed.size()}});
}

void MemberPods::erase(const std::string& name, bool deleted, WallTime now) {
  withdrawn_.erase(name);
  const auto entry = pods_.extract(name);
  if (!entry || !deleted || entry->uid == 0) return;
  deleted_[{name, entry->uid}] = expiry(now);
  next_expiry_ = std::min(next_expiry_, expiry(now));
}

void MemberPods::withdraw_dropped(const watch::EndpointSlice& previous, const watch::EndpointSlice& current,
                                  const FindListed& find_listed) {
  boost::unordered_flat_set<watch::UidDigest> kept;
  for (const watch::Endpoint& endpoint : current.endpoints) {
    kept.insert(endpoint.pod_uid);
    if (const auto found = withdrawn_.find(endpoint.pod_name); found != withdrawn_.end()) withdrawn_.erase(found);
  }
  // When ports change, the controller moves pods between slices, and for a moment no slice may list a pod.
  if (!kept.empty() && current.ports != previous.ports) return;

  std::optional<std::unordered_set<watch::UidDigest>> listed;
  for (const watch::Endpoint& endpoint : previous.endpoints) {
    if (kept.contains(endpoint.pod_uid)) continue;
    const PackedPod* member = pods_.find(endpoint.pod_name);
    if (member == nullptr || member->uid != endpoint.pod_uid || !is_ready(*member)) continue;
    if (!listed) listed = find_listed();
    if (!listed->contains(endpoint.pod_uid)) withdrawn_.emplace(endpoint.pod_name);
  }
}

bool MemberPods::is_ready(const PackedPod& member) const {
  return (static_cast<uint8_t>(member.packed[0]) & ready_bit) != 0 && !withdrawn_.contains(member.name());
}

void MemberPods::for_each(std::string_view service_name,
                          const std::function<void(const std::string&, const watch::Pod&)>& visit) const {
  watch::Pod pod;
  pod.subdomain = service_name;
  pods_.for_each([&](const PackedPod& member) {
    const std::string name(member.name());
    pod.labels = with_values(member.shape->labels, name, unmarked);
    pod.hostname = unmarked(member.shape->hostname, name);
    pod.ports = member.shape->ports;
    pod.addresses.clear();
    for (size_t at = 2 + name.size(); at < member.packed.size(); at += 1 + pod.addresses.back().bytes().size())
      pod.addresses.push_back(Address::from_bytes({&member.packed[at + 1], static_cast<size_t>(member.packed[at])}));
    const unsigned state = static_cast<uint8_t>(member.packed[0]);
    pod.phase = static_cast<watch::Pod::Phase>(state & phase_bits);
    pod.ready = is_ready(member);
    pod.is_on_host_network = (state & host_network_bit) != 0;
    pod.deletion = (state & terminating_bit) != 0 ? std::optional(WallTime()) : std::nullopt;
    visit(name, pod);
  });
}

std::optional<std::string> MemberPods::hostname_of(std::string_view name) const {
  const PackedPod* member = pods_.find(name);
  return member != nullptr ? std::optional(unmarked(member->shape->hostname, name)) : std::nullopt;
}

watch::Labels MemberPods::labels_of(std::string_view name) const {
  return with_values(pods_.find(name)->shape->labels, name, unmarked);
}

void MemberPods::for_each_hostname(std::string_view prefix,
                                   const std::function<void(std::string_view, const std::string&)>& visit) const {
  pods_.for_each_starting_with(
      prefix, [&](const PackedPod& member) { visit(member.name(), unmarked(member.shape->hostname, member.name())); });
}

void MemberPods::take_from(const MemberPods& whole, const std::string& name) {
  if (const PackedPod* member = whole.pods_.find(name)) pods_.insert(*member);
  if (whole.withdrawn_.contains(name)) withdrawn_.insert(name);
  deleted_.insert(whole.deleted_.lower_bound({name, 0}), whole.deleted_.upper_bound({name, UINT64_MAX}));
}

bool MemberPods::forget_deleted(WallTime now, const FindListed& find_listed) {
  if (now < next_expiry_) return false;
  next_expiry_ = WallTime::max();
  if (deleted_.empty()) return false;
  const std::unordered_set<watch::UidDigest> listed = find_listed();
  std::erase_if(deleted_,
                [&](const auto& entry) { return entry.second <= now && !listed.contains(entry.first.second); });
  bool is_any_renewed = false;
  for (auto& [pod, until] : deleted_) {
    if (until <= now) {
      until = expiry(now);
      is_any_renewed = true;
    }
    next_expiry_ = std::min(next_expiry_, until);
  }
  return is_any_renewed;
}

}  // namespace rollcall::zones
