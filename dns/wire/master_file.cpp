#include "dns/wire/master_file.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "base/error.hpp"
#include "base/os/files.hpp"
#include "base/text.hpp"

namespace rollcall::dns {
namespace {

/// A directive or a record. Parentheses let it run over several lines.
struct Entry {
  /// The words still have their quotes and escapes.
  std::vector<std::string> words;
  /// An indented record has the same owner as the previous one.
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

/// Turns entries into records, and remembers the origin, owner and TTL that carry over between them.
class RecordParser {
 public:
  explicit RecordParser(NameView origin) : origin_(origin), owner_(origin) {}

  /// Returns nothing for a directive.
  std::optional<OwnedRecord> parse(const Entry& entry) {
    std::span words(entry.words);
    if (words[0].starts_with('$')) {
      apply_directive(to_upper(words[0]), words.subspan(1));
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
  void apply_directive(const std::string& directive, std::span<const std::string> arguments) {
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
    // The word is relative unless it ends in an unescaped dot, in which case appending ".a" makes it invalid.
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

/// `modifier` is `OFFSET[,WIDTH[,BASE]]`.
std::string format_counter(int64_t counter, std::string_view modifier) {
  const auto parts = split(modifier, ",");
  const auto offset = parts.empty() ? 0 : parse_integer<int32_t>(parts[0].substr(parts[0].starts_with('+') ? 1 : 0));
  const auto width = parts.size() < 2 ? uint8_t{0} : parse_integer<uint8_t>(parts[1]);
  const std::string_view base = parts.size() < 3 ? "d" : parts[2];
  if (!offset || !width || parts.size() > 3 || base.size() != 1 || base.find_first_of("doxX") != 0 ||
      counter + *offset < 0)
    throw InputError("${" + printable(modifier) + "} is not ${OFFSET,WIDTH,BASE} with a base of d, o, x or X");
  return fmt::format(fmt::runtime("{:0>{}" + std::string(base) + "}"), counter + *offset, unsigned{*width});
}

std::string with_counter(std::string_view word, int64_t counter) {
  std::string text;
  while (!word.empty()) {
    size_t used = 1;
    if (word.starts_with("\\$") || word.starts_with("$$")) {
      text += '$';
      used = 2;
    } else if (word.starts_with("${") && word.find('}') != std::string_view::npos) {
      used = word.find('}') + 1;
      text += format_counter(counter, word.substr(2, used - 3));
    } else {
      text += word[0] == '$' ? std::to_string(counter) : std::string(1, word[0]);
    }
    word.remove_prefix(used);
  }
  return text;
}

/// Gathers the records of a file, and of those that it includes.
struct ZoneReader {
  void read(std::string_view text, RecordParser parser, const std::string& path, int depth) {
    EntryReader reader(text);
    try {
      while (const auto entry = reader.next()) {
        const std::string first = to_upper(entry->words[0]);
        if (first == "$INCLUDE" && read_included) {
          include(*entry, parser, path, depth);
        } else if (first == "$GENERATE") {
          generate(*entry, parser);
        } else if (auto record = parser.parse(*entry)) {
          records.push_back(std::move(*record));
        }
      }
    } catch (const InputError& error) {
      if (error.place() != nullptr && error.place()->line > 0) throw;
      throw InputError({path, reader.line()}, error.what());
    }
  }

  /// A change of origin inside the included file does not affect the including file (RFC 1035 section 5.1).
  void include(const Entry& entry, RecordParser parser, const std::string& path, int depth) {
    constexpr int deepest = 7;
    if (entry.words.size() < 2 || entry.words.size() > 3)
      throw InputError("$INCLUDE needs a file, and may have an origin");
    if (depth == deepest) throw InputError("$INCLUDE is nested more than 7 deep");
    if (entry.words.size() == 3) parser.parse({{"$ORIGIN", entry.words[2]}});
    std::string name = entry.words[1];
    std::erase(name, '"');
    const std::string included = path_beside(path, name);
    read(read_included(included), std::move(parser), included, depth + 1);
  }

  /// BIND's extension: `$GENERATE 1-9/2 host-$ A 10.0.0.$`
  void generate(const Entry& entry, RecordParser& parser) {
    constexpr int64_t max_steps = 65535;
    std::vector<int64_t> range;
    for (const std::string_view part : split(entry.words.size() > 2 ? std::string_view(entry.words[1]) : "", "-/"))
      range.push_back(parse_integer<int32_t>(part).value_or(-1));
    if (range.size() == 2) range.push_back(1);
    if (range.size() != 3 || range[0] < 0 || range[1] < range[0] || range[2] < 1 ||
        (range[1] - range[0]) / range[2] > max_steps)
      throw InputError("$GENERATE needs START-STOP[/STEP] of at most 65,535 steps, and a record");
    for (int64_t counter = range[0]; counter <= range[1]; counter += range[2]) {
      Entry line;
      for (const std::string& word : std::span(entry.words).subspan(2))
        line.words.push_back(with_counter(word, counter));
      if (auto record = parser.parse(line)) records.push_back(std::move(*record));
    }
  }

  const ReadIncluded& read_included;
  std::vector<OwnedRecord> records = {};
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

std::vector<OwnedRecord> parse_zone_file(std::string_view text, NameView origin, const std::string& path,
                                         const ReadIncluded& read_included) {
  ZoneReader reader{read_included};
  reader.read(text, RecordParser(origin), path, 0);
  std::vector<OwnedRecord> records = std::move(reader.records);
  // A saved zone transfer ends with its SOA again.
  const auto is_soa = [](const OwnedRecord& record) { return record.type == Type::soa; };
  const auto others = std::stable_partition(records.begin(), records.end(), is_soa);
  if (others == records.begin()) return records;
  const auto is_repeat = [&](const OwnedRecord& record) { return record.owner == records.front().owner; };
  records.erase(std::remove_if(records.begin() + 1, others, is_repeat), others);
  return records;
}

}  // namespace rollcall::dns
