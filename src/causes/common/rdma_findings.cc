#include "causes/common/rdma_findings.h"

#include <array>

#include "analysis/finding_text.h"
#include "analysis/rdma/port_choice.h"

namespace allclear::causes {
namespace {

Severity hca_severity(const Cluster& cluster, const HcaFailure& failure) {
  if (!failure.needed) return Severity::note;
  return transport_breaks_job(cluster, *failure.member) ? Severity::error : Severity::warning;
}

std::string effect_on_job(const Cluster& cluster, const Member& member) {
  if (member.rdma.transport == Transport::none)
    return "The network that NCCL_NET names is then missing, so NCCL would fail.";
  if (has_only_management_ports(member))
    return "NCCL would then take the ports that manage the NVSwitches, which lead to no other host.";
  if (has_lost_link_layer(cluster, member))
    return "NCCL would try to connect InfiniBand to RoCE, and fail. Leave the host out until it is repaired.";
  if (transport_breaks_job(cluster, member))
    return "NCCL would use TCP there and RDMA on the other hosts, and fail to connect them.";
  if (member.rdma.transport == Transport::sockets)
    return "NCCL would silently fall back to TCP, which is much slower.";
  const auto is_near = [&](const Port& port) { return is_beside_a_gpu(member, port.device->address); };
  if (member.rdma.gpus.size() > 1 && !any_of(listed_ports(member), is_near))
    return "NCCL would take HCAs that are far from the GPUs, which is much slower.";
  return "The GPUs would share the other HCAs, and every collective would run at that host's speed.";
}

Strings hca_lines(const Cluster& cluster, const HostIds& hosts, const std::vector<HcaFailure>& failures) {
  Groups<std::string, HostId> lines;
  for (const HostId host : hosts) {
    Groups<std::string, std::string> details;
    for (const HcaFailure& failure : failures) {
      if (failure.member->id == host) details.add(failure.detail, failure.device);
    }
    for (const auto& [detail, devices] : details)
      lines.add(sformat("{}: {}", listed(devices, 3), detail), host);
  }
  return folded_lines(cluster, lines);
}

Actions load_modules_or_bring_up(const std::vector<HcaFailure>& failures) {
  Groups<std::pair<Strings, std::string>, HostId> fixes;
  for (const HcaFailure& failure : failures) {
    if (!failure.modules.empty() || !failure.down_interface.empty())
      fixes.add({failure.modules, failure.down_interface}, failure.member->id);
  }
  return mapped(fixes, [](const auto& fix) {
    const auto& [modules, interface] = fix.first;
    const HostIds hosts = sorted_unique(fix.second);
    if (!modules.empty()) return Action{LoadModules{modules}, hosts};
    return root_command({"ip", "link", "set", "dev", interface, "up"}, hosts);
  });
}

}  // namespace

std::string ports_text(const Cluster& cluster, const Ports& ports) {
  Groups<std::string, HostId> groups;
  for (const HostId host : hosts_of(ports)) {
    const Ports own = filtered(ports, [&](const Port& port) { return port.host() == host; });
    groups.add(listed(mapped(own, [](const Port& port) { return port.name(); }), 3), host);
  }
  return listed(
      mapped(groups, [&](const auto& group) { return group.first + " on " + cluster.names(group.second); }),
      3);
}

Strings port_lines(const Cluster& cluster, const Groups<std::string, Port>& texts) {
  constexpr size_t kMaxLines = 4;
  Strings lines = mapped(texts, [&](const auto& group) {
    return sformat("{}: {}.", ports_text(cluster, group.second), group.first);
  });
  if (lines.size() > kMaxLines) {
    lines.resize(kMaxLines - 1);
    lines.push_back(sformat("And {} more like these.", texts.size() - lines.size()));
  }
  return lines;
}

Strings port_lines(const Cluster& cluster, const Ports& ports, std::string (*text_for)(const Port&)) {
  Groups<std::string, Port> texts;
  for (const Port& port : ports) texts.add(text_for(port), port);
  return port_lines(cluster, texts);
}

std::string failure_text(const RdmaResult& result) {
  constexpr std::array kStages{"opening the HCA", "registering memory", "connecting",   "a small write",
                               "a small read",    "a large write",      "a large read", "the test"};
  const std::string_view stage = kStages.at(static_cast<size_t>(result.stage));
  switch (result.outcome) {
    case RdmaOutcome::corrupt:
      return sformat("{} delivers wrong bytes", stage);
    case RdmaOutcome::failed:
      if (result.code == kRetriesExceeded) return sformat("{} is never acknowledged (status 12)", stage);
      return sformat("{} ends with status {}, vendor error {}", stage, result.code, result.vendor_code);
    case RdmaOutcome::timed_out:
      return sformat("{} never completes", stage);
    case RdmaOutcome::hung:
      return sformat("{} hangs in the driver", stage);
    case RdmaOutcome::crashed:
      return sformat("{} crashes the process", stage);
    default:
      return sformat("{} fails ({})", stage, result.detail);
  }
}

Finding port_finding(const Ports& ports, Severity severity) {
  const Strings devices = sorted_unique(mapped(ports, [](const Port& port) { return port.name(); }));
  return {.severity = severity, .hosts = hosts_of(ports), .data = {{"devices", devices}}};
}

Finding link_finding(const Cluster& cluster, const LinkFault& fault) {
  const auto has_failed = [](const Link* link) { return link->failed(); };
  const Links used = filtered(fault.links, [](const Link* link) { return !link->is_spare(); });
  Finding finding = port_finding(fault.ports, any_of(used, has_failed) ? Severity::error : Severity::warning);
  if (used.empty()) {
    finding.severity = Severity::note;
    finding.evidence = {"NCCL lists these HCAs, but it has better ones and is unlikely to use them."};
  }
  const Links failed = filtered(fault.links, has_failed);
  if (failed.empty()) {
    finding.confidence = Confidence::likely;
    return finding;
  }
  const Link& link = *failed[0];
  const std::string others = failed.size() > 1 ? ", and on " + counted(failed.size() - 1, "more path") : "";
  finding.evidence.push_back(sformat("Between {} and {}{}, {}.", ports_text(cluster, {link.from}),
                                     ports_text(cluster, {link.to}), others, failure_text(*link.result)));
  if (fault.is_island)
    finding.evidence.emplace_back("These ports reach each other, so check the uplinks of their switch.");
  return finding;
}

Findings link_findings(const RuleContext& ctx, CauseId cause, std::string_view summary,
                       const std::string& fix) {
  return mapped(link_faults(ctx.verbs, cause), [&](const LinkFault& fault) {
    Finding finding = link_finding(ctx.cluster, fault);
    finding.summary = sformat(fmt::runtime(summary), ports_text(ctx.cluster, fault.ports));
    if (auto remedy = avoid_failed_links(ctx, finding.severity)) finding.remedies.push_back(*remedy);
    finding.remedies.push_back({Remedy::permanent, fix});
    return finding;
  });
}

Findings port_findings(const Cluster& cluster, const Groups<std::string, Port>& texts, Severity severity,
                       std::string_view summary, const Remedy& remedy) {
  Ports ports;
  for (const auto& group : texts) append(ports, group.second);
  if (ports.empty()) return {};
  Finding finding = port_finding(ports, severity);
  finding.summary = sformat(fmt::runtime(summary), ports_text(cluster, ports));
  finding.evidence = port_lines(cluster, texts);
  finding.remedies = {remedy};
  return {finding};
}

Actions set_on_hosts(const Cluster& cluster, const std::string& name,
                     const std::map<HostId, std::string>& values) {
  Groups<std::string, HostId> groups;
  for (const auto& [host, value] : values) groups.add(value, host);
  if (groups.size() == 1 && values.size() == cluster.members.size())
    return {set_env(name, groups.begin()->first)};
  return mapped(groups, [&](const auto& group) { return set_env(name, group.first, group.second); });
}

Actions select_ports(const Cluster& cluster, const Ports& ports) {
  std::map<HostId, std::string> lists;
  for (const Port& port : ports) {
    std::string& list = lists[port.host()];
    // A leading "=" makes NCCL match whole names.
    list += (list.empty() ? "=" : ",") + port.name();
  }
  return set_on_hosts(cluster, "NCCL_IB_HCA", lists);
}

std::optional<Remedy> keep_working_rails(const RuleContext& ctx) {
  if (!any_of(ctx.verbs.links, [](const Link& link) { return link.passed(); }) &&
      !any_of(ctx.verbs.links, [](const Link& link) { return !link.working_hcas.empty(); }))
    return std::nullopt;
  const PortChoice choice = best_rails_of_all_hcas(ctx.cluster, ctx.verbs);
  if (choice.ports.empty()) return std::nullopt;
  return Remedy{Remedy::now, "Use only the HCAs that work on every host",
                select_ports(ctx.cluster, choice.ports),
                choice.tested ? "RDMA passed on every remaining rail" : ""};
}

std::optional<Remedy> avoid_failed_links(const RuleContext& ctx, Severity severity) {
  if (auto remedy = keep_working_rails(ctx)) return remedy;
  // Another finding has the GID or the MTU that makes a rail work.
  const bool has_better_fix =
      any_of(ctx.verbs.links, [](const Link& link) { return link.working_variant != nullptr; });
  if (severity != Severity::error || has_better_fix) return std::nullopt;
  return use_sockets();
}

// NCCL_IB_DISABLE would not stop a plugin, and the job's image may contain one that is not visible here.
Remedy use_sockets() {
  return {Remedy::now, "Use TCP on every host, which is much slower", {set_env("NCCL_NET", "Socket")}};
}

Remedy use_active_ports_or_sockets(const RuleContext& ctx) {
  const Ports ports = best_active_ports(ctx.cluster, ctx.verbs, ctx.cluster.ids());
  if (ports.empty()) return use_sockets();
  return {Remedy::now, "Use the HCAs that are active on every host", select_ports(ctx.cluster, ports)};
}

Gap traffic_gap(const RuleContext& ctx) {
  const Cluster& cluster = ctx.cluster;
  const auto& links = ctx.verbs.links;
  if (any_of(cluster.members,
             [](const Member& member) { return member.rdma.transport == Transport::plugin; }))
    return {"NCCL would load a network plugin that allclear does not model",
            cluster.is_distributed() && cluster.has_gpus()};
  if (cluster.job.from_tree) return {"--root reads files only", !links.empty()};
  if (!cluster.is_distributed()) return {"one host only; name more with -H"};
  if (links.empty()) return {"NCCL would not use InfiniBand or RoCE between these hosts"};
  const size_t untested = std::ranges::count_if(links, [](const Link& link) {
    return link.result == nullptr && !link.is_spare() && !link.mixes_link_layers();
  });
  if (untested == 0) return {};
  if (cluster.job.passive) return {"--passive sends no traffic", true};
  return {counted(untested, "RDMA path") + " not tested: time ran out; raise --timeout", true};
}

Gap traffic_gap_unless_offline(const RuleContext& ctx) {
  return ctx.cluster.job.from_tree ? Gap() : traffic_gap(ctx);
}

Findings hca_findings(const RuleContext& ctx, ReadinessStage stage, std::string_view summary,
                      const std::string& permanent_fix) {
  const Cluster& cluster = ctx.cluster;
  Groups<Severity, HcaFailure> groups;
  for (const HcaFailure& failure : ctx.verbs.hca_failures) {
    if (failure.stage == stage) groups.add(hca_severity(cluster, failure), failure);
  }
  return mapped(groups, [&](const auto& group) {
    const auto& [severity, failures] = group;
    const Member& first = *failures[0].member;
    const Strings devices = sorted_unique(mapped(failures, std::mem_fn(&HcaFailure::device)));
    const HostIds hosts =
        sorted_unique(mapped(failures, [](const HcaFailure& each) { return each.member->id; }));
    const bool same_everywhere = failures.size() == devices.size() * hosts.size();
    const std::string hcas = same_everywhere ? listed(devices, 3) : counted(failures.size(), "HCA");
    Finding finding{.severity = severity,
                    .hosts = hosts,
                    .summary = sformat(fmt::runtime(summary), hcas + " on " + cluster.names(hosts)),
                    .evidence = hca_lines(cluster, hosts, failures),
                    .data = {{"devices", devices}}};
    if (severity != Severity::note) finding.evidence.push_back(effect_on_job(cluster, first));
    if (const Actions actions = load_modules_or_bring_up(failures); !actions.empty()) {
      finding.remedies.push_back({Remedy::now, "Run this as root. It lasts until the next reboot", actions});
    } else if (severity == Severity::error && first.rdma.transport != Transport::none &&
               stage != ReadinessStage::selection && !has_lost_link_layer(cluster, first)) {
      finding.remedies.push_back(use_active_ports_or_sockets(ctx));
    }
    if (!permanent_fix.empty()) finding.remedies.push_back({Remedy::permanent, permanent_fix});
    return finding;
  });
}

}  // namespace allclear::causes
