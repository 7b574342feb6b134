#pragma once

#include "coordinator/agent_pool.h"

// Each function runs one kind of test on the agents, and adds the results to the evidence. A test that lost
// one of its hosts adds nothing.
namespace allclear::coordinator {

// The receivers listen, the senders connect, and the receivers release their ports. Returns false if too
// little time is left.
bool run_tcp_round(AgentPool& agents, const std::vector<TcpTest>& tests, Evidence& evidence,
                   const Progress& progress);

// Runs the tests at once, as far as pinned memory allows.
void run_rdma_round(AgentPool& agents, std::vector<RdmaTest> tests, Evidence& evidence);

void run_speed_batches(AgentPool& agents, const std::vector<SpeedBatch>& batches, Evidence& evidence);

// Returns false if too little time is left to tell a hang from a slow start.
bool run_nccl_test(AgentPool& agents, const NcclTest& test, Evidence& evidence);

}  // namespace allclear::coordinator
