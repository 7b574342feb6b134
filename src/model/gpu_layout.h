#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace allclear {

// NCCL's names for how far apart two devices are, nearest first.
enum class Distance : uint8_t { loc, nvl, nvb, c2c, pix, pxb, p2c, pxn, phb, sys };
enum class GpuPath : uint8_t { nvlink, pcie_peer, shared_memory, xgmi };
enum class PairState : uint8_t { untested, no_access, intact, slow, failed };

std::string_view name_of(Distance distance);
std::string_view name_of(GpuPath path);
std::string_view name_of(PairState state);

struct GpuDevice {
  int index = 0;  // as nvidia-smi numbers it
  std::string address;
  std::string name;
  bool visible = true;  // to the job
};

// One direction between two GPUs that the job sees.
struct GpuPair {
  int from = 0;  // positions in the layout's list of GPUs
  int to = 0;
  Distance distance = Distance::sys;
  GpuPath path = GpuPath::shared_memory;  // the one that NCCL will take
  PairState state = PairState::untested;  // of peer access, whether NCCL uses it or not
  int megabytes_per_s = 0;
  bool over_xgmi = false;  // RCCL ranks such a pair as NCCL does one at the distance NVL
};

struct GpuLayout {
  std::vector<GpuDevice> devices;
  std::vector<GpuPair> pairs;
};

}  // namespace allclear
