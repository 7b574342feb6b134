#pragma once

#include "model/job_site.h"
#include "os/descriptor.h"

namespace allclear::apply {

// Finds out whether this host has what a job needs, and holds its ports library.
class Site {
 public:
  JobSite prepare(const SiteRequest& request);

 private:
  os::Descriptor cleaner_;
};

}  // namespace allclear::apply
