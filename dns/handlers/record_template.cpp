#include "dns/handlers/record_template.hpp"

#include <map>

#include "base/error.hpp"
#include "base/text.hpp"

namespace rollcall::dns {

RecordTemplate::RecordTemplate(std::string_view text) {
  for (size_t open = text.find("{{"); open != std::string_view::npos; open = text.find("{{")) {
    const size_t close = text.find("}}", open);
    if (close == std::string_view::npos) throw InputError("a {{ is never closed");
    std::string_view before = text.substr(0, open);
    std::string_view action = text.substr(open + 2, close - open - 2);
    text.remove_prefix(close + 2);
    if (action.starts_with("- ")) {
      action.remove_prefix(1);
      while (before.ends_with(' ')) before.remove_suffix(1);
    }
    if (action.ends_with(" -")) {
      action.remove_suffix(1);
      while (text.starts_with(' ')) text.remove_prefix(1);
    }
    pieces_.push_back({Piece::Kind::literal, std::string(before)});
    pieces_.push_back(parse_action(trim(action)));
  }
  pieces_.push_back({Piece::Kind::literal, std::string(text)});
}

RecordTemplate::Piece RecordTemplate::parse_action(std::string_view action) {
  using enum Piece::Kind;
  const std::map<std::string_view, Piece::Kind> fields{{".Name", name}, {".Question.Name", name},
                                                       {".Zone", zone}, {".Class", klass},
                                                       {".Type", type}, {".Remote", remote}};
  if (fields.contains(action)) return {fields.at(action)};

  const auto words = split(action, " ");
  constexpr std::string_view group_prefix = ".Group.";
  if (words.size() == 1 && action.starts_with(group_prefix))
    return {group, std::string(action.substr(group_prefix.size()))};
  if (words.size() == 3 && words[0] == "index") {
    const std::string_view key = words[2];
    if (words[1] == ".Match" && parse_integer<uint8_t>(key)) return {group, std::string(key)};
    if (words[1] == ".Group" && key.size() > 2 && key.starts_with('"') && key.ends_with('"')) {
      return {group, std::string(key.substr(1, key.size() - 2))};
    }
  }
  throw InputError("unsupported template action " + quote(action));
}

std::string RecordTemplate::render(const Values& values) const {
  using enum Piece::Kind;
  std::string text;
  for (const Piece& piece : pieces_) {
    if (piece.kind == literal) text += piece.text;
    if (piece.kind == name) text += values.name;
    if (piece.kind == zone) text += values.zone;
    if (piece.kind == klass) text += values.klass;
    if (piece.kind == type) text += values.type;
    if (piece.kind == remote) text += values.remote;
    if (piece.kind != group) continue;
    const auto number = parse_integer<size_t>(piece.text);
    const auto index = number ? number : values.pattern.group_named(piece.text);
    if (!index || *index >= values.pattern.group_count())
      throw InputError("the match has no group " + quote(piece.text));
    text += values.groups.at(*index);
  }
  return text;
}

}  // namespace rollcall::dns
