#include "analysis/rdma/classify.h"
#include "causes/common/rdma_findings.h"
#include "causes/common/stack_link_findings.h"
#include "predict/rdma_ports.h"

namespace allclear::causes {
namespace {

constexpr const char* kGidIndex = "NCCL_IB_GID_INDEX";

std::string gid_text(const Gid* gid) {
  if (gid == nullptr) return "empty";
  const std::string version = gid->roce_version > 0 ? sformat("RoCE v{} ", gid->roce_version) : "";
  return version + (predict::is_link_local(*gid) ? "link-local" : "on " + gid->address().text());
}

std::string gid_choice_text(const Port& port) {
  const bool is_set = predict::number_of(port.member->settings, kGidIndex, -1) >= 0;
  return sformat("{} GID {}, which is {}", is_set ? "NCCL_IB_GID_INDEX selects" : "NCCL would use",
                 port.gid_index(), gid_text(port.gid()));
}

// What NCCL 2.21 and later choose without NCCL_IB_GID_INDEX.
int default_gid_index(const Port& port) {
  predict::Settings settings = port.member->settings;
  settings.erase(kGidIndex);
  return predict::gid_index(*port.facts, settings, predict::kNewestNccl);
}

// The GID indexes with which each port passed.
Groups<Port, int> tested_gid_indexes(const Links& links, const LinkFault& fault) {
  Groups<Port, int> indexes;
  for (const Link* link : links) {
    const bool has_variant = link->working_variant && contains(fault.links, link);
    for (const Port& end : link->ends()) {
      if (has_variant) indexes.add(end, link->working_gid_index(end));
      if (link->passed()) indexes.add(end, end.gid_index());
    }
  }
  return indexes;
}

// Unsetting the variable does not remove a value that comes from a file or from the host's own environment.
bool unsetting_selects(const Port& port, const std::vector<int>& indexes) {
  const Member& member = *port.member;
  const predict::Setting* setting = lookup(member.settings, kGidIndex);
  return member.release() >= NcclVersion(2, 21) &&
         sorted_unique(indexes) == std::vector{default_gid_index(port)} &&
         (setting == nullptr || setting->file.empty()) && !member.facts.environment.contains(kGidIndex);
}

std::optional<Remedy> gid_remedy(const RuleContext& ctx, const LinkFault& fault) {
  Links used;
  for (const Link& link : ctx.verbs.links) {
    if (!link.from.is_roce() || link.is_spare()) continue;
    if (link.failed() && !link.working_variant && contains(fault.links, &link)) return std::nullopt;
    used.push_back(&link);
  }
  Groups<Port, int> wanted;
  std::string experiment;
  if (any_of(fault.links, [](const Link* link) { return link->working_variant != nullptr; })) {
    wanted = tested_gid_indexes(used, fault);
    experiment = "RDMA passed on the same paths with these GIDs";
  } else {
    // A spare must not decide the index for the ports in use.
    const bool concerns_spares = all_of(fault.ports, [](const Port& port) { return port.is_spare(); });
    for (const Port& port : listed_ports(ctx.cluster)) {
      if (port.is_roce() && (concerns_spares || !port.is_spare())) wanted.add(port, default_gid_index(port));
    }
  }
  if (all_of(wanted, [](const auto& group) { return unsetting_selects(group.first, group.second); }))
    return Remedy{Remedy::now, "Let NCCL choose the RoCE v2 GID", {unset_env(kGidIndex)}, experiment};
  // The variable applies to all HCAs of a host, so they must need the same index.
  std::map<HostId, std::string> values;
  for (const auto& [port, indexes] : wanted) {
    std::string& value = values[port.host()];
    for (const int index : indexes) {
      if (!value.empty() && value != std::to_string(index)) return std::nullopt;
      value = std::to_string(index);
    }
  }
  return Remedy{Remedy::now, "Select the GID that works", set_on_hosts(ctx.cluster, kGidIndex, values),
                experiment};
}

Findings nccls_gid_index_faults(const RuleContext& ctx) {
  const Cluster& cluster = ctx.cluster;
  auto faults = link_faults(ctx.verbs, CauseId::roce_gid_index);
  const Ports without_link = filtered(listed_ports(cluster), [&](const Port& port) {
    return has_wrong_gid(port) && ctx.verbs.is_used_without_link(port);
  });
  if (!without_link.empty() && spans_hosts(cluster)) faults.push_back({.ports = without_link});
  return mapped(faults, [&](const LinkFault& fault) {
    Finding finding =
        fault.links.empty() ? port_finding(fault.ports, Severity::warning) : link_finding(cluster, fault);
    // With an empty GID, NCCL cannot even start to connect.
    if (any_of(fault.ports, [](const Port& port) { return port.gid() == nullptr && !port.is_spare(); })) {
      finding.severity = Severity::error;
      finding.confidence = Confidence::proven;
    }
    finding.summary = "NCCL would use the wrong GID at " + ports_text(cluster, fault.ports);
    append(finding.evidence, port_lines(cluster, fault.ports, gid_choice_text));
    if (auto remedy = gid_remedy(ctx, fault)) finding.remedies.push_back(*remedy);
    finding.remedies.push_back(
        {Remedy::permanent,
         "Use NCCL 2.21 or later and leave NCCL_IB_GID_INDEX unset, because indexes shift when addresses "
         "change. NCCL_IB_ADDR_RANGE chooses among several addresses"});
    return finding;
  });
}

Findings find_roce_gid_index(const RuleContext& ctx) {
  Findings findings = nccls_gid_index_faults(ctx);
  append(findings, wrong_gids_of_stacks(ctx));
  return findings;
}

}  // namespace

const Cause roce_gid_index{
    .meaning = "The GID that NCCL would use is empty, RoCE v1, or on the wrong address",
    .how_found =
        "Predicts the GID for the NCCL version, and connects with it. If that fails, tries the other GIDs.",
    .fix =
        "With NCCL 2.21 or later, leave NCCL_IB_GID_INDEX unset. With an older version, set it to the RoCE "
        "v2 GID of each host.",
    .traits = kRdmaPath | kSettingIsSafe,
    .check = find_roce_gid_index,
    .needs = kFacts | kRdma | kWorksOffline | kNccl | kRdmaTraffic,
    .gap = traffic_gap_unless_offline,
};

}  // namespace allclear::causes
