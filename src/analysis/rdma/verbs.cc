#include "analysis/rdma/verbs.h"

#include "analysis/rdma/classify.h"
#include "base/containers.h"

namespace allclear::analysis {
namespace {

// Every kind of variant is tried on this many failed links. The rest get only the kinds that worked there.
constexpr size_t kRepresentatives = 8;

}  // namespace

Verbs::Verbs(const Cluster& cluster, const std::vector<GpuHost>& gpus)
    : Verbs(cluster, gpus, plan_links(cluster)) {
  for (const Member& member : cluster.members) append(hca_failures, check_readiness(cluster, member));
  const RailResults rails(links);
  for (Link& link : links) link.cause = cause_of(link, rails);
}

std::vector<RdmaTest> Verbs::wanted_for(const Cluster& cluster, const std::vector<GpuHost>& gpus,
                                        const std::vector<Link>& planned) {
  return sorted_unique(std::move(Verbs(cluster, gpus, planned).wanted_));
}

Verbs::Verbs(const Cluster& cluster, const std::vector<GpuHost>& gpus, std::vector<Link> planned)
    : links(std::move(planned)) {
  done_.resize(cluster.evidence.hosts.size());
  for (const auto& done : cluster.evidence.rdma)
    done_[done.test.from.host].emplace_back(done.test.to.host, &done);
  for (auto& of_sender : done_) std::ranges::sort(of_sender);
  for (Link& link : links) sample(link);
  for (const Link& link : isolation_links(cluster, links)) sample(links.emplace_back(link));
  find_working_variants();
  for (Link& link : links) {
    if (link.failed()) link.result = confirmed(link.test(RdmaPurpose::confirm), link.result);
  }
  const RailResults rails(links);
  for (const GpuHost& host : gpus) try_gpu_memory(host, rails);
  stack_links = plan_stack_links(cluster, links);
  for (StackLink& link : stack_links) {
    link.result = result_of(link.test);
    RdmaTest retry = link.test;
    retry.purpose = RdmaPurpose::confirm;
    if (link.failed()) link.result = confirmed(retry, result_of(retry));
  }
}

const RdmaResult* Verbs::result_of(const RdmaTest& test) {
  const auto& of_sender = done_[test.from.host];
  auto entry = std::ranges::lower_bound(of_sender, test.to.host, {}, &DoneAtTarget::first);
  for (; entry != of_sender.end() && entry->first == test.to.host; ++entry) {
    if (entry->second->test == test) return &entry->second->result;
  }
  wanted_.push_back(test);
  return nullptr;
}

// Slow is not dead, so a time-out that no second try has confirmed leaves the path untested.
const RdmaResult* Verbs::confirmed(const RdmaTest& retry, const RdmaResult* result) {
  if (result != nullptr && result->outcome == RdmaOutcome::timed_out) result = result_of(retry);
  return result != nullptr && result->is_unconfirmed_hang() ? nullptr : result;
}

void Verbs::sample(Link& link) {
  if (link.mixes_link_layers()) return;
  link.result = result_of(link.test(RdmaPurpose::sample));
  if (!link.failed_in_transit()) return;
  if (const RdmaResult* again = result_of(link.test(RdmaPurpose::confirm))) link.result = again;
  link.recovered = link.passed();
}

void Verbs::find_working_variants() {
  std::vector<Link*> failed;
  for (Link& link : links) {
    if (link.failed() && !link.is_spare()) failed.push_back(&link);
  }
  // The representatives are spread over the list, so that different faults each get one.
  const size_t stride = failed.size() / kRepresentatives + 1;
  for (const auto variants_of : {smaller_mtus, other_gids, other_hcas}) {
    bool has_worked = false;
    const auto try_variants = [&](Link& link) {
      if (link.working_variant) return;
      for (const RdmaTest& test : variants_of(link)) {
        const RdmaResult* result = result_of(test);
        if (result == nullptr || result->outcome != RdmaOutcome::intact) continue;
        has_worked = true;
        if (!link.from.is(test.from) || !link.to.is(test.to)) {
          link.working_hcas.push_back(test);
        } else if (!link.working_variant) {
          link.working_variant = std::make_shared<const RdmaTest>(test);
        }
      }
    };
    for (size_t i = 0; i < failed.size(); i += stride) try_variants(*failed[i]);
    if (!has_worked) continue;
    for (size_t i = 0; i < failed.size(); ++i) {
      if (i % stride != 0) try_variants(*failed[i]);
    }
  }
}

// Only one end uses GPU memory at a time, so that a failure identifies its host.
void Verbs::try_gpu_memory(const GpuHost& host, const RailResults& rails) {
  for (const Port& port : listed_ports(host.member)) {
    const GpuAccess* access = find_first(host.member.rdma.gpus, [&](const GpuAccess& gpu) {
      return gpu.direct == GpuDirect::yes && contains(port.adapter->gpus, gpu.card);
    });
    const Link* link = rails.first_pass(port);
    if (access == nullptr || link == nullptr || !port.adapter->takes_gpu_memory) continue;
    GpuLink& tried = gpu_links.emplace_back(GpuLink{link, port, host.device(access->card)});
    const Gpu* gpu = host.passed_alone(access->card) ? host.info(access->card) : nullptr;
    if (gpu == nullptr) continue;
    RdmaTest test = link->test(RdmaPurpose::sample);
    RdmaEnd& end = link->from == port ? test.from : test.to;
    end.gpu = gpu->uuid;
    end.registration = port.adapter->registration;
    tried.result = result_of(test);
    test.purpose = RdmaPurpose::confirm;
    tried.result = confirmed(test, tried.result);
  }
}

Links Verbs::links_with(CauseId cause) const {
  Links found;
  for (const Link& link : links) {
    if (link.cause == cause) found.push_back(&link);
  }
  return found;
}

bool Verbs::has_hca_failure(HostId host) const {
  return any_of(hca_failures,
                [&](const HcaFailure& failure) { return failure.member->id == host && failure.needed; });
}

bool Verbs::is_used_without_link(const Port& port) const {
  return !port.is_spare() &&
         !any_of(links, [&](const Link& link) { return link.from == port || link.to == port; });
}

}  // namespace allclear::analysis
