#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace rollcall {

/// The edit distance between a fixed word and a candidate that grows and shrinks at its end, so that candidates with a
/// common prefix share the work. An edit adds, removes or changes a letter, or swaps two that are adjacent.
class EditDistance {
 public:
  /// `word` must outlive this. The candidate starts empty.
  explicit EditDistance(std::string_view word);

  const std::string& candidate() const { return candidate_; }
  void append(char letter);
  void truncate(size_t size);

  size_t distance() const { return rows_.back(); }
  /// No candidate that starts with the present one is nearer than this.
  size_t lower_bound() const;
  /// A candidate is a likely spelling of the word only if its distance is below this.
  size_t limit() const { return word_.size() < 5 ? 2 : 3; }

 private:
  size_t width() const { return word_.size() + 1; }

  std::string_view word_;
  std::string candidate_;
  /// A row for each prefix of the candidate, holding its distance to each prefix of the word.
  std::vector<size_t> rows_;
};

}  // namespace rollcall
