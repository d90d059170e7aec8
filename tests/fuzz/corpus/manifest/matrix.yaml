---
x-base: &base {timeout: 1h30m, retry: {count: 2, delay: 0.5s, if: NCCL, unless: assert}}
vars: {size: 1G}
defaults: {tags: [nightly], if_changed: src/**, needs: build}
suites:
  build: {run: [make], gpus: 0, cpus: 4, locks: cache}
  native: {gtest: bin/*_test, soft_fail: yes}
  cmake: {ctest: build, skip: not yet}
  nccl:
    <<: *base
    matrix:
      op: [{name: sum, flag: -s}, {name: max, flag: -m}]
      nodes: [1, 2]
      exclude: [{op: max, nodes: 2}]
      include: [{nodes: 2, extra: x}, {op: sum, nodes: 4}]
    nodes: ${{ matrix.nodes }}
    launcher: mpi
    ranks_per_node: 2
    run: perf ${{ matrix.op.flag }} -b '${{ vars.size }}' "${{ matrix.extra }}"
    expect: {output: OK, not_output: nan, min_passed: 2, allow_empty: false}
