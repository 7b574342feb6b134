#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "model/evidence.h"
#include "model/gpu_layout.h"
#include "model/rdma_layout.h"
#include "model/speeds.h"

namespace allclear {

enum class Severity { error, warning, note };
enum class Confidence { proven, likely, possible };
enum class Status { passed, failed, skipped };
enum class Verdict { clear, degraded, broken, unknown };

std::string_view name_of(Severity severity);
std::string_view name_of(Confidence confidence);
std::string_view name_of(Status status);
std::string_view name_of(Verdict verdict);

// A step is data, so that one place turns it into a command with the right quoting.
struct Step {
  enum class Kind {
    set,          // `words` are NAME=VALUE, for the job's environment
    unset,        // `words` are names
    run,          // `words` are a program and its arguments
    run_as_root,  // likewise
  };

  Kind kind = Kind::run;
  HostIds hosts;  // empty: where allclear ran, or for `set`, every host
  Strings words;
};

struct Remedy {
  std::string label;  // "Now", "For good", "To see it"
  std::string summary;
  std::vector<Step> steps;
  std::string experiment;  // what showed that it works; empty if untested
  std::string command;     // the steps, spelt for a shell
};

using Datum = std::variant<int64_t, std::string, Strings, PortRanges, std::vector<int64_t>>;

struct Finding {
  std::string id;
  Severity severity = Severity::error;
  Confidence confidence = Confidence::proven;
  HostIds hosts;  // those to blame, not the victims
  std::string summary;
  Strings evidence;
  std::vector<Remedy> remedies;
  std::map<std::string, Datum> data;
};

struct Check {
  std::string id;
  Status status = Status::passed;
  std::string reason;  // why it was skipped
  // Skipped, although the job depends on what it tests: the verdict cannot be better than unknown.
  bool needed = false;
};

struct Cause {
  std::string_view id;
  std::string_view meaning;
  std::string_view how_found;
  std::string_view cure;

  std::string_view area() const { return id.substr(0, id.find('.')); }
};

// What the libraries will choose on one host.
struct Choices {
  std::optional<NcclVersion> nccl_version;
  std::string nccl_library;
  std::optional<InterfaceAddress> nccl_bootstrap;
  std::vector<InterfaceAddress> nccl_sockets;
  std::vector<InterfaceAddress> gloo;
  std::vector<InterfaceAddress> mpi;
  std::optional<IpAddress> store;  // where this host will look for the rendezvous
  int store_port = 0;
  GpuLayout gpus;
  std::string other_accelerators;  // "8 x AMD GPU"
  RdmaLayout rdma;
};

struct Measurement {
  HostId from = 0;
  HostId to = 0;
  IpAddress address;
  int latency_us = 0;
  Strings devices;  // of an RDMA path, which has no address: the sender's and the target's
};

struct Diagnosis {
  Verdict verdict = Verdict::unknown;
  std::vector<Finding> findings;  // root cause first
  std::vector<Check> checks;
  std::map<HostId, Choices> predictions;
  std::vector<Measurement> measurements;
  Speeds speeds;
  std::string coverage;
  std::string conclusion;  // the sentence after the verdict, where the usual one would not fit
};

}  // namespace allclear
