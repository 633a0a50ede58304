#pragma once

#include "cli/explain/scope.hpp"
#include "diagnosis/rules.hpp"
#include "dns/forward/stub_client.hpp"
#include "server/corefile/parser.hpp"

namespace rollcall::explanation {

/// Answers from a snapshot with the server's own handlers, so the two cannot disagree. It opens no socket.
class OfflineServer {
 public:
  struct Result {
    dns::Answer answer;
    /// An upstream would be asked, so the answer is not known.
    bool is_forwarded = false;
    /// The server block, such as `Corefile:1 (.:53)`, and the directive in it that answered. Either may be empty.
    std::string block = {};
    std::string directive = {};
    std::optional<dns::Name> rewritten_name = {};
    /// The scope of that block's `kubernetes` directive, or null. It is valid for as long as the server.
    const Scope* scope = nullptr;
  };

  /// Throws InputError if the Corefile cannot be run, or a file that it names is missing. With `isolate`, queries from
  /// the address 0.0.0.0 count as coming from `stand_in`.
  OfflineServer(const corefile::Corefile& corefile, const diagnosis::Snapshot& snapshot, const Environment& environment,
                const diagnosis::Client& stand_in = {});
  ~OfflineServer();

  /// A Corefile with the default options, which forwards all other names.
  static corefile::Corefile usual_corefile(const dns::Name& zone, const watch::Isolation& isolation = {});

  /// The zone of the first `kubernetes` directive.
  const std::optional<dns::Name>& cluster_zone() const;
  /// The rules of the first `kubernetes` directive that has `isolate`.
  const watch::Isolation& isolation() const;
  /// An address from which `isolate` hides nothing.
  static Address unrestricted_client() { return Address::from_bytes("\xff\xff\xff\xff"); }
  /// An address that sees only shared names, unless `unrestricted` lists it.
  static Address outside_client() { return Address::parse("169.254.0.1").value(); }
  Result ask(dns::NameView name, dns::Type type, const Address& client) const;

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace rollcall::explanation
