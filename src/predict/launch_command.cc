#include "predict/launch_command.h"

#include "base/containers.h"
#include "predict/stacks.h"
#include "predict/stacks/ray.h"
#include "predict/stacks/servers.h"

namespace allclear::predict {
namespace {

using CommandKind = LaunchCommand::Kind;

std::string program_name(const std::string& path) { return path.substr(path.rfind('/') + 1); }

std::string endpoint_of(const std::string& host, const std::string& port) {
  if (port.empty() || port == "0") return host;
  return sformat("{}:{}", has(host, ":") ? "[" + host + "]" : host, port);
}

void copy_option(LaunchCommand& command, std::initializer_list<std::string_view> names,
                 const std::string& variable) {
  if (const std::string value = command.options.text(names); !value.empty())
    command.variables[variable] = value;
}

// "env A=b C=d program"
void take_variables(LaunchCommand& command) {
  Strings& words = command.words;
  const auto is_assignment = [](const std::string& word) {
    return has(word, "=") && is_variable_name(split(word, '=')[0]);
  };
  if (words.size() > 1 && words[0] == "env" && is_assignment(words[1])) words.erase(words.begin());
  for (; words.size() > 1 && is_assignment(words[0]); words.erase(words.begin())) {
    const std::string name = split(words[0], '=')[0];
    (is_address_variable(name) ? command.node_address : command.variables[name]) =
        words[0].substr(name.size() + 1);
  }
}

// Python reads a number with blanks around it, such as the CR of a script from Windows.
std::optional<int> read_number(LaunchCommand& command, std::string_view name, std::string_view text,
                               int least) {
  std::string_view digits = trim(text);
  if (digits.starts_with('+')) digits.remove_prefix(1);
  const auto number = parse_integer(digits);
  if (number && *number >= least && *number <= INT32_MAX) return static_cast<int>(*number);
  if (command.bad_number.empty())
    command.bad_number = sformat("{} should be a number from {} up, not {}", name, least, in_quotes(text));
  return std::nullopt;
}

std::optional<int> read_option(LaunchCommand& command, std::initializer_list<std::string_view> names,
                               int least) {
  const CommandOptions::Option* option = command.options.find(names);
  if (option == nullptr) return std::nullopt;
  return read_number(command, option->name, option->value.value_or(""), least);
}

// "N" or "FEWEST:MOST"
void read_node_range(LaunchCommand& command, const std::string& text) {
  const size_t colon = text.find(':');
  command.node_count = read_number(command, "--nnodes", text.substr(0, colon), 1);
  if (command.node_count && colon != std::string::npos)
    read_number(command, "the end of --nnodes", text.substr(colon + 1), *command.node_count);
}

void read_torchrun_command(LaunchCommand& command, const Environment& shell) {
  const CommandOptions& options = command.options = torchrun_options(command.words, command.first);
  const auto setting = [&](std::string_view option, const char* variable) -> std::optional<std::string> {
    if (options.find({option}) != nullptr) return options.text({option});
    if (const std::string* own = lookup(command.variables, variable)) return *own;
    if (const std::string* exported = lookup(shell, variable)) return *exported;
    return std::nullopt;
  };
  const auto given = [&](std::string_view option, const char* variable) {
    return setting(option, variable).value_or("");
  };
  const std::string backend = given("--rdzv-backend", "PET_RDZV_BACKEND");
  command.stacks = {"nccl", "gloo"};
  // A word such as "gpu" has torchrun count the devices.
  const std::string ranks = options.text({"--nproc-per-node"});
  if (!is_variable_name(ranks)) command.ranks_per_host = read_option(command, {"--nproc-per-node"}, 1);
  if (const auto each = setting("--nproc-per-node", "PET_NPROC_PER_NODE"); each && !is_variable_name(*each))
    read_number(command, "--nproc-per-node", *each, 1);
  read_option(command, {"--master-port"}, 0);
  if (const auto nodes = setting("--nnodes", "PET_NNODES")) read_node_range(command, *nodes);
  command.master = given("--rdzv-endpoint", "PET_RDZV_ENDPOINT");
  if (options.find({"--standalone"}) != nullptr) {
    command.master = "127.0.0.1";
  } else if (backend == "c10d") {
    command.stacks = {"c10d"};
    command.node_address = options.text({"--local-addr"});
    copy_option(command, {"--rdzv-conf"}, "PET_RDZV_CONF");
    // Port 0 asks for any, which only a job of one node can do.
    if (command.master.ends_with(":0")) command.master.resize(command.master.size() - 2);
  } else if (!backend.empty() && backend != "static") {
    command.master.clear();
    command.why_unread = "its rendezvous is neither static nor c10d";
  } else {
    if (const auto rank = setting("--node-rank", "PET_NODE_RANK"))
      command.node_rank = read_number(command, "--node-rank", *rank, 0);
    if (command.master.empty())
      command.master = endpoint_of(options.text({"--master-addr"}), options.text({"--master-port"}));
  }
}

void read_accelerate(LaunchCommand& command) {
  static const Strings switches = tokens(
      "--cpu --debug --downcast-bf16 --dynamo-use-dynamic --dynamo-use-fullgraph "
      "--dynamo-use-regional-compilation "
      "--enable-cpu-affinity --fp8-use-autocast-during-eval --module --multi-gpu --no-python "
      "--no-tpu-cluster --quiet "
      "--same-network --tpu --tpu-cluster --tpu-use-sudo --use-deepspeed --use-fsdp --use-megatron-lm "
      "--use-parallelism-config -m -q");
  const CommandOptions& options = command.options = {command.words, command.first, switches, true};
  command.stacks = options.text({"--rdzv-backend"}) == "c10d" ? Strings{"c10d"} : Strings{"nccl", "gloo"};
  copy_option(command, {"--rdzv-conf"}, "PET_RDZV_CONF");
  command.master = endpoint_of(options.text({"--main-process-ip"}), options.text({"--main-process-port"}));
  const auto ranks = read_option(command, {"--num-processes"}, 1);
  const auto hosts = read_option(command, {"--num-machines"}, 1);
  command.node_count = hosts;
  if (!contains(command.stacks, "c10d")) command.node_rank = read_option(command, {"--machine-rank"}, 0);
  if (ranks && hosts > 0) command.ranks_per_host = *ranks / *hosts;
  if (options.find({"--main-process-ip"}) == nullptr && hosts != 1)
    command.why_unread = "Accelerate would take its rendezvous from a config file, so name it with --master";
}

void read_deepspeed(LaunchCommand& command) {
  static const Strings switches = tokens(
      "--module --no-python --no-local-rank --no-ssh --no-ssh-check --force-multi --save-pid "
      "--bind-cores-to-rank -q --quiet");
  static const Strings names =
      tokens("--hostfile --num-nodes --num-gpus --num-accelerators --node-rank --master-addr --master-port");
  const CommandOptions& options = command.options = {command.words, command.first, switches, true, names};
  // Each has -1 as its default.
  if (options.text({"--num-nodes"}) != "-1") command.node_count = read_option(command, {"--num-nodes"}, 1);
  if (options.text({"--node-rank"}) != "-1") command.node_rank = read_option(command, {"--node-rank"}, 0);
  command.stacks = {"deepspeed"};
  command.master = endpoint_of(options.text({"--master-addr"}), options.text({"--master-port"}));
  if (options.text({"--num-gpus", "--num-accelerators"}) != "-1")
    command.ranks_per_host = read_option(command, {"--num-gpus", "--num-accelerators"}, 1);
  command.host_file = options.text({"-H", "--hostfile"});
}

void read_vllm(LaunchCommand& command) {
  constexpr const char* kDefaultRpcPort = "29550";
  static const Strings names = tokens(
      "--nnodes --node-rank --master-addr --master-port --config --distributed-executor-backend "
      "--kv-transfer-config "
      "--all2all-backend --tensor-parallel-size --pipeline-parallel-size --data-parallel-size "
      "--data-parallel-backend --data-parallel-size-local "
      "--data-parallel-address --data-parallel-rpc-port");
  const CommandOptions& options =
      command.options = {command.words, command.first, {"--headless", "-ep"}, false, names};
  command.node_count = read_option(command, {"--nnodes", "-n"}, 1);
  command.node_rank = read_option(command, {"--node-rank", "-r"}, 0);
  const auto local_engines = read_option(command, {"--data-parallel-size-local", "-dpl"}, 0);
  const auto engines = read_option(command, {"--data-parallel-size", "-dp"}, 1);
  command.needs_other_nodes =
      options.find({"--headless"}) != nullptr || (local_engines && local_engines < engines);
  if (engines > 1 && options.find({"--data-parallel-rank", "-dpn"}) != nullptr)
    command.needs_other_nodes = true;
  command.stacks = {"vllm"};
  if (options.text({"--distributed-executor-backend"}) == "ray" ||
      options.text({"--data-parallel-backend", "-dpb"}) == "ray")
    command.stacks.emplace_back("ray");
  if (has(lower_case(options.text({"--kv-transfer-config"})), "nixl")) command.stacks.emplace_back("ucx");
  if (starts_with_any(options.text({"--all2all-backend"}), {"deepep", "pplx"}))
    command.stacks.emplace_back("nvshmem");
  std::string master = options.text({"--master-addr"});
  if (master.empty()) master = options.text({"--data-parallel-address", "-dpa"});
  command.master = endpoint_of(master, options.text({"--master-port"}));
  if (engines > 1) {
    command.variables[kVllmRpcPort] = kDefaultRpcPort;
    copy_option(command, {"--data-parallel-rpc-port", "-dpp"}, kVllmRpcPort);
  }
  if (options.find({"--config"}) != nullptr)
    command.why_unread = "vLLM would take more options from its --config file";
}

void read_sglang(LaunchCommand& command) {
  static const Strings names = tokens(
      "--nnodes --node-rank --dist-init-addr --nccl-init-addr --config --disaggregation-transfer-backend "
      "--moe-a2a-backend --tp-size --tensor-parallel-size --pp-size --pipeline-parallel-size");
  const CommandOptions& options =
      command.options = {command.words, command.first, {"--enable-dp-attention"}, false, names};
  command.node_count = read_option(command, {"--nnodes"}, 1);
  command.node_rank = read_option(command, {"--node-rank"}, 0);
  read_option(command, {"--tp-size", "--tensor-parallel-size"}, 1);
  command.stacks = {"sglang"};
  if (options.text({"--disaggregation-transfer-backend"}) == "nixl") command.stacks.emplace_back("ucx");
  if (options.text({"--moe-a2a-backend"}) == "deepep") command.stacks.emplace_back("nvshmem");
  command.master = options.text({"--dist-init-addr", "--nccl-init-addr"});
  if (options.find({"--enable-dp-attention"}) != nullptr) command.variables[kSglangDpAttention] = "1";
  if (options.find({"--config"}) != nullptr)
    command.why_unread = "SGLang would take more options from its --config file";
}

void read_ray(LaunchCommand& command) {
  const CommandOptions& options =
      command.options = {command.words, command.first, {"--head", "--block"}, false};
  command.stacks = {"ray"};
  command.node_address = options.text({"--node-ip-address"});
  command.master = options.text({"--address"});
  if (command.master.empty() || command.master == "auto")
    command.master = endpoint_of(command.node_address, options.text({"--port"}));
  copy_option(command, {"--min-worker-port"}, kRayMinPort);
  copy_option(command, {"--max-worker-port"}, kRayMaxPort);
  if (options.find({"--worker-port-list"}) != nullptr)
    command.why_unread = "Ray's --worker-port-list is not tested";
}

// Its options have too many forms to tell where they end, so only those that set variables are read.
void read_mpirun(LaunchCommand& command) {
  const Strings& words = command.words;
  command.stacks = {"mpi", "nccl"};
  for (size_t i = command.first; i + 1 < words.size(); ++i) {
    const size_t equals = words[i + 1].find('=');
    if (words[i] == "-x" && equals != std::string::npos)
      command.variables[words[i + 1].substr(0, equals)] = words[i + 1].substr(equals + 1);
    if (words[i].ends_with("-mca") && i + 2 < words.size())
      command.variables["OMPI_MCA_" + words[i + 1]] = words[i + 2];
  }
}

struct KnownLauncher {
  CommandKind kind;
  Strings program;  // with its subcommand
  Strings modules;  // that `python -m` runs instead
  void (*read)(LaunchCommand&);
};

// The index of the first word after the launcher's name; absent if the command is another's.
std::optional<size_t> arguments_start(const Strings& words, const KnownLauncher& launcher) {
  const size_t count = launcher.program.size();
  if (words.size() >= count && program_name(words[0]) == launcher.program[0] &&
      (count == 1 || words[1] == launcher.program[1]))
    return count;
  if (!program_name(words[0]).starts_with("python")) return std::nullopt;
  for (size_t i = 1; i + 1 < words.size() && words[i].starts_with('-'); ++i) {
    if (words[i] == "-m" && contains(launcher.modules, words[i + 1])) return i + 2;
  }
  return std::nullopt;
}

// Reads the launcher that the word at `start` names. False if it names none.
bool read_launcher(LaunchCommand& command, size_t start, const Environment& shell) {
  static const std::vector<KnownLauncher> launchers{
      {CommandKind::accelerate, {"accelerate", "launch"}, {"accelerate.commands.launch"}, read_accelerate},
      {CommandKind::accelerate, {"accelerate-launch"}, {}, read_accelerate},
      {CommandKind::deepspeed, {"deepspeed"}, {"deepspeed.launcher.runner"}, read_deepspeed},
      {CommandKind::vllm, {"vllm", "serve"}, {"vllm.entrypoints.openai.api_server"}, read_vllm},
      {CommandKind::sglang, {"sglang", "serve"}, {"sglang.launch_server"}, read_sglang},
      {CommandKind::ray, {"ray", "start"}, {}, read_ray},
      {CommandKind::mpirun, {"mpirun"}, {}, read_mpirun},
      {CommandKind::mpirun, {"mpiexec"}, {}, read_mpirun}};
  const Strings words(command.words.begin() + static_cast<ptrdiff_t>(start), command.words.end());
  if (const auto first = torchrun_arguments_start(words)) {
    command.kind = CommandKind::torchrun;
    command.first = start + *first;
    read_torchrun_command(command, shell);
    return true;
  }
  for (const KnownLauncher& launcher : launchers) {
    const auto first = arguments_start(words, launcher);
    if (!first) continue;
    command.kind = launcher.kind;
    command.first = start + *first;
    launcher.read(command);
    return true;
  }
  return false;
}

// The launcher may follow a program that runs its arguments as they are, as in `uv run torchrun`.
bool read_wrapped_launcher(LaunchCommand& command, const Environment& shell) {
  constexpr size_t kMaxWrapperWords = 16;
  static const Strings wrappers =
      tokens("nohup time timeout nice numactl taskset stdbuf uv poetry pdm pixi conda mamba micromamba");
  const Strings& words = command.words;
  if (!contains(wrappers, program_name(words[0]))) return false;
  for (size_t i = 1; i < std::min(words.size(), kMaxWrapperWords); ++i) {
    const std::string& before = words[i - 1];
    const bool may_be_value = before.starts_with('-') && before != "--" && !has(before, "=");
    if (!may_be_value && read_launcher(command, i, shell)) return true;
    const std::string name = program_name(words[i]);
    // What follows these is their own.
    if (name.starts_with("python") || name.ends_with(".py") || name.ends_with("sh") || name == "env") break;
  }
  return false;
}

bool names_a_launcher(const std::string& word) {
  return any_of(tokens(word),
                [](const std::string& part) {
                  return contains(Strings{"torchrun", "torch.distributed.run", "torch.distributed.launch"},
                                  program_name(part));
                }) ||
         has(word, "accelerate launch") || has(word, "vllm serve") || word.starts_with("deepspeed ");
}

// As in `srun torchrun --nnodes 2`, or in a shell's -c.
std::optional<int> hidden_node_count(const Strings& words) {
  const CommandOptions options(tokens(join(words, " ")), 0, {}, false);
  const auto count =
      parse_integer(split(options.text({"--nnodes", "--num-machines", "--num-nodes"}) + ":", ':')[0]);
  if (count > 0 && count < INT32_MAX) return static_cast<int>(*count);
  return std::nullopt;
}

}  // namespace

LaunchCommand read_launch_command(const Strings& words, const Environment& shell) {
  LaunchCommand command{.words = words};
  if (words.empty()) return command;
  take_variables(command);
  if (!read_launcher(command, 0, shell) && !read_wrapped_launcher(command, shell)) {
    command.why_unread = "it is not a launcher that allclear knows, so name its stacks with --for";
    command.hides_launcher = any_of(words, names_a_launcher);
    if (command.hides_launcher) command.node_count = hidden_node_count(words);
  }
  if (command.options.is_ambiguous) command.why_unread = "one of its abbreviated options could mean several";
  return command;
}

}  // namespace allclear::predict
