#include "watch/kube/lister.hpp"

#include <utility>

#include <fmt/format.h>

#include "base/http/url.hpp"

namespace rollcall::watch::kube {
namespace {

constexpr int max_page_size = 32'000;
constexpr int page_size_factor = 4;
/// This is just past the API server's own limit for a request.
constexpr Duration max_silence_timeout = 65s;
constexpr Duration page_timeout = 5min;

}  // namespace

void Lister::request_page(std::string_view continuation) {
  // The request has no resourceVersion. With one, the list could come from a cache that is older than what has already
  // been served.
  std::string parameters = fmt::format("limit={}", page_size_);
  if (!continuation.empty()) parameters += "&continue=" + url_escape(continuation);
  pending_ = client_.send({.target = target_(parameters),
                           .accept = std::string(codec_.media_type()),
                           .timeout = page_timeout,
                           .silence_timeout = silence_timeout_},
                          [this](HttpResponse response) { on_page(std::move(response)); });
}

void Lister::on_page(HttpResponse response) {
  if (response.status != 200) return fail(response, read_status(response.status, response.body));
  Page page;
  try {
    // The server prepares the next page while we read this one.
    page = codec_.read_page(response.body, [this](std::string_view continuation) { request_page(continuation); });
  } catch (const std::exception& error) {
    return fail({0, error.what()}, {});
  }
  // The end of the first list is when memory peaks, so the page is freed before that.
  std::string().swap(response.body);
  for (Item& item : std::exchange(page.items, {})) callbacks_.on_item(std::move(item));
  if (!page.is_last) return;
  page_size_ = usual_page_size;
  silence_timeout_ = usual_silence_timeout;
  callbacks_.on_complete(std::move(page.resource_version));
}

void Lister::fail(const HttpResponse& response, const Status& status) {
  pending_.reset();
  // An expired continue token calls for fewer, larger pages. Any other failure may mean that the pages are too large.
  page_size_ = status.code == 410 ? std::min(page_size_ * page_size_factor, max_page_size)
                                  : std::max(page_size_ / page_size_factor, usual_page_size);
  // The server may be slow rather than unreachable, so the next attempt waits as long as the server can take.
  if (response.failure == HttpResponse::timed_out) silence_timeout_ = max_silence_timeout;
  callbacks_.on_failure(response, status);
}

}  // namespace rollcall::watch::kube
