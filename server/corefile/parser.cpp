#include "server/corefile/parser.hpp"

#include <glob.h>

#include <algorithm>
#include <deque>
#include <map>
#include <memory>

#include <fmt/format.h>

#include "base/os/files.hpp"
#include "base/text.hpp"
#include "server/corefile/lexer.hpp"

namespace rollcall::corefile {
namespace {

constexpr size_t max_imported_bytes = 32 << 20;
constexpr int max_import_depth = 16;
constexpr int max_nesting = 8;

std::vector<std::string> expand_glob(const std::string& pattern) {
  glob_t found{};
  const std::unique_ptr<glob_t, void (*)(glob_t*)> owner(&found, ::globfree);
  if (::glob(pattern.c_str(), 0, nullptr, &found) != 0) return {};  // NOLINT(concurrency-mt-unsafe): no GLOB_TILDE
  return {found.gl_pathv, found.gl_pathv + found.gl_pathc};
}

class Parser {
 public:
  explicit Parser(const Environment& environment) : environment_(environment) {}

  Corefile parse(const std::string& text, const std::string& path) {
    splice(tokens_of(text, path), 0);
    while (next_line()) parse_block();
    if (result_.blocks.empty()) throw InputError({path}, "there is no server block");
    return std::move(result_);
  }

 private:
  struct Queued {
    Token token;
    int import_depth;
  };

  const Token& peek() const { return queue_.front().token; }
  bool line_goes_on() const { return !queue_.empty() && !peek().starts_line && !peek().is("{") && !peek().is("}"); }
  bool take_if(std::string_view word) {
    if (queue_.empty() || !peek().is(word)) return false;
    queue_.pop_front();
    return true;
  }
  Token take() {
    Token token = std::move(queue_.front().token);
    queue_.pop_front();
    return token;
  }

  /// Expands imports until an ordinary line is next. Returns false at the end of the input.
  bool next_line() {
    while (!queue_.empty() && peek().is("import")) expand_import();
    return !queue_.empty();
  }

  void parse_block() {
    ServerBlock block{{}, {}, peek().place};
    if (peek().is("{") || peek().is("}")) throw InputError(block.place, "expected a zone, found " + quote(peek().text));
    for (bool more = true; more;) {
      std::string key = take().text;
      const bool continued = key.ends_with(',');
      if (continued) key.pop_back();
      if (!key.empty()) block.keys.push_back(std::move(key));
      more = line_goes_on() || (continued && !queue_.empty() && !peek().is("{"));
    }
    if (block.keys.empty()) throw InputError(block.place, "expected a zone");

    const std::string& first = block.keys.front();
    if (first.starts_with('(') && first.ends_with(')'))
      return define_snippet(first.substr(1, first.size() - 2), block.place);
    if (take_if("{")) {
      block.directives = parse_lines(block.place, 1);
    } else if (result_.blocks.empty()) {
      // A file's only block needs no braces.
      while (next_line()) block.directives.push_back(parse_directive(1));
    } else {
      throw InputError(block.place,
                       "expected { after " + quote(block.keys.back()) + "; is it outside its server block?");
    }
    result_.blocks.push_back(std::move(block));
  }

  /// Parses the lines after an opening brace, and consumes the matching closing brace.
  std::vector<Directive> parse_lines(const Place& opened, int depth) {
    if (depth > max_nesting)
      throw InputError(opened, fmt::format("nested deeper than the limit of {} levels", max_nesting));
    std::vector<Directive> lines;
    while (next_line()) {
      if (take_if("}")) return lines;
      lines.push_back(parse_directive(depth));
    }
    throw InputError(opened, "this { is never closed");
  }

  Directive parse_directive(int depth) {
    if (peek().is("{")) throw InputError(peek().place, "a { must be on the same line as its directive");
    if (peek().is("}")) throw InputError(peek().place, "this } closes nothing");
    const Token head = take();
    Directive directive{head.text, {}, {}, head.place};
    while (line_goes_on()) directive.args.push_back(take().text);
    if (!queue_.empty() && !peek().starts_line && take_if("{")) directive.options = parse_lines(head.place, depth + 1);
    return directive;
  }

  void define_snippet(const std::string& name, const Place& place) {
    if (!take_if("{")) throw InputError(place, "expected { after the snippet's name");
    std::vector<Token> body;
    for (int depth = 1; !queue_.empty(); body.push_back(take())) {
      depth += peek().is("{") ? 1 : 0;
      if (!peek().is("}") || --depth > 0) continue;
      queue_.pop_front();
      if (!snippets_.emplace(name, std::move(body)).second)
        throw InputError(place, "snippet " + quote(name) + " is defined twice");
      return;
    }
    throw InputError(place, "this { is never closed");
  }

  void expand_import() {
    const int depth = queue_.front().import_depth + 1;
    Directive line{"import", {}, {}, take().place};
    while (line_goes_on()) line.args.push_back(take().text);
    const std::string& what = line.exactly(1).text(0);
    if (depth > max_import_depth)
      line.fail(fmt::format("nested deeper than the limit of {}; does a file import itself?", max_import_depth));

    const auto snippet = snippets_.find(what);
    const std::vector<Token> tokens = snippet != snippets_.end() ? snippet->second : import_files(line);
    for (const Token& token : tokens) imported_bytes_ += sizeof token + token.text.size();
    if (imported_bytes_ > max_imported_bytes) line.fail("imports add up to more than the limit of 32 MiB");
    splice(tokens, depth);
  }

  std::vector<Token> import_files(const Directive& line) {
    const std::string pattern = path_beside(line.place.file, line.text(0));
    const std::vector<std::string> paths = expand_glob(pattern);
    if (paths.empty() && line.text(0).find_first_of("*?[") == std::string::npos)
      line.fail("there is no snippet or file " + quote(pattern));
    if (paths.empty())
      result_.warnings.push_back(line.place.to_string() + ": import: no files match " + quote(pattern));

    std::vector<Token> tokens;
    for (const std::string& path : paths) {
      const std::string text = read_byte_lines(path, max_corefile_size);
      imported_bytes_ += text.size();
      for (Token& token : tokens_of(text, path)) tokens.push_back(std::move(token));
    }
    return tokens;
  }

  std::vector<Token> tokens_of(const std::string& text, const std::string& path) {
    result_.fingerprint.append(path).append(1, '\0').append(text).append(1, '\0');
    return tokenize(text, path, environment_);
  }

  void splice(const std::vector<Token>& tokens, int depth) {
    std::for_each(tokens.rbegin(), tokens.rend(), [&](const Token& token) { queue_.push_front({token, depth}); });
  }

  const Environment& environment_;
  std::deque<Queued> queue_;
  std::map<std::string, std::vector<Token>> snippets_;
  size_t imported_bytes_ = 0;
  Corefile result_;
};

}  // namespace

Corefile parse_corefile(const std::string& text, const std::string& path, const Environment& environment) {
  return Parser(environment).parse(text, path);
}

Corefile read_corefile(const std::string& path, const Environment& environment) {
  return parse_corefile(read_byte_lines(path, max_corefile_size), path, environment);
}

}  // namespace rollcall::corefile
