#include "report/json.h"

#include <nlohmann/json.hpp>

#include "access/host_list.h"
#include "base/version.h"
#include "causes/cause.h"
#include "report/json_hosts.h"
#include "report/wording.h"

namespace allclear::report {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kSchema = 1;

std::string dump(const Json& json) { return json.dump(2, ' ', true, Json::error_handler_t::replace) + "\n"; }

template <typename T>
Json to_datum(const T& value) {
  return value;
}

Json to_datum(const PortRanges& ranges) {
  return mapped(ranges, [](const PortRange& range) { return Json::array({range.first, range.last}); });
}

template <typename T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

Strings host_names(const Evidence& evidence, const HostIds& hosts) {
  return mapped(hosts, [&](HostId id) { return evidence.hosts[id].name; });
}

Json to_json(const Evidence& evidence, const Finding& finding) {
  Json data = Json::object();
  for (const auto& [key, datum] : finding.data)
    data[key] = std::visit([](const auto& value) { return to_datum(value); }, datum);
  const auto remedies = mapped(finding.remedies, [](const Remedy& remedy) {
    Json json{
        {"summary", remedy.summary}, {"command", remedy.command}, {"tested", !remedy.experiment.empty()}};
    if (!remedy.experiment.empty()) json["experiment"] = remedy.experiment;
    return json;
  });
  return {{"id", name_of(finding.cause)},
          {"severity", name_of(finding.severity)},
          {"confidence", name_of(finding.confidence)},
          {"hosts", host_names(evidence, finding.hosts)},
          {"summary", finding.summary},
          {"evidence", finding.evidence},
          {"remedies", remedies},
          {"data", data}};
}

Json to_json(const Evidence& evidence, const Findings& findings) {
  return mapped(findings, [&](const Finding& finding) { return to_json(evidence, finding); });
}

Json to_json(const Check& check) {
  Json json{{"id", name_of(check.cause)}, {"status", name_of(check.status)}};
  if (check.status == Status::skipped) json["reason"] = check.reason;
  return json;
}

Json to_json(const Host& host) {
  Json json{{"name", host.name}, {"reached", host.agent.status == AgentStatus::ok}};
  if (host.slots > 0) json["slots"] = host.slots;
  if (host.facts) json["hostname"] = host.facts->hostname;
  return json;
}

double gigabits(int64_t bytes_per_s) { return static_cast<double>(bytes_per_s) * 8 / 1e9; }
double microseconds(int64_t nanoseconds) { return static_cast<double>(nanoseconds) / 1000; }

void add_ceiling(const Ceiling& ceiling, Json& json) {
  json["expected_gbit_per_s"] = ceiling.bytes_per_s > 0 ? Json(gigabits(ceiling.bytes_per_s)) : Json();
  json["derivation"] = ceiling.derivation;
}

Json to_json(const Evidence& evidence, const PathSpeed& path) {
  const SpeedTest& test = path.test;
  const SpeedResult& result = path.result;
  Json json{{"kind", name_of(test.kind)},
            {"from", evidence.hosts[test.from.host].name},
            {"to", evidence.hosts[test.to.host].name},
            {"series", path.series}};
  json["devices"] =
      test.kind == BenchKind::gpu ? Strings{path.from, path.to} : Strings{test.from.device, test.to.device};
  if (test.kind == BenchKind::tcp) json.update({{"address", test.address.text()}, {"streams", test.streams}});
  if (test.kind == BenchKind::rdma) json["memory"] = test.from.gpu.empty() ? "host" : "gpu";
  if (test.kind == BenchKind::gpu) json["method"] = test.by_kernel ? "kernel" : "copy_engine";
  json.update(
      {{"gbit_per_s", gigabits(result.bytes_per_s.median)},
       {"gbit_per_s_quartiles", {gigabits(result.bytes_per_s.low), gigabits(result.bytes_per_s.high)}},
       {"latency_us", microseconds(result.latency_ns.median)},
       {"latency_us_quartiles", {microseconds(result.latency_ns.low), microseconds(result.latency_ns.high)}},
       {"verified_bytes", result.verified_bytes},
       {"slow", path.slow}});
  if (result.numa_node >= 0) json["numa_node"] = result.numa_node;
  add_ceiling(path.ceiling, json);
  return json;
}

Json to_json(const Evidence& evidence, const CollectiveSpeeds& speeds) {
  Json json{{"hosts", host_names(evidence, speeds.hosts)}, {"ranks", speeds.ranks}};
  add_ceiling(speeds.ceiling, json);
  json["rows"] = mapped(speeds.rows, [&](const CollectiveRow& row) {
    return Json{{"collective", name_of(row.collective)},
                {"bytes", row.bytes},
                {"time_us", microseconds(row.time_ns.median)},
                {"time_us_quartiles", {microseconds(row.time_ns.low), microseconds(row.time_ns.high)}},
                {"algbw_gbyte_per_s", gigabits(row.bytes_per_s()) / 8},
                {"busbw_gbyte_per_s", gigabits(row.bus_bytes_per_s(speeds.ranks)) / 8},
                {"wrong", row.wrong}};
  });
  return json;
}

Json to_json(const RankGroup& group) {
  Json json{{"ranks", group.ranks}, {"state", group.state}, {"blamed", group.is_blamed}};
  if (!group.location.empty()) json["location"] = group.location;
  if (group.waits_for) json["waits_for"] = *group.waits_for;
  json["frames"] = mapped(group.frames, [](const Frame& frame) {
    return Json{{"function", frame.function}, {"file", frame.path}, {"line", frame.line}};
  });
  return json;
}

// What grows with the hosts and paths of a large cluster is written as text at once, one line for each. As a
// tree it would take more memory than all of the evidence.
std::string dump_with_paths(const Json& report, const Evidence& evidence, const Diagnosis& diagnosis,
                            bool with_topology = false) {
  constexpr std::string_view kEnd = "\n}\n";
  std::string start = dump(report);
  start.resize(start.size() - kEnd.size());
  JsonText json(std::move(start));
  const auto each_host = [&](std::string_view name, const auto& write) {
    json.new_line(2);
    json.key(name);
    json.open('{');
    for (const auto& [id, choices] : diagnosis.predictions) {
      json.new_line(4);
      json.key(evidence.hosts[id].name);
      write(json, evidence, diagnosis, id);
    }
    json.close_on_new_line('}', 2);
  };
  if (with_topology) each_host("topology", write_topology);
  each_host("predictions", write_prediction);

  json.new_line(2);
  json.key("measurements");
  json.open('[');
  // A benchmark's own figures take the place of the check's.
  if (diagnosis.speeds.good_hosts) {
    for (const PathSpeed& path : diagnosis.speeds.paths) {
      json.new_line(4);
      json.encoded(to_json(evidence, path).dump(-1, ' ', true, Json::error_handler_t::replace));
    }
  } else {
    for (const Measurement& measurement : diagnosis.measurements) {
      json.new_line(4);
      write_measurement(json, evidence, measurement);
    }
  }
  json.close_on_new_line(']', 2);
  std::string text = json.take();
  text += kEnd;
  return text;
}

Json to_json(const Evidence& evidence, const Diagnosis& diagnosis) {
  Json report{{"schema", kSchema},
              {"version", version()},
              {"verdict", name_of(diagnosis.verdict)},
              {"conclusion", verdict_sentence(evidence, diagnosis)},
              {"coverage", diagnosis.coverage},
              {"elapsed_s", evidence.elapsed_ms / 1000.0},
              {"findings", to_json(evidence, diagnosis.findings)},
              {"checks", mapped(diagnosis.checks, [](const Check& check) { return to_json(check); })},
              {"hosts", mapped(evidence.hosts, [](const Host& host) { return to_json(host); })}};
  report.get_ref<Json::object_t&>().reserve(2 * report.size());
  if (!diagnosis.rank_groups.empty())
    report["rank_groups"] =
        mapped(diagnosis.rank_groups, [](const RankGroup& group) { return to_json(group); });
  return report;
}

}  // namespace

