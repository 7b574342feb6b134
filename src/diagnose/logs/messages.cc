#include <set>

#include "base/containers.h"
#include "diagnose/logs/leads.h"
#include "model/host_list.h"

// What single messages say, and which rank spoke first.
namespace allclear::diagnose {
namespace {

using Sightings = std::vector<const Sighting*>;

// Clocks are the only order between files; within one, its lines are.
bool came_earlier(const Sighting* a, const Sighting* b) {
  if (a->quote.file != b->quote.file && a->time_ms && b->time_ms) return *a->time_ms < *b->time_ms;
  return a->quote.is_before(b->quote);
}

Strings blamed_by(const Story& story, const Sightings& sightings) {
  std::set<std::string> hosts;
  for (const Sighting* it : sightings) {
    const Signature& signature = *it->signature;
    const bool of_peer =
        signature.has_tag("connect") || signature.has_tag("lost") || signature.has_tag("timeout");
    if (!it->values.empty() && !signature.has_tag("timeout")) {
      hosts.insert(it->values[0] == "localhost" ? story.host_of(*it) : story.host_at(it->values[0]));
    } else if (!of_peer) {
      hosts.insert(story.host_of(*it));
    }
  }
  hosts.erase("");
  return {hosts.begin(), hosts.end()};
}

Lead lead_of(const Story& story, const Signature& signature, const Sightings& sightings) {
  const Sighting& first = **std::ranges::min_element(sightings, came_earlier);
  Lead lead{signature.weight,
            tokens(signature.causes),
            std::string(signature.summary),
            {story.cite(first.quote)},
            blamed_by(story, sightings)};
  int64_t count = 0;
  for (const Sighting* it : sightings) count += it->count;
  if (count > 1) lead.evidence[0] += sformat(" (and {} more like it)", count - 1);
  if (signature.has_tag("no_vote")) lead.pull = 0;
  if (!signature.advice.empty()) lead.evidence.emplace_back(signature.advice);
  if (signature.weight <= Weight::fallout &&
      all_of(sightings, [&](const Sighting* it) { return story.survived(*it); })) {
    const bool may_matter = signature.has_tag("if_failed") && !story.cannot_meet;
    lead.weight = may_matter ? Weight::aside : Weight::harmless;
    lead.summary += may_matter ? "; that matters only between hosts" : ", and the job went on";
  }
  return lead;
}

// A rank that raised its own exception, or that its peers name as they lose it, is where the failure began.
std::optional<Lead> first_to_fail(const Story& story) {
  const auto& all = story.transcript.sightings;
  const Sightings lost = story.tagged("lost");
  Sightings own = story.tagged("exception");
  // PyTorch wraps the library's errors, whose causes stand on other lines, in exceptions of its own.
  std::erase_if(own, [](const Sighting* it) {
    return has(it->quote.text, "NCCL") || has(it->quote.text, "gloo") || has(it->quote.text, "CUDA");
  });
  const bool has_deeper = any_of(all, [&](const Sighting& it) {
    return it.signature->weight == Weight::narrows && !it.signature->has_tag("killed") && !story.survived(it);
  });
  const Sighting* timeout = story.first_tagged("timeout");
  const Sighting* killed = story.first_tagged("killed");
  if (has_deeper) return std::nullopt;
  Lead lead{.weight = Weight::points, .causes = {"app.rank_died"}};
  if (!own.empty() && killed == nullptr) {
    const Sighting* first = *std::ranges::min_element(own, came_earlier);
    if (timeout != nullptr && timeout->quote.file == first->quote.file && came_earlier(timeout, first))
      return std::nullopt;
    const std::string who = story.who(*first);
    lead.summary = "The program raised an exception" + (who == "a rank" ? "" : ", first in " + who);
    lead.evidence = {story.cite(first->quote)};
    lead.hosts = blamed_by(story, {first});
    return lead;
  }
  if (lost.empty() || timeout != nullptr || story.first_tagged("rdma") != nullptr) return std::nullopt;
  std::set<std::string> victims;
  for (const Sighting* it : lost) victims.insert(story.host_of(*it));
  lead.hosts = filtered(blamed_by(story, lost), [&](const std::string& it) { return !victims.contains(it); });
  if (lead.hosts.empty())
    lead.hosts = filtered(
        story.hosts, [&](const std::string& it) { return !victims.contains(it) && !victims.contains(""); });
  if (killed != nullptr) lead.hosts = blamed_by(story, {killed});
  lead.weight = Weight::narrows;
  lead.pull = killed != nullptr ? 2 : 1;
  lead.causes = {"app.rank_died", "host.oom_kill",
                 story.any_ready || !story.started ? "net.unreachable" : "nccl.version_mismatch"};
  lead.summary = sformat("A rank{} went away, and its peers lost their connections to it",
                         lead.hosts.empty() ? "" : " on " + fold_names(lead.hosts));
  lead.evidence = {
      story.cite((*std::ranges::min_element(lost, came_earlier))->quote),
      killed != nullptr
          ? story.cite(killed->quote)
          : "The cause is in the last lines of that rank's own log, or in its host's kernel log."};
  return lead;
}

// Once or twice is a reboot or a cable being moved.
Leads flapping_links(const Story& story) {
  constexpr int kFlapping = 3;
  Leads leads;
  for (const Sighting* it : story.tagged("carrier")) {
    const std::string& name = it->values[0];
    if (it->count < kFlapping || starts_with_any(name, {"veth", "docker", "br", "cali", "cni", "tap", "lxc"}))
      continue;
    leads.push_back(
        {Weight::slows,
         {name.starts_with("ib") || has(it->quote.text, "mlx5") ? "rdma.link_degraded" : "net.slow_link"},
         sformat("The link of {} went down {} times", name, it->count),
         {story.cite(it->quote)},
         filtered(Strings{story.host_of(*it)}, std::not_fn(&std::string::empty))});
  }
  return leads;
}

}  // namespace

Leads from_messages(const Story& story) {
  std::map<const Signature*, Sightings> by_signature;  // in the table's order
  for (const Sighting& it : story.transcript.sightings) {
    if (it.signature->has_tag("unless_lost") && story.survived(it)) continue;
    if (it.signature->weight < Weight::success) by_signature[it.signature].push_back(&it);
  }
  Leads leads;
  for (const auto& [signature, sightings] : by_signature)
    leads.push_back(lead_of(story, *signature, sightings));
  if (auto lead = first_to_fail(story)) leads.push_back(std::move(*lead));
  append(leads, flapping_links(story));
  return leads;
}

}  // namespace allclear::diagnose
