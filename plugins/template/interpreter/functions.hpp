#pragma once

#include "plugins/template/interpreter/record_template.hpp"

namespace rollcall::dns {

using TemplateValue = RecordTemplate::Value;
using TemplateFunction =
    std::function<TemplateValue(const RecordTemplate::Values&, const std::vector<TemplateValue>& arguments)>;

/// Finds a function such as `printf`, or a field such as `.Name`. The result is empty if the name is not supported.
TemplateFunction find_template_function(const std::string& name);

std::string printed(const TemplateValue& value);
bool is_true(const TemplateValue& value);

}  // namespace rollcall::dns
