#include "analysis/efa/efa_host.h"

#include "analysis/efa/ec2.h"
#include "base/containers.h"
#include "predict/gpu_paths.h"

namespace allclear::analysis {
namespace {

// `version` is 109 for 1.9. If it is absent, the newest is assumed.
PluginRequirements requirements_of(std::string_view type, std::optional<int64_t> version) {
  const auto since = [&](int first) { return version.value_or(first) >= first; };
  const auto both_since = [&](int first) { return PluginRequirements{since(first), since(first)}; };
  if (is_p4(type)) return {.gpu_direct = since(108)};
  if (type == "p5.48xlarge") return {.gpu_direct = since(108), .rdma_write = since(109)};
  if (starts_with_any(type, {"p5e.", "p5en."})) return both_since(113);
  if (starts_with_any(type, {"p6-", "p6e-"})) return both_since(114);
  if (contains(Strings{"g7e.12xlarge", "g7e.24xlarge", "g7e.48xlarge"}, type)) return both_since(117);
  return {};
}

}  // namespace

Strings attached_efas(const Member& member) {
  Strings addresses;
  if (member.facts.platform) {
    for (const PciDevice& device : member.facts.platform->pci) {
      if (is_efa(device.vendor, device.device)) addresses.push_back(device.address);
    }
  }
  for (const RdmaDevice& device : member.facts.rdma.devices) {
    if (device.is_efa()) add_once(addresses, device.address);
  }
  return addresses;
}

Strings efa_domains(const Member& member) {
  Strings names;
  for (const LibfabricInventory::Domain& domain : member.facts.rdma.fabric.domains) {
    if (domain.provider == kEfaProvider) add_once(names, domain.name);
  }
  if (member.facts.rdma.fabric.state != LibraryState::hung) return names;
  for (const RdmaDevice& device : member.facts.rdma.devices) {
    if (device.is_efa() && device.node == DeviceNode::usable) add_once(names, device.name + "-rdm");
  }
  return names;
}

int visible_gpus(const Member& member) {
  return static_cast<int>(std::ranges::count(member.gpus, true, &GpuDevice::visible));
}

int efas_for_job(const Member& member, int efas_of_host) {
  // A sandbox may hide the other GPUs from the PCI bus too.
  int all = gpus_of_instance_type(member.facts.rdma.product);
  if (member.facts.platform)
    all = std::max(all,
                   static_cast<int>(std::ranges::count_if(member.facts.platform->pci, &PciDevice::is_gpu)));
  const int visible = visible_gpus(member);
  return std::max(1, efas_of_host * visible / std::max({all, visible, 1}));
}

bool declines_efa(const Cluster& cluster, const Member& member) {
  const auto value = [&](const char* name) { return lower_case(predict::text_of(member.settings, name)); };
  if (cluster.job.uses("mpi")) return false;
  return !cluster.job.uses("nccl") || value("NCCL_NET") == "socket" || value("NCCL_NET_PLUGIN") == "none";
}

bool filters_out_efa(const Member& member) {
  const std::string filter = lower_case(value_of(member.environment, "FI_PROVIDER"));
  return !filter.empty() && contains(tokens(filter, "^,;"), kEfaProvider) == filter.starts_with('^');
}

HostIds efa_hosts_where(const Cluster& cluster, bool (*condition)(const Member&)) {
  return filtered(cluster.ids(), [&](HostId id) {
    const Member& member = cluster.at(id);
    return !attached_efas(member).empty() && !declines_efa(cluster, member) && !filters_out_efa(member) &&
           condition(member);
  });
}

std::optional<bool> libfabric_flag(const Member& member, std::string_view name) {
  const std::string value = lower_case(value_of(member.environment, name));
  if (contains(Strings{"1", "true", "yes", "on"}, value)) return true;
  if (contains(Strings{"0", "false", "no", "off"}, value)) return false;
  return std::nullopt;
}

bool needs_fork_support(const Member& member) {
  constexpr int kFirstForkSafeKernel = 513;
  const auto kernel = version_number(member.facts.kernel);
  return kernel && *kernel < kFirstForkSafeKernel;
}

bool has_verbs_fork_support(const Member& member) {
  return member.environment.contains("RDMAV_FORK_SAFE") || member.environment.contains("IBV_FORK_SAFE");
}

// aws-ofi-nccl turns it on, unless the job sets the variable.
bool has_fork_support(const Member& member) {
  return has_verbs_fork_support(member) ||
         libfabric_flag(member, kEfaForkSafe).value_or(member.rdma.transport == Transport::libfabric);
}

std::string plugin_version(const Member& member) {
  const NetPlugin* plugin = find_first(
      member.facts.rdma.plugins, [&](const NetPlugin& file) { return file.path == member.rdma.plugin; });
  return plugin != nullptr ? plugin->version : "";
}

std::optional<int64_t> version_number(std::string_view text) {
  const Strings parts = tokens(text, "v.-+abcdefghijklmnopqrstuwxyz");
  if (parts.size() < 2) return std::nullopt;
  const auto major = parse_integer(parts[0]);
  const auto minor = parse_integer(parts[1]);
  if (!major || !minor || *major > 99 || *minor > 99) return std::nullopt;
  return *major * 100 + *minor;
}

PluginRequirements plugin_requirements(const Member& member) {
  if (member.rdma.transport != Transport::libfabric || member.rdma.provider != kEfaProvider) return {};
  const auto value = [&](const char* name) { return lower_case(predict::text_of(member.settings, name)); };
  const auto is_off = [&](const char* name) { return contains(Strings{"", "0", "false"}, value(name)); };
  PluginRequirements required =
      requirements_of(member.facts.rdma.product, version_number(plugin_version(member)));
  required.gpu_direct &= is_off("OFI_NCCL_DISABLE_GDR_REQUIRED_CHECK");
  required.rdma_write &=
      is_off("OFI_NCCL_DISABLE_NATIVE_RDMA_CHECK") && value("OFI_NCCL_PROTOCOL") != "sendrecv";
  return required;
}

Severity severity_without_plugin(const Member& member) {
  return member.settings.contains("NCCL_NET") ? Severity::error : Severity::warning;
}

}  // namespace allclear::analysis
