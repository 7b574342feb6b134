#include "report/json_hosts.h"

#include "base/containers.h"
#include "report/machine_tree.h"

namespace allclear::report {
namespace {

void write_or_null(JsonText& json, std::string_view name, const auto& value, bool is_known) {
  if (is_known) return json.member(name, value);
  json.member(name, nullptr);
}

// Leaves the library's object open.
void open_library(JsonText& json, std::string_view name, const InterfaceAddress* end) {
  json.key(name);
  json.open('{');
  if (end == nullptr) {
    json.member("interface", nullptr);
    json.member("address", nullptr);
    return;
  }
  json.member("interface", end->label);
  json.member("address", end->address().text());
}

void write_labels(JsonText& json, std::string_view name, const std::vector<InterfaceAddress>& entries) {
  json.list(name, entries, [&](const InterfaceAddress& entry) { json.value(entry.label); });
}

void write_pairs(JsonText& json, std::string_view name, const GpuLayout& layout) {
  json.objects(name, layout.pairs, [&](const GpuPair& pair) {
    json.member("from", layout.devices[pair.from].index);
    json.member("to", layout.devices[pair.to].index);
    json.member("distance", name_of(pair.distance));
    json.member("path", name_of(pair.path));
    json.member("state", name_of(pair.state));
  });
}

const char* acs_name(Acs acs) {
  if (acs == Acs::present) return "present";
  return acs == Acs::absent ? "absent" : "unreadable";
}

void write_device(JsonText& json, const PciDevice& device, const Faults& faults) {
  json.member("address", device.address);
  write_or_null(json, "parent", device.parent, !device.parent.empty());
  json.member("kind", kind_of(device));
  json.member("id", sformat("{:04x}:{:04x}", device.vendor, device.device));
  write_or_null(json, "numa_node", device.numa_node, device.numa_node >= 0);
  write_or_null(json, "link_width", device.link_width, device.link_width > 0);
  write_or_null(json, "link_gt_per_s", device.link_speed / 1000.0, device.link_speed > 0);
  json.member("acs", acs_name(device.acs));
  write_or_null(json, "acs_control", device.acs_control, device.acs == Acs::present);
  json.member("iommu", device.iommu.empty() ? "off" : device.iommu);
  json.list("faults", faults, [&](const Fault& fault) { json.value(name_of(fault.cause)); });
}

void write_rdma(JsonText& json, const Choices& choices) {
  const RdmaLayout& layout = choices.rdma;
  const auto index_of = [&](int position) { return choices.gpus.devices[position].index; };
  json.member("transport", name_of(layout.transport));
  if (!layout.plugin.empty()) json.member("plugin", layout.plugin);
  if (layout.adapters.empty()) return;
  if (!layout.topology_file.empty()) json.member("topology_file", layout.topology_file);
  json.objects("adapters", layout.adapters, [&](const Adapter& adapter) {
    json.member("device", adapter.device);
    json.member("port", adapter.port);
    json.list("gpus", adapter.gpus, [&](int position) { json.value(index_of(position)); });
    json.member("spare", adapter.spare);
    json.list("distances", adapter.distances, [&](Distance distance) { json.value(name_of(distance)); });
    if (layout.transport != Transport::verbs) return;
    json.member("link_layer", adapter.link_layer == LinkLayer::ethernet ? "ethernet" : "infiniband");
    json.member("gid_index", adapter.gid_index);
    if (!adapter.fused_as.empty()) json.member("fused_as", adapter.fused_as);
    if (adapter.registration == GpuRegistration::data_direct) json.member("data_direct", true);
  });
  json.objects("gpu_direct", layout.gpus, [&](const GpuAccess& gpu) {
    json.member("gpu", index_of(gpu.card));
    json.member("distance", name_of(gpu.distance));
    json.member("state", name_of(gpu.direct));
  });
}

void write_nccl(JsonText& json, const Choices& choices) {
  open_library(json, "nccl", choices.nccl_bootstrap ? &*choices.nccl_bootstrap : nullptr);
  write_labels(json, "socket_interfaces", choices.nccl_sockets);
  const std::string version = choices.nccl_version ? choices.nccl_version->text() : "";
  write_or_null(json, "version", version, !version.empty());
  write_or_null(json, "library", choices.nccl_library, !choices.nccl_library.empty());
  if (!choices.gpus.pairs.empty()) write_pairs(json, "gpu_pairs", choices.gpus);
  write_rdma(json, choices);
  json.close('}');
}

}  // namespace

void write_prediction(JsonText& json, const Evidence& evidence, const Diagnosis& diagnosis, HostId host) {
  const Choices& choices = diagnosis.predictions.at(host);
  json.open('{');
  if (evidence.job.uses("nccl")) write_nccl(json, choices);
  if (evidence.job.uses("gloo")) {
    open_library(json, "gloo", choices.gloo.empty() ? nullptr : choices.gloo.data());
    write_labels(json, "interfaces", choices.gloo);
    json.close('}');
  }
  if (evidence.job.uses("mpi")) {
    json.key("mpi");
    json.open('{');
    write_labels(json, "interfaces", choices.mpi);
    json.close('}');
  }
  for (const auto& [name, own] : choices.advertised) {
    json.key(name);
    json.open('{');
    json.member("advertises", own.text);
    write_or_null(json, "address", own.address ? own.address->text() : "", own.address.has_value());
    json.close('}');
  }
  if (choices.store) {
    json.key("store");
    json.open('{');
    json.member("address", choices.store->text());
    json.member("port", choices.store_port);
    json.close('}');
  }
  json.close('}');
}

void write_topology(JsonText& json, const Evidence& evidence, const Diagnosis& diagnosis, HostId host) {
  const HostFacts& facts = *evidence.hosts[host].facts;
  const GpuLayout& layout = diagnosis.predictions.at(host).gpus;
  const Platform platform = facts.platform.value_or(Platform());
  json.open('{');
  write_or_null(json, "virtual_machine", platform.virtual_machine == true,
                platform.virtual_machine.has_value());
  json.objects("devices", platform.pci, [&](const PciDevice& pci) {
    write_device(json, pci, faults_on(diagnosis, host, names_of(facts, pci)));
  });
  json.objects("gpus", layout.devices, [&](const GpuDevice& gpu) {
    json.member("index", gpu.index);
    json.member("address", gpu.address);
    json.member("name", gpu.name);
    json.member("visible", gpu.visible);
  });
  write_pairs(json, "pairs", layout);
  json.close('}');
}

void write_measurement(JsonText& json, const Evidence& evidence, const Measurement& measurement) {
  json.open('{');
  json.member("kind", measurement.devices.empty() ? "tcp" : "rdma");
  json.member("from", evidence.hosts[measurement.from].name);
  json.member("to", evidence.hosts[measurement.to].name);
  if (measurement.devices.empty()) {
    json.member("address", measurement.address.text());
  } else {
    json.list("devices", measurement.devices, [&](const std::string& device) { json.value(device); });
  }
  json.member("latency_us", static_cast<double>(measurement.latency_us));
  json.close('}');
}

}  // namespace allclear::report
