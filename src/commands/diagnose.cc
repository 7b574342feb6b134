#include "commands/diagnose.h"

#include "base/return_if_error.h"
#include "commands/output_files.h"
#include "engine/engine.h"
#include "ingest/logs/files.h"
#include "os/process_state.h"
#include "redact/redact.h"
#include "remedy/commands.h"
#include "secrets/withhold.h"

namespace allclear::commands {
namespace {

// A host that is named like a device or a setting can change what the rules see after redaction.
void warn_if_redaction_changed(const Diagnosis& before, const Diagnosis& after, Console& console) {
  const auto outline = [](const Diagnosis& diagnosis) {
    return sorted_unique(mapped(diagnosis.findings, [&](const Finding& finding) {
      // Hosts in logs are numbered in the order of their names, which aliases change.
      const HostIds hosts = diagnosis.log_hosts.empty() ? finding.hosts : HostIds(finding.hosts.size());
      return std::tuple(finding.cause, finding.severity, hosts);
    }));
  };
  if (outline(before) == outline(after)) return;
  console.notice(
      "allclear: redaction has changed the findings. Run again without --redact for the true ones, and say "
      "so when you share this.");
}

}  // namespace

Diagnosis diagnose_with_commands(const Evidence& evidence, const engine::Selection& selection) {
  Diagnosis diagnosis =
      engine::diagnose(evidence, engine::narrowed(selection, evidence.job), ingest::read_texts);
  remedy::render_commands(evidence, diagnosis);
  return diagnosis;
}

int exit_status(Verdict verdict, bool strict) {
  if (verdict == Verdict::unknown) return kExitUnknown;
  if (verdict == Verdict::broken || (strict && verdict == Verdict::degraded)) return kExitBroken;
  return kExitOk;
}

Result<int> diagnose_and_report(Evidence evidence, const engine::Selection& selection,
                                const FileOptions& files, const ReportOptions& options,
                                const Renderer& render, Console& console) {
  if (files.redact) secrets::withhold_values(evidence);
  std::optional<Diagnosis> unredacted;
  if (files.redact && !evidence.redacted) {
    unredacted = diagnose_with_commands(evidence, selection);
    redact::redact(evidence);
  }

  const auto saved = save_snapshot(files, evidence);
  // A snapshot that was loaded may hold values that a report must not repeat.
  if (files.from) secrets::withhold_values(evidence);
  const Diagnosis diagnosis = diagnose_with_commands(evidence, selection);
  // A large report is one block, which cannot reuse the many small ones that the rules have freed.
  os::release_free_memory();
  for (const std::string& name : diagnosis.log_hosts)
    evidence.hosts.push_back({.name = name, .agent = {AgentStatus::not_tried}});
  if (unredacted) warn_if_redaction_changed(*unredacted, diagnosis, console);
  // Every output is attempted, even if another has failed.
  const auto written = write_reports(files, evidence, diagnosis);
  const auto printed = console.print(render(evidence, diagnosis));
  RETURN_IF_ERROR(join_errors({saved, written, printed}));
  // The program now ends, and freeing a large cluster's evidence piece by piece would only delay that.
  static auto& kept = *new std::vector<Evidence>;
  kept.push_back(std::move(evidence));
  return exit_status(diagnosis.verdict, options.strict);
}

}  // namespace allclear::commands
