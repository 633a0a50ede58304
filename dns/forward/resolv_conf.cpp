#include "dns/forward/resolv_conf.hpp"

#include "base/os/files.hpp"
#include "base/text.hpp"

namespace rollcall::dns {

ResolvConf ResolvConf::read(const std::string& path) {
  ResolvConf result;
  const std::string text = read_byte_lines(path, 1 << 20);
  for (const std::string_view line : split(text, "\n")) {
    const auto words = split(line.substr(0, line.find_first_of("#;")), " \t");
    if (words.size() < 2) continue;
    if (const auto server = SocketAddress::parse(words[1], 53); server && words[0] == "nameserver")
      result.servers.push_back(*server);
    if (words[0] != "search" && words[0] != "domain") continue;
    result.search.clear();
    for (size_t i = 1; i < words.size(); ++i) {
      if (const auto name = Name::parse(words[i]); name && !name->view().is_root()) result.search.push_back(*name);
    }
  }
  return result;
}

}  // namespace rollcall::dns
