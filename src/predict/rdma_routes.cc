#include "predict/rdma_routes.h"

#include "base/containers.h"
#include "predict/gpu_paths.h"
#include "predict/rdma_channels.h"
#include "predict/rdma_fusion.h"
#include "predict/rdma_layout.h"

namespace allclear::predict {
namespace {

// How one GPU would reach one of NCCL's network devices.
struct NetRoute {
  const NetDevice* net;
  Distance distance;
  GpuDirect direct;
  NcclTopology::Path direct_path;
  NcclTopology::Path path;  // through host memory, where there is no GPUDirect
  bool is_taken = false;
};

// NCCL prefers the widest path, and of those the nearest.
std::pair<int64_t, Distance> rank_of(const NcclTopology::Path& path) {
  return {-int64_t{path.rate_mbit}, path.distance};
}

// aws-ofi-nccl's file for a p4d puts the devices of each bus under one switch. This stands in for it where
// the file itself was not read.
TopologyFile p4d_topology(const Platform& platform) {
  using Element = TopologyFile::Element;
  TopologyFile file;
  const auto position_of = [&](Element::Kind kind, const std::string& name, int above) {
    const auto found = std::ranges::find(file.elements, name, &Element::name) - file.elements.begin();
    if (found == std::ssize(file.elements))
      file.elements.push_back({.kind = kind, .above = above, .name = name});
    return static_cast<int>(found);
  };
  for (const PciDevice& device : platform.pci) {
    if (!device.parent.empty() || (!device.is_gpu() && !is_efa(device.vendor, device.device))) continue;
    const int cpu = position_of(Element::Kind::cpu, std::to_string(device.numa_node), NcclTopology::kNoNode);
    const int bus = position_of(Element::Kind::pci, device.address.substr(0, device.address.rfind(':')), cpu);
    position_of(Element::Kind::pci, device.address, bus);
  }
  return file;
}

std::optional<TopologyFile> topology_file_for(const HostFacts& facts, const Settings& settings,
                                              Transport transport) {
  if (transport == Transport::libfabric && !settings.contains("NCCL_TOPO_FILE")) {
    if (facts.plugin_topology_file) return facts.plugin_topology_file;
    if (facts.platform && starts_with_any(facts.rdma.product, {"p4d.24xlarge", "p4de.24xlarge"}))
      return p4d_topology(*facts.platform);
  }
  return facts.topology_file;
}

// NCCL_NET_GDR_C2C has come to allow GPUDirect through a Grace CPU, in three steps.
bool is_near_enough(Distance distance, const Settings& settings, NcclVersion version) {
  const bool allows_c2c = version >= NcclVersion(2, 26) &&
                          number_of(settings, "NCCL_NET_GDR_C2C", version >= NcclVersion(2, 27) ? 1 : 0) != 0;
  Distance by_default = Distance::pxb;
  if (version >= NcclVersion(2, 29)) {
    if (allows_c2c) by_default = Distance::p2c;
  } else if (distance == Distance::p2c && allows_c2c) {
    distance = Distance::c2c;
  } else if (distance == Distance::p2c && version < NcclVersion(2, 27)) {
    distance = Distance::phb;
  }
  return distance <= level_of(settings, "NCCL_NET_GDR_LEVEL").value_or(by_default);
}

// What holds for all the GPUs of a host.
struct RoutingCase {
  bool heeds_links = true;
  bool has_one_gpu = false;
  bool knows_modules = true;
};

class GpuRouter {
 public:
  GpuRouter(const HostFacts& facts, const Settings& settings, NcclVersion version, NcclTopology& topology,
            const GpuDevice& gpu)
      : settings_(settings), version_(version), topology_(topology), node_(topology.place(gpu.address)) {
    const Gpu* known = gpu_info(facts, gpu);
    const PciDevice* on_bus = facts.platform ? facts.platform->find(gpu.address) : nullptr;
    on_grace_ = (known != nullptr && starts_with_any(known->name, {"NVIDIA GH", "NVIDIA GB"})) ||
                (on_bus != nullptr && on_bus->is_chip_to_chip_gpu());
    compute_capability_ = known != nullptr ? known->compute_capability : 0;
    offers_gpu_direct_ = !is_spark(facts) && !has(gpu.name, "GeForce") && !is_geforce(facts, gpu) &&
                         !topology.forbids_gpu_direct(node_);
  }

  // The GPU takes the best routes, and any other if it is alone on its host and its link has room.
  std::vector<NetRoute> routes(const std::vector<NetDevice>& nets, const RoutingCase& host) const {
    auto routes = mapped(nets, [&](const NetDevice& net) { return route(net, host); });
    const auto best = std::ranges::min(mapped(routes, [](const NetRoute& it) { return rank_of(it.path); }));
    for (NetRoute& route : routes) route.is_taken = rank_of(route.path) == best;
    const bool knows_link = node_ != NcclTopology::kNoNode && !on_grace_ &&
                            topology_.link_rate(node_) != NcclTopology::kUnlimitedRate;
    if (!host.has_one_gpu || !host.heeds_links || !knows_link ||
        std::ranges::all_of(routes, &NetRoute::is_taken))
      return routes;
    const auto candidates = mapped(routes, [](const NetRoute& it) {
      const NetDevice& net = *it.net;
      return ChannelRoute{it.path, net.guid.empty() ? net.name : sformat("{}/{}", net.guid, net.port),
                          net.rate_mbit, it.is_taken};
    });
    for (const size_t route : routes_with_channels(topology_, node_, compute_capability_, candidates))
      routes[route].is_taken = true;
    return routes;
  }

