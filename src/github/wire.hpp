#pragma once

#include <string>
#include <vector>

#include "github/error.hpp"
#include "model/github_scope.hpp"
#include "model/jobs.hpp"

// The protocol's values and addresses. Keys are read in any letter case, as GitHub's own client reads them.
namespace berth::github {

inline constexpr std::int64_t default_runner_group = 1;

struct ScaleSet {
  std::int64_t id = 0;
  std::string name;
  std::int64_t group = default_runner_group;
  std::vector<std::string> labels;
  std::optional<model::Statistics> statistics;
};

struct Session {
  std::string id;
  std::string queue_url;
  std::string queue_token;
  std::optional<model::Statistics> statistics;
};

struct Message {
  std::int64_t id = 0;
  model::JobNews news;
};

struct JitConfig {
  std::int64_t runner_id = 0;
  std::string encoded;
};

Answer<ScaleSet> decode_scale_set(JsonView object);
Json encode_scale_set(const ScaleSet& set);
/// What the reply to a refresh leaves out stays as it is in `known`.
Answer<Session> decode_session(JsonView object, const Session& known = {});

/// A message of an unknown type, or whose items cannot be read, still gives its ID and statistics: it has to be
/// acknowledged, or it would block the queue.
Answer<Message> decode_message(JsonView envelope);

std::string rest_base(const model::GitHubScope& scope, bool force_enterprise_server);
/// "/orgs/acme".
std::string scope_path(const model::GitHubScope& scope);

/// What a token or an App must have to manage the scope's runners, in words.
std::string_view needed_permission(const model::GitHubScope& scope);

/// A JWT's `exp`, unverified.
std::optional<Time> expiry_of(std::string_view jwt);

}  // namespace berth::github
