#pragma once

#include <set>

#include "diagnosis/validity/schema.hpp"

// The API server's validation rules, beyond the types of fields. Each function adds what the API server would reject to
// `faults`.
namespace rollcall::diagnosis {

using watch::Field;
using Faults = std::vector<Schema::Fault>;

void require(const Field& field, Faults& faults);
void check_label_key(const Field& key, Faults& faults);
/// Checks the key of an entry in a ConfigMap or a Secret.
void check_data_key(const Field& key, Faults& faults);

// These accept an absent field.
void check_range(const Field& field, int64_t least, int64_t most, Faults& faults);
void check_object_name(const Field& name, Faults& faults);
void check_port(const Field& number_or_name, Faults& faults);
void check_relative_path(const Field& path, Faults& faults);
void check_label_value(const Field& value, Faults& faults);
void check_labels(const Field& labels, Faults& faults);
void check_label_selector(const Field& selector, Faults& faults);
/// Checks labels and annotations.
void check_metadata(const Field& metadata, Faults& faults);
/// Returns nothing if the quantity is absent or malformed.
std::optional<int64_t> amount_of(const Field& quantity);

/// `volumes` are the names of the volumes that the container may mount.
void check_container(const Field& container, const std::set<std::string_view>& volumes, Faults& faults);
/// `claims` are a StatefulSet's volumeClaimTemplates, which give its pods additional volumes.
void check_pod_template(const Field& pod, const std::vector<Field>& claims, Faults& faults);
void check_claim(const Field& claim, Faults& faults);

}  // namespace rollcall::diagnosis
