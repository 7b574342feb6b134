#include <set>

#include "causes/common/host_differences.h"
#include "predict/amd_gpus.h"

namespace allclear::causes {
namespace {

using HostValue = std::optional<std::string>;

// It returns the finding that it added, or null.
template <typename Value>
Finding* compare_hosts(const Cluster& cluster, std::string_view property, Severity severity,
                       Findings& findings, Value value_of) {
  auto finding = differing_hosts(cluster, severity, value_of);
  if (!finding) return nullptr;
  finding->summary = sformat("{} from the other hosts in {}",
                             subject(cluster, finding->hosts, "differs", "differ"), property);
  finding->data["property"] = std::string(property);
  if (severity != Severity::note)
    finding->remedies = {{Remedy::permanent, "Make the hosts the same, or leave out those that differ"}};
  return &findings.emplace_back(std::move(*finding));
}

// These name a host's own devices or files, or only control logging.
bool may_differ(std::string_view name) {
  return starts_with_any(
             name, {"NCCL_DEBUG", "NCCL_SOCKET_IFNAME", "NCCL_OOB_NET_IFNAME", "NCCL_IB_HCA",
                    "NCCL_IB_GID_INDEX", "NCCL_IB_ADDR_", "NCCL_HOSTID", "NCCL_COMM_ID", "NCCL_RAS_ADDR",
                    "NCCL_PROXY_CPUSET", "NCCL_SET_THREAD_NAME", "NCCL_SOCKET_FAMILY"}) ||
         name.ends_with("_FILE");
}

void compare_nccl_setting(const Cluster& cluster, std::string_view name, Findings& findings) {
  Finding* finding = compare_hosts(cluster, name, Severity::warning, findings, [&](const Member& member) {
    const predict::Setting* setting = lookup(member.settings, name);
    return setting != nullptr ? sformat("{}={}", name, in_quotes(setting->value)) : "not set";
  });
  if (finding == nullptr) return;
  for (const HostId host : finding->hosts) {
    const predict::Setting* setting = lookup(cluster.at(host).settings, name);
    if (setting != nullptr && !setting->file.empty())
      add_once(finding->evidence, sformat("It is set in {}.", setting->file));
  }
  finding->evidence.emplace_back(
      "Ranks that disagree on a setting can hang or fail with \"message truncated\".");
}

// The variables that any host sets and that must not differ: NCCL's in their order, and then RCCL's own.
Strings variables_to_compare(const Cluster& cluster) {
  std::set<std::string_view> set_somewhere;
  Strings of_rccl;
  for (const Member& member : cluster.members) {
    for (const auto& [name, setting] : member.settings) {
      set_somewhere.insert(name);
      if (member.facts.amd && name.starts_with("RCCL_")) add_once(of_rccl, name);
    }
  }
  Strings names;
  for (const predict::NcclVariable& variable : predict::nccl_variables()) {
    if (set_somewhere.contains(variable.name)) names.emplace_back(variable.name);
  }
  append(names, of_rccl);
  std::erase_if(names, may_differ);
  return names;
}

const Interface* job_interface(const Cluster& cluster, const Member& member) {
  const bool by_nccl = cluster.job.uses("nccl") && member.nccl.bootstrap;
  if (!by_nccl && member.gloo.devices.empty()) return nullptr;
  const InterfaceAddress& end = by_nccl ? *member.nccl.bootstrap : member.gloo.devices[0];
  return member.is_internal(end) ? nullptr : member.facts.interface(end.device());
}

void compare_interfaces(const Cluster& cluster, Findings& findings) {
  Finding* mtu = compare_hosts(cluster, "MTU", Severity::note, findings, [&](const Member& member) {
    const Interface* interface = job_interface(cluster, member);
    return interface != nullptr ? sformat("MTU {}", interface->mtu) : HostValue();
  });
  if (mtu != nullptr)
    mtu->evidence.emplace_back("TCP uses the smaller size; RoCE and UDP may lose large packets.");
  compare_hosts(cluster, "link speed", Severity::note, findings, [&](const Member& member) {
    const Interface* interface = job_interface(cluster, member);
    return interface != nullptr && interface->speed_mbit > 0 ? sformat("{} Mb/s", interface->speed_mbit)
                                                             : HostValue();
  });
}

void compare_gpus(const Cluster& cluster, Findings& findings) {
  compare_hosts(cluster, "GPU count", Severity::warning, findings, [&](const Member& member) {
    // In an NCCL job, a host with no GPU has a finding of its own.
    const bool is_missing = member.facts.gpu_count == 0 && cluster.job.uses("nccl");
    return is_missing ? HostValue() : counted(member.facts.gpu_count, "GPU");
  });
  compare_hosts(cluster, "amdgpu driver", Severity::warning, findings, [](const Member& member) {
    const auto& amd = member.facts.amd;
    return amd && !amd->driver.empty() ? "amdgpu " + amd->driver : HostValue();
  });
  compare_hosts(cluster, "GPU model", Severity::note, findings, [](const Member& member) {
    if (member.facts.amd) {
      const auto gpus = predict::amd_gpus(member.facts);
      return gpus.empty() ? HostValue() : gpus[0].name;
    }
    return member.facts.gpu_inventory.gpus.empty() ? HostValue() : member.facts.gpu_inventory.gpus[0].name;
  });
  compare_hosts(cluster, "NVIDIA driver", Severity::warning, findings, [](const Member& member) {
    return member.facts.gpu_inventory.driver.empty() ? HostValue()
                                                     : "driver " + member.facts.gpu_inventory.driver;
  });
}

// Gives a host's value: the distinct values of its active RDMA ports.
auto of_active_ports(std::string (*value_of)(const Port&)) {
  return [value_of](const Member& member) {
    const Ports active = filtered(active_ports(member), [&](const Port& port) {
      return !gpus_have_nearer_hcas(member, port.device->address, port.facts->rate_mbit);
    });
    return active.empty() ? HostValue() : join(sorted_unique(mapped(active, value_of)), ", ");
  };
}

void compare_rdma(const RuleContext& ctx, Findings& findings) {
  const Cluster& cluster = ctx.cluster;
  compare_hosts(cluster, "RDMA port count", Severity::warning, findings, [&](const Member& member) {
    // Storage ports, and those of other jobs' GPUs, may differ.
    Ports ports = filtered(listed_ports(member),
                           [&](const Port& port) { return is_beside_a_gpu(member, port.device->address); });
    if (ports.empty()) ports = listed_ports(member);
    const bool explained = ports.empty() || ctx.verbs.has_hca_failure(member.id);
    return explained ? HostValue() : counted(ports.size(), "port") + " for NCCL";
  });
  const auto model = of_active_ports([](const Port& port) { return port.device->board; });
  const auto rate =
      of_active_ports([](const Port& port) { return sformat("{:g} Gb/s", port.facts->rate_mbit / 1000.0); });
  const auto firmware = of_active_ports([](const Port& port) { return "firmware " + port.device->firmware; });
  // Among HCAs of one model, a slow port is reported as a degraded link.
  if (differing_hosts(cluster, Severity::note, model))
    compare_hosts(cluster, "RDMA rates", Severity::warning, findings, rate);
  compare_hosts(cluster, "RDMA firmware", Severity::note, findings, firmware);
}

Findings find_cluster_drift(const RuleContext& ctx) {
  const Cluster& cluster = ctx.cluster;
  Findings findings;
  if (cluster.job.uses("nccl")) {
    for (const std::string& name : variables_to_compare(cluster))
      compare_nccl_setting(cluster, name, findings);
  }
  compare_interfaces(cluster, findings);
  compare_hosts(cluster, "kernel release", Severity::note, findings,
                [](const Member& member) { return "Linux " + member.facts.kernel; });
  compare_hosts(cluster, "having NCCL", Severity::note, findings, [](const Member& member) {
    return sformat("{}{} was found", member.facts.nccl_libraries.empty() ? "no " : "",
                   member.facts.amd ? "librccl.so.1" : "libnccl.so.2");
  });
  compare_gpus(cluster, findings);
  compare_rdma(ctx, findings);
  return findings;
}

}  // namespace

const Cause cluster_drift{
    .meaning = "A few hosts differ from the rest",
    .how_found =
        "Compares NCCL settings, GPUs, driver, RDMA ports and firmware, MTU, link speed and kernel across "
        "the hosts.",
    .fix = "Make the hosts the same, or leave out those that differ.",
    .check = find_cluster_drift,
    .needs = kFacts | kPeers | kWorksOffline,
};

}  // namespace allclear::causes
