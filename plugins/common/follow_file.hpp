#pragma once

#include "dns/files/watched_file.hpp"
#include "plugins/common/setup.hpp"

namespace rollcall::plugins {

/// Whether the file affects answers. If it does, a change invalidates everything in the subscribed node caches.
enum class ShapesAnswers : bool { no, yes };

/// Makes `rollcall status` show what `fault` returns, unless that is empty.
void report_file_fault(ChainBuilder& builder, std::function<std::string()> fault);

/// Loads a file, and checks it for changes at each `interval`, unless that is 0. The loader thread does the checking,
/// and also frees old content.
template <typename Content>
std::shared_ptr<dns::WatchedFile<Content>> follow_file(ChainBuilder& builder, Duration interval,
                                                       typename dns::WatchedFile<Content>::Load load,
                                                       ShapesAnswers shapes_answers = ShapesAnswers::yes) {
  config::Process& process = builder.process();
  auto content = destroy_on(process.loader_loop,
                            std::make_shared<dns::WatchedFile<Content>>(std::move(load), process.workers, process.log));
  const auto refresh = [file = std::weak_ptr(content), &process, shapes_answers,
                        is_queued = std::make_shared<std::atomic<bool>>()] {
    if (is_queued->exchange(true)) return;
    process.loader_loop.post([file, is_queued, &process, shapes_answers] {
      if (const auto alive = file.lock()) {
        if (alive->refresh() && shapes_answers == ShapesAnswers::yes)
          process.subscribers.publish(dns::Invalidation::total());
        if (!alive->fault().empty()) process.failed_file_reloads.add();
      }
      *is_queued = false;
    });
  };
  if (interval > 0s) builder.repeat_while_active(interval, refresh);
  report_file_fault(builder, [content] { return content->fault(); });
  return content;
}

}  // namespace rollcall::plugins
