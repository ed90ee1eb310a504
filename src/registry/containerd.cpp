// containerd's credentials. Apart from the other formats, because the TOML header is slow to compile.

#include <toml.hpp>

#include "base/text.hpp"
#include "registry/credentials.hpp"

namespace berth::registry {
namespace {

/// Only strings, and the tables and arrays around them, matter here.
Json strings_of(const toml::value& value) {
  if (value.is_string()) return Json(value.as_string());
  if (value.is_array()) return value.as_array().empty() ? Json() : strings_of(value.as_array().front());
  if (!value.is_table()) return nullptr;
  JsonObject object;
  for (const auto& [key, member] : value.as_table()) object[key] = strings_of(member);
  return object;
}

void add_header(Keyring& keyring, std::string_view server, JsonView headers) {
  keyring.add(std::string(server).append(server.ends_with("/v2") ? "/" : ""),
              {.source = "containerd's configuration",
               .authorization = headers.any_case("authorization").string(),
               .up_front = true});
}

}  // namespace

Result<Keyring> parse_containerd_config(std::string_view text, std::string_view folder) {
  const auto parsed = toml::try_parse_str(std::string(text));
  if (parsed.is_err()) {
    // The library's own message quotes the line.
    const auto& errors = parsed.as_err();
    const bool placed = !errors.empty() && !errors[0].locations().empty();
    return fail(placed ? formatted("not valid TOML at line {}", errors[0].locations()[0].first.first_line_number())
                       : "not valid TOML");
  }
  const Json converted = strings_of(parsed.as_ok());
  const JsonView file(converted);

  Keyring keyring;
  add_header(keyring, file["server"].string(folder), file["header"]);
  for (const auto& [mirror, settings] : file["host"].object())
    add_header(keyring, mirror, JsonView(settings)["header"]);
  for (const char* plugin : {"io.containerd.cri.v1.images", "io.containerd.grpc.v1.cri", "cri"}) {
    for (const auto& [server, settings] : file["plugins"][plugin]["registry"]["configs"].object()) {
      auto credential = decode_credential(JsonView(settings)["auth"], "containerd's configuration");
      if (!credential) return fail(formatted("for {}, {}", printable(server, 80), credential.error()));
      keyring.add(server, std::move(*credential));
    }
  }
  return keyring;
}

}  // namespace berth::registry
