// The formulas, held against what real machines have measured. Those in files are other people's, and are
// read from ../shared if it is there.
#include "predict/ceilings.h"

#include <bit>

#include <gtest/gtest.h>

#include "analysis/speed/nccl_participants.h"
#include "os/files.h"
#include "probe/bench/collective_data.h"
#include "property.h"
#include "simulation.h"

namespace allclear::testing {
namespace {

double gigabytes_of(const Ceiling& ceiling) { return static_cast<double>(ceiling.bytes_per_s) / 1e9; }

Gpu with_links(int capability, int links) {
  return {.compute_capability = capability,
          .nvlinks = std::vector(links, NvLink{.active = true, .to_switch = true})};
}

class RealFigures : public ::testing::Test {
 protected:
  void SetUp() override {
    if (os::list_directory(kFolder).empty())
      GTEST_SKIP() << "the captures are not in ../shared/captures/bench";
  }

  // The lines that begin with a number, in words.
  static std::vector<Strings> rows(const std::string& name) {
    const auto lines = mapped(split(os::read_file(kFolder + name, 1 << 20).value(), '\n'),
                              [](const std::string& it) { return tokens(it); });
    return filtered(lines, [](const Strings& it) { return it.size() >= 5 && parse_integer(it[0]); });
  }

  // The out-of-place time is the eighth column from the end, and bus bandwidth the sixth.
  static std::vector<std::pair<CollectiveRow, double>> collectives(const std::string& name,
                                                                   Collective collective) {
    return mapped(rows(name), [&](const Strings& it) {
      const auto time = static_cast<int64_t>(1000 * std::stod(it[it.size() - 8]));
      return std::pair(CollectiveRow{collective, std::stoll(it[0]), {time, time, time}},
                       std::stod(it[it.size() - 6]));
    });
  }

  // What a ring through these GPUs of one host is held to.
  static analysis::BusExpectation ring_of(int gpus, const Gpu& model) {
    Evidence evidence = healthy_cluster(1);
    HostFacts& facts = *evidence.hosts[0].facts;
    facts.gpu_inventory.state = GpuInventory::State::ok;
    std::vector<int> all(gpus);
    for (int i = 0; i < gpus; ++i) all[i] = i;
    for (const int i : all) {
      Gpu& gpu = facts.gpu_inventory.gpus.emplace_back(model);
      std::tie(gpu.index, gpu.address, gpu.uuid, gpu.peers) =
          std::tuple(i, sformat("0000:1{}:00.0", i), sformat("GPU-{}", i), all);
    }
    const analysis::Cluster cluster(evidence);
    return analysis::within_host(analysis::gpu_hosts(cluster)[0], all);
  }

