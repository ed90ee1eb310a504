#pragma once

#include <cstdint>

#include "base/time.hpp"
#include "cli/command.hpp"
#include "kube/config.hpp"

// Flags that write to a variable, whose value at this point is the default that help shows.
namespace berth::cli {

Flag text_flag(std::string names, std::string value_name, std::string help, std::string* target);
Flag choice_flag(std::string names, std::vector<std::string> choices, std::string help, std::string* target);
Flag toggle_flag(std::string names, std::string help, bool* target);
Flag duration_flag(std::string names, std::string help, Duration least, Duration* target);
Flag integer_flag(std::string names, std::string help, std::int64_t least, std::int64_t* target);

/// Says what is wrong with a value, if anything.
using Check = Result<> (*)(std::string_view value);
Result<> check_namespace(std::string_view name);

/// Comma-separated, without duplicates. The values replace the default.
Flag list_flag(std::string names, std::string value_name, std::string help, std::vector<std::string>* target,
               Check check = nullptr);
/// For values that may hold a comma, such as paths.
Flag repeated_flag(std::string names, std::string value_name, std::string help, std::vector<std::string>* target);

/// -o, whose default is the first format.
Flag output_flag(std::vector<std::string> formats, std::string* target);

/// --components: pools, arch or both.
Flag components_flag(std::string help, std::vector<std::string>* target);

/// --kubeconfig and --context.
void add_cluster_flags(Command& command, kube::ConfigChoice* choice);
/// --log-level and --log-format, which take effect before the action that the command has by now.
void add_log_flags(Command& command, std::string level = "info");

Flag namespace_flag(std::string names, std::string help, std::string* target);

}  // namespace berth::cli
