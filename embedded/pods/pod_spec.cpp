#include "embedded/pods/pod_spec.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "watch/objects/from_json.hpp"

namespace rollcall::embedded {
namespace {

/// Returns 0 for a port name that the container lacks. As with a kubelet, such a probe just fails.
uint16_t port_of(const Field& port, const Field& container) {
  if (!port.required().is_text()) return port.port();
  for (const Field& named : container["ports"].items()) {
    if (named["name"].text() == port.text()) return named["containerPort"].port();
  }
  return parse_integer<uint16_t>(port.text()).value_or(0);
}

std::string single_line(const Field& field) {
  if (printable(field.text()) != field.text()) field.fail("may not hold control characters");
  return field.string();
}

/// As in the API, 0 means the default.
int positive(const Field& field, int fallback) {
  return field.count() > 0 ? field.count() : fallback;
}

}  // namespace

std::vector<Probe> readiness_probes(const Field& pod_spec) {
  std::vector<Probe> probes;
  for (const Field& container : watch::running_containers(pod_spec)) {
    const Field source = container["readinessProbe"];
    const Field http = source["httpGet"];
    if (!http.present() && !source["tcpSocket"].present()) continue;

    Probe probe{.port = port_of((http.present() ? http : source["tcpSocket"])["port"], container),
                .initial_delay = 1s * source["initialDelaySeconds"].count(),
                .period = 1s * positive(source["periodSeconds"], 10),
                .timeout = 1s * positive(source["timeoutSeconds"], 1),
                .successes = positive(source["successThreshold"], 1),
                .failures = positive(source["failureThreshold"], 3)};
    if (http.present()) {
      probe.path = http["path"].text().starts_with('/') ? "" : "/";
      for (const char c : single_line(http["path"])) probe.path += c == ' ' ? "%20" : std::string(1, c);
      probe.https = http["scheme"].choice({"HTTP", "HTTPS"}) == "HTTPS";
      for (const Field& header : http["httpHeaders"].items())
        probe.headers.emplace_back(single_line(header["name"]), single_line(header["value"]));
    }
    probes.push_back(std::move(probe));
  }
  return probes;
}

Duration pre_stop_sleep(const Field& pod_spec) {
  Duration longest{};
  for (const Field& container : watch::running_containers(pod_spec)) {
    const Field hook = container["lifecycle"]["preStop"];
    longest = std::max<Duration>(longest, 1s * hook["sleep"]["seconds"].count());

    std::string command;
    for (const Field& word : hook["exec"]["command"].items()) command.append(word.text()).append(" ");
    const auto words = split(command, " ;&\n");
    for (size_t i = 0; i + 1 < words.size(); ++i) {
      if (words[i] != "sleep" && !words[i].ends_with("/sleep")) continue;
      const std::string time(words[i + 1]);
      longest = std::max(longest, parse_duration(is_digit(time.back()) ? time + "s" : time).value_or(0s));
    }
  }
  return std::min<Duration>(longest, 1s * pod_spec["terminationGracePeriodSeconds"].count(30));
}

}  // namespace rollcall::embedded
