#pragma once

#include "base/json_text.h"
#include "model/findings.h"

// The parts of the JSON report that stand once for each host or path. Each function writes one object.
namespace allclear::report {

// The host must have a prediction.
void write_prediction(JsonText& json, const Evidence& evidence, const Diagnosis& diagnosis, HostId host);
void write_topology(JsonText& json, const Evidence& evidence, const Diagnosis& diagnosis, HostId host);

void write_measurement(JsonText& json, const Evidence& evidence, const Measurement& measurement);

}  // namespace allclear::report
