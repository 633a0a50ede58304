#pragma once

#include <nlohmann/json.hpp>

#include "embedded/api/api.hpp"
#include "support/catch.hpp"
#include "support/recorded_log.hpp"

namespace rollcall::test {

/// The embedded cluster's API on a simulated clock, with no controllers.
struct SimulatedCluster {
  void create(const watch::Ref& ref, watch::Json object) {
    object["metadata"].update(watch::Json{{"namespace", ref.key.ns}, {"name", ref.key.name}});
    const auto result =
        api.perform({watch::ApiRequest::Verb::create, ref, std::make_shared<const watch::Json>(std::move(object))});
    INFO(result.message);
    REQUIRE(result.ok());
  }

  /// The part of an object that a JSON pointer names.
  watch::Json at(const watch::Ref& ref, const std::string& pointer) const {
    REQUIRE(store.find(ref));
    return store.find(ref)->at(watch::Json::json_pointer(pointer));
  }

  SimulatedScheduler scheduler;
  RecordedLog logged;
  embedded::Store store{scheduler};
  embedded::Api api{store, scheduler, Random(1), logged.log};
};

}  // namespace rollcall::test
