// Reads the values that describe GPUs: how many, how large and how new.
#pragma once

#include "coordinator/manifest/keys.h"

namespace coord::manifest {

void read_gpus(Reader& in, const Value& value, Draft& draft);
void read_gpu_memory(Reader& in, const Value& value, Draft& draft);
void read_memory(Reader& in, const Value& value, Draft& draft);
void read_vendor(Reader& in, const Value& value, Draft& draft);
void read_capability(Reader& in, const Value& value, Draft& draft);

// Once all keys are known: a size needs a card that holds it, and some shards stay alone.
void settle_footprint(ShardSpec& spec);

// As a manifest would have it: "2", "0.25" or "all".
std::string gpus_as_written(const Demand& demand);

}  // namespace coord::manifest
