#pragma once

#include <map>
#include <string>

namespace rollcall {

/// Environment variables, as a value that can be handed to those who need them.
class Environment {
 public:
  using Variables = std::map<std::string, std::string>;

  explicit Environment(Variables variables = {}) : variables_(std::move(variables)) {}
  static Environment of_this_process();

  /// The value, or "" if it is unset.
  std::string get(const std::string& name) const;
  void set(const std::string& name, const std::string& value) { variables_[name] = value; }
  const Variables& variables() const { return variables_; }

 private:
  Variables variables_;
};

}  // namespace rollcall
