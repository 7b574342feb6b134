#include "agent/agent.h"

#include "apply/job/library_cleaner.h"
#include "apply/job/ports_library.h"
#include "apply/job/supervisor.h"
#include "base/containers.h"
#include "cli/console.h"
#include "cli/options.h"
#include "collect/collect.h"
#include "collect/rdma_libraries.h"
#include "probe/bench/worker.h"
#include "probe/gpu/worker.h"
#include "probe/rdma/worker.h"

namespace allclear::cli {

// These arguments pass between two copies of allclear, so they need no help text.
Result<int> run_agent(const Strings& arguments) {
  const auto answer = [](const std::string& line) { return print(line + "\n").map([] { return kExitOk; }); };
  const auto value_after = [&](std::string_view flag) -> std::optional<std::string> {
    const auto found = std::find(arguments.begin(), arguments.end(), flag);
    return arguments.end() - found > 1 ? std::optional(found[1]) : std::nullopt;
  };
  os::raise_file_limit();
  if (contains(arguments, "--remove-copy")) agent::remove_own_copy();
  if (contains(arguments, "--identify")) return answer(build_identity());
  if (const auto path = value_after(collect::kNcclVersionFlag)) {
    const auto version = collect::ask_nccl_version(*path);
    return answer(version ? version->text() : "");
  }
  if (const auto uuids = value_after(probe::kGpuWorkerFlag)) probe::serve_gpu_steps(split(*uuids, ','));
  if (const auto folder = value_after(apply::kSupervisorFlag)) {
    apply::serve_as_supervisor(*folder);
    return kExitOk;
  }
  if (contains(arguments, apply::kListenOnceFlag)) return answer(std::to_string(apply::listen_once()));
  if (contains(arguments, probe::kBenchWorkerFlag)) probe::serve_bench_steps();
  if (contains(arguments, probe::kRdmaWorkerFlag)) probe::serve_rdma_steps();
  for (const auto& [flag, task] : {std::pair(apply::kCleanerFlag, &apply::serve_as_library_cleaner),
                                   std::pair(collect::kGpuFactsFlag, &collect::print_gpu_facts),
                                   std::pair(collect::kVerbsFactsFlag, &collect::print_verbs_facts),
                                   std::pair(collect::kFabricFactsFlag, &collect::print_fabric_facts)}) {
    if (!contains(arguments, flag)) continue;
    task();
    return kExitOk;
  }
  const auto address = parse_integer(value_after("--address").value_or(""));
  if (!address)
    return failure(
        "`allclear agent` is started by `allclear check`, on each host, and is not for use by hand");
  agent::serve(static_cast<int>(*address));
}

}  // namespace allclear::cli
