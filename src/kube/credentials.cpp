#include "kube/credentials.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "net/files.hpp"
#include "net/log.hpp"
#include "net/process.hpp"

namespace berth::kube {
namespace {

constexpr Duration file_lifetime = 1min;
constexpr Duration expiry_margin = 10s;
constexpr Duration failure_memory = 1s;

Result<> read_into(const std::string& path, std::string& target) {
  if (path.empty()) return {};
  const auto content = net::read_file(path);
  if (!content) return fail(content.error());
  target = trim(without_byte_order_mark(*content));
  if (target.empty()) return fail(path + " is empty");
  return {};
}

}  // namespace

net::Task<Result<std::shared_ptr<const Credentials::Current>>> Credentials::get() {
  if (net::now() < valid_until_) co_return current_;
  const auto turn = co_await refreshing_.acquire();
  if (net::now() < valid_until_) co_return current_;
  if (net::now() >= retry_at_) {
    const Result<> refreshed = co_await refresh();
    if (refreshed) co_return current_;
    retry_at_ = net::now() + failure_memory;
    if (std::exchange(failure_, refreshed.error()) != refreshed.error() && current_) {
      log::warning("cannot renew the cluster's credentials", {{"error", failure_}});
    }
  }
  if (current_ && !config_.exec) co_return current_;
  co_return fail(failure_);
}

void Credentials::distrust(const std::shared_ptr<const Current>& used) {
  if (used == current_) valid_until_ = {};
}

net::Task<Result<>> Credentials::refresh() {
  net::Transport transport = config_.transport;
  std::string token = config_.token;
  const auto read =
      read_into(config_.token_file, token)
          .and_then([&] { return read_into(config_.ca_file, transport.ca); })
          .and_then([&] { return read_into(config_.client_certificate_file, transport.client_certificate); })
          .and_then([&] { return read_into(config_.client_key_file, transport.client_key); });
  if (!read) co_return read;

  Time valid_until = net::now() + file_lifetime;
  if (config_.exec && token.empty()) {
    const auto answer = co_await run_plugin();
    if (!answer) co_return fail(answer.error());
    const JsonView status = JsonView(*answer)["status"];
    token = status["token"].string();
    transport.client_certificate = status["clientCertificateData"].string(transport.client_certificate);
    transport.client_key = status["clientKeyData"].string(transport.client_key);
    const auto expiry = parse_time(status["expirationTimestamp"].view());
    valid_until =
        expiry ? net::now() + std::max<Duration>(*expiry - net::wall_time() - expiry_margin, 1s) : Time::max();
  }

  Current current{.headers = config_.headers,
                  .repeated_headers = config_.repeated_headers,
                  .transport = std::make_shared<const net::Transport>(std::move(transport))};
  if (!token.empty()) current.headers["authorization"] = "Bearer " + token;
  current_ = std::make_shared<const Current>(std::move(current));
  valid_until_ = valid_until;
  failure_.clear();
  co_return Result<>();
}

net::Task<Result<Json>> Credentials::run_plugin() {
  const ExecPlugin& plugin = *config_.exec;
  JsonObject spec{{"interactive", false}};
  if (!plugin.cluster.is_null()) spec["cluster"] = plugin.cluster;
  net::Command command{.words = plugin.words, .environment = plugin.environment};
  command.environment["KUBERNETES_EXEC_INFO"] =
      to_text({{"apiVersion", plugin.api_version}, {"kind", "ExecCredential"}, {"spec", spec}});

  const auto output = co_await net::run_command(std::move(command));
  if (!output) co_return fail(printable("credential plugin: " + output.error() + " " + plugin.install_hint));
  if (output->exit_code != 0)
    co_return fail(formatted("credential plugin {} exited with code {}", plugin.words[0], output->exit_code));
  Json answer = parse_json(output->text).value_or(Json());
  const JsonView status = JsonView(answer)["status"];
  if (status["token"].view().empty() && status["clientCertificateData"].view().empty()) {
    co_return fail(
        formatted("credential plugin {} printed no ExecCredential with a token or certificate", plugin.words[0]));
  }
  if (status["clientCertificateData"].view().empty() != status["clientKeyData"].view().empty()) {
    co_return fail(formatted("credential plugin {} printed only one of a certificate and its key", plugin.words[0]));
  }
  co_return answer;
}

}  // namespace berth::kube
