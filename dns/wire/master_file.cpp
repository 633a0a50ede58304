#include "dns/wire/master_file.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"

namespace rollcall::dns {
namespace {

/// A directive or a record. Parentheses let it run over several lines.
struct Entry {
  /// With their quotes and escapes.
  std::vector<std::string> words;
  /// Then it has the owner of the record before it.
  bool is_indented = false;
};

class EntryReader {
 public:
  explicit EntryReader(std::string_view text) : rest_(text) {}

  /// The line on which the last entry began.
  int line() const { return entry_line_; }

  std::optional<Entry> next() {
    while (!rest_.empty()) {
      entry_line_ = line_;
      if (Entry entry = take_entry(); !entry.words.empty()) return entry;
    }
    return std::nullopt;
  }

 private:
  Entry take_entry() {
    Entry entry{{}, rest_.front() == ' ' || rest_.front() == '\t'};
    int depth = 0;
    while (!rest_.empty()) {
      const char next = rest_.front();
      if (next == ';') {
        rest_.remove_prefix(std::min(rest_.find('\n'), rest_.size()));
      } else if (separators.find(next) == std::string_view::npos) {
        entry.words.push_back(take_word());
      } else {
        rest_.remove_prefix(1);
        if (next == '(') ++depth;
        if (next == ')' && --depth < 0) throw InputError("this ) closes nothing");
        if (next == '\n') ++line_;
        if (next == '\n' && depth == 0) break;
      }
    }
    if (depth > 0) throw InputError("a ( is never closed");
    return entry;
  }

  /// A word ends at its closing quote, so `"a""b"` is two, while `key="a b"` is one.
  std::string take_word() {
    bool is_quoted = false;
    size_t size = 0;
    while (size < rest_.size() && (is_quoted || separators.find(rest_[size]) == std::string_view::npos)) {
      const char next = rest_[size++];
      if (next == '\\') ++size;
      if (next != '"') continue;
      is_quoted = !is_quoted;
      if (!is_quoted) break;
    }
    if (is_quoted) throw InputError("a quote is never closed");
    std::string word(rest_.substr(0, size));
    rest_.remove_prefix(word.size());
    line_ += static_cast<int>(std::count(word.begin(), word.end(), '\n'));
    return word;
  }

  static constexpr std::string_view separators = " \t\r\n();";

  std::string_view rest_;
  int line_ = 1;
  int entry_line_ = 1;
};

/// Turns entries into records, and keeps what one entry leaves for the next.
class RecordParser {
 public:
  explicit RecordParser(NameView origin) : origin_(origin), owner_(origin) {}

  /// Returns nothing for a directive.
  std::optional<OwnedRecord> parse(const Entry& entry) {
    std::span words(entry.words);
    if (words[0].starts_with('$')) {
      obey(to_upper(words[0]), words.subspan(1));
      return std::nullopt;
    }
    if (!entry.is_indented) {
      owner_ = absolute(words[0]);
      words = words.subspan(1);
    }

    std::optional<uint32_t> ttl;
    std::optional<Class> klass;
    for (; !words.empty(); words = words.subspan(1)) {
      if (!ttl && is_digit(words[0].front())) {
        ttl = ttl_of(words[0]);
      } else if (klass || !(klass = parse_class(words[0]))) {
        break;
      }
    }
    const auto type = words.empty() ? std::nullopt : parse_type(words[0]);
    if (!type)
      throw InputError(words.empty() ? "a record's type is missing" : quote(words[0]) + " is not a record type");
    // Until a $TTL, an omitted TTL is the last one stated (RFC 1035 section 5.1, RFC 2308 section 4).
    if (ttl && !has_ttl_directive_) default_ttl_ = *ttl;
    OwnedRecord record{owner_, *type, ttl.value_or(default_ttl_), parse_record_data(*type, words.subspan(1), origin_),
                       klass.value_or(Class::in)};
    if (record.data.size() > max_message_size) throw InputError("the record is larger than 65,535 bytes");
    return record;
  }

 private:
  void obey(const std::string& directive, std::span<const std::string> arguments) {
    if (directive != "$TTL" && directive != "$ORIGIN") throw InputError(printable(directive) + " is not supported");
    if (arguments.size() != 1) throw InputError(directive + " needs one argument");
    if (directive == "$ORIGIN") {
      origin_ = absolute(arguments[0]);
    } else {
      default_ttl_ = ttl_of(arguments[0]);
      has_ttl_directive_ = true;
    }
  }

  static uint32_t ttl_of(const std::string& word) {
    const auto ttl = parse_ttl(word);
    if (!ttl) throw InputError(quote(word) + " is not a TTL");
    return *ttl;
  }

  Name absolute(const std::string& word) const {
    if (word == "@") return origin_;
    // Adding a label works only if the word has no final dot of its own.
    const bool is_relative = !origin_.view().is_root() && word != "." && Name::parse(word + ".a");
    const auto name = Name::parse(is_relative ? word + "." + origin_.to_text() : word);
    if (!name) throw InputError(quote(word) + " is not a domain name");
    return *name;
  }

  Name origin_;
  Name owner_;
  uint32_t default_ttl_ = 3600;
  bool has_ttl_directive_ = false;
};

}  // namespace

OwnedRecord parse_record(std::string_view text) {
  try {
    EntryReader reader(trim(text));
    const auto entry = reader.next();
    const auto record = entry ? RecordParser(NameView()).parse(*entry) : std::nullopt;
    if (!record || reader.next()) throw InputError("expected one record");
    return *record;
  } catch (const InputError& error) {
    throw InputError(quote(text) + " is not a record: " + error.what());
  }
}

std::vector<OwnedRecord> parse_zone_file(std::string_view text, NameView origin, const std::string& path) {
  std::vector<OwnedRecord> records;
  EntryReader reader(text);
  try {
    RecordParser parser(origin);
    while (const auto entry = reader.next()) {
      if (auto record = parser.parse(*entry)) records.push_back(std::move(*record));
    }
  } catch (const InputError& error) {
    throw InputError({path, reader.line()}, error.what());
  }

  // A saved zone transfer ends with its SOA again.
  const auto is_soa = [](const OwnedRecord& record) { return record.type == Type::soa; };
  const auto others = std::stable_partition(records.begin(), records.end(), is_soa);
  if (others != records.begin()) records.erase(records.begin() + 1, others);
  return records;
}

}  // namespace rollcall::dns
