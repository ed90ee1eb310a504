// `berth serve-history`: the store in a process of its own, so that no volume holds up the operator's pods.

#include "base/text.hpp"
#include "cli/flags.hpp"
#include "cli/history/source.hpp"
#include "control/options.hpp"
#include "history/access/desk.hpp"
#include "net/files.hpp"
#include "net/loop.hpp"

namespace berth::cli {
namespace {

struct ServeHistorySettings {
  std::string location;
  history::Retention retention;
  std::string address = "127.0.0.1:8084";
  std::string key_file;
};

ExitCode serve(const ServeHistorySettings& settings) {
  if (!history::check_location(settings.location) || history::is_http_url(settings.location))
    return complain(bad_usage, "--history or $BERTH_HISTORY must be a file or a sound postgresql:// URL");
  if (const auto address = net::parse_listen_address(settings.address); !address)
    return complain(bad_usage, "--history-addr: " + address.error());
  if (const auto key = net::read_file(settings.key_file); !key) return complain(bad_usage, key.error());
  history::LocalArchive archive(settings.location, settings.retention);
  // Each time, as a kubelet replaces the file when its Secret changes.
  history::Desk desk(&archive, [&] { return std::string(trim(net::read_file(settings.key_file).value_or(""))); });
  const auto server = control::serve_endpoint(
      "history", {settings.address, true},
      {.max_body = history::Desk::max_body_bytes,
       .max_connections = 64,
       .io_timeout = 30s,
       .admits = [](std::string_view path) { return path == "/healthz" || path.starts_with("/v1/"); }},
      std::bind_front(&history::Desk::answer, &desk));
  if (!server) return complain(failure, server.error());
  net::run_until_done(net::termination_signal());
  return success;
}

}  // namespace

Command serve_history_command() {
  const auto settings = std::make_shared<ServeHistorySettings>();
  Command command{.name = "serve-history",
                  .summary = "Keep job records for an operator, as the chart does",
                  .action = [settings] { return serve(*settings); }};
  command.add(history_flag("A SQLite file or a postgresql:// URL; by default $BERTH_HISTORY", &settings->location));
  command.add(text_flag("--history-addr", "ADDRESS", "Where to serve them", &settings->address));
  Flag key = text_flag("--key-file", "FILE", "The `key` of the operator's --history-key-secret", &settings->key_file);
  key.required = true;
  command.add(std::move(key));
  add_retention_flags(command, &settings->retention.age, &settings->retention.records);
  add_log_flags(command);
  return command;
}

}  // namespace berth::cli
