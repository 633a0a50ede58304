#include "embedded/api/admission.hpp"

#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "embedded/api/disruption_budgets.hpp"
#include "embedded/api/service_rules.hpp"
#include "embedded/api/workload_rules.hpp"
#include "watch/objects/from_json.hpp"

namespace rollcall::embedded {
namespace {

void admit_metadata(Kind kind, Json& object) {
  const Field metadata = Field(object)["metadata"].required();
  const Field name = metadata["name"];
  if (name.text().empty()) name.fail("is required");
  if (kind == Kind::namespace_object || kind == Kind::service) check_dns_label(name);
  if (!watch::is_dns_subdomain(name.text())) {
    name.fail(quote(name.text()) +
              " is not a valid name: use lower-case letters and digits, with - and . between them");
  }
  check_dns_label(metadata["namespace"]);
  watch::meta_from_json(object);

  Json& stored = object["metadata"];
  // Managed fields can be most of a dumped object, and mean nothing here.
  stored.erase("managedFields");
  if (kind == Kind::namespace_object) {
    stored.erase("namespace");
    stored["labels"][std::string(watch::label::namespace_name)] = name.string();
  } else {
    set_default(stored, "namespace", "default");
  }
}

}  // namespace

void admit(Kind kind, Json& object) {
  admit_metadata(kind, object);
  if (kind == Kind::service) admit_service(object);
  if (kind == Kind::endpoint_slice) admit_slice(object);
  if (kind == Kind::pod && watch::meta_from_json(object).uid.empty()) admit_pod(object);
  if (kind == Kind::disruption_budget) admit_budget(object);
  if (kind == Kind::job) admit_job(object);
  if (is_workload(kind)) admit_workload(kind, object);
  if (has_view(kind)) watch::object_from_json(kind, object, watch::Detail::usual, watch::BadParts::refuse);
}

void set_default(Json& object, const char* name, Json value) {
  Json& slot = object[name];
  if (slot.is_null() || slot == Json("")) slot = std::move(value);
}

void check_dns_label(const Field& field) {
  if (field.text().empty() || watch::is_dns_label(field.text())) return;
  field.fail(quote(field.text()) +
             " is not a DNS label: use at most 63 lower-case letters and digits, with - between them");
}

}  // namespace rollcall::embedded
