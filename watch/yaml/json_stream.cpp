#include "watch/yaml/json_stream.hpp"

#include <sstream>

#include "watch/yaml/tree_builder.hpp"

namespace rollcall::watch {
namespace {

class JsonEvents final : public nlohmann::json_sax<Json> {
 public:
  JsonEvents(TreeBuilder& tree, std::string_view text, std::streambuf& input)
      : tree_(tree), text_(text), input_(input) {}

  bool null() override { return add(nullptr); }
  bool boolean(bool value) override { return add(value); }
  bool number_integer(number_integer_t value) override { return add(value); }
  bool number_unsigned(number_unsigned_t value) override { return add(value); }
  bool number_float(number_float_t value, const string_t& /*text*/) override { return add(value); }
  bool string(string_t& value) override { return add(value); }
  bool key(string_t& value) override { return add(value); }
  bool binary(binary_t& /*value*/) override { return false; }
  bool start_object(size_t /*size*/) override { return begin(Json::value_t::object); }
  bool start_array(size_t /*size*/) override { return begin(Json::value_t::array); }
  bool end_object() override { return end(); }
  bool end_array() override { return end(); }

  bool parse_error(size_t /*position*/, const std::string& /*token*/, const Json::exception& error) override {
    // The library's text starts with a position within this value alone, and ends by quoting input, maybe a secret.
    std::string_view cause = error.what();
    cause = cause.substr(0, cause.find("; last read"));
    if (const size_t dash = cause.find(" - "); dash != std::string_view::npos) cause.remove_prefix(dash + 3);
    tree_.fail(line(), "not valid JSON: " + std::string(cause));
  }

 private:
  /// The line of the last character read.
  int line() {
    const auto read = static_cast<size_t>(input_.pubseekoff(0, std::ios::cur, std::ios::in));
    for (; counted_ + 1 < read; ++counted_) line_ += text_[counted_] == '\n' ? 1 : 0;
    return line_;
  }
  bool add(Json value) {
    tree_.value(std::move(value), line());
    return true;
  }
  bool begin(Json::value_t container) {
    tree_.begin(container, line());
    return true;
  }
  bool end() {
    tree_.end();
    return true;
  }

  TreeBuilder& tree_;
  std::string_view text_;
  std::streambuf& input_;
  size_t counted_ = 0;
  int line_ = 1;
};

}  // namespace

std::vector<ParsedDocument> parse_json_stream(const std::string& text, const std::string& file) {
  std::istringstream stream(text);
  TreeBuilder tree(file, text.size());
  JsonEvents events(tree, text, *stream.rdbuf());
  while (!(stream >> std::ws).eof()) Json::sax_parse(stream, &events, Json::input_format_t::json, /*strict=*/false);
  return tree.take();
}

}  // namespace rollcall::watch
