#pragma once

#include "model/job.h"
#include "predict/command_options.h"

namespace allclear::predict {

// What a command that starts a job says of that job. The command is never run to find out.
struct LaunchCommand {
  enum class Kind { program, mpirun, torchrun, accelerate, deepspeed, vllm, sglang, ray };

  Kind kind = Kind::program;
  Strings words;           // without the variables before them
  size_t first = 0;        // the index of the first word after the launcher's name
  CommandOptions options;  // the launcher's own

  Strings stacks;
  std::string master;  // HOST, HOST:PORT or :PORT
  Environment variables;
  std::string node_address;
  std::optional<int> ranks_per_host;
  std::optional<int> node_count;   // the fewest that it runs on
  std::optional<int> node_rank;    // absent if the rendezvous assigns it
  bool needs_other_nodes = false;  // it does not say how many
  std::string bad_number;  // names a count or a rank that the launcher cannot use, such as an unset variable
  std::string host_file;
  bool hides_launcher = false;  // it is unread, but one of its words names a launcher
  std::string why_unread;       // set if the stacks or the rendezvous are not all known from it
};

// `shell` has the variables from which torchrun takes its defaults.
LaunchCommand read_launch_command(const Strings& words, const Environment& shell);

}  // namespace allclear::predict