std::string json_report(const Evidence& evidence, const Diagnosis& diagnosis, bool with_topology) {
  Json report = to_json(evidence, diagnosis);
  const Speeds& speeds = diagnosis.speeds;
  if (speeds.collectives) report["collectives"] = to_json(evidence, *speeds.collectives);
  if (speeds.good_hosts) report["good_hosts"] = host_names(evidence, *speeds.good_hosts);
  report["exclude"] = fold_names(evidence, hosts_to_exclude(evidence, diagnosis));
  if (evidence.redacted) report["redacted"] = true;
  return dump_with_paths(report, evidence, diagnosis, with_topology);
}

std::string json_explanation(const Evidence& evidence, const Diagnosis& diagnosis) {
  Json report = to_json(evidence, diagnosis);
  report["recognised"] = diagnosis.recognised;
  report["runs"] = mapped(diagnosis.runs, [](const RunOutcome& run) {
    Json json{{"name", run.name}, {"verdict", name_of(run.verdict)}, {"judged", run.judged}};
    if (run.cause) json["cause"] = name_of(*run.cause);
    return json;
  });
  report["inputs"] = mapped(evidence.logs->inputs, [](const Input& input) {
    Json json{{"name", input.name}, {"lines", input.lines}};
    if (!input.problem.empty()) json["problem"] = input.problem;
    return json;
  });
  return dump_with_paths(report, evidence, diagnosis);
}

