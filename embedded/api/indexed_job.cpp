#include "embedded/api/indexed_job.hpp"

#include <algorithm>

namespace rollcall::embedded {

bool is_indexed_job(const Field& object) {
  const KindInfo& job = info(Kind::job);
  return object["kind"].text() == job.name && object["apiVersion"].text() == job.api_version &&
         !object["metadata"]["name"].text().empty() && object["spec"]["completionMode"].text() == "Indexed";
}

int ranks_at_once(const Field& job_spec) {
  return std::min(job_spec["parallelism"].count(1), job_spec["completions"].count(1));
}

Labels labels_of_job_pods(const Field& job) {
  Labels labels = job["spec"]["template"]["metadata"]["labels"].labels();
  if (job["spec"]["manualSelector"].flag()) return labels;
  const auto add = [&](std::string_view key, std::string_view value) {
    if (!value.empty() && !labels.find(key)) labels.add(key, value);
  };
  for (const std::string_view key : {watch::label::job_name, watch::label::legacy_job_name})
    add(key, job["metadata"]["name"].text());
  for (const std::string_view key : {watch::label::job_uid, watch::label::legacy_job_uid})
    add(key, job["metadata"]["uid"].text());
  return labels;
}

}  // namespace rollcall::embedded
