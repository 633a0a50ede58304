#pragma once

#include <map>
#include <memory>
#include <typeindex>

namespace rollcall {

/// Holds one value of each type. It lets plugins share state through a layer that does not know their types.
class TypeMap {
 public:
  /// Returns the value of this type, which is default-constructed on first use.
  template <typename Value>
  Value& get() {
    std::shared_ptr<void>& value = values_[typeid(Value)];
    if (!value) value = std::make_shared<Value>();
    return *static_cast<Value*>(value.get());
  }

 private:
  std::map<std::type_index, std::shared_ptr<void>> values_;
};

}  // namespace rollcall
