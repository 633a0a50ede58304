#include <algorithm>
#include <cstring>
#include <utility>

#include "zones/catalog/service_records.hpp"

namespace rollcall::zones {

/// Merges two blocks of one Service. Entries and their labels lie in the same order, so whole runs of both are copied.
class ServiceRecords::Splicer {
 public:
  Splicer(const ServiceRecords& old, const ServiceRecords& part, const LabelSet& labels)
      : old_(old),
        part_(part),
        hosts_(cut(old.hosts(), part.hosts(), labels)),
        absentees_(cut(old.view(old.absentees_), part.view(part.absentees_), labels)),
        header_(old) {
    const auto had_hosts = [&](const std::string& label) { return !old.hosts_named(label).empty(); };
    lay_out(host_names(old) + host_names(part) - static_cast<size_t>(std::ranges::count_if(labels, had_hosts)));
  }

  std::shared_ptr<const ServiceRecords> finish() {
    const auto memory = std::make_shared<uint32_t[]>((header_.size_ + 3) / 4);
    block_ = reinterpret_cast<char*>(memory.get());
    std::memcpy(block_, old_.at(0), old_.hosts_.offset);
    std::memcpy(block_, &header_, sizeof header_);
    append_labels(port_names());
    copy(hosts_, header_.hosts_);
    copy(absentees_, header_.absentees_);
    order_by_address();
    return {memory, reinterpret_cast<const ServiceRecords*>(block_)};
  }

 private:
  /// Neighbouring entries of one block.
  template <typename Entry>
  struct Piece {
    const ServiceRecords* source;
    std::span<const Entry> entries;

    /// The entries' text: each label with its length byte, and for a host also its address and zone.
    std::string_view labels() const {
      std::string_view last = source->label_at(entries.back().label_offset);
      if constexpr (std::is_same_v<Entry, Host>) last = source->zone(entries.back());
      return {source->label_at(entries.front().label_offset).data() - 1, last.data() + last.size()};
    }
  };
  template <typename Entry>
  using Pieces = std::vector<Piece<Entry>>;

  static size_t host_names(const ServiceRecords& records) { return records.name_count() - (records.exists() ? 1 : 0); }

  /// Takes off the front of `rest` the entries whose labels meet `condition`.
  template <typename Entry, typename Condition>
  static Piece<Entry> take(Piece<Entry>& rest, const Condition& condition) {
    const auto end = std::partition_point(rest.entries.begin(), rest.entries.end(), [&](const Entry& entry) {
      return condition(rest.source->label_at(entry.label_offset));
    });
    const Piece<Entry> taken{rest.source, {rest.entries.begin(), end}};
    rest.entries = {end, rest.entries.end()};
    return taken;
  }

  template <typename Entry>
  Pieces<Entry> cut(std::span<const Entry> old_entries, std::span<const Entry> new_entries, const LabelSet& labels) {
    Piece<Entry> kept{&old_, old_entries};
    Piece<Entry> added{&part_, new_entries};
    Pieces<Entry> pieces;
    for (const std::string_view replaced : labels) {
      const auto is_up_to = [&](std::string_view label) { return label <= replaced; };
      pieces.push_back(take(kept, [&](std::string_view label) { return label < replaced; }));
      take(kept, is_up_to);
      pieces.push_back(take(added, is_up_to));
    }
    pieces.push_back(kept);
    std::erase_if(pieces, [](const Piece<Entry>& piece) { return piece.entries.empty(); });
    return pieces;
  }

  /// The names of the ports, which come first in the block's text.
  std::string_view port_names() const {
    const auto absentees = old_.view(old_.absentees_);
    const uint32_t after_hosts = absentees.empty() ? old_.labels_.size : absentees.front().label_offset;
    return old_.text({old_.labels_.offset, old_.hosts().empty() ? after_hosts : old_.hosts().front().label_offset});
  }

