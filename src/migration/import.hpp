#pragma once

#include <functional>
#include <span>

#include "model/field_reader.hpp"
#include "model/names.hpp"

// From ARC's chart gha-runner-scale-set, or the AutoscalingRunnerSet that it makes, to a RunnerPool.
namespace berth::migration {

/// An object that a release refers to.
struct Referent {
  std::string kind;
  model::Key key;

  auto operator<=>(const Referent&) const = default;
};

struct ImportOptions {
  /// The release's name, for values. The pool takes it.
  std::string name;
  std::string space;
  /// For a set: the account that its release made, or empty for none. Values say by themselves which that is.
  std::optional<std::string> account;
  /// Whether credentials that are written out in the input may be printed, as Secrets.
  bool with_secrets = false;
  /// Null for one that is not at hand.
  std::function<JsonView(const Referent&)> find = [](const Referent&) { return JsonView(); };
  /// Holds a pool to its CRD.
  std::function<std::vector<model::FieldError>(JsonView)> check;
};

struct ImportNote {
  /// A field of the input, such as "proxy.http.url".
  std::string path;
  /// It never quotes a credential.
  std::string text;
  /// Set if the field is in that object instead.
  std::optional<Referent> within;
};

struct Imported {
  /// One whose values were given, and that the user has to create.
  struct UnprintedSecret {
    std::vector<std::string> keys;
    /// The index of the warning that says so.
    std::size_t warning = 0;
  };

  /// What the pool needs beside it, and last the pool. Empty if there are errors.
  std::vector<Json> objects;
  /// All that is not carried over, or not as it was.
  std::vector<ImportNote> warnings;
  std::vector<ImportNote> errors;
  std::map<std::string, UnprintedSecret> unprinted_secrets;
  /// The pod that ARC would make for the sample runner. It may hold credentials.
  Json arc_pod;
};

inline constexpr std::string_view sample_runner = "RUNNER";

/// Lays one values file over another as Helm does: mappings merge, and anything else replaces. Null unsets.
void merge_values(JsonObject& base, const JsonObject& over);

/// Points the pools to credentials in `safe_namespace`. Without one, only those whose namespace has jobs with container
/// hooks, to berth-system. Secrets that are among the objects move, and for the others a warning gives the command.
void move_exposed_credentials(std::span<Imported> imports, const std::string& safe_namespace);

Imported import_values(const JsonObject& values, const ImportOptions& options);
Imported import_runner_set(JsonView runner_set, const ImportOptions& options);

}  // namespace berth::migration
