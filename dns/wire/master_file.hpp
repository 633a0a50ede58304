#pragma once

#include <functional>
#include <vector>

#include "dns/wire/presentation.hpp"

// A parser for zone files (RFC 1035 section 5). ldns misparses several forms of line, so it is used only for a record's
// data.
namespace rollcall::dns {

/// Reads a text that holds exactly one record. Names are relative to the root. Throws InputError.
OwnedRecord parse_record(std::string_view text);

/// Returns the text of a file that `$INCLUDE` names. Throws InputError.
using ReadIncluded = std::function<std::string(const std::string& path)>;

/// Reads a zone file's text, and puts its SOA first. Throws InputError, naming `path` and the line.
std::vector<OwnedRecord> parse_zone_file(std::string_view text, NameView origin, const std::string& path,
                                         const ReadIncluded& read_included = {});

}  // namespace rollcall::dns
