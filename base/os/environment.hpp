#pragma once

#include <map>
#include <string>

namespace rollcall {

/// A set of environment variables. It is passed around as a value, so that tests can supply their own.
class Environment {
 public:
  using Variables = std::map<std::string, std::string>;

  explicit Environment(Variables variables = {}) : variables_(std::move(variables)) {}
  static Environment of_this_process();

  /// Returns "" if the variable is unset.
  std::string get(const std::string& name) const;
  void set(const std::string& name, const std::string& value) { variables_[name] = value; }
  const Variables& variables() const { return variables_; }

 private:
  Variables variables_;
};

}  // namespace rollcall
