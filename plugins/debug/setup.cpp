#include "plugins/common/setup.hpp"

namespace rollcall::plugins::debug_plugin {
namespace {

/// Logs every failed attempt to query an upstream.
class AttemptLog final : public dns::Hook {
 public:
  explicit AttemptLog(Log log) : log_(std::move(log)) {}

  void on_upstream_result(const dns::Exchange& /*exchange*/, const dns::Question& question,
                          const dns::UpstreamResult& result) const override {
    for (const std::string& failure : result.failed_attempts)
      log_.write(Log::Level::debug, "forward: " + question.name.to_text() + " to " + failure);
  }

 private:
  Log log_;
};

struct Settings {};

Settings parse(Lines lines, BlockParser& parser) {
  parser.read_each(lines, [&](Line line) { parser.read_options(line.exactly(0)); });
  return {};
}

void build(const Settings& /*settings*/, ChainBuilder& builder) {
  builder.add<AttemptLog>(builder.process().log);
}

}  // namespace

Plugin plugin() {
  return describe("debug", parse, build);
}

}  // namespace rollcall::plugins::debug_plugin
