#include "coordinator/cluster_session.h"

#include "coordinator/imex_round.h"
#include "coordinator/rounds.h"
#include "os/process_state.h"
#include "secrets/withhold.h"

namespace allclear::coordinator {
namespace {

constexpr int kMaxRounds = 100;

// NVML can take seconds for each GPU that is not in persistence mode. A silent driver gets half of this.
os::Millis facts_budget(const AgentPool& agents) { return agents.time_for_step() * 2 / 3; }
os::Millis lookup_budget(const AgentPool& agents) { return agents.time_for_step() / 3; }
os::Millis test_budget(const AgentPool& agents) { return agents.time_for_step() * 8 / 10; }

void collect_facts(AgentPool& agents, Evidence& evidence) {
  Request request{.collect = CollectRequest{evidence.job, {evidence.job.master}}};
  if (evidence.job.master.empty() && evidence.hosts.size() > 1)
    request.collect->names = {evidence.hosts[0].name};
  std::map<HostId, Request> requests;
  for (HostId id = 0; id < std::ssize(evidence.hosts); ++id) requests[id] = request;
  for (auto& [id, reply] : agents.ask_within(facts_budget(agents), std::move(requests), "Reading facts")) {
    if (!reply.facts) agents.reject(id, "it answered with no facts");
    evidence.hosts[id].facts = std::move(reply.facts);
  }
  for (Host& host : evidence.hosts) {
    if (!host.facts && host.agent.status == AgentStatus::ok) host.agent = {AgentStatus::out_of_time};
  }
}

void run_name_tests(AgentPool& agents, const std::vector<NameTest>& tests, Evidence& evidence) {
  std::map<HostId, Request> requests;
  for (const NameTest& test : tests) requests[test.from] = {.resolve = test.names};
  auto replies = agents.ask_within(lookup_budget(agents), std::move(requests), "Resolving names");
  for (const NameTest& test : tests) {
    if (Reply* reply = lookup(replies, test.from))
      evidence.names.push_back({test, std::move(reply->resolved)});
  }
}

void run_ssh_tests(AgentPool& agents, const std::vector<SshTest>& tests, Evidence& evidence) {
  std::map<HostId, Request> requests;
  for (const SshTest& test : tests) requests[test.from].ssh_logins.push_back(evidence.hosts[test.to].login());
  for (const auto& [from, reply] :
       agents.ask_within(test_budget(agents), requests, "Logging in as mpirun would")) {
    if (reply.ssh_logins.size() != requests[from].ssh_logins.size()) {
      agents.reject(from, "its results do not match the logins that it was given");
      continue;
    }
    size_t next = 0;
    for (const SshTest& test : tests) {
      if (test.from == from) evidence.ssh.push_back({test, reply.ssh_logins[next++]});
    }
  }
}

void run_gpu_tests(AgentPool& agents, const std::vector<GpuTest>& tests, Evidence& evidence) {
  std::map<HostId, Request> requests;
  for (const GpuTest& test : tests) requests[test.host] = {.gpu = test};
  for (auto& [host, reply] : agents.ask_within(test_budget(agents), requests, "Testing GPUs")) {
    if (!reply.gpu) agents.reject(host, "it answered with no result for its GPUs");
    if (reply.gpu) evidence.gpu.push_back({*requests[host].gpu, std::move(*reply.gpu)});
  }
}

}  // namespace

ClusterSession::ClusterSession(const CheckConfig& config, const Progress& progress)
    : open_ended_(config.open_ended),
      selection_(config.selection),
      progress_(progress),
      evidence_{.hosts = config.hosts},
      agents_(evidence_.hosts, config, progress) {
  agents_.launch();
}

bool ClusterSession::measure(const Wanted& wanted) {
  if (wanted.speeds.empty() && wanted.nccl.empty()) return true;
  if (open_ended_) agents_.lift_deadline();
  if (evidence_.job.bench) os::catch_interrupt();
  run_speed_batches(agents_, wanted.speeds, evidence_);
  const bool in_time =
      all_of(wanted.nccl, [&](const NcclTest& test) { return run_nccl_test(agents_, test, evidence_); });
  if (open_ended_) agents_.restart_clock();
  return in_time;
}

Evidence& ClusterSession::collect(const Job& job, const std::function<void(HostId, HostFacts&)>& overlay) {
  if (has_checked_) agents_.restart_clock();
  has_checked_ = true;
  evidence_ = {.made_by = version_identity(),
               .made_at = os::utc_time(),
               .job = job,
               .hosts = std::move(evidence_.hosts)};
  // A secret is for the job alone, and no probe needs it.
  for (Environment* variables : {&evidence_.job.exported, &evidence_.job.given}) {
    secrets::withhold_values(*variables, secrets::Withhold::secrets_only);
    std::erase_if(*variables, [](const auto& variable) { return variable.second == kWithheld; });
  }
  collect_facts(agents_, evidence_);
  for (HostId id = 0; id < std::ssize(evidence_.hosts) && overlay; ++id) {
    if (auto& facts = evidence_.hosts[id].facts) overlay(id, *facts);
  }
  engine::ExperimentPlanner planner(evidence_, selection_);
  for (int round = 0; round < kMaxRounds && agents_.time_left() > os::Millis(0); ++round) {
    agents_.restart_frozen_steps();
    Wanted wanted = planner.next();
    if (wanted.empty()) break;
    if (!wanted.tcp.empty() && !run_tcp_round(agents_, wanted.tcp, evidence_, progress_)) break;
    run_name_tests(agents_, wanted.names, evidence_);
    run_gpu_tests(agents_, wanted.gpu, evidence_);
    run_imex_round(agents_, wanted, evidence_);
    run_rdma_round(agents_, std::move(wanted.rdma), evidence_);
    run_ssh_tests(agents_, wanted.ssh, evidence_);
    if (!measure(wanted)) break;
  }
  // This comes last, because the other agents get no heartbeats while it runs.
  agents_.explain_early_silences();
  evidence_.interrupted = os::was_interrupted();
  evidence_.job.given = job.given;
  secrets::withhold_values(evidence_);
  evidence_.elapsed_ms = -os::millis_until(started_);
  return evidence_;
}

}  // namespace allclear::coordinator
