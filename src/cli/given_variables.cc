#include "cli/given_variables.h"

#include <cstring>

#include "base/containers.h"
#include "cli/inputs.h"
#include "model/env_file.h"
#include "os/files.h"
#include "os/system.h"
#include "secrets/credentials.h"

namespace allclear::cli {
namespace {

// The kernel takes no longer variable, and a few times this much for all of them.
constexpr size_t kLargestVariable = 128 << 10;
constexpr size_t kLargestEnvFile = 256 << 10;

Result<void> read_env_files(const Strings& paths, const Environment& shell, Job& job) {
  for (const std::string& path : paths) {
    const auto variables = read_input(path, kLargestEnvFile).and_then([&](const std::string& bytes) {
      return parse_env_file(bytes, shell);
    });
    if (!variables) return failure("cannot use the variables in {}: {}", in_quotes(path), variables.error());
    for (const auto& [name, value] : *variables) {
      if (name.size() + value.size() + 2 > kLargestVariable)
        return failure("{} in {} is longer than a variable may be, which is 128 KiB", name, in_quotes(path));
      job.given[name] = value;
      job.from_env_files.push_back(name);
    }
  }
  job.from_env_files = sorted_unique(job.from_env_files);
  // A pipe cannot be read by the commands that a report prints.
  const auto stays = [](const std::string& path) {
    return os::is_file(path) && !starts_with_any(path, {"/dev/fd/", "/dev/stdin", "/proc/"});
  };
  if (all_of(paths, stays)) job.env_files = paths;
  return {};
}

}  // namespace

Result<void> read_given_variables(const Options& options, Job& job) {
  const Environment shell = os::environment();
  if (auto read = read_env_files(options.env_files, shell, job); !read) return read;
  for (const std::string& assignment : options.assignments) {
    const size_t equals = assignment.find('=');
    const std::string name = assignment.substr(0, equals);
    if (!is_variable_name(name))
      return failure("-e takes NAME or NAME=VALUE, and {} is not the name of a variable",
                     in_quotes(secrets::without_credentials(name)));
    if (equals != std::string::npos) {
      job.given[name] = assignment.substr(equals + 1);
    } else if (shell.contains(name)) {
      job.given[name] = shell.at(name);
    } else if (options.command == Options::Command::fix) {
      // No rule needs a value that a report withheld, so the fix that it offers runs as printed.
      continue;
    } else {
      return failure("-e {0} passes the variable on, but {0} is not exported; export it, or give NAME=VALUE",
                     name);
    }
    std::erase(job.from_env_files, name);
  }
  return {};
}

void hide_given_values(int count, char** arguments) {
  for (int i = 1; i < count && std::string_view(arguments[i]) != "--"; ++i) {
    const std::string_view before = arguments[i - 1];
    const std::string_view word = arguments[i];
    const bool is_joined = word.starts_with("--env=");
    if (before != "-e" && before != "--env" && !is_joined && !word.starts_with("-e")) continue;
    const size_t equals = word.find('=', is_joined ? word.find('=') + 1 : 0);
    if (equals != std::string_view::npos) std::memset(arguments[i] + equals, 0, word.size() - equals);
  }
}

}  // namespace allclear::cli
