#include "engine/host_assessment.h"

#include "analysis/stack_settings.h"
#include "engine/bench/benchmark.h"
#include "predict/unmodelled.h"

namespace allclear::engine {
namespace {

Choices choices_of(const Cluster& cluster, const Member& member, GpuLayout gpus) {
  Choices choices{
      .nccl_version = member.nccl_version,
      .nccl_bootstrap = member.nccl.bootstrap,
      .nccl_sockets = member.nccl.sockets,
      .gloo = member.gloo.devices,
      .mpi = member.mpi.ranks,
      .store_port = cluster.store.port,
      .gpus = std::move(gpus),
      .other_accelerators = predict::describe_accelerators(predict::other_accelerators(member.facts)),
      .rdma = member.rdma};
  if (!member.facts.nccl_libraries.empty()) choices.nccl_library = member.facts.nccl_libraries[0].path;
  if (const IpAddress* address = lookup(cluster.store.addresses, member.id)) choices.store = *address;
  return choices;
}

std::vector<Measurement> latencies(const RuleContext& ctx) {
  std::vector<Measurement> all;
  all.reserve(ctx.network.log.all().size() + ctx.cluster.evidence.rdma.size());
  for (const auto& [path, record] : ctx.network.log.all()) {
    if (record.latency_us > 0) all.push_back({path.from, path.to, path.address, record.latency_us});
  }
  for (const auto& [test, result] : ctx.cluster.evidence.rdma) {
    if (test.purpose != RdmaPurpose::sample || result.latency_us <= 0) continue;
    all.push_back({.from = test.from.host,
                   .to = test.to.host,
                   .latency_us = result.latency_us,
                   .devices = {test.from.device, test.to.device}});
  }
  return all;
}

bool has_no_gpu(const RuleContext& ctx) {
  return all_of(ctx.gpus, [](const GpuHost& host) {
    return host.layout.devices.empty() && predict::other_accelerators(host.member.facts).empty();
  });
}

bool has_status(Diagnosis& diagnosis, CauseId cause, Status status) {
  const Check* check = check_of(diagnosis, cause);
  return check != nullptr && check->status == status;
}

std::string why_unknown(const Diagnosis& diagnosis) {
  const bool any_ran = any_of(diagnosis.checks, [](const Check& check) {
    return check.status != Status::skipped && !has_trait(check.cause, kHostAccess);
  });
  Strings all;
  for (const Check& check : diagnosis.checks) {
    if (check.needed && !check.reason.empty()) add_once(all, check.reason);
  }
  const Strings reasons = filtered(all, [&](const std::string& reason) {
    return !any_of(all, [&](const std::string& fuller) { return fuller != reason && has(fuller, reason); });
  });
  const std::string opening =
      any_ran ? "no error was found, but not all that a job needs was tested" : "nothing was checked";
  if (reasons.empty()) return opening + ".";
  return sformat("{} ({}).", opening, listed(reasons, 2));
}

std::string how_far_clear(const RuleContext& ctx, const Selection& selection, Diagnosis& diagnosis) {
  const Job& job = ctx.cluster.job;
  std::string speed;
  if (diagnosis.speeds.collectives && has_status(diagnosis, CauseId::nccl_slow, Status::skipped))
    speed = sformat(" NCCL's speed was not judged: {}.", check_of(diagnosis, CauseId::nccl_slow)->reason);
  if (job.from_tree) return "nothing found in these files. No running host was tested.";
  if (job.passive) return "nothing found in this host's settings. --passive tests no path.";
  if (!selection.only.empty() || !selection.skip.empty())
    return "nothing found by the checks that were selected." + speed;
  const std::string found =
      sformat("nothing found that would {} a job.", job.bench ? "stop or slow" : "stop");
  if (has_no_gpu(ctx)) return found + " There is no GPU, so this holds for the network only.";
  if (!has_status(diagnosis, CauseId::gpu_unusable, Status::passed))
    return found + " Not every GPU was tested, so this holds for the network only.";
  for (const GpuHost& host : ctx.gpus) {
    if (const auto others = predict::other_accelerators(host.member.facts); !others.empty())
      return sformat("{} This holds for the NVIDIA GPUs only, not for {}.{}", found,
                     predict::describe_accelerators(others), speed);
  }
  return found + speed;
}

Assessment assess_cluster(const Cluster& cluster, const std::vector<GpuHost>& gpus,
                          const Selection& selection, const LogReader& read_logs) {
  const Evidence& evidence = cluster.evidence;
  const PathAnalyses analyses(cluster, gpus);
  const RuleContext& ctx = analyses.ctx;
  Assessment assessment{run_checks(ctx, selection)};
  Diagnosis& diagnosis = assessment.diagnosis;
  if (Benchmark::is_asked_for(evidence.job))
    Benchmark(ctx, selection, diagnosis.findings).add_to(diagnosis, read_logs);
  if (const std::string stacks = checked_stacks(ctx.cluster); !stacks.empty() && !ctx.cluster.members.empty())
    diagnosis.coverage += ", for " + stacks;
  diagnosis.measurements = latencies(ctx);
  mark_untested_needs(ctx, selection, diagnosis);

  assessment.if_clear = how_far_clear(ctx, selection, diagnosis);
  assessment.if_unknown = why_unknown(diagnosis);
  if (const std::string& why = evidence.job.why_unread; !why.empty()) {
    assessment.is_incomplete = true;
    if (!lacks_needed_check(diagnosis)) assessment.if_unknown = "no error was found.";
    assessment.if_unknown += sformat(" The command is {}.", why);
  }
  if (has_no_gpu(ctx) && has_status(diagnosis, CauseId::gpu_missing, Status::failed))
    assessment.if_degraded = "no error was found, but a job that needs a GPU would fail.";
  return assessment;
}

}  // namespace

Assessment assess_hosts(const Evidence& evidence, const Selection& selection, const LogReader& read_logs) {
  const Cluster cluster(evidence);
  std::vector<GpuHost> gpus = gpu_hosts(cluster);
  Assessment assessment = assess_cluster(cluster, gpus, selection, read_logs);
  // This comes last, because a large cluster's paths have then given their memory back.
  auto& predictions = assessment.diagnosis.predictions;
  for (GpuHost& host : gpus)
    predictions[host.member.id] = choices_of(cluster, host.member, std::move(host.layout));
  for (const predict::Stack* stack : predict::all_stacks()) {
    if (stack->advertise == nullptr || !cluster.checks(*stack) || evidence.job.from_tree) continue;
    for (const auto& [host, own] : stack->advertise(cluster)) predictions[host].advertised[stack->name] = own;
  }
  return assessment;
}

}  // namespace allclear::engine
