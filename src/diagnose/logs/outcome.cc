#include "diagnose/logs/outcome.h"

#include "base/containers.h"

namespace allclear::diagnose {
namespace {

bool is_work(const Sighting& sighting) {
  const Signature& signature = *sighting.signature;
  return signature.weight == Weight::success || signature.has_tag("step");
}

bool work_follows(const Transcript& transcript, int file, int64_t line) {
  return any_of(transcript.sightings, [&](const Sighting& it) {
    return it.quote.file == file && it.last_line > line && is_work(it);
  });
}

}  // namespace

bool shows_work_done(const Story& story) {
  const Transcript& transcript = story.transcript;
  // A line or two with a loss may be an excerpt of anything.
  constexpr int64_t kFewestSteps = 3;
  const auto is_enough = [&](const Sighting& it) {
    return is_work(it) && (!it.signature->has_tag("step") || story.any_ready || it.count >= kFewestSteps);
  };
  return any_of(transcript.sightings, is_enough) || !transcript.peer_test.direct_gbyte_per_s.empty() ||
         any_of(transcript.wire_tests, [](const WireTest& it) { return it.rows > 0; });
}

std::optional<Quote> unexplained_trouble(const Story& story) {
  const Transcript& transcript = story.transcript;
  // Later work excuses neither: a dying rank flushes its steps, and a script says that it has finished.
  if (transcript.unknown_failure.line > 0) return transcript.unknown_failure;
  if (transcript.traceback.line > 0) return transcript.traceback;
  for (const auto& [file, quote] : transcript.unknown_errors) {
    if (!work_follows(transcript, file, quote.line)) return quote;
  }
  for (const Sighting& it : transcript.sightings) {
    if (it.signature->has_tag("exception")) return it.quote;
    const bool is_bad = it.signature->has_tag("unknown") || it.signature->has_tag("bad_step");
    if (is_bad && !work_follows(transcript, it.quote.file, it.last_line)) return it.quote;
  }
  return std::nullopt;
}

}  // namespace allclear::diagnose
