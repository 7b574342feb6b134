#include "causes/common/rdma_findings.h"

namespace allclear::causes {
namespace {

std::string subnet_text(const Port& port) {
  return port.address() != nullptr ? "in " + port.address()->subnet.network().text() : "no address";
}

std::vector<int> visible_gpus(const Member& member) {
  return mapped(member.rdma.gpus, [](const GpuAccess& gpu) { return gpu.card; });
}

Finding crossed_cables(const Cluster& cluster, const Links& links, Finding finding) {
  finding.summary =
      sformat("NCCL would pair HCAs of {} that are on different networks", cluster.names(finding.hosts));
  append(finding.evidence, port_lines(cluster, links[0]->ends(), subnet_text));
  if (visible_gpus(*links[0]->from.member) != visible_gpus(*links[0]->to.member) &&
      links[0]->from.adapter->gpus != links[0]->to.adapter->gpus) {
    finding.evidence.emplace_back(
        "NCCL pairs HCAs by the GPUs that they serve, and the job has different GPUs on these hosts.");
    finding.remedies = {
        {Remedy::permanent, "Give the job the same GPUs on every host, or add routes between the rails"}};
    return finding;
  }
  finding.evidence.emplace_back(
      "NCCL pairs HCAs by GPU and then by position. It ignores subnets, which fails on a ring of direct "
      "cables.");
  const Assignments values{
      {"NCCL_IB_SUBNET_AWARE_ROUTING", "1"}, {"NCCL_IB_MERGE_NICS", "0"}, {"NCCL_NET_PLUGIN", "none"}};
  Remedy remedy{Remedy::now, "Make NCCL pair them by subnet", {{SetEnv{values}}}};
  if (any_of(cluster.members,
             [](const Member& member) { return member.release() < kFirstNcclWithSubnetRouting; })) {
    remedy.kind = Remedy::permanent;
    remedy.summary = sformat("Upgrade to NCCL {} or later, and make it pair them by subnet",
                             kFirstNcclWithSubnetRouting.text());
  }
  finding.remedies = {remedy};
  return finding;
}

Finding isolated_rails(const Cluster& cluster, const Links& links, Finding finding) {
  finding.summary = sformat("The rails of {} cannot reach each other, and NCCL may cross them",
                            cluster.names(finding.hosts));
  if (cross_nic_policy(*links[0]->from.member) == 1) {
    finding.evidence.emplace_back(
        "Each rail works on its own. NCCL_CROSS_NIC=1 lets rings change rail freely.");
  } else {
    finding.severity = std::max(finding.severity, Severity::warning);
    finding.evidence.emplace_back(
        "Each rail works on its own. NCCL prefers to stay on one rail, but crosses where that is faster.");
  }
  finding.remedies = {{Remedy::now,
                       "Keep each ring on one rail, and use the same GPUs on every host",
                       {set_env("NCCL_CROSS_NIC", "0")},
                       "RDMA passed along each rail"},
                      {Remedy::permanent, "Add routes between the rails"}};
  return finding;
}

Findings find_roce_cross_rail(const RuleContext& ctx) {
  const Links links = ctx.verbs.links_with(CauseId::roce_cross_rail);
  if (links.empty()) return {};
  const Links along = filtered(links, [](const Link* link) { return !link->crosses; });
  LinkFault fault{along.empty() ? links : along};
  for (const Link* link : fault.links) {
    for (const Port& end : link->ends()) add_once(fault.ports, end);
  }
  const Finding finding = link_finding(ctx.cluster, fault);
  if (along.empty()) return {isolated_rails(ctx.cluster, links, finding)};
  return {crossed_cables(ctx.cluster, along, finding)};
}

}  // namespace

const Cause roce_cross_rail{
    .meaning = "NCCL would connect HCAs on networks that cannot reach each other",
    .how_found =
        "Connects neighbouring rails where NCCL may cross them, and compares the subnets along each rail.",
    .fix =
        "Add routes between the rails, or set NCCL_CROSS_NIC=0. For a ring of direct cables, set "
        "NCCL_IB_SUBNET_AWARE_ROUTING=1.",
    .traits = kRdmaPath,
    .check = find_roce_cross_rail,
    .needs = kFacts | kRdma | kWorksOffline | kNccl | kRdmaTraffic,
    .gap = traffic_gap_unless_offline,
};

}  // namespace allclear::causes
