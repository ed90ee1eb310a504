#include "tests/migration/support.hpp"

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include "base/yaml.hpp"
#include "net/files.hpp"
#include "net/loop.hpp"
#include "net/process.hpp"

namespace berth::migration {

Json yaml(std::string_view text) {
  const auto parsed = parse_yaml(text);
  EXPECT_TRUE(parsed) << parsed.error() << " in " << text;
  return parsed.value_or(Json());
}

JsonView at(const Json& value, std::string_view path) {
  JsonView view(value);
  for (const std::string& key : split(path, '.')) {
    const auto index = parse_integer(key);
    view = index && *index < std::ssize(view.array()) ? JsonView(view.array()[*index]) : view[key];
  }
  return view;
}

bool includes(JsonView whole, JsonView part) {
  if (part.json().is_array()) return std::ranges::equal(whole.array(), part.array(), includes);
  if (!part.json().is_object()) return whole.json() == part.json();
  return std::ranges::all_of(part.object(),
                             [&](const auto& field) { return includes(whole[field.key()], field.value()); });
}

std::vector<Json> Outcome::objects() const {
  return parse_yaml_documents(output).value();
}

Json Outcome::pool() const {
  EXPECT_EQ(exit_code, 0) << errors;
  return output.empty() ? Json() : objects().back();
}

void Import::SetUp() {
  folder_ = (std::filesystem::temp_directory_path() / "berth-import.XXXXXX").string();
  ASSERT_NE(::mkdtemp(folder_.data()), nullptr);
}

void Import::TearDown() {
  std::filesystem::remove_all(folder_);
}

Outcome Import::import_files(const Words& texts, const Words& flags) {
  Words words{"sh", "-c", R"(cd "$0" && exec berth import "$@" 2>errors)", folder_};
  for (std::size_t index = 0; index < texts.size(); ++index) {
    words.insert(words.end(), {"-f", formatted("{}.yaml", index + 1)});
    EXPECT_TRUE(net::write_file(folder_ + "/" + words.back(), texts[index]));
  }
  words.append_range(flags);
  const net::CommandOutput output = net::run_until_done(net::run_command({.words = std::move(words)})).value();
  return {output.exit_code, output.text, net::read_file(folder_ + "/errors").value()};
}

Outcome Import::import_over(std::string_view values, Words flags) {
  flags.insert(flags.end(), {"--name", "linux"});
  return import_files({std::string(minimal), std::string(values)}, flags);
}

void Import::write(std::string_view path, std::string_view text) {
  const std::filesystem::path whole = std::filesystem::path(folder_) / path;
  std::filesystem::create_directories(whole.parent_path());
  EXPECT_TRUE(net::write_file(whole, text));
}

Outcome Import::render_pools(std::string_view values) {
  write("pools.yaml", values);
  const net::Command helm{.words = {"helm", "template", "charts/berth-pools", "-f", folder_ + "/pools.yaml"},
                          .errors = net::Errors::captured};
  const net::CommandOutput output = net::run_until_done(net::run_command(helm)).value();
  return {output.exit_code, output.text};
}

}  // namespace berth::migration