std::string json_fix(const Evidence& evidence, const FixReport& fix) {
  Json plans = Json::array();
  for (const Plan& plan : fix.plans) {
    Json changes = Json::array();
    for (const Change& change : plan.changes) {
      if (const auto* file = std::get_if<FileChange>(&change)) {
        changes.push_back({{"file", file->path}, {"new", !file->before}, {"diff", changed_lines(*file)}});
      } else {
        const auto& command = std::get<CommandChange>(change);
        changes.push_back({{"command", shell_join(command.run)}, {"undo", shell_join(command.undo)}});
      }
    }
    Json manual = Json::array();
    for (const ManualStep& step : plan.manual)
      manual.push_back({{"summary", step.summary}, {"command", step.command}, {"on_host", !step.here}});
    plans.push_back({{"id", plan.id},
                     {"host", evidence.hosts[plan.host].name},
                     {"title", plan.title},
                     {"changes", changes},
                     {"manual", manual},
                     {"risks", plan.risks},
                     {"not_permanent", plan.caveats},
                     {"network", plan.needs_rollback},
                     {"held_back", fix.holds_back(plan)}});
  }
  Json outcomes = Json::array();
  for (const FixOutcome& outcome : fix.outcomes) {
    outcomes.push_back({{"id", outcome.id},
                        {"host", evidence.hosts[outcome.host].name},
                        {"state", kFixStates[static_cast<size_t>(outcome.state)]},
                        {"detail", outcome.detail}});
  }
  return dump({{"schema", kSchema},
               {"version", version()},
               {"plans", plans},
               {"outcomes", outcomes},
               {"conclusion", fix.conclusion}});
}

std::string json_comparison(const Judged& before, const Judged& after, const Comparison& comparison) {
  const auto side = [](const Judged& judged) {
    return Json{{"made_at", judged.evidence.made_at},
                {"verdict", name_of(judged.diagnosis.verdict)},
                {"hosts", mapped(judged.evidence.hosts, [](const Host& host) { return host.name; })}};
  };
  const auto changes = mapped(comparison.differences, [](const Difference& difference) {
    return Json{{"hosts", difference.hosts},
                {"what", difference.what},
                {"before", or_null(difference.before)},
                {"after", or_null(difference.after)}};
  });
  return dump({{"schema", kSchema},
               {"version", version()},
               {"before", side(before)},
               {"after", side(after)},
               {"new_findings", to_json(after.evidence, comparison.appeared)},
               {"gone_findings", to_json(before.evidence, comparison.gone)},
               {"unchecked_findings", to_json(before.evidence, comparison.unchecked)},
               {"changes", changes}});
}

std::string json_help(const std::vector<CommandHelp>& commands) {
  const auto option = [](const OptionHelp& help) {
    return Json{{"names", help.names}, {"value", help.value}, {"help", help.help}};
  };
  const auto command = [&](const CommandHelp& help) {
    return Json{{"name", help.name},
                {"summary", help.summary},
                {"options", mapped(help.options, option)},
                {"examples", help.examples}};
  };
  return dump({{"schema", kSchema}, {"commands", mapped(commands, command)}});
}

std::string json_causes(const CauseIds& ids) {
  const auto entry = [](CauseId id) {
    const causes::Cause& cause = causes::definition(id);
    return Json{
        {"id", name_of(id)}, {"meaning", cause.meaning}, {"how_found", cause.how_found}, {"cure", cause.fix}};
  };
  return dump({{"schema", kSchema}, {"causes", mapped(ids, entry)}});
}

}  // namespace allclear::report
