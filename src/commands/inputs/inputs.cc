#include "commands/inputs/inputs.h"

#include <cmath>
#include <cstdlib>

#include "access/host_list.h"
#include "base/encoding.h"
#include "base/return_if_error.h"
#include "collect/collect.h"
#include "commands/progress_line.h"
#include "predict/launch_command.h"
#include "predict/stacks.h"
#include "secrets/withhold.h"
#include "wire/json.h"

namespace allclear::commands {
namespace {

constexpr double kMaxTimeoutSeconds = 86'400;
constexpr size_t kMaxHostsForAllPairs = 1024;

// This machine's paths and GPUs mean nothing inside a container.
void drop_local_variables(Environment& exported) {
  std::erase_if(exported, [](const auto& variable) {
    const std::string& name = variable.first;
    return !predict::is_library_variable(name) &&
           (variable.second.starts_with('/') || name.ends_with("PATH") || name == "LD_PRELOAD" ||
            name.ends_with("_VISIBLE_DEVICES"));
  });
}

// The first candidate that is valid and not taken, or else a numbered name.
std::string name_for_tree(const Strings& candidates, const std::vector<Host>& earlier) {
  for (const std::string& name : candidates) {
    const bool is_taken = any_of(earlier, [&](const Host& host) { return host.name == name; });
    if (is_safe_host_name(name) && !is_taken) return name;
  }
  return sformat("tree{}", earlier.size() + 1);
}

Result<Evidence> read_trees(const CheckOptions& options) {
  if (options.targets.host_file || !options.targets.host_lists.empty())
    return failure("--root reads a machine's files, and takes no hosts");
  ASSIGN_OR_RETURN(Job job, job_from(options.job, options.targets));
  job.passive = true;
  job.from_tree = true;
  Evidence evidence{.made_by = version_identity(), .made_at = os::utc_time(), .job = job};
  const bool is_only_tree = options.roots.size() == 1;
  for (const auto& directory : options.roots) {
    const os::Root root(directory);
    const std::string real = directory.empty() ? "" : os::real_path(directory + "/.");
    if (real.empty()) return failure("cannot read the tree {}: it is not a directory", in_quotes(directory));
    if (!root.exists("/sys") && !root.exists("/proc"))
      return failure("cannot read the tree {}: it holds neither sys/ nor proc/", in_quotes(directory));
    const HostFacts facts = collect::tree_facts(root, job);
    const Strings names{facts.hostname, is_only_tree ? "localhost" : os::base_name(real)};
    // With a single tree, the printed commands are for that machine's own shell.
    evidence.hosts.push_back(
        {.name = name_for_tree(names, evidence.hosts), .local = is_only_tree, .facts = facts});
  }
  secrets::withhold_values(evidence);
  return evidence;
}

Result<Evidence> gather_from_source(const CheckOptions& options, const engine::Selection& selection,
                                    Console& console) {
  if (options.files.from) {
    ASSIGN_OR_RETURN(Evidence evidence, load_snapshot(*options.files.from));
    if (options.bench && !evidence.job.bench && !evidence.job.deep)
      return failure("{} has no timings; it is a snapshot for `allclear check --from`",
                     in_quotes(*options.files.from));
    RETURN_IF_ERROR(read_expected_gpus(options.job, evidence.job));
    return evidence;
  }
  if (!options.roots.empty()) return read_trees(options);
  ASSIGN_OR_RETURN(auto config, config_from(options.targets, options.job, options.bench));
  config.selection = engine::narrowed(selection, config.job);
  config.job.gpus = config.selection.includes_gpus() || options.job.deep;
  config.job.rdma = config.selection.includes_rdma() || options.job.deep;
  const ProgressLine progress(console, options.report.quiet);
  coordinator::ClusterSession session(config, progress);
  // The session has its own list, and a large one takes megabytes.
  config.hosts = std::vector<Host>();
  return std::move(session.collect(config.job));
}

// Completes "The command is". Empty if its node count and node rank fit the hosts.
std::string why_not_for_hosts(const predict::LaunchCommand& command, size_t hosts) {
  if (!command.bad_number.empty()) return "not valid: " + command.bad_number;
  if (command.needs_other_nodes && hosts == 1)
    return "for several nodes, and only one was checked; name them all with -H";
  const auto nodes = static_cast<size_t>(command.node_count.value_or(static_cast<int>(hosts)));
  if (command.node_rank && static_cast<size_t>(*command.node_rank) >= nodes)
    return sformat("for node rank {}, which a job of {} does not have; node ranks count from 0",
                   *command.node_rank, counted(nodes, "node"));
  if (nodes <= hosts) return "";
  return sformat("for {} nodes, and only {} checked; name them all with -H", nodes,
                 hosts == 1 ? "one was" : sformat("{} were", hosts));
}

}  // namespace

Result<std::string> read_input(const std::string& path, size_t limit) {
  return os::read_file(path == "-" ? "/dev/stdin" : path, limit);
}

std::optional<int> parse_count(std::string_view text, int max) {
  const auto number = parse_integer(text);
  if (!number || *number < 1 || *number > max) return std::nullopt;
  return static_cast<int>(*number);
}

std::optional<double> parse_seconds(const std::string& text) {
  char* end = nullptr;
  const double seconds = std::strtod(text.c_str(), &end);
  const bool is_number = (*end == '\0' || std::string_view(end) == "s") && !std::isnan(seconds);
  return is_number ? std::optional(seconds) : std::nullopt;
}

Strings list_words(const Strings& lists) { return tokens(lower_case(join(lists, ",")), ", "); }

Result<Strings> words_among(std::string_view option, const Strings& lists, const Strings& choices,
                            std::string_view hint) {
  const Strings words = list_words(lists);
  if (!lists.empty() && words.empty()) return failure("{} is empty; {}", option, hint);
  for (const auto& word : words) {
    if (!contains(choices, word))
      return failure("{} does not know {}; {}", option, in_quotes(word), suggestion(word, choices, hint));
  }
  return words;
}

std::string suggestion(std::string_view word, const Strings& choices, std::string_view hint,
                       size_t max_typos) {
  const auto meant = closest(word, choices, max_typos);
  return meant ? sformat("did you mean {}?", *meant) : std::string(hint);
}

Result<os::Millis> timeout_from(const TargetOptions& options, size_t hosts) {
  if (!options.timeout) return coordinator::default_timeout(hosts);
  const double seconds = parse_seconds(*options.timeout).value_or(0);
  if (seconds <= 0 || seconds > kMaxTimeoutSeconds)
    return failure("--timeout takes a number of seconds, above 0 and up to 86400, not {}",
                   in_quotes(*options.timeout));
  return os::Millis(std::lround(seconds * 1000));
}

Result<engine::Selection> selection_from(const ScopeOptions& scope, const JobOptions& job,
                                         const CauseIds& by_default) {
  constexpr std::string_view kHint =
      "`allclear causes` lists the ids, and an area is the part before the dot";
  const Strings names = engine::ids_and_areas();
  ASSIGN_OR_RETURN(const Strings only, words_among("--only", scope.only, names, kHint));
  ASSIGN_OR_RETURN(const Strings skip, words_among("--skip", scope.skip, names, kHint));
  engine::Selection selection{.only = engine::causes_named(only), .skip = engine::causes_named(skip)};
  if (selection.only.empty()) selection.only = by_default;
  if (!any_of(all_causes(), [&](CauseId cause) { return selection.includes(cause); }))
    return failure("--only and --skip leave nothing to check");
  if (job.expected_gpus && contains(selection.skip, CauseId::gpu_missing))
    return failure("--expect-gpus asks for {}, which --skip leaves out", CauseId::gpu_missing);
  return selection;
}

Result<coordinator::CheckConfig> config_from(const TargetOptions& target_options,
                                             const JobOptions& job_options,
                                             const std::optional<BenchOptions>& bench) {
  ASSIGN_OR_RETURN(Job job, job_from(job_options, target_options));
  const predict::LaunchCommand command =
      predict::read_launch_command(job_options.command, job.over(os::environment()));
  TargetOptions named = target_options;
  if (named.host_lists.empty() && !named.host_file && !command.host_file.empty())
    named.host_file = command.host_file;
  ASSIGN_OR_RETURN(Targets targets, targets_from(named));
  for (Host& host : targets.hosts) {
    if (command.ranks_per_host > 0) host.slots = std::min(*command.ranks_per_host, kMaxRanksPerHost);
  }
  if (job.why_unread.empty()) job.why_unread = why_not_for_hosts(command, targets.hosts.size());
  if (job.all_pairs && targets.hosts.size() > kMaxHostsForAllPairs)
    return failure(
        "--all-pairs takes {} hosts at most, which make a million pairs; leave it out, or check them in "
        "groups",
        kMaxHostsForAllPairs);
  job.access = targets.access;
  if (job.access.enters_containers()) drop_local_variables(job.exported);
  if (bench) {
    ASSIGN_OR_RETURN(job.bench, bench_plan_from(*bench, targets.hosts.size(), job.all_pairs));
  }
  ASSIGN_OR_RETURN(const os::Millis timeout, timeout_from(target_options, targets.hosts.size()));
  const std::string agent_path = target_options.agent_path.value_or("");
  if (target_options.agent_path &&
      (agent_path.empty() || agent_path[0] == '-' || printable(agent_path) != agent_path))
    return failure("--agent-path takes the path of allclear on the hosts, not {}", in_quotes(agent_path));
  return coordinator::CheckConfig{.hosts = std::move(targets.hosts),
                                  .job = std::move(job),
                                  .agent_path = agent_path,
                                  .timeout = timeout,
                                  .open_ended = !target_options.timeout};
}

Result<Evidence> load_snapshot(const std::string& path, std::string_view command) {
  auto evidence =
      read_input(path, kMaxSnapshotBytes).and_then([](const std::string& bytes) -> Result<Evidence> {
        TextDecoder decoder(bytes);
        const std::string_view text = decoder.decode(bytes);
        if (text.find('\0') != std::string_view::npos) return tl::unexpected(kHasNulBytes);
        return decode_snapshot(text);
      });
  if (!evidence) return failure("cannot read the snapshot {}: {}", in_quotes(path), evidence.error());
  std::string_view reader = evidence->ranks ? "stuck" : "check";
  if (evidence->logs) reader = "explain";
  if (reader != command) return failure("{} is a snapshot for `allclear {} --from`", in_quotes(path), reader);
  secrets::withhold_values(*evidence, secrets::Withhold::secrets_only);
  return evidence;
}

Result<Evidence> gather_evidence(const CheckOptions& options, const engine::Selection& selection,
                                 Console& console) {
  // A bad file is rejected before any host is contacted.
  ASSIGN_OR_RETURN(const AwsAnswers saved, read_aws_files(options.aws_files));
  const os::Time started = os::now();
  ASSIGN_OR_RETURN(Evidence evidence, gather_from_source(options, selection, console));
  if (!options.aws_files.empty()) add_aws_answers(saved, evidence, console);
  if (options.aws && selection.includes_rdma()) {
    ASSIGN_OR_RETURN(const os::Millis timeout, timeout_from(options.targets, evidence.hosts.size()));
    const os::Time asked = os::now();
    add_aws_answers(query_aws(evidence, started + timeout), evidence, console);
    evidence.elapsed_ms -= os::millis_until(asked);
  }
  return evidence;
}

}  // namespace allclear::commands
