#pragma once

#include <algorithm>
#include <iterator>
#include <optional>
#include <ranges>
#include <string_view>
#include <vector>

namespace rollcall::zones {

/// A set of small items sorted by `name()`. It stores them in short arrays, so that an insertion moves little. The
/// nodes of a tree would double the memory.
template <typename Item>
class ChunkedSet {
 public:
  bool empty() const { return chunks_.empty(); }

  template <typename Visit>
  void for_each(const Visit& visit) const {
    for (const Chunk& chunk : chunks_) std::ranges::for_each(chunk, visit);
  }

  template <typename Visit>
  void for_each_starting_with(std::string_view prefix, const Visit& visit) const {
    for (size_t index = empty() ? 0 : chunk_for(prefix); index < chunks_.size(); ++index) {
      for (auto item = place_in(chunks_[index], prefix); item != chunks_[index].end(); ++item) {
        if (!item->name().starts_with(prefix)) return;
        visit(*item);
      }
    }
  }

  /// Returns null if there is no such item. The pointer is valid until the set changes.
  const Item* find(std::string_view name) const {
    if (empty()) return nullptr;
    const Chunk& chunk = chunks_[chunk_for(name)];
    const auto place = place_in(chunk, name);
    return place != chunk.end() && place->name() == name ? &*place : nullptr;
  }

  /// The set must not already have an item of that name.
  void insert(Item item) {
    if (empty()) chunks_.emplace_back();
    const size_t index = chunk_for(item.name());
    Chunk& chunk = chunks_[index];
    const auto place = place_in(chunk, item.name());
    chunk.insert(place, std::move(item));
    if (chunk.size() < max_chunk_size) return;

    Chunk upper(std::make_move_iterator(chunk.begin() + max_chunk_size / 2), std::make_move_iterator(chunk.end()));
    chunk.resize(max_chunk_size / 2);
    chunk.shrink_to_fit();
    chunks_.insert(chunks_.begin() + static_cast<ptrdiff_t>(index) + 1, std::move(upper));
  }

  std::optional<Item> extract(std::string_view name) {
    const Item* found = find(name);
    if (found == nullptr) return std::nullopt;
    const auto chunk = chunks_.begin() + static_cast<ptrdiff_t>(chunk_for(name));
    const auto place = chunk->begin() + (found - chunk->data());
    Item item = std::move(*place);
    chunk->erase(place);
    if (chunk->empty()) chunks_.erase(chunk);
    return item;
  }

 private:
  using Chunk = std::vector<Item>;
  static constexpr size_t max_chunk_size = 128;

  size_t chunk_for(std::string_view name) const {
    const auto is_before = [&](const Chunk& chunk) { return chunk.back().name() < name; };
    return static_cast<size_t>(std::partition_point(chunks_.begin(), chunks_.end() - 1, is_before) - chunks_.begin());
  }
  static auto place_in(const Chunk& chunk, std::string_view name) {
    return std::partition_point(chunk.begin(), chunk.end(), [&](const Item& item) { return item.name() < name; });
  }

  /// No chunk is empty.
  std::vector<Chunk> chunks_;
};

}  // namespace rollcall::zones