 private:
  // Only the search for the channels of a lone GPU follows the steps of a path.
  NetRoute route(const NetDevice& net, const RoutingCase& host) const {
    NcclTopology::Path direct = topology_.path(node_, net.node, host.has_one_gpu);
    const bool crosses_cpu = direct.distance >= Distance::phb;
    if (crosses_cpu) direct = path_through_cpu(net, host);
    NetRoute route{&net, direct.distance, state(net, direct.distance), direct, direct};
    const bool may_be_direct = route.direct == GpuDirect::no_module && !host.knows_modules;
    if (route.direct != GpuDirect::yes && !may_be_direct && !crosses_cpu)
      route.path = path_through_cpu(net, host);
    for (NcclTopology::Path* path : {&route.direct_path, &route.path})
      path->rate_mbit = host.heeds_links ? std::min(path->rate_mbit, net.rate_mbit) : 0;
    return route;
  }

  NcclTopology::Path path_through_cpu(const NetDevice& net, const RoutingCase& host) const {
    const int cpu = topology_.cpu_above(node_);
    NcclTopology::Path path = topology_.path(cpu, net.node, host.has_one_gpu);
    if (!on_grace_) {
      const NcclTopology::Path to_cpu = topology_.path(node_, cpu, host.has_one_gpu);
      path.rate_mbit = std::min(path.rate_mbit, to_cpu.rate_mbit);
      append(path.steps, to_cpu.steps);
    } else if (path.distance == Distance::phb) {
      path.distance = Distance::p2c;
    }
    return path;
  }

  GpuDirect state(const NetDevice& net, Distance distance) const {
    if (!offers_gpu_direct_) return GpuDirect::not_offered;
    if (!is_near_enough(distance, settings_, version_)) return GpuDirect::too_far;
    return net.takes_gpu_memory ? GpuDirect::yes : GpuDirect::no_module;
  }

  const Settings& settings_;
  const NcclVersion version_;
  const NcclTopology& topology_;
  const int node_;
  int compute_capability_ = 0;
  bool on_grace_ = false;
  bool offers_gpu_direct_ = false;
};

// The best route that the GPU takes with GPUDirect. If there is none, the one that it would take says why.
const NetRoute& telling_route(const std::vector<NetRoute>& routes) {
  return *std::ranges::min_element(routes, {}, [](const NetRoute& route) {
    return std::pair(!route.is_taken || route.direct != GpuDirect::yes, rank_of(route.direct_path));
  });
}

GpuAccess assign_adapters(const std::vector<NetRoute>& routes, int gpu, std::vector<Adapter>& adapters) {
  const NetRoute& telling = telling_route(routes);
  for (Adapter& adapter : adapters) adapter.distances.push_back(Distance::sys);
  for (const NetRoute& route : routes) {
    for (const size_t position : route.net->adapters) {
      Adapter& adapter = adapters[position];
      adapter.distances.back() = std::min(adapter.distances.back(), route.distance);
      if (!route.is_taken) continue;
      add_once(adapter.gpus, gpu);
      adapter.takes_gpu_memory =
          telling.direct == GpuDirect::yes ? route.direct == GpuDirect::yes : route.net->takes_gpu_memory;
      if (contains(route.net->data_direct, position) && !adapter.registration)
        adapter.registration = GpuRegistration::data_direct;
    }
  }
  return {gpu, telling.distance, telling.direct};
}

}  // namespace

void route_gpus(const HostFacts& facts, const Settings& settings, NcclVersion version, bool from_tree,
                RdmaLayout& layout) {
  const std::optional<TopologyFile> file = topology_file_for(facts, settings, layout.transport);
  if (file && !file->elements.empty()) layout.topology_file = file->path;
  NcclTopology topology(facts, file ? &*file : nullptr, version);
  const auto gpus = job_gpus(facts, settings);
  for (const GpuDevice& gpu : gpus) {
    if (gpu.visible) topology.place(gpu.address);
  }
  std::vector<NetDevice> nets = net_devices(facts, settings, version, topology, layout);
  std::map<int, std::vector<size_t>> order_keys;
  for (const NetDevice& net : nets) order_keys[net.node] = topology.order_key(net.node);
  std::ranges::stable_sort(
      nets, {}, [&](const NetDevice& net) -> const auto& { return order_keys[net.node]; });

  // aws-ofi-nccl groups its devices by GPU, and tells NCCL that their links are as wide as the GPU's. A copy
  // of sysfs often lacks the files that show peermem and the open module.
  const RoutingCase host{.heeds_links = layout.transport == Transport::verbs,
                         .has_one_gpu = std::ranges::count_if(gpus, &GpuDevice::visible) == 1 && !facts.amd,
                         .knows_modules = !from_tree};
  for (Adapter& adapter : layout.adapters) adapter.distances.reserve(gpus.size());
  for (int position = 0; position < std::ssize(gpus) && !nets.empty(); ++position) {
    if (!gpus[position].visible) continue;
    const GpuRouter router(facts, settings, version, topology, gpus[position]);
    layout.gpus.push_back(assign_adapters(router.routes(nets, host), position, layout.adapters));
  }

  int fastest = 0;
  for (const NetDevice& net : nets) fastest = std::max(fastest, net.rate_mbit);
  for (size_t i = 0; i < layout.adapters.size(); ++i) {
    const auto is_fastest = [&](const NetDevice& net) {
      return net.rate_mbit == fastest && contains(net.adapters, i);
    };
    layout.adapters[i].spare =
        layout.gpus.empty() ? !any_of(nets, is_fastest) : layout.adapters[i].gpus.empty();
  }
}

}  // namespace allclear::predict
