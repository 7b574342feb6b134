#include "analysis/efa/ec2.h"
#include "analysis/gpu/amd_host.h"
#include "analysis/gpu/gpu_coverage.h"
#include "analysis/name_and_ssh_tests.h"
#include "analysis/stack_settings.h"
#include "engine/host_assessment.h"
#include "predict/unmodelled.h"

namespace allclear::engine {
namespace {

std::string why_no_host(const Evidence& evidence) {
  const bool late =
      any_of(evidence.hosts, [](const Host& host) { return host.agent.status == AgentStatus::out_of_time; });
  return late ? "no host was reached in time; raise --timeout" : "no host was reached";
}

bool is_only_for_nvidia(const Cause& cause) {
  return cause.amd_gap == nullptr && (cause.needs & kGpus) != 0 &&
         (cause.needs & (kGpuInventory | kKernelLog)) != 0;
}

std::string why_not_judged(const Cause& cause, const GpuHost& host, const Job& job) {
  const auto needs = [&](Needs need) { return (cause.needs & need) != 0; };
  if (host.member.facts.amd && cause.amd_gap != nullptr) return cause.amd_gap(host);
  if (host.member.facts.amd && is_only_for_nvidia(cause)) return "";
  if (needs(kProbe)) return why_not_probed(host, job);
  if (needs(kGpuInventory)) {
    const std::string why = why_no_inventory(host, job);
    return why.empty() && host.visible().empty() ? "the job sees none of the GPUs" : why;
  }
  if (needs(kAcs)) return why_no_acs(host);
  if (needs(kBus)) return why_no_bus(host);
  return needs(kKernelLog) && !host.platform.kernel_log_readable ? "the kernel log needs root" : "";
}

// What was and was not tested, so that unknown is never taken for a pass.
class Coverage {
 public:
  explicit Coverage(const RuleContext& ctx) : ctx_(ctx) {}

  // Empty unless the cause cannot arise in this job.
  std::string why_not_applicable(const Cause& cause) const {
    const auto needs = [&](Needs need) { return (cause.needs & need) != 0; };
    const Job& job = cluster_.job;
    if (needs(kFacts) && cluster_.members.empty()) return why_no_host(cluster_.evidence);
    if (has_only_amd_ && is_only_for_nvidia(cause)) return "no NVIDIA GPU found";
    // A copy shows as much of AMD's GPUs as a live host does.
    const bool is_as_live = has_only_amd_ && (cause.amd_gap != nullptr || needs(kProbe));
    if (job.from_tree && !needs(kWorksOffline) && !is_as_live) return "--root reads files only";
    if (needs(kGpus) && !has_gpus_) return has_other_accelerators_ ? "no NVIDIA GPU found" : "no GPU found";
    if (needs(kGpuPairs) && all_of(ctx_.gpus, [](const GpuHost& host) { return host.layout.pairs.empty(); }))
      return "the job sees one GPU at most";
    const auto has_hca = [&](const Member& member) {
      return member.has_verbs_hardware() ||
             (&cause == &rdma_port_down && is_uncabled_spark(cluster_, member));
    };
    const bool has_hardware =
        (needs(kRdma) && any_of(cluster_.members, has_hca)) || (needs(kEfa) && concerns_efa_);
    if (needs(kRdma) && !has_hardware) return "no InfiniBand or RoCE adapter found";
    if (needs(kEfa) && !has_hardware) return "no EFA found";
    const bool any_remote = any_of(cluster_.evidence.hosts, [](const Host& host) { return !host.local; });
    if ((needs(kPeers) && !cluster_.is_distributed()) || (needs(kLogins) && !any_remote))
      return "one host only; name more with -H";
    if (needs(kLogins) && job.access.launcher != LauncherKind::ssh) return "the hosts are not entered by ssh";
    const auto left_out = [&](std::string_view library) {
      return sformat("{} {}", job.libraries_inferred ? "the job does not use" : "--for leaves out", library);
    };
    if (needs(kNccl) && !job.uses("nccl")) return left_out("nccl");
    if (needs(kGloo) && !job.uses("gloo")) return left_out("gloo");
    const auto forwards_some = [&](const predict::Stack* stack) {
      return stack->forwards != nullptr && stack->is_used_by(job);
    };
    if (needs(kForwarder) && !job.uses("mpi") && !any_of(predict::all_stacks(), forwards_some))
      return "needs --for mpi";
    if (needs(kStore) && !cluster_.store.used)
      return "an MPI job has no rendezvous store; --master names one";
    return "";
  }

