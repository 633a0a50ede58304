#include "base/http/url.hpp"

#include "support/catch.hpp"

using rollcall::Url;

TEST_CASE("an API server's URL may leave out the scheme and the port") {
  CHECK(Url::parse("host").to_string() == "https://host:443");
  CHECK(Url::parse("HTTP://host/k8s/c%201//").to_string() == "http://host:80/k8s/c%201");
  CHECK(Url::parse("[fd00::1]:6443") == Url{true, "fd00::1", 6443, ""});
  for (const char* bad : {"", "ftp://host", "https://host:99999", "https://host/?a", "https://ho st", "https://:1"})
    CHECK_THROWS_WITH(Url::parse(bad), has("is not a URL"));
  CHECK_THROWS_WITH(Url::parse("https://me:secret@host"), !has("secret"));
}
