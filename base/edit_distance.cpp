#include "base/edit_distance.hpp"

#include <algorithm>
#include <numeric>
#include <span>

namespace rollcall {

EditDistance::EditDistance(std::string_view word) : word_(word), rows_(width()) {
  std::iota(rows_.begin(), rows_.end(), 0);
}

void EditDistance::append(char letter) {
  const size_t above = rows_.size() - width();
  rows_.push_back(rows_[above] + 1);
  for (size_t i = 0; i < word_.size(); ++i) {
    size_t least =
        std::min({rows_[above + i + 1] + 1, rows_.back() + 1, rows_[above + i] + (word_[i] == letter ? 0 : 1)});
    if (i > 0 && word_[i - 1] == letter && candidate_.ends_with(word_[i]))
      least = std::min(least, rows_[above - width() + i - 1] + 1);
    rows_.push_back(least);
  }
  candidate_ += letter;
}

void EditDistance::truncate(size_t size) {
  candidate_.resize(size);
  rows_.resize((size + 1) * width());
}

size_t EditDistance::lower_bound() const {
  return std::ranges::min(std::span(rows_).last(width()));
}

}  // namespace rollcall
