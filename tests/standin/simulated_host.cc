#include "simulated_host.h"

#include "base/containers.h"

namespace standin {
namespace {

using namespace allclear;

constexpr int kRails = 8;
constexpr int kMtu = 9000;
constexpr int kPerOctet = 250;

std::string address_text(int network, int host) {
  return sformat("10.{}.{}.{}", network, host / kPerOctet, host % kPerOctet + 1);
}

IpAddress ip(const std::string& text) { return IpAddress::parse(text).value_or(IpAddress()); }

NameLookups looked_up(const Strings& names) {
  NameLookups found;
  for (const std::string& name : names) {
    if (const auto number = name.starts_with("node") ? parse_integer(name.substr(4)) : std::nullopt)
      found[name] = {{ip(address_text(0, static_cast<int>(*number) - 1))}};
  }
  return found;
}

bool is_in_rack(int first, int host) {
  return first >= 0 && host >= first && host < first + SimulatedCluster::kRack;
}

void add_interface(HostFacts& facts, const std::string& name, const std::string& address) {
  facts.interfaces.push_back({.name = name,
                              .index = static_cast<int>(facts.interfaces.size()) + 1,
                              .up = true,
                              .running = true,
                              .mtu = kMtu,
                              .speed_mbit = 400'000,
                              .mac = "02:00:00:00:00:01"});
  facts.addresses.push_back({name, {ip(address), 16}});
}

// A root port and a switch, with an adapter and perhaps a GPU below.
void add_rail(HostFacts& facts, int host, int rail, bool with_gpu) {
  const auto slot = [&](int bus) { return sformat("0000:{:02x}:00.0", 16 * (rail + 1) + bus); };
  Platform& platform = facts.platform ? *facts.platform : facts.platform.emplace();
  const auto add = [&](int bus, int parent, int vendor, int class_code, const std::string& driver) {
    platform.pci.push_back({.address = slot(bus),
                            .parent = parent < 0 ? "" : slot(parent),
                            .host_bridge = sformat("pci0000:{:02x}", 16 * (rail + 1)),
                            .vendor = vendor,
                            .device = 0x1021,
                            .class_code = class_code,
                            .numa_node = rail / 4,
                            .driver = driver,
                            .link_width = 16,
                            .max_link_width = 16,
                            .link_speed = 32'000,
                            .max_link_speed = 32'000,
                            .acs = Acs::absent});
  };
  for (const auto& [bus, parent] : {std::pair(0, -1), {1, 0}, {2, 1}, {3, 1}})
    add(bus, parent, 0x1000, 0x060400, "pcieport");
  add(4, 2, kMellanoxVendor, 0x020000, "mlx5_core");

  const std::string interface = sformat("rail{}", rail);
  add_interface(facts, interface, address_text(rail + 1, host));
  RdmaPort port{.state = PortState::active,
                .physical_state = "LinkUp",
                .link_layer = LinkLayer::ethernet,
                .rate_mbit = 400'000,
                .interface = interface};
  for (int index = 0; index < 4; ++index)
    port.gids.push_back({index, ip(index < 2 ? "fe80::1" : "::ffff:" + address_text(rail + 1, host)),
                         1 + index % 2, interface});
  facts.rdma.devices.push_back({.name = sformat("mlx5_{}", rail),
                                .address = slot(4),
                                .vendor = kMellanoxVendor,
                                .firmware = "28.39.1002",
                                .board = "MT_0000000838",
                                .node = DeviceNode::usable,
                                .ports = {port}});
  facts.rdma.verbs.devices.push_back({.name = sformat("mlx5_{}", rail), .active_mtu = {4096}});
  if (!with_gpu) return;

  add(5, 3, kNvidiaVendor, 0x030200, "nvidia");
  Gpu gpu{.index = rail,
          .uuid = sformat("GPU-{:08x}-{:04x}", host, rail),
          .name = "NVIDIA H100 80GB HBM3",
          .address = slot(5),
          .compute_capability = 90,
          .memory_bytes = int64_t{80} << 30,
          .bar1_bytes = int64_t{128} << 30};
  for (int link = 0; link < 18; ++link)
    gpu.nvlinks.push_back({.index = link, .active = true, .to_switch = true});
  for (int peer = 0; peer < kRails; ++peer) {
    if (peer != rail) gpu.peers.push_back(peer);
  }
  facts.gpu_inventory.gpus.push_back(gpu);
}

GpuResult all_intact(const GpuTest& test) {
  using enum GpuMethod;
  GpuResult result;
  const int count = static_cast<int>(test.uuids.size());
  for (int from = 0; from < count; ++from) {
    for (int to = 0; to < count; ++to) {
      for (const GpuMethod method :
           from == to ? std::vector{local, to_host, from_host} : std::vector{copy, store, load, ipc})
        result.transfers.push_back(
            {from, to, method, GpuOutcome::intact, method == copy ? 350'000 : 0, 64 << 20});
    }
  }
  if (test.multicast) result.transfers.push_back({.method = multicast});
  return result;
}

}  // namespace

HostFacts SimulatedHost::facts(const Strings& names) const {
  HostFacts facts{.hostname = sformat("node{}", number_ + 1),
                  .kernel = "6.8.0",
                  .architecture = "x86_64",
                  .open_files_soft = 1 << 20,
                  .open_files_hard = 1 << 20,
                  .gpu_count = cluster_.gpus};
  facts.names = looked_up(names);
  facts.names.merge(looked_up({facts.hostname}));
  add_interface(facts, "eth0", address_text(0, number_));
  for (int rail = 0; rail < kRails; ++rail) add_rail(facts, number_, rail, rail < cluster_.gpus);
  facts.rdma.devices.push_back(
      {.name = "mlx5_8", .ports = {{.physical_state = "Disabled", .link_layer = LinkLayer::ethernet}}});
  facts.rdma.verbs.state = LibraryState::ok;
  facts.rdma.memlock_bytes = kUnlimited;
  facts.rdma.peer_memory = {"nvidia_peermem"};
  if (cluster_.gpus > 0)
    std::tie(facts.gpu_inventory.state, facts.gpu_inventory.driver) =
        std::tuple(GpuInventory::State::ok, "580.95.05");
  return facts;
}

TcpResult SimulatedHost::dial(const ConnectBatch& dial) const {
  constexpr int kFeudDistance = 256;
  const int peer = dial.address.bytes[2] * kPerOctet + dial.address.bytes[3] - 1;
  const int feud = cluster_.feuding_rack;
  const bool is_cut = is_in_rack(cluster_.lost_rack, peer) != is_in_rack(cluster_.lost_rack, number_) ||
                      (is_in_rack(feud, std::min(peer, number_)) &&
                       is_in_rack(feud + kFeudDistance, std::max(peer, number_)));
  TcpResult result{.source = ip(address_text(dial.address.bytes[1], number_)), .latency_us = 30};
  for (const ConnectProbe& probe : dial.probes) {
    const bool is_filtered = peer == cluster_.firewalled && probe.port != 29500 && probe.port / 1000 != 40;
    result.answers.push_back({probe.port, probe.packet == kFullSize ? kMtu : probe.packet,
                              is_cut || is_filtered ? Outcome::timed_out : Outcome::open});
  }
  return result;
}

RdmaSideState SimulatedHost::rdma_state(RdmaStep step, const RdmaSide& side) const {
  constexpr int64_t kLarge = int64_t{0x7f12} << 32;
  RdmaSideState state{RdmaAddress{.seed = kLarge + number_,
                                  .gid = ip("::ffff:" + address_text(1, number_)),
                                  .ethernet = true,
                                  .queue_pair = 4711,
                                  .mtu = 4096,
                                  .key = 1 << 20,
                                  .source = kLarge,
                                  .landing = kLarge + 4096}};
  if (step != RdmaStep::close) return state;
  const RdmaTest& test = side.test;
  const auto is_dead = [&](const RdmaEnd& it) {
    return it.host == cluster_.dead_adapter && it.device == "mlx5_3";
  };
  const auto is_behind_leaf = [&](const RdmaEnd& it) {
    return is_in_rack(cluster_.lost_leaf, it.host) && it.device == "mlx5_5";
  };
  state.result =
      is_dead(test.from) || is_dead(test.to) || is_behind_leaf(test.from) != is_behind_leaf(test.to)
          ? RdmaResult{RdmaOutcome::failed, RdmaStage::small_write, false, kRetriesExceeded}
          : RdmaResult{.mtu = 4096, .latency_us = 3};
  return state;
}

Reply SimulatedHost::answer(const Request& request) {
  Reply reply;
  if (request.collect) reply.facts = facts(request.collect->names);
  reply.resolved = looked_up(request.resolve);
  for (const Binding& binding : request.listen ? request.listen->bindings : std::vector<Binding>())
    reply.bound.push_back(
        mapped(binding.ports, [&](int port) { return port != kEphemeralPort ? port : 33'001 + number_; }));
  reply.dialled = mapped(request.dials, [&](const ConnectBatch& it) { return dial(it); });
  reply.ssh_logins.resize(request.ssh_logins.size());
  if (request.gpu) reply.gpu = all_intact(*request.gpu);
  if (!request.rdma) return reply;
  const RdmaStep step = request.rdma->step;
  if (step == RdmaStep::open) sides_ = request.rdma->sides;
  reply.rdma = mapped(sides_, [&](const RdmaSide& it) { return rdma_state(step, it); });
  return reply;
}

}  // namespace standin
