#include "tools/load/workload.hpp"

#include <span>

#include "base/error.hpp"
#include "base/os/files.hpp"
#include "base/text.hpp"
#include "dns/wire/master_file.hpp"
#include "dns/wire/query.hpp"
#include "dns/wire/reader.hpp"

namespace rollcall::load {
namespace {

uint64_t digest_of(dns::Type type, std::string_view data) {
  // SRV priority and weight are each server's own choice.
  return std::hash<std::string_view>()(type == dns::Type::srv && data.size() > 4 ? data.substr(4) : data);
}

std::optional<std::bitset<16>> parse_rcodes(std::string_view text) {
  std::bitset<16> rcodes;
  for (const std::string_view name : split(text, "|")) {
    const auto rcode = dns::parse_rcode(name);
    if (!rcode) return std::nullopt;
    rcodes.set(static_cast<size_t>(*rcode));
  }
  return rcodes;
}

}  // namespace

bool Probe::accepts(std::string_view reply) const {
  const size_t records_start = dns::header_size + question_size;
  if (reply.size() < records_start ||
      reply.compare(dns::header_size, question_size, query, dns::header_size, question_size) != 0)
    return false;
  const uint16_t flags = dns::load16(&reply[2]);
  if ((flags & dns::flag::response) == 0 || !rcodes[flags & dns::flag::rcode]) return false;
  if ((flags & dns::flag::truncated) != 0) return answers > 1;
  if (dns::load16(&reply[6]) != answers) return false;

  dns::Reader reader(reply, records_start);
  dns::NameBuffer name;
  uint64_t sum = 0;
  for (int i = 0; i < answers && reader.ok(); ++i) {
    // Most owners are a bare pointer to the question, and the load must stay cheaper than the server.
    if (reply.substr(reader.position(), 2) == "\xc0\x0c") {
      reader.u16();
    } else {
      reader.name(name);
    }
    const dns::RawRecord record = reader.record();
    const bool is_pointer = record.type == dns::Type::ptr;
    sum +=
        digest_of(record.type, is_pointer ? dns::Reader(reply, reader.position() - record.data.size()).name(name).wire()
                                          : record.data);
  }
  return reader.ok() && sum == digest;
}

std::vector<Probe> read_workload(const std::string& path, bool edns) {
  const std::string text = read_text_file(path);
  std::vector<Probe> probes;
  for (const std::string_view line : split(text, "\n")) {
    const auto fields = split(line, "\t");
    const auto name = fields.size() >= 3 ? dns::Name::parse(fields[0]) : std::nullopt;
    const auto type = name ? dns::parse_type(fields[1]) : std::nullopt;
    const auto rcodes = type ? parse_rcodes(fields[2]) : std::nullopt;
    if (!rcodes) throw InputError({path, static_cast<int>(probes.size()) + 1}, "expected NAME, TYPE and RCODE");

    Probe probe{dns::make_query(0, dns::flag::recursion_desired, {*name, *type},
                                edns ? std::optional(dns::Edns{}) : std::nullopt),
                name->view().size() + 4, *rcodes, static_cast<uint16_t>(fields.size() - 3)};
    for (const std::string_view data : std::span(fields).subspan(3)) {
      probe.digest +=
          digest_of(*type, dns::parse_record(join({".", std::string(fields[1]), std::string(data)}, " ")).data);
    }
    probes.push_back(std::move(probe));
  }
  if (probes.empty()) throw InputError({path}, "there are no queries");
  return probes;
}

}  // namespace rollcall::load
