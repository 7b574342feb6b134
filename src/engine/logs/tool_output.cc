#include "engine/host_assessment.h"
#include "engine/logs/log_causes.h"

namespace allclear::engine {
namespace {

// The lines about the devices that the finding names; failing that, the tool's own.
Strings keys_to_quote(const Finding& finding, const Machine& machine, std::string_view tool) {
  Strings keys;
  if (const auto* devices = std::get_if<Strings>(lookup(finding.data, std::string("devices"))))
    keys = filtered(*devices,
                    [&](const std::string& name) { return !name.empty() && machine.quotes.contains(name); });
  for (const InterfaceAddress& entry : machine.facts.addresses) {
    if (has_trait(finding.cause, kTcpPath) && !entry.egress.empty())
      append(keys, {entry.egress, entry.label});
  }
  return keys.empty() ? Strings{std::string(tool)} : keys;
}

Hypothesis hypothesis_of(const LogIndex& logs, Finding finding, std::string_view tool) {
  constexpr size_t kMaxQuotes = 2;
  const ParsedLogs& parsed = logs.parsed;
  Hypothesis hypothesis{.weight = Weight::info, .causes = {finding.cause}, .summary = finding.summary};
  if (finding.severity == Severity::warning) hypothesis.weight = Weight::degraded;
  if (finding.severity == Severity::error) hypothesis.weight = Weight::strong;
  for (const HostId id : finding.hosts) {
    if (parsed.machines.empty()) break;
    const Machine& machine = parsed.machines[id];
    if (!machine.name.empty()) hypothesis.hosts.push_back(machine.name);
    for (const std::string& key : keys_to_quote(finding, machine, tool)) {
      if (machine.quotes.contains(key) && hypothesis.evidence.size() < kMaxQuotes)
        hypothesis.evidence.push_back(logs.cite(machine.quote(key)));
    }
  }
  if (tool == "fi_info" && !hypothesis.evidence.empty()) {
    // Both the list of EFAs and the instance type were picked out of other text.
    finding.confidence = Confidence::likely;
    hypothesis.evidence.push_back(logs.cite(parsed.instance_type.quote));
    hypothesis.vote_weight = 0;
  }
  if (hypothesis.evidence.empty() && parsed.aws) hypothesis.evidence.push_back(logs.cite(parsed.aws_quote));
  append(hypothesis.evidence, finding.evidence);
  if (starts_with_any(hypothesis.summary, {"the ", "host "}))
    hypothesis.summary[0] = upper_case(hypothesis.summary)[0];
  hypothesis.finding = std::move(finding);
  return hypothesis;
}

}  // namespace

Evidence pasted_evidence(const ParsedLogs& parsed) {
  Evidence evidence{.job = {.passive = true, .from_tree = true}, .aws = parsed.aws};
  for (const Machine& machine : parsed.machines) {
    Host host{.name = machine.name, .local = true, .facts = machine.facts};
    if (host.name.empty())
      host.name = parsed.machines.size() == 1 ? "the host" : sformat("host {}", evidence.hosts.size() + 1);
    if (machine.quotes.contains("fi_info")) host.facts->rdma.product = parsed.instance_type.value;
    evidence.hosts.push_back(std::move(host));
  }
  // AWS's answers are judged as a whole from any machine that is none of them.
  if (evidence.hosts.empty())
    evidence.hosts.push_back({.name = "the host", .local = true, .facts = HostFacts()});
  return evidence;
}

Hypotheses from_tool_output(const LogIndex& logs) {
  if (logs.parsed.machines.empty() && !logs.parsed.aws) return {};
  const Evidence evidence = pasted_evidence(logs.parsed);
  const Cluster cluster(evidence);
  const std::vector<GpuHost> gpus = gpu_hosts(cluster);
  const PathAnalyses analyses(cluster, gpus);
  Hypotheses hypotheses;
  for (const CauseId id : all_causes()) {
    const Cause& cause = definition(id);
    if (!cause.tool_output) continue;
    for (Finding& finding : cause.check(analyses.ctx)) {
      finding.cause = id;
      hypotheses.push_back(hypothesis_of(logs, std::move(finding), *cause.tool_output));
    }
  }
  // With no traffic to confirm it, an addressing fault is weaker evidence than a device's own state.
  std::stable_partition(hypotheses.begin(), hypotheses.end(), [](const Hypothesis& hypothesis) {
    return !has_trait(hypothesis.causes[0], kTcpPath);
  });
  add_from_partial_tool_output(logs, hypotheses);
  return hypotheses;
}

}  // namespace allclear::engine