  std::string why_incomplete(const Cause& cause) const {
    const auto needs = [&](Needs need) { return (cause.needs & need) != 0; };
    if (needs(kAnswer) && cluster_.members.empty()) return why_no_host(cluster_.evidence);
    const bool names_missing = needs(kNames) && !name_tests(cluster_).empty();
    const bool logins_missing = needs(kLogins) && (!ssh_tests(cluster_).empty() ||
                                                   any_of(cluster_.evidence.ssh, [](const auto& done) {
                                                     return done.result.status == AgentStatus::out_of_time;
                                                   }));
    if (cluster_.job.passive && (needs(kTraffic) || names_missing || logins_missing))
      return "--passive sends no traffic";
    if (needs(kFacts) && !absent_.empty()) {
      const bool late = all_of(absent_, [&](HostId id) {
        return cluster_.evidence.hosts[id].agent.status == AgentStatus::out_of_time;
      });
      return late ? sformat("time ran out before {} answered; raise --timeout", cluster_.names(absent_))
                  : sformat("{} could not be checked", cluster_.names(absent_));
    }
    if (needs(kTraffic) && untested_paths_ > 0) {
      return sformat(
          "{} not tested: {}", counted(untested_paths_, "path"),
          ctx_.network.wanted.empty() ? "their ports could not be bound" : "time ran out; raise --timeout");
    }
    return names_missing || logins_missing ? "time ran out; raise --timeout" : "";
  }

  void note_untested_gpus(const Cause& cause, Check& check) const {
    Groups<std::string, HostId> reasons;
    for (const GpuHost& host : ctx_.gpus) {
      if (host.layout.devices.empty() || ((cause.needs & kGpuPairs) != 0 && host.layout.pairs.empty()))
        continue;
      if (const std::string why = why_not_judged(cause, host, cluster_.job); !why.empty())
        reasons.add(why, host.member.id);
    }
    if (reasons.size() == 0) return;
    check.reason = commonest_reason(cluster_, reasons);
    // The job would compute on these GPUs, and nothing has shown that they work.
    check.needed = (cause.needs & (kProbe | kGpuInventory)) != 0 && may_need_gpus(cluster_.job);
    // Many of AMD's GPUs have no such counters.
    if (has_only_amd_ && cause.amd_gap != nullptr) check.needed = false;
  }

  // Passed or skipped, as it stands if the rule finds nothing.
  Check check(CauseId id) const {
    const Cause& cause = definition(id);
    Check check{.cause = id, .status = Status::skipped, .reason = why_not_applicable(cause)};
    if (!check.reason.empty()) {
      // Under --root, as under --passive, the GPUs are not tested.
      const bool gpus_untested = cluster_.job.from_tree && has_gpus_ && may_need_gpus(cluster_.job);
      check.needed = cluster_.members.empty() || (gpus_untested && (cause.needs & kProbe) != 0);
      return check;
    }
    check.reason = why_incomplete(cause);
    // A lone host's passive check leaves no path between hosts untested.
    check.needed = !check.reason.empty() && (cluster_.is_distributed() || !cluster_.job.passive);
    if (check.reason.empty() && (cause.needs & kGpus) != 0) note_untested_gpus(cause, check);
    if (check.reason.empty() && cause.gap != nullptr) {
      Gap gap = cause.gap(ctx_);
      check.reason = std::move(gap.reason);
      check.needed = gap.needed;
    }
    if (check.reason.empty() && (cause.needs & kNcclVersion) != 0) {
      const auto unknown =
          filtered(cluster_.ids(), [&](HostId host) { return !cluster_.at(host).nccl_version; });
      if (!unknown.empty())
        check.reason =
            sformat("no NCCL found on {}; activate the job's environment", cluster_.names(unknown));
      if (cluster_.job.nccl_version && (cause.needs & kGpus) == 0)
        check.reason = "--nccl-version overrides what the hosts have";
    }
    if (check.reason.empty()) check.status = Status::passed;
    return check;
  }

