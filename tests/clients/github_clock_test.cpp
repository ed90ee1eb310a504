// Time between Berth and GitHub: clocks that disagree, and polls that never end.
#include <array>
#include <ctime>

#include <gmock/gmock.h>

#include "base/encoding.hpp"
#include "base/text.hpp"
#include "github/poll_limit.hpp"
#include "github/service.hpp"
#include "sandbox/web/credentials.hpp"
#include "sandbox/web/keys.hpp"
#include "tests/clients/support.hpp"

namespace berth::test {
namespace {

/// A GitHub whose clock is `skew` ahead, and whose rate limit is used up for ten more minutes.
struct SkewedGitHub {
  net::Response answer(const net::ServerRequest& request) {
    const Time now = net::wall_time() + skew;
    const std::time_t seconds = std::chrono::floor<std::chrono::seconds>(now).time_since_epoch().count();
    net::Response response = reply(201, R"({"token": "any"})");
    if (request.path.ends_with("/access_tokens")) {
      const std::string jwt = split(net::value_of(request.headers, "authorization"), ' ').back();
      if (!credentials.check_app_jwt(jwt, now)) response = reply(401);
    } else if (request.path.ends_with("/runner-registration")) {
      response = reply(200, formatted(R"({{"url": "{}", "token": "a.{}.c"}})", server.url(),
                                      to_base64_url(formatted(R"({{"exp": {}}})", seconds + 900))));
    } else if (request.path.contains("/runnerscalesets")) {
      response = reply(403, "", {{"x-ratelimit-remaining", "0"}, {"x-ratelimit-reset", std::to_string(seconds + 600)}});
    }
    std::array<char, 40> date{};
    std::strftime(date.data(), date.size(), "%a, %d %b %Y %H:%M:%S GMT", std::gmtime(&seconds));
    response.headers["date"] = date.data();
    return response;
  }

  Duration skew;
  sandbox::Credentials credentials{sandbox::make_rsa_key()};
  Server server{[this](const net::ServerRequest& request) { return answer(request); }};
};

TEST(GitHubClock, DatesAnAppsJwtAndARateLimitsEnd) {
  for (const Duration skew : {-180min, -5min, 0min, 180min}) {
    SkewedGitHub hub{skew};
    net::HttpClient http;
    const github::Access access{model::parse_github_scope(hub.server.url() + "/acme").value(),
                                {.app_id = std::to_string(sandbox::Credentials::app_id),
                                 .installation_id = "7",
                                 .private_key = hub.credentials.app_key()}};
    github::Service service(std::make_shared<github::Account>(&http, access));
    const auto answer = net::run_until_done(service.delete_scale_set(1));
    ASSERT_EQ(answer.error().kind, github::Error::Kind::rate_limited) << answer.error().message;
    EXPECT_EQ(std::chrono::round<std::chrono::minutes>(answer.error().retry_after), 10min);
    EXPECT_EQ(hub.server.requests().size(), skew == 0s ? 4 : 5);
  }
}

TEST(PollLimit, FollowsTheSlowestExpiryUntilAPollRunsIntoIt) {
  github::PollLimit limit;
  limit.note_expiry(2s);
  EXPECT_EQ(limit.get(), 120s);
  limit.note_expiry(50s);
  limit.note_expiry(1s);
  limit.note_failure(3s);
  EXPECT_EQ(limit.get(), 115s);
  limit.note_failure(115s);
  EXPECT_EQ(limit.get(), 230s);
  limit.note_failure(230s);
  EXPECT_EQ(limit.get(), 5min);
  limit.note_expiry(88s);
  limit.note_expiry(50s);
  EXPECT_EQ(limit.get(), 191s);
}

}  // namespace
}  // namespace berth::test
