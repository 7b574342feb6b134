#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <vector>

#include "base/text.h"

namespace allclear {

// Sends fresh patterns between every ordered pair of these GPUs, and to and from host memory.
struct GpuTest {
  int host = 0;
  Strings uuids;
  bool multicast = false;  // also set up NVLink SHARP multicast across them, as NCCL would

  auto operator<=>(const GpuTest&) const = default;
};

enum class GpuMethod : uint8_t {
  // One GPU: `from` and `to` are the same.
  local,  // fill and verify
  to_host,
  from_host,
  // A pair. Bytes flow from `from` to `to`, and `to` verifies them in a buffer that was poisoned.
  copy,      // by copy engine
  store,     // by a kernel on `from`
  load,      // by a kernel on `to`
  ipc,       // by a kernel on `from`, in another process
  via_host,  // through host memory; tried only for pairs that failed
  // All of them: `from` and `to` are 0.
  multicast,
};

enum class GpuOutcome : uint8_t {
  intact,
  corrupt,
  hung,
  crashed,
  error,      // a CUDA call failed
  no_access,  // the driver says so itself; not a fault
};

struct GpuTransfer {
  int from = 0;  // positions in GpuTest::uuids
  int to = 0;
  GpuMethod method = GpuMethod::local;
  GpuOutcome outcome = GpuOutcome::intact;
  int megabytes_per_s = 0;  // for copy, to_host and from_host; the best of a few
  int64_t bytes = 0;
  int64_t wrong_words = 0;    // of 8 bytes
  int64_t missing_words = 0;  // of those, the ones that still hold the poison
  std::string detail;
};

struct GpuResult {
  // Why nothing could be tested: no libcuda, or cuInit failed, hung or crashed.
  std::string error;
  GpuOutcome start = GpuOutcome::intact;
  int cuda_status = 0;  // of a failed cuInit
  // At most one for each pair and method. A hang or crash is listed only once it has recurred with the
  // pair alone. What is missing was not tested.
  std::vector<GpuTransfer> transfers;
  std::vector<int> abandoned;  // GPUs left alone, because a process on them could not be killed
  int rounds = 0;              // of disjoint pairs, before any retry
};

}  // namespace allclear
