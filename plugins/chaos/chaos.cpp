#include "plugins/chaos/chaos.hpp"

namespace rollcall::dns {

Chaos::Chaos(const std::string& version, const std::string& hostname, const std::vector<std::string>& authors) {
  const auto add = [&](std::string_view name, const std::string& text) {
    const std::string cut = text.substr(0, 255);
    texts_.emplace_back(Name::parse(name).value(), static_cast<char>(cut.size()) + cut);
  };
  for (const auto* name : {"version.bind", "version.server"}) add(name, version);
  for (const auto* name : {"hostname.bind", "id.server"}) add(name, hostname);
  for (const std::string& author : authors) add("authors.bind", author);
}

Outcome Chaos::serve(const Question& question, Exchange& exchange) const {
  if (question.klass != Class::chaos || question.type != Type::txt) return pass_on(question, exchange);
  for (const auto& [name, text] : texts_) {
    if (name.view() == question.name)
      exchange.reply.answer.push_back({question.name, Type::txt, 0, text, Class::chaos});
  }
  if (exchange.reply.answer.empty()) return pass_on(question, exchange);
  exchange.reply.authoritative = true;
  exchange.reply.source = "chaos";
  return Outcome::answered;
}

}  // namespace rollcall::dns
