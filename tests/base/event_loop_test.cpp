#include "base/loop/event_loop.hpp"

#include <future>
#include <numeric>

#include <boost/asio/io_context.hpp>

#include "support/catch.hpp"

using namespace rollcall;

namespace {

bool arrives(std::promise<void>& signal) {
  return signal.get_future().wait_for(30s) == std::future_status::ready;
}

}  // namespace

TEST_CASE("tasks that one loop posts in a batch reach the other in order", "[threads]") {
  std::vector<int> sent(1000);
  std::iota(sent.begin(), sent.end(), 0);
  std::vector<int> returned;
  std::promise<void> done;
  EventLoop sender;
  EventLoop receiver;
  sender.start("sender");
  receiver.start("receiver");

  const auto take_back = [&](int number) {
    returned.push_back(number);
    if (returned.size() == sent.size()) done.set_value();
  };
  sender.post([&] {
    for (const int number : sent)
      receiver.post_in_batch([&, number] { sender.post_in_batch([&, number] { take_back(number); }); });
  });
  CHECK(arrives(done));
  sender.stop();
  receiver.stop();
  CHECK(returned == sent);
}

TEST_CASE("a loop that is stuck in mid-batch holds up nobody else's tasks", "[threads]") {
  std::promise<void> stuck;
  std::promise<void> served;
  bool was_served = false;
  EventLoop slow;
  EventLoop quick;
  EventLoop receiver;
  for (EventLoop* loop : {&slow, &quick, &receiver}) loop->start("loop");

  slow.post([&] {
    receiver.post_in_batch([] {});
    stuck.set_value();
    was_served = arrives(served);
  });
  REQUIRE(arrives(stuck));
  quick.post([&] { receiver.post_in_batch([&] { served.set_value(); }); });
  slow.stop();
  CHECK(was_served);
}

TEST_CASE("a thread that runs no loop may post in a batch too", "[threads]") {
  std::promise<void> done;
  EventLoop receiver;
  receiver.start("receiver");
  receiver.post_in_batch([&] { done.set_value(); });
  CHECK(arrives(done));
}

TEST_CASE("a loop that is run from within another's task gets the batch that the other gave it", "[threads]") {
  bool was_served = false;
  EventLoop outer;
  outer.post([&] {
    EventLoop inner;
    const Handle deadline = inner.after(5s, [&] { inner.context().stop(); });
    inner.post_in_batch([&] {
      was_served = true;
      inner.stop();
    });
    inner.run();
    outer.stop();
  });
  outer.run();
  CHECK(was_served);
}
