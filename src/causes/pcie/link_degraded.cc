#include "analysis/gpu/adapters.h"
#include "analysis/gpu/amd_host.h"
#include "analysis/rdma/port.h"
#include "causes/common/bench_findings.h"
#include "causes/common/per_host.h"
#include "predict/ceilings.h"
#include "predict/gpu_paths.h"

namespace allclear::causes {
namespace {

// "runs at x8, but both ends support x16". Empty if the link is as wide and fast as both ends support.
std::string link_shortfall(const predict::PcieLink& link) {
  const PciDevice& device = *link.device;
  if (device.vanished) return "";
  if (device.link_width > 0 && device.link_width < link.allowed_width())
    return sformat("runs at x{}, but both ends support x{}", device.link_width, link.allowed_width());
  // An idle GPU lowers its link speed to save power.
  if (device.is_gpu() || device.link_speed <= 0 || device.link_speed >= link.allowed_speed()) return "";
  return sformat("runs at {:g} GT/s, but both ends support {:g} GT/s", device.link_speed / 1000.0,
                 link.allowed_speed() / 1000.0);
}

Finding degraded_link_finding(const GpuHost& host, const std::string& whose, const std::string& address,
                              const std::string& shortfall) {
  const Remedy reseat{
      Remedy::permanent,
      "Reseat the card, or try another slot or riser. The slot may also be wired with fewer lanes"};
  const Action lspci = root_command({"lspci", "-vv", "-s", address}, {host.member.id});
  return {.severity = Severity::warning,
          .summary = sformat("a PCIe link above {} {}", whose, shortfall),
          .evidence = {sformat("The link is that of device {}.", address)},
          .remedies = {reseat, {Remedy::inspect, "Compare LnkCap with LnkSta", {lspci}}},
          .data = {{"devices", Strings{address}}}};
}

// An AMD card holds a switch, whose link slows down while the GPU is idle. A Radeon's then narrows too.
bool is_saving_power(const GpuHost& host, int position, const predict::PcieLink& link) {
  constexpr int kAmdBridgeVendor = 0x1022;
  const PciDevice& device = *link.device;
  const bool is_on_card = device.vendor == kAmdGpuVendor || device.vendor == kAmdBridgeVendor;
  if (!host.member.facts.amd || !is_on_card || device.link_speed >= link.allowed_speed()) return false;
  return device.link_width >= link.allowed_width() || !predict::is_instinct(kfd_gpu(host, position));
}

Findings degraded_gpu_links(const GpuHost& host) {
  Groups<std::pair<std::string, std::string>, int> links;  // by address and shortfall
  for (const int position : host.visible()) {
    if (host.is_chip_to_chip(position)) continue;
    for (const predict::PcieLink& link : predict::pcie_links(host.platform, host.device(position).address)) {
      if (is_saving_power(host, position, link)) continue;
      if (const std::string shortfall = link_shortfall(link); !shortfall.empty())
        links.add({link.device->address, shortfall}, position);
    }
  }
  return mapped(links, [&](const auto& group) {
    const auto& [address, shortfall] = group.first;
    return degraded_link_finding(host, host.names(group.second), address, shortfall);
  });
}

bool is_above_a_gpu(const GpuHost& host, const predict::PcieLink& link) {
  return any_of(host.visible(), [&](int position) {
    return contains(predict::bridges_above(host.platform, host.device(position).address), link.port);
  });
}

struct AdapterLink {
  predict::PcieLink link;
  Strings adapters;
  int64_t wire_megabits = 0;
};

// NCCL avoids an HCA whose link is narrow, so that one counts too if it is beside a GPU.
std::vector<const RdmaDevice*> job_adapters(const GpuHost& host) {
  auto devices = mapped(adapters_in_use(host), [](const AdapterInUse& adapter) { return &adapter.device; });
  for (const Port& port : listed_ports(host.member)) {
    if (is_beside_a_gpu(host.member, port.device->address) &&
        !gpus_have_nearer_hcas(host.member, port.device->address, port.facts->rate_mbit))
      add_once(devices, port.device);
  }
  // The link of an EFA is emulated, even on a metal instance.
  return filtered(devices, [](const RdmaDevice* device) { return !device->is_efa(); });
}

int64_t wire_megabits(const RdmaDevice& device) {
  int64_t sum = 0;
  for (const RdmaPort& port : device.ports) {
    if (port.state == PortState::active) sum += port.rate_mbit;
  }
  return sum;
}

int64_t link_megabits(const PciDevice& device) {
  return predict::pcie_bytes_per_s(device.link_width, device.link_speed) * 8 / 1'000'000;
}

// By the port above the link, which the functions of one card share.
std::map<std::string, AdapterLink> degraded_links_of_adapters(const GpuHost& host) {
  std::map<std::string, AdapterLink> links;
  for (const RdmaDevice* adapter : job_adapters(host)) {
    for (const predict::PcieLink& link : predict::pcie_links(host.platform, adapter->address)) {
      if (link_shortfall(link).empty() || is_above_a_gpu(host, link)) continue;
      AdapterLink& entry = links.try_emplace(link.port->address, AdapterLink{link}).first->second;
      if (contains(entry.adapters, adapter->name)) continue;
      entry.adapters.push_back(adapter->name);
      entry.wire_megabits += wire_megabits(*adapter);
    }
  }
  return links;
}

Finding degraded_adapter_finding(const Cluster& cluster, const GpuHost& host, const AdapterLink& degraded) {
  const PciDevice& device = *degraded.link.device;
  Finding finding =
      degraded_link_finding(host, listed(degraded.adapters), device.address, link_shortfall(degraded.link));
  const int64_t megabits = link_megabits(device);
  if (megabits > 0 && degraded.wire_megabits > 0)
    finding.evidence.push_back(sformat("It carries at most {} Gb/s, and the network port runs at {} Gb/s.",
                                       megabits / 1000, degraded.wire_megabits / 1000));
  // A link that still outruns the wire costs nothing, and neither does one that a job on one host leaves
  // idle.
  const bool outruns_wire = degraded.wire_megabits > 0 && megabits >= degraded.wire_megabits;
  if (outruns_wire || !spans_hosts(cluster)) finding.severity = Severity::note;
  return finding;
}

// The widest PCIe link of the job's adapters on any host, in Mb/s, by their model and port rate.
using WidestLinks = std::map<std::pair<std::string, int64_t>, int64_t>;

WidestLinks widest_adapter_links(const RuleContext& ctx) {
  WidestLinks widest;
  for (const GpuHost& host : ctx.gpus) {
    for (const AdapterInUse& adapter : adapters_in_use(host)) {
      int64_t& most = widest[{adapter.device.board, wire_megabits(adapter.device)}];
      most = std::max(most, link_megabits(*host.platform.find(adapter.device.address)));
    }
  }
  return widest;
}

// The link is as wide as the slot allows. Some machines are built so, and only its peers can tell.
Findings adapters_in_narrow_slots(const Cluster& cluster, const GpuHost& host, const WidestLinks& widest) {
  Findings findings;
  if (!spans_hosts(cluster)) return findings;
  for (const RdmaDevice* adapter : job_adapters(host)) {
    const auto links = predict::pcie_links(host.platform, adapter->address);
    const int64_t wire = wire_megabits(*adapter);
    const auto best = widest.find({adapter->board, wire});
    if (links.empty() || !link_shortfall(links[0]).empty() || best == widest.end()) continue;
    const PciDevice& device = *links[0].device;
    const int64_t own = link_megabits(device);
    if (own == 0 || own >= wire || 3 * own > 2 * best->second) continue;
    Finding finding = degraded_link_finding(
        host, adapter->name, device.address,
        sformat("is limited to x{} at {:g} GT/s by its slot", device.link_width, device.link_speed / 1000.0));
    finding.evidence.push_back(sformat(
        "It carries at most {} Gb/s. The port runs at {} Gb/s, and other HCAs of this model have {} Gb/s.",
        own / 1000, wire / 1000, best->second / 1000));
    finding.remedies[0].summary = "Move the card to a slot with more lanes, or check the BIOS's bifurcation";
    findings.push_back(std::move(finding));
  }
  return findings;
}

Findings find_degraded_links(const RuleContext& ctx) {
  const WidestLinks widest = widest_adapter_links(ctx);
  return for_each_host(ctx, [&](const GpuHost& host) -> Findings {
    // A hypervisor reports made-up widths and speeds.
    if (host.is_virtual()) return {};
    Findings findings = degraded_gpu_links(host);
    for (const auto& [port, link] : degraded_links_of_adapters(host))
      findings.push_back(degraded_adapter_finding(ctx.cluster, host, link));
    append(findings, adapters_in_narrow_slots(ctx.cluster, host, widest));
    return findings;
  });
}

Finding degraded_under_load(const GpuHost& host, const std::string& whose, const std::string& address,
                            const std::string& shortfall) {
  Finding finding = degraded_link_finding(host, whose, address, shortfall);
  finding.hosts = {host.member.id};
  finding.summary = sformat("On {}, {}", host.member.host.name, finding.summary);
  return finding;
}

Findings find_degraded_nic_links(const BenchContext& ctx) {
  std::map<HostId, std::map<std::string, const TimedPath*>> nics;  // by PCI address
  for (const TimedPath& path : ctx.speeds.paths) {
    if (path.test.kind != BenchKind::gpu && path.test.from.gpu.empty())
      nics[path.test.from.host][path.test.from.pci] = &path;
  }
  Findings findings;
  for (const GpuHost& host : ctx.gpus) {
    if (host.is_virtual()) continue;
    const auto from_facts = degraded_links_of_adapters(host);
    for (const auto& [address, path] : nics[host.member.id]) {
      const auto links = predict::pcie_links(host.platform, address);
      if (links.empty()) continue;
      // Before RDMA is timed, the check has reported these already.
      if (path->test.kind == BenchKind::rdma && !host.layout.devices.empty() &&
          from_facts.contains(links[0].port->address))
        continue;
      const PciDevice& device = *links[0].device;
      const std::string shortfall = link_shortfall(links[0]);
      // A link that still outruns the wire costs nothing.
      if (!shortfall.empty() &&
          predict::pcie_bytes_per_s(device.link_width, device.link_speed) <= path->ceiling.bytes_per_s)
        findings.push_back(degraded_under_load(host, path->test.from.device, address, shortfall));
    }
  }
  return findings;
}

Findings find_degraded_gpu_links(const BenchContext& ctx) {
  auto copies = gpu_copies_by_host(ctx.speeds);
  Findings findings;
  for (const GpuHost& host : ctx.gpus) {
    for (const int gpu : host.visible()) {
      const std::string& address = host.device(gpu).address;
      const std::string shortfall = shortfall_under_load(host, address, copies[host.member.id]);
      if (!shortfall.empty())
        findings.push_back(degraded_under_load(host, host.names({gpu}), address, shortfall));
    }
  }
  return findings;
}

}  // namespace

const Cause pcie_link_degraded{
    .meaning = "A PCIe link is narrower or slower than it should be",
    .how_found =
        "Reads the width and speed of the links above the job's GPUs and RDMA adapters. An idle GPU lowers "
        "its link speed, so only `bench` checks that, during copies.",
    .fix = "Reseat the card, or try another slot or riser.",
    .traits = kCostsSpeed | kRdmaPath | kGpuPath,
    .check = find_degraded_links,
    .needs = kFacts | kGpus | kBus | kWorksOffline,
    .tool_output = "lspci",
    .bench = {{BenchStage::any_path, find_degraded_nic_links}, {BenchStage::gpu, find_degraded_gpu_links}},
};

}  // namespace allclear::causes
