#pragma once

// NCCL leaves its files in /dev/shm unless every rank attaches to them or it is shut down in good order.
namespace allclear::probe::bench {

// Removes those that this process has mapped. It is safe in a signal handler.
void remove_nccl_shared_memory();

// Does so when this process crashes, gets SIGTERM, or loses its parent. The signal then ends it.
void remove_nccl_shared_memory_on_death();

}  // namespace allclear::probe::bench
