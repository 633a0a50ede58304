#pragma once

#include "app/directives/directive.hpp"
#include "dns/files/watched_file.hpp"

namespace rollcall::directives {

/// Loads a file, and looks for changes to it at each `interval`, unless that is 0.
template <typename Content>
std::shared_ptr<dns::WatchedFile<Content>> follow_file(ChainBuilder& builder, const std::string& path,
                                                       Duration interval, std::function<Content()> load) {
  auto content = std::make_shared<dns::WatchedFile<Content>>(path, std::move(load), builder.process().log);
  if (interval > 0s) builder.repeat_while_active(interval, [content] { content->refresh(); });
  return content;
}

}  // namespace rollcall::directives