  // "TCP between all 12 ordered pairs of 4 hosts"
  std::string summary() const {
    if (cluster_.job.from_tree) return "the files of " + counted(cluster_.members.size(), "host");
    size_t tested_gpus = 0;
    size_t pairs = 0;
    const auto was_tested = [](const GpuPair& pair) { return pair.state >= PairState::intact; };
    for (const GpuHost& host : ctx_.gpus) {
      for (const int gpu : host.visible()) {
        if (host.passed_alone(gpu) || host.own_failure(gpu) != nullptr) ++tested_gpus;
      }
      pairs += std::ranges::count_if(host.layout.pairs, was_tested);
    }
    std::set<std::pair<RdmaEnd, RdmaEnd>> rdma_paths;
    for (const auto& [test, result] : cluster_.evidence.rdma) {
      if (test.purpose == RdmaPurpose::sample && test.from.gpu.empty() && test.to.gpu.empty())
        rdma_paths.emplace(test.from, test.to);
    }
    Strings parts{network_summary()};
    if (!rdma_paths.empty()) {
      const bool sampled = cluster_.members.size() > kMaxHostsInAllRdmaPairs && !cluster_.job.all_pairs;
      parts.push_back(counted(rdma_paths.size(), "RDMA path") +
                      (sampled ? " (each port with a few peers)" : ""));
    }
    if (tested_gpus > 0)
      parts.push_back(counted(tested_gpus, "GPU") +
                      (pairs > 0 ? " with " + counted(pairs, "ordered pair") : ""));
    std::set<std::pair<HostId, HostId>> nvlink_paths;
    for (const auto& [test, result] : cluster_.evidence.fabric_memory) {
      for (const FabricTrial& trial : result.imports) nvlink_paths.emplace(trial.exporter, test.host);
    }
    if (!nvlink_paths.empty())
      parts.push_back(counted(nvlink_paths.size(), "NVLink path") + " between hosts");
    if (parts.size() > 1) parts.back() = "and " + parts.back();
    return join(parts, ", ");
  }

  std::string network_summary() const {
    const size_t hosts = cluster_.members.size();
    if (hosts == 0) return "no host";
    std::set<std::pair<HostId, HostId>> pairs;
    for (const auto& [path, record] : ctx_.network.log.all()) pairs.emplace(path.from, path.to);
    if (pairs.empty()) return sformat("the settings of {}, with no traffic", counted(hosts, "host"));
    if (!cluster_.is_distributed()) return "the settings and local TCP of 1 host";
    const size_t named = hosts + absent_.size();
    const size_t all = named * (named - 1);
    const std::string share =
        pairs.size() == all ? sformat("all {}", all) : sformat("{} of the {}", pairs.size(), all);
    if (named == 2 && pairs.size() == all) return "TCP in both directions between 2 hosts";
    const std::string text = sformat("TCP between {} ordered pairs of {} hosts", share, named);
    if (cluster_.schedule.is_sampled())
      return sformat("{} (each host both ways with {} or more; --all-pairs tries all)", text,
                     cluster_.schedule.partners());
    return hosts > kMaxHostsSampledInFull ? text + " (each pair on a few ports)" : text;
  }

  const RuleContext& ctx_;
  const Cluster& cluster_ = ctx_.cluster;
  const HostIds absent_ = absent_hosts(cluster_.evidence);
  const size_t untested_paths_ = ctx_.network.untested_paths();
  const bool concerns_efa_ = concerns_efa(cluster_);
  const bool has_gpus_ = any_of(ctx_.gpus, [](const GpuHost& host) { return !host.layout.devices.empty(); });
  const bool has_only_amd_ = has_gpus_ && all_of(ctx_.gpus, [](const GpuHost& host) {
                               return host.layout.devices.empty() || host.member.facts.amd;
                             });
  const bool has_other_accelerators_ = any_of(cluster_.members, [](const Member& member) {
    return !predict::other_accelerators(member.facts).empty();
  });
};

}  // namespace

Diagnosis run_checks(const RuleContext& ctx, const Selection& selection) {
  const Coverage coverage(ctx);
  const LauncherKind launcher = ctx.cluster.job.access.launcher;
  const bool has_amd =
      any_of(ctx.cluster.members, [](const Member& member) { return member.facts.amd.has_value(); });
  Diagnosis diagnosis;
  for (const CauseId id : all_causes()) {
    const Cause& cause = definition(id);
    if (cause.check == nullptr || !selection.includes(id) || cause.launcher.value_or(launcher) != launcher)
      continue;
    if ((cause.needs & kAmdGpus) != 0 && !has_amd) continue;
    if (cause.applies != nullptr && !cause.applies(ctx.cluster)) continue;
    diagnosis.checks.push_back(coverage.check(id));
    if (!coverage.why_not_applicable(cause).empty()) continue;
    for (Finding& finding : cause.check(ctx)) {
      finding.cause = id;
      if (cause.repair) finding.repairs.push_back(*cause.repair);
      adapt_remedies(ctx.cluster, finding);
      diagnosis.findings.push_back(std::move(finding));
    }
  }
  record_failures(diagnosis);
  diagnosis.coverage = coverage.summary();
  return diagnosis;
}

}  // namespace allclear::engine