  static inline const std::string kFolder = "../shared/captures/bench/";
};

TEST_F(RealFigures, BusBandwidthAgreesWithEveryRowOfNcclTests) {
  for (const auto& [name, collective, ranks] :
       {std::tuple("nccl-tests-2xa100-fast.txt", Collective::all_reduce, 2),
        std::tuple("nccl-tests-8xa100-error-column.txt", Collective::all_reduce, 8),
        std::tuple("nccl-tests-8xh100-pmix-noise.txt", Collective::all_reduce, 8),
        std::tuple("nccl-tests-16xb200-allgather.txt", Collective::all_gather, 16)}) {
    const auto all = collectives(name, collective);
    ASSERT_FALSE(all.empty()) << name;
    for (const auto& [row, printed] : all)
      EXPECT_NEAR(static_cast<double>(row.bus_bytes_per_s(ranks)) / 1e9, printed, 0.006 + printed / 500)
          << name << row.bytes;
  }
}

TEST_F(RealFigures, OnlyTheRunWithABadGraphFileIsSlow) {
  for (const auto& [name, ranks, slow] :
       {std::tuple("nccl-tests-2xa100-fast.txt", 2, false), std::tuple("nccl-tests-2xa100-slow.txt", 2, true),
        std::tuple("nccl-tests-8xa100-error-column.txt", 8, false)}) {
    const auto expected = ring_of(ranks, with_links(80, 12));
    size_t judged = 0;
    for (const auto& [row, printed] : collectives(name, Collective::all_reduce)) {
      if (!analysis::is_bound_by_bandwidth(row, ranks)) continue;
      ++judged;
      EXPECT_EQ(row.bus_bytes_per_s(ranks) < expected.floor, slow) << name << row.bytes;
      EXPECT_LT(printed, gigabytes_of(expected.ceiling));
    }
    EXPECT_GE(judged, 5U) << name;
  }
}

TEST_F(RealFigures, SizesThatLatencyHoldsBackAreNotJudged) {
  // Eight rails of 400 Gb/s; the floor is two fifths of that.
  for (const auto& [row, printed] : collectives("nccl-tests-16xb200-allgather.txt", Collective::all_gather))
    EXPECT_EQ(analysis::is_bound_by_bandwidth(row, 16), printed > 0.4 * 400) << row.bytes;
}

TEST_F(RealFigures, CopiesAndWritesComeNearTheirCeilings) {
  const auto expect_near = [](double measured, const Ceiling& ceiling) {
    EXPECT_GT(measured, 0.8 * gigabytes_of(ceiling)) << ceiling.derivation;
    EXPECT_LT(measured, 1.2 * gigabytes_of(ceiling)) << ceiling.derivation;
  };
  // Each of a Spark's twins has PCIe 5 x4.
  expect_near(std::stod(rows("ib_write_bw-dgx-spark.txt").back()[3]) / 8, predict::pcie_ceiling(4, 32'000));
  expect_near(std::stod(rows("nvbandwidth-8gpu-d2d.txt").back()[1]),
              predict::nvlink_ceiling(with_links(80, 12), {}));
  // The rest are quoted in the captures' and the peers' notes.
  expect_near(26.3, predict::pcie_ceiling(16, 16'000));
  expect_near(48, predict::pcie_ceiling(16, 32'000));
  expect_near(55, predict::pcie_ceiling(16, 32'000));
  expect_near(235, predict::nvlink_ceiling(with_links(80, 12), {}));
  expect_near(335, predict::nvlink_ceiling(with_links(90, 18), {}));
}

TEST(Ceilings, NameEachPcieGeneration) {
  for (const auto& [speed, name] : {std::pair(2500, "PCIe 1 x8"),
                                    {5000, "PCIe 2 x8"},
                                    {8000, "PCIe 3 x8"},
                                    {16'000, "PCIe 4 x8"},
                                    {32'000, "PCIe 5 x8"}})
    EXPECT_TRUE(predict::pcie_ceiling(8, speed).derivation.starts_with(name)) << speed;
}

TEST(Ceilings, TrafficTurnsRoundBelowASharedLink) {
  Evidence evidence = with_gpus(roce_cluster(1, 1));
  HostFacts& facts = *evidence.hosts[0].facts;
  for (PciDevice& device : facts.platform->pci)
    std::tie(device.link_width, device.link_speed) = std::tuple(device.address == "up" ? 4 : 16, 32'000);
  EXPECT_TRUE(predict::port_ceiling(facts, "mlx5_0", 1).derivation.starts_with("PCIe 5 x4"));
  EXPECT_EQ(predict::port_ceiling(facts, "mlx5_0", 1, "gpu").derivation, "a port of 400 Gb/s");
}

TEST(CollectiveData, ASumIsExactAndOneWrongBitShows) {
  EXPECT_PROPERTY([] {
    RankTask task{.ranks = any_int(1, 300), .bytes = 64, .seed = any_int(0, 1 << 30)};
    std::vector<float> sum(16);
    for (task.rank = 0; task.rank < task.ranks; task.rank += 1) {
      std::vector<uint32_t> input(16);
      probe::bench::CollectiveData(task).write_input(0, input);
      for (size_t i = 0; i < sum.size(); ++i) sum[i] += std::bit_cast<float>(input[i]);
    }
    auto output = mapped(sum, [](float it) { return std::bit_cast<uint32_t>(it); });
    task.rank = 0;
    RC_ASSERT(probe::bench::CollectiveData(task).count_wrong(0, output) == 0);
    output[any_int(0, 15)] ^= 1U << any_int(0, 31);
    RC_ASSERT(probe::bench::CollectiveData(task).count_wrong(0, output) == 1);
  });
}

}  // namespace
}  // namespace allclear::testing
