#include "analysis/gpu/gpu_host.h"

#include "access/host_list.h"
#include "analysis/gpu/cuda_errors.h"
#include "base/containers.h"
#include "predict/gpu_paths.h"

namespace allclear::analysis {
namespace {

// Any CUDA context takes more than this. An idle desktop can hold more too.
constexpr int64_t kIdleBytes = 200 << 20;
constexpr int64_t kIdleBytesWithDisplay = int64_t{2} << 30;
// A healthy peer copy reaches well over half of its link's rate, or a third of it across CPU sockets.
constexpr int kSlowdownFactor = 5;

const Platform& platform_of(const HostFacts& facts) {
  static const Platform unknown;
  return facts.platform ? *facts.platform : unknown;
}

// Browsers and remote desktops open compute contexts too, on the GPU that drives the display.
bool is_desktop_process(const Gpu& gpu, const GpuProcess& process) {
  return process.draws && process.used_bytes <= kIdleBytesWithDisplay &&
         (!process.computes || gpu.drives_display);
}

// The maximum speed counts, because an idle link slows down.
int64_t link_megabytes_per_s(const PciDevice* device) {
  return device != nullptr ? int64_t{device->link_width} * device->max_link_speed / 8 : 0;
}

}  // namespace

std::vector<GpuProcess> workloads_on(const Gpu& gpu) {
  return filtered(gpu.users, [&](const GpuProcess& process) { return !is_desktop_process(gpu, process); });
}

bool is_peer_method(GpuMethod method) { return method >= GpuMethod::copy && method <= GpuMethod::ipc; }

bool is_failure(const GpuTransfer& transfer) {
  if (transfer.outcome != GpuOutcome::error)
    return transfer.outcome != GpuOutcome::intact && transfer.outcome != GpuOutcome::no_access;
  return !is_probe_limit(transfer.detail) && software_fault_in(transfer.detail) == nullptr;
}

std::vector<int> ends_of(const std::vector<GpuPair>& pairs) {
  std::vector<int> ends;
  for (const GpuPair& pair : pairs) append(ends, {pair.from, pair.to});
  return sorted_unique(ends);
}

bool redirects(const PciDevice& bridge) {
  constexpr int kReqRedir = 0x04;
  constexpr int kCmpltRedir = 0x08;
  constexpr int kEgressCtrl = 0x20;
  return bridge.acs == Acs::present && (bridge.acs_control & (kReqRedir | kCmpltRedir | kEgressCtrl)) != 0;
}

bool translates(const PciDevice& device) { return device.iommu.starts_with("DMA"); }

std::vector<GpuHost> gpu_hosts(const Cluster& cluster) {
  std::map<HostId, const Done<GpuTest, GpuResult>*> probes;
  for (const auto& done : cluster.evidence.gpu) probes.emplace(done.test.host, &done);
  return mapped(cluster.members,
                [&](const Member& member) { return GpuHost(cluster, member, probes[member.id]); });
}

GpuHost::GpuHost(const Cluster& cluster, const Member& host, const Done<GpuTest, GpuResult>* probe)
    : member(host),
      platform(platform_of(host.facts)),
      vendor(host.facts.gpu_vendor()),
      inventory(host.facts.gpu_inventory),
      layout(predict::gpu_layout(host.facts, host.settings, host.release(), host.host.slots)),
      visibility(predict::visible_devices(host.facts, host.settings, layout.devices)),
      job_(cluster.job),
      alone_(layout.devices.size()) {
  if (probe == nullptr) return;
  result = &probe->result;
  std::map<int, int> positions;  // by index in the test
  for (const int position : visible()) {
    const Gpu* gpu = info(position);
    for (int index = 0; gpu != nullptr && index < std::ssize(probe->test.uuids); ++index) {
      if (gpu->uuid == probe->test.uuids[index]) positions[index] = position;
    }
  }
  renumber_transfers(positions);
  for (const int gpu : result->abandoned) {
    if (positions.contains(gpu)) abandoned.push_back(positions[gpu]);
  }
  record_single_gpu_tests();
  set_pair_states();
  mark_slow_pairs();
}

void GpuHost::renumber_transfers(const std::map<int, int>& positions) {
  int unchanged = 0;
  while (positions.contains(unchanged) && positions.at(unchanged) == unchanged) ++unchanged;
  const auto keeps_number = [&](int index) { return index >= 0 && index < unchanged; };
  transfers = result->transfers;
  if (all_of(transfers, [&](const GpuTransfer& it) { return keeps_number(it.from) && keeps_number(it.to); }))
    return;
  std::vector<GpuTransfer> renumbered;
  for (GpuTransfer transfer : result->transfers) {
    if (!positions.contains(transfer.from) || !positions.contains(transfer.to)) continue;
    transfer.from = positions.at(transfer.from);
    transfer.to = positions.at(transfer.to);
    renumbered.push_back(std::move(transfer));
  }
  renumbered_ = std::make_shared<const std::vector<GpuTransfer>>(std::move(renumbered));
  transfers = *renumbered_;
}

void GpuHost::record_single_gpu_tests() {
  for (const GpuTransfer& transfer : transfers) {
    if (transfer.method > GpuMethod::from_host) continue;
    SingleGpuTests& tests = alone_[transfer.to];
    if (transfer.outcome == GpuOutcome::intact) ++tests.intact;
    if (tests.failure == nullptr && is_failure(transfer)) tests.failure = &transfer;
  }
}

void GpuHost::set_pair_states() {
  struct Tested {
    GpuPair* pair = nullptr;
    int intact = 0;
  };
  const size_t count = layout.devices.size();
  std::vector<Tested> by_ends(count * count);
  for (GpuPair& pair : layout.pairs) {
    if (own_failure(pair.from) == nullptr && own_failure(pair.to) == nullptr)
      by_ends[pair.from * count + pair.to].pair = &pair;
  }
  for (const GpuTransfer& transfer : transfers) {
    auto& [pair, intact] = by_ends[transfer.from * count + transfer.to];
    if (pair == nullptr || !is_peer_method(transfer.method)) continue;
    if (transfer.method == GpuMethod::copy) pair->megabytes_per_s = transfer.megabytes_per_s;
    if (is_failure(transfer)) pair->state = PairState::failed;
    if (transfer.outcome == GpuOutcome::no_access && pair->state != PairState::failed)
      pair->state = PairState::no_access;
    if (transfer.outcome == GpuOutcome::intact) ++intact;
  }
  constexpr int kPeerMethods = 4;  // copy, store, load and ipc
  for (const auto& [pair, intact] : by_ends) {
    if (pair == nullptr) continue;
    if (intact == kPeerMethods) pair->state = PairState::intact;
    // NCCL asks CUDA as well as NVML.
    if (pair->state == PairState::no_access && intact == 0 && pair->path == GpuPath::pcie_peer)
      pair->path = GpuPath::shared_memory;
  }
}

void GpuHost::mark_slow_pairs() {
  std::vector<int> nvlink_rates;
  for (const GpuPair& pair : pairs(PairState::intact)) {
    if (pair.distance == Distance::nvl) nvlink_rates.push_back(pair.megabytes_per_s);
  }
  std::sort(nvlink_rates.begin(), nvlink_rates.end());
  for (GpuPair& pair : layout.pairs) {
    if (pair.state != PairState::intact || pair.megabytes_per_s <= 0 || pair.path == GpuPath::shared_memory)
      continue;
    const int median = pair.distance == Distance::nvl ? nvlink_rates[nvlink_rates.size() / 2] : 0;
    const auto is_slow_for = [&](int64_t link) {
      return pair.megabytes_per_s < std::max<int64_t>(median, link) / kSlowdownFactor;
    };
    // No path is faster than the sender's own link, which saves most pairs the walk.
    const int64_t own_link = link_megabytes_per_s(pci(pair.from));
    if ((own_link > 0 && !is_slow_for(own_link)) || !is_slow_for(pcie_megabytes_per_s(pair))) continue;
    // Another program may be using the link.
    if (!is_busy(pair.from) && !is_busy(pair.to)) pair.state = PairState::slow;
  }
}

int GpuHost::pcie_megabytes_per_s(const GpuPair& pair) const {
  auto on_path = predict::bridges_between(platform, device(pair.from).address, device(pair.to).address);
  append(on_path, {pci(pair.from), pci(pair.to)});
  int64_t narrowest = 0;
  for (const PciDevice* device : on_path) {
    const int64_t rate = link_megabytes_per_s(device);
    if (rate > 0 && (narrowest == 0 || rate < narrowest)) narrowest = rate;
  }
  return static_cast<int>(std::min<int64_t>(narrowest, INT32_MAX));
}

const Gpu* GpuHost::info(int position) const { return predict::gpu_info(member.facts, device(position)); }

std::vector<int> GpuHost::visible() const {
  std::vector<int> positions;
  positions.reserve(layout.devices.size());
  for (int position = 0; position < static_cast<int>(layout.devices.size()); ++position) {
    if (device(position).visible) positions.push_back(position);
  }
  return positions;
}

std::vector<int> GpuHost::visible_where(const std::function<bool(const Gpu&)>& matches) const {
  return filtered(visible(),
                  [&](int position) { return info(position) != nullptr && matches(*info(position)); });
}

std::string GpuHost::names(const std::vector<int>& positions) const {
  const std::string folded = fold_names(
      mapped(sorted_unique(positions), [&](int position) { return std::to_string(device(position).index); }));
  return folded.starts_with('[') ? "GPUs " + folded.substr(1, folded.size() - 2) : "GPU " + folded;
}

Strings GpuHost::addresses(const std::vector<int>& positions) const {
  return mapped(positions, [&](int position) { return device(position).address; });
}

std::vector<GpuPair> GpuHost::pairs(PairState state) const {
  return filtered(layout.pairs, [&](const GpuPair& pair) { return pair.state == state; });
}

std::vector<GpuPair> GpuHost::pairs(GpuPath path) const {
  return filtered(layout.pairs, [&](const GpuPair& pair) { return pair.path == path; });
}

bool GpuHost::passed_alone(int position) const {
  constexpr int kSingleGpuMethods = 3;  // local, to_host and from_host
  return alone_[position].intact == kSingleGpuMethods;
}

bool GpuHost::is_chip_to_chip(int position) const {
  if (pci(position) != nullptr && pci(position)->is_chip_to_chip_gpu()) return true;
  const Gpu* gpu = info(position);
  // A sandbox may hide the bus, and an older driver has no call for this.
  return gpu != nullptr &&
         (gpu->chip_to_chip || starts_with_any(gpu->name, {"NVIDIA GH", "NVIDIA GB", "GH200"}));
}

bool GpuHost::is_busy(int position) const {
  const Gpu* gpu = info(position);
  if (gpu == nullptr) return false;
  int processes = gpu->processes;
  int64_t bytes = gpu->used_bytes;
  for (const GpuProcess& user : gpu->users) {
    if (!is_desktop_process(*gpu, user)) return true;
    if (user.computes) --processes;
    bytes = std::max<int64_t>(bytes, 0) - std::max<int64_t>(user.used_bytes, 0);
  }
  if (processes > 0) return true;
  if (bytes <= kIdleBytes) return false;
  int64_t idle_bytes = kIdleBytes;
  // Under WSL2 the memory of the Windows desktop counts as used, with no process to show for it.
  if (gpu->drives_display || member.facts.is_wsl()) idle_bytes = kIdleBytesWithDisplay;
  // On Grace the GPU's memory is a NUMA node, and the kernel keeps its page cache there.
  if (is_chip_to_chip(position)) idle_bytes = std::max(gpu->memory_bytes / 2, kIdleBytesWithDisplay);
  // A container cannot see other containers' processes, but it does see their memory.
  return bytes > idle_bytes;
}

std::string GpuHost::why_skipped(int position) const {
  const Gpu* gpu = info(position);
  if (gpu == nullptr || !gpu->responds() || !is_word(gpu->uuid, "-")) return "not responding";
  if (gpu->mig) return "split by MIG";
  if (gpu->compute_mode == ComputeMode::prohibited) return "in prohibited compute mode";
  if (job_.busy_gpus) return "";
  if (is_busy(position)) return "busy; --include-busy tests it anyway";
  // The probe's context would lock out a job that is just starting.
  if (gpu->compute_mode == ComputeMode::exclusive) return "in exclusive mode; --include-busy tests it anyway";
  return "";
}

std::optional<GpuTest> GpuHost::wanted_test() const {
  if (result != nullptr || inventory.state != GpuInventory::State::ok) return std::nullopt;
  const auto testable = filtered(visible(), [&](int position) { return why_skipped(position).empty(); });
  if (testable.empty()) return std::nullopt;
  const auto supports_nvls = [&](int position) {
    return info(position)->compute_capability >= kHopper && info(position)->is_on_nvswitch();
  };
  const bool wants_nvls = job_.uses("nccl") && predict::text_of(member.settings, "NCCL_NVLS_ENABLE") != "0";
  return GpuTest{.host = member.id,
                 .uuids = mapped(testable, [&](int position) { return info(position)->uuid; }),
                 .multicast = wants_nvls && testable.size() > 2 && all_of(testable, supports_nvls)};
}

}  // namespace allclear::analysis
