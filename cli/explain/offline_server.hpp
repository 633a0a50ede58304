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
    /// `Corefile:1 (.:53)`, and a directive of that block. Empty if there is none.
    std::string block = {};
    std::string directive = {};
    std::optional<dns::Name> rewritten_name = {};
    /// Of that block's `kubernetes`, if it has one. It lasts as long as the server.
    const Scope* scope = nullptr;
  };

  /// Throws InputError if the Corefile cannot be run, or a file that it names is not here. To `isolate`, the address
  /// 0.0.0.0 is `stand_in`'s.
  OfflineServer(const corefile::Corefile& corefile, const diagnosis::Snapshot& snapshot, const Environment& environment,
                const diagnosis::Client& stand_in = {});
  ~OfflineServer();

  /// With the default options, and all other names forwarded.
  static corefile::Corefile usual_corefile(const dns::Name& zone, const watch::Isolation& isolation = {});

  /// Of the first `kubernetes` directive.
  const std::optional<dns::Name>& cluster_zone() const;
  /// The rules of the first `kubernetes` directive that has `isolate`.
  const watch::Isolation& isolation() const;
  /// An address from which `isolate` hides nothing.
  static Address unrestricted_client() { return Address::from_bytes("\xff\xff\xff\xff"); }
  Result ask(dns::NameView name, dns::Type type, const Address& client) const;

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace rollcall::explanation