  void lay_out(size_t names_of_hosts) {
    uint32_t end = old_.hosts_.offset;
    const auto place = [&]<typename T>(Run<T>& run, size_t count) {
      run = {end, static_cast<uint32_t>(count)};
      end += static_cast<uint32_t>(count * sizeof(T));
    };
    size_t label_bytes = port_names().size();
    const auto measure = [&](const auto& pieces) {
      size_t count = 0;
      for (const auto& piece : pieces) {
        count += piece.entries.size();
        label_bytes += piece.labels().size();
      }
      return count;
    };
    place(header_.hosts_, measure(hosts_));
    place(header_.by_address_, header_.hosts_.size);
    place(header_.absentees_, measure(absentees_));

    place(header_.alias_, 0);
    place(header_.labels_, label_bytes);
    header_.size_ = end;
    header_.name_count_ = (names_of_hosts + (header_.exists() ? 1 : 0)) & 0xffffff;
  }

  void append_labels(std::string_view labels) {
    labels_written_ +=
        static_cast<uint32_t>(labels.copy(block_ + header_.labels_.offset + labels_written_, labels.size()));
  }

  template <typename Entry>
  void copy(const Pieces<Entry>& pieces, Run<Entry> destination) {
    auto* next = reinterpret_cast<Entry*>(block_ + destination.offset);
    for (const Piece<Entry>& piece : pieces) {
      const uint32_t shift = labels_written_ - piece.entries.front().label_offset;
      for (const Entry& entry : piece.entries) (*next++ = entry).label_offset += shift;
      append_labels(piece.labels());
    }
  }

  void order_by_address() {
    // The new index of each host of the two blocks.
    constexpr uint32_t removed = UINT32_MAX;
    std::vector<uint32_t> old_places(old_.hosts().size(), removed);
    std::vector<uint32_t> new_places(part_.hosts().size());
    uint32_t place = 0;
    for (const Piece<Host>& piece : hosts_) {
      uint32_t* places = (piece.source == &old_ ? old_places : new_places).data();
      places += piece.entries.data() - piece.source->hosts().data();
      for (size_t i = 0; i < piece.entries.size(); ++i) places[i] = place++;
    }

    auto* next = reinterpret_cast<uint32_t*>(block_ + header_.by_address_.offset);
    const auto old_order = old_.by_address();
    auto uncopied = old_order.begin();
    const auto copy_up_to = [&](auto end) {
      for (; uncopied != end; ++uncopied) {
        if (old_places[*uncopied] != removed) *next++ = old_places[*uncopied];
      }
    };
    const auto rank = [](const ServiceRecords& records, uint32_t index) {
      return std::pair(records.address(records.hosts()[index]), records.label(records.hosts()[index]));
    };
    for (const uint32_t added : part_.by_address()) {
      copy_up_to(std::partition_point(uncopied, old_order.end(),
                                      [&](uint32_t kept) { return rank(old_, kept) < rank(part_, added); }));
      *next++ = new_places[added];
    }
    copy_up_to(old_order.end());
  }

  const ServiceRecords& old_;
  const ServiceRecords& part_;
  Pieces<Host> hosts_;
  Pieces<Absentee> absentees_;
  ServiceRecords header_;
  char* block_ = nullptr;
  uint32_t labels_written_ = 0;
};

std::shared_ptr<const ServiceRecords> ServiceRecords::splice(const LabelSet& labels, ServiceDraft part) const {
  const auto same_port = [&](const Port& ours, const watch::Port& theirs) {
    return name(ours) == theirs.name && ours.number == theirs.number && ours.protocol == theirs.protocol;
  };
  const auto sets = view(port_sets_);
  std::vector<uint16_t> our_sets;
  for (const std::vector<watch::Port>& wanted : part.port_sets) {
    const auto found = std::find_if(sets.begin(), sets.end(), [&](Run<Port> set) {
      return std::equal(view(set).begin(), view(set).end(), wanted.begin(), wanted.end(), same_port);
    });
    if (found == sets.end() || found - sets.begin() > UINT16_MAX) return nullptr;
    our_sets.push_back(static_cast<uint16_t>(found - sets.begin()));
  }
  for (ServiceDraft::Host& host : part.hosts) host.port_set = our_sets[host.port_set];
  return Splicer(*this, *pack(std::move(part)), labels).finish();
}

}  // namespace rollcall::zones
