defaults: {requires: {memory: 40GiB, capability: ">=8.0"}, idle_timeout: 1m}
suites:
  burn: {run: burn, each: gpu, gpus: 0.25, gpu_ids: uuid, requires: {memory: 0, capability: 0}}
  link: {run: ping, each: pair, launcher: mpi, gpus: all, matrix: {size: [1, 2]}}
  unit:
    pytest: tests
    each: node
    overrides: [{match: {id: "*=b]*"}, requires: {labels: ib, model: "*H100*", real_gpu: true}}]
