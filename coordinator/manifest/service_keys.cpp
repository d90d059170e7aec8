#include "coordinator/manifest/service_keys.h"

#include "common/base/hash.h"
#include "common/base/json_fields.h"
#include "coordinator/manifest/key_rows.h"

namespace coord::manifest {
namespace {

ServiceSpec& service_of(Draft& draft) {
  return draft.spec.service ? *draft.spec.service : draft.spec.service.emplace();
}

// What the value would make of a shard, as that key of a suite.
ShardSpec read_as(std::string_view key, Reader in, const Value& value) {
  Draft draft;
  find_key(key)->apply(in, value, draft);
  return std::move(draft.spec);
}

void read_service(Reader& in, const Value& value, Draft& draft) {
  if (value.is(Value::Type::Text) && value.text == "none") return;
  if (value.is(Value::Type::Map) && value.find("run") == nullptr) {
    in.refuse(value, "\"service\" has no \"run\"",
              "add the command that starts the server and stays in the foreground");
  }
  read_record(in, value, draft);
}

void read_ready_timeout(Reader& in, const Value& value, Draft& draft) {
  set(service_of(draft).ready_timeout, in.duration(value));
  if (service_of(draft).ready_timeout == Duration::zero())
    in.refuse(value, "a \"ready_timeout\" of 0 would fail every server at once",
              "for no real limit, write 24h");
}

void read_service_needs(Reader& in, const Value& value, Draft& draft) {
  Draft own;
  for (const Member& member : in.members(value, key_names("requires"))) {
    const std::string name = "requires." + member.key->text;
    const std::string path = "service." + name;
    Reader part = in.for_key(path);
    find_key(name)->apply(part, *member.value, own);
  }
  service_of(draft).needs = std::move(own.spec.demand.needs);
}

void read_service_env(Reader& in, const Value& value, Draft& draft) {
  if (!in.expect(value, Value::Type::Map)) return;
  for (const auto& [name, text] : value.members) {
    if (check_variable_name(in, *name, name->text))
      service_of(draft).env.merge(read_as("env", in.for_key(name->text), *text).env);
  }
}

// clang-format off
constexpr auto kServiceKeys = std::to_array<Key>({
  {"service", Shape::Record, Level::Shard, kAllKinds,
   "A server that coord starts for the shards, or none.", read_service},
  {"service.run", Shape::Command, Level::Shard, kAllKinds, "The command of the server.",
   APPLY { service_of(draft).run = read_as("run", in, value).run; }},
  {"service.ready", Shape::Command, Level::Shard, kAllKinds,
   "A command that is tried until it passes; then the shards start.",
   APPLY { set(service_of(draft).ready, in.command(value)); }},
  {"service.ready_timeout", Shape::Duration, Level::Shard, kAllKinds,
   "The longest that the server may take to get ready.", read_ready_timeout},
  {"service.gpus", Shape::Integer, Level::Shard, kAllKinds, "The GPUs that the server holds.",
   APPLY { set(service_of(draft).gpus, in.integer(value, 0, kMaxGpus)); }},
  {"service.requires", Shape::Group, Level::Shard, kAllKinds,
   "What the server's GPUs and node must be.", read_service_needs},
  {"service.ports", Shape::Texts, Level::Shard, kAllKinds,
   "Variables that each get a free port, for the server and its shards.",
   APPLY { service_of(draft).ports = read_as("ports", in.for_key("ports"), value).ports; }},
  {"service.env", Shape::Variables, Level::Shard, kAllKinds, "The server's environment variables.",
   read_service_env},
  {"service.container", Shape::Record, Level::Shard, kAllKinds, "The image that the server runs in.",
   APPLY { service_of(draft).container = read_as("container", in.for_key("container"), value).container; }},
  {"service.clients", Shape::Integer, Level::Shard, kAllKinds,
   "How many shards may use one server at a time.",
   APPLY { set(service_of(draft).clients, in.integer(value, 1, kMaxCount)); }},
});
// clang-format on

}  // namespace

std::span<const Key> service_keys() { return kServiceKeys; }

void settle_service(const Winners& winners, ShardSpec& spec) {
  if (!spec.service) return;
  ServiceSpec& service = *spec.service;
  Demand& demand = spec.demand;
  const auto is_default = [](const Winner* winner) {
    return winner->from.layer->origin == Precedence::Defaults;
  };
  const Winner* gpus = winners.find("gpus");
  if (gpus == nullptr || (is_default(gpus) && !is_default(winners.find("service")))) {
    demand.gpus = 0;
    demand.all_gpus = false;
    demand.share = kWholeGpu;
  }

  if (service.needs == Requirements{}) service.needs = demand.needs;
  std::set labels(service.needs.labels.begin(), service.needs.labels.end());
  labels.insert(demand.needs.labels.begin(), demand.needs.labels.end());
  service.needs.labels.assign(labels.begin(), labels.end());
  // The server keeps others off the node, and lets its own shards in.
  service.exclusive = std::exchange(demand.exclusive, false);
  service.coverage = spec.coverage;
  for (const std::string& port : service.ports) {
    std::erase(spec.ports, port);
    service.env.erase(port);
  }
  demand.service = service.key = short_hash(to_json_text(service), 16);
}

}  // namespace coord::manifest
