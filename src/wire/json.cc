#include "wire/json.h"

#include <charconv>
#include <limits>
#include <stdexcept>

#include "access/host_list.h"
#include "base/return_if_error.h"
#include "base/version.h"
#include "signatures/signatures.h"
#include "wire/base64.h"
#include "wire/json_forms.h"
#include "wire/json_tape.h"

namespace allclear {
namespace {

// A longer list may be nothing but zeros, and be refused at its first item.
constexpr size_t kMaxItemsReserved = 1024;

using Json = JsonTape::Value;
using Kind = JsonTape::Kind;

struct BadValue : std::runtime_error {
  BadValue(Json value, const char* expected) : std::runtime_error(expected), json(value) {}
  Json json;
};

void require(Json json, bool condition, const char* expected) {
  if (!condition) throw BadValue(json, expected);
}

template <typename T>
void read_scalar(Json json, T& value) {
  if constexpr (std::is_same_v<T, bool>) {
    require(json, json.kind() == Kind::boolean, "true or false");
    value = json.number() != 0;
  } else if constexpr (std::is_integral_v<T>) {
    // Half the type's range leaves the rules room to add two values.
    constexpr int64_t kLimit = std::numeric_limits<T>::max() / 2;
    require(json, json.kind() == Kind::integer || json.kind() == Kind::huge_integer, "a whole number");
    require(json, json.kind() == Kind::integer && json.number() >= -kLimit && json.number() <= kLimit,
            "a smaller number");
    value = static_cast<T>(json.number());
  } else {
    require(json, json.kind() == Kind::text, "text");
    const std::string_view text = json.text();
    if constexpr (std::is_enum_v<T>) {
      const auto* found =
          find_first(kEnumNames<T>, [&](const EnumName<T>& name) { return name.word == text; });
      require(json, found != nullptr, "a word that this version knows");
      value = found->value;
    } else if constexpr (std::is_same_v<T, Bytes>) {
      auto bytes = from_base64(text);
      require(json, bytes.has_value(), "base64");
      value.content = std::move(*bytes);
    } else if constexpr (std::is_same_v<T, double>) {
      require(json, std::from_chars(text.begin(), text.end(), value).ec == std::errc(), "a number");
    } else if constexpr (std::is_same_v<T, const Signature*>) {
      value = signature_named(text);
      require(json, value != nullptr, "a signature that this version knows");
    } else if constexpr (StoredAsText<T>) {
      const auto parsed = T::parse(text);
      require(json, parsed.has_value(), std::is_same_v<T, NcclVersion> ? "a version" : "an IP address");
      value = *parsed;
    } else {
      value = text;
    }
  }
}

bool is_port(int port) { return port >= 0 && port <= kLastPort; }
bool in_range(const ConnectProbe& probe) { return is_port(probe.port) && probe.packet >= kFullSize; }
bool in_range(const Answer& answer) { return is_port(answer.port) && answer.packet >= kFullSize; }
bool in_range(const PortRange& range) { return range.first > 0 && range.size() > 0 && is_port(range.last); }

template <typename T>
void read(Json json, T& value) {
  if constexpr (std::is_scalar_v<T> || std::is_same_v<T, std::string> || StoredAsText<T>) {
    read_scalar(json, value);
  } else if constexpr (kIs<T, std::optional>) {
    if (json.kind() != Kind::null) read(json, value.emplace());
  } else if constexpr (kIs<T, std::vector>) {
    require(json, json.kind() == Kind::list, "a list");
    value.clear();
    // A vector that grows leaves room unused, which adds up over thousands of hosts.
    value.reserve(std::min(json.size(), kMaxItemsReserved));
    for (const Json item : json) read(item, value.emplace_back());
  } else if constexpr (StoredAsPairs<T>) {
    PairsOf<T> pairs;
    read(json, pairs);
    value = T(pairs.begin(), pairs.end());
  } else if constexpr (kIs<T, std::map>) {
    require(json, json.kind() == Kind::object, "an object");
    for (const Json item : json) read(item, value[std::string(item.key())]);
  } else if constexpr (StoredAsList<T>) {
    Json next = json.begin();
    auto visit = [&](auto& column) {
      require(json, json.kind() == Kind::list && next != json.end(), "a longer list");
      read(next, column);
      ++next;
    };
    columns(visit, value);
    require(json, in_range(value), "ports in 1-65535");
  } else {
    require(json, json.kind() == Kind::object, "an object");
    JsonMembers members(json);
    auto visit = [&](const char* name, auto& field) {
      if (const Json* found = members.take(name)) read(*found, field);
    };
    while (members.begin_pass()) fields(visit, value);
  }
}

template <typename T>
Result<T> convert(const JsonTape& tape) {
  T value;
  try {
    read(tape.root(), value);
  } catch (const BadValue& bad) {
    const std::string path = tape.root().path_to(bad.json);
    return failure("{} should be {}", path.empty() ? "it" : path, bad.what());
  }
  return value;
}

// Every host index in the evidence. A new kind of experiment must be added here.
HostIds host_indices(const Evidence& evidence) {
  HostIds ids;
  const auto add = [&](auto... more) { (ids.push_back(more), ...); };
  for (const auto& [test, result] : evidence.tcp) add(test.from, test.to);
  for (const auto& [test, result] : evidence.names) add(test.from);
  for (const auto& [test, result] : evidence.ssh) add(test.from, test.to);
  for (const auto& [test, result] : evidence.gpu) add(test.host);
  for (const auto& [test, result] : evidence.fabric_memory) {
    add(test.host);
    append(ids, test.peers);
    for (const FabricTrial& trial : result.imports) add(trial.exporter);
  }
  for (const auto& [test, result] : evidence.imex_ports) add(test.from, test.to);
  for (const auto& [test, result] : evidence.rdma) add(test.from.host, test.to.host);
  for (const auto& [test, result] : evidence.speeds) add(test.from.host, test.to.host);
  for (const auto& [test, result] : evidence.nccl) {
    append(ids, test.hosts());
    append(ids, result.failed_hosts);
  }
  if (!evidence.ranks) return ids;
  append(ids, evidence.ranks->searched);
  for (const SampledRank& rank : evidence.ranks->ranks) add(rank.host);
  for (const JobSummary& job : evidence.ranks->several_jobs) append(ids, job.hosts);
  return ids;
}

Result<void> validate(ParsedLogs& logs) {
  std::vector<int> files{0};
  for_each_stored<Quote>(logs, [&](const Quote& quote) { files.push_back(quote.file); });
  for (const RankLog& rank : logs.ranks) files.push_back(rank.file);
  std::vector<int> segments = mapped(logs.ranks, std::mem_fn(&RankLog::segment));
  append(segments, mapped(logs.matches, std::mem_fn(&SignatureMatch::segment)));
  append(segments, mapped(logs.failures, std::mem_fn(&LogFailure::segment)));
  if (any_of(segments, [&](int segment) { return segment < 0 || segment >= std::ssize(logs.segments); }))
    return failure("it quotes a part of a file that it does not list");
  append(files, mapped(logs.segments, std::mem_fn(&Segment::file)));
  bool has_bad_time = false;
  for_each_stored<LogTime>(logs, [&](const LogTime& time) {
    has_bad_time |= time.year < 0 || time.year > 9999 || time.millis < 0 || time.millis > int64_t{1} << 36;
  });
  if (has_bad_time) return failure("one of its time stamps is out of range");
  if (any_of(files, [&](int file) { return file < 0 || file >= std::ssize(logs.inputs); }))
    return failure("it quotes a file that it does not list");
  if (any_of(logs.matches, [](const SignatureMatch& match) { return match.signature == nullptr; }))
    return failure("one of its messages has no signature");
  if (any_of(logs.machines, [](const Machine& machine) { return !machine.facts.platform; }))
    return failure("one of its machines has no platform");
  return {};
}

bool is_sound(const RecorderDump& dump) {
  const auto is_rank = [](int rank) { return rank >= 0 && rank < kMaxWorldSize; };
  return is_rank(dump.rank) && all_of(dump.newest_members, is_rank) &&
         all_of(dump.groups, [&](const RecordedGroup& group) { return all_of(group.members, is_rank); }) &&
         all_of(dump.calls, [&](const RecordedCall& call) {
           return call.group >= 0 && call.group < std::ssize(dump.groups) && call.sequence >= 0;
         });
}

Result<void> validate(Evidence& evidence) {
  if ((evidence.logs && !all_of(evidence.logs->dumps, is_sound)) ||
      (evidence.ranks && !all_of(evidence.ranks->dumps, is_sound)))
    return failure("one of its flight-recorder dumps is damaged");
  if (evidence.logs && !evidence.hosts.empty()) return failure("it holds both logs and hosts");
  if (evidence.logs) RETURN_IF_ERROR(validate(*evidence.logs));
  if (evidence.ranks &&
      any_of(evidence.ranks->several_jobs, [](const JobSummary& job) { return job.hosts.empty(); }))
    return failure("one of its jobs has no host");
  if (evidence.ranks && evidence.ranks->world_size() > kMaxWorldSize)
    return failure("its job has more than {} ranks", kMaxWorldSize);
  if (evidence.hosts.empty() && !evidence.logs) return failure("it holds no hosts");
  if (evidence.hosts.size() > kMaxHosts) return failure("it holds more than {} hosts", kMaxHosts);
  for (const Host& host : evidence.hosts) {
    if (host.name.empty()) return failure("one of its hosts has no name");
    if (host.agent.status == AgentStatus::ok && !host.facts)
      return failure("one of its hosts was reached but has no facts");
  }
  for (const HostId id : host_indices(evidence)) {
    if (id < 0 || id >= std::ssize(evidence.hosts))
      return failure("one of its experiments names a host that it does not list");
  }
  for (const auto& [test, result] : evidence.tcp) {
    if (test.probes.size() != result.answers.size())
      return failure("one of its TCP experiments does not have one answer for each probe");
  }
  for (const auto& done : evidence.nccl) {
    const auto is_known = [&](const NcclLog& log) {
      return log.rank >= 0 && log.rank < std::ssize(done.test.ranks);
    };
    if (done.test.ranks.empty() || !all_of(done.result.logs, is_known))
      return failure("one of its NCCL experiments has no ranks, or has the log of an unknown rank");
  }
  for (const auto& [test, result] : evidence.speeds) {
    if (!result.bytes_per_s.is_plausible() || !result.latency_ns.is_plausible())
      return failure("one of its speeds is below zero, or faster than any link");
  }
  if (!is_port(evidence.job.master_port.value_or(0))) return failure("job.master_port should be a port");
  return {};
}

}  // namespace

Result<Evidence> decode_snapshot(std::string_view text) {
  ASSIGN_OR_RETURN(const JsonTape tape, JsonTape::parse(text));
  const Json json = tape.root();
  if (json.find("verdict") != json.end())
    return failure("it is a --json report; a snapshot is made by --save");
  const Json format = json.find("format");
  if (format == json.end()) return failure("it has no \"format\" field, so --save did not write it");
  if (format.kind() != Kind::integer || format.number() < 1)
    return failure("its format should be a number from 1 up");
  if (format.number() > kSnapshotFormat) {
    return failure("it has format {}, newer than allclear {} reads (format {}); upgrade allclear",
                   format.number(), version(), kSnapshotFormat);
  }
  ASSIGN_OR_RETURN(Evidence evidence, convert<Evidence>(tape));
  RETURN_IF_ERROR(validate(evidence));
  return evidence;
}

template <typename Message>
Result<Message> decode_message(std::string_view text) {
  ASSIGN_OR_RETURN(const JsonTape tape, JsonTape::parse(text));
  return convert<Message>(tape);
}

// NOLINTNEXTLINE(bugprone-macro-parentheses): a type cannot stand in parentheses.
#define INSTANTIATE(Message) template Result<Message> decode_message(std::string_view);
ALLCLEAR_WORKER_MESSAGES(INSTANTIATE)

Result<Request> decode_request(std::string_view text) { return decode_message<Request>(text); }
Result<Reply> decode_reply(std::string_view text) { return decode_message<Reply>(text); }

}  // namespace allclear
