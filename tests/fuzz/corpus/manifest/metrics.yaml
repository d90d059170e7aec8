defaults:
  metrics: {speed: {regex: '(\d+)', unit: s, better: lower, min: 1, max: 2, tolerance: 5%}, plain: }
suites:
  s:
    run: x
    each: node
    matrix: {n: [1, 2], include: [{n: 2, extra: 3}, {n: 4}]}
    metrics:
      speed: {max_lag: 0.2, scaling: {over: n, ideal: flat, min_efficiency: 80%, real_nodes: true}}
