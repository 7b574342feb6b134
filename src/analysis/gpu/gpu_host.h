#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "analysis/cluster.h"
#include "predict/visible_devices.h"

namespace allclear::analysis {

// One host's GPUs: what NCCL will do with them, and what the integrity probe found.
class GpuHost {
 public:
  // `probe` is null if the integrity probe has not run there.
  GpuHost(const Cluster& cluster, const Member& host, const Done<GpuTest, GpuResult>* probe);

  // A GPU is identified by its position in the layout.
  const GpuDevice& device(int position) const { return layout.devices[position]; }
  // Null if the driver did not describe the GPU.
  const Gpu* info(int position) const;
  // Null if sysfs does not show the GPU.
  const PciDevice* pci(int position) const { return platform.find(device(position).address); }
  std::vector<int> visible() const;
  // The visible GPUs that the driver described and that match.
  std::vector<int> visible_where(const std::function<bool(const Gpu&)>& matches) const;
  // "GPU 3", "GPUs 0-3"
  std::string names(const std::vector<int>& positions) const;
  Strings addresses(const std::vector<int>& positions) const;

  std::vector<GpuPair> pairs(PairState state) const;
  std::vector<GpuPair> pairs(GpuPath path) const;
  // The failed test of one GPU by itself. The failures of its pairs are symptoms of that.
  const GpuTransfer* own_failure(int position) const { return alone_[position].failure; }
  bool passed_alone(int position) const;
  // The raw rate of the narrowest PCIe link between the two GPUs; 0 if unknown.
  int pcie_megabytes_per_s(const GpuPair& pair) const;
  // What cuInit returned; 0 if the probe has not run.
  int cuda_status() const { return result != nullptr ? result->cuda_status : 0; }

  // The GPU's data reaches the CPU over NVLink-C2C, as on Grace and the DGX Spark.
  bool is_chip_to_chip(int position) const;
  // Other programs run on the GPU, or hold memory that a job would need.
  bool is_busy(int position) const;
  bool is_virtual() const { return platform.virtual_machine == true; }
  // Why the probe skips this GPU; empty if it does not.
  std::string why_skipped(int position) const;
  // Absent if the probe has run, or if no GPU may be tested.
  std::optional<GpuTest> wanted_test() const;

  const Member& member;
  const Platform& platform;
  const GpuVendor& vendor;
  const GpuInventory& inventory;
  GpuLayout layout;
  predict::VisibleDevices visibility;
  const GpuResult* result = nullptr;
  // These two are the result's, with its GPUs renumbered as positions in the layout.
  std::span<const GpuTransfer> transfers;
  std::vector<int> abandoned;

 private:
  struct SingleGpuTests {
    int intact = 0;
    const GpuTransfer* failure = nullptr;
  };

  void renumber_transfers(const std::map<int, int>& positions);
  void record_single_gpu_tests();
  void set_pair_states();
  void mark_slow_pairs();

  const Job& job_;
  std::vector<SingleGpuTests> alone_;  // by position
  // Only where the numbers differ, because the transfers are much of a large cluster's evidence.
  std::shared_ptr<const std::vector<GpuTransfer>> renumbered_;
};

// One for each member.
std::vector<GpuHost> gpu_hosts(const Cluster& cluster);

// The processes on the GPU, except those of a desktop.
std::vector<GpuProcess> workloads_on(const Gpu& gpu);
bool is_peer_method(GpuMethod method);
// Wrong bytes, a hang, a crash, or an error that comes neither from software nor from a limit of the probe.
bool is_failure(const GpuTransfer& transfer);
// The positions at either end of any of the pairs.
std::vector<int> ends_of(const std::vector<GpuPair>& pairs);
// ACS has ReqRedir, CmpltRedir or EgressCtrl set. SrcValid alone redirects nothing.
bool redirects(const PciDevice& bridge);
// The IOMMU translates the device's DMA addresses.
bool translates(const PciDevice& device);

}  // namespace allclear::analysis
