setup: echo set up
outputs:
  failed_files: out/failures
  failure_logs: out/archive
  junit: out/cases
  lcov: out/lines
  cobertura: out/rates
  coverage_data: out/arcs
suites:
  unit: {pytest: check_sign.py, coverage: {source: [.], branch: true}, split: 2}
  native:
    run: cd "$TMPDIR" && gcc --coverage "${{ root }}/main.c" -o "${{ root }}/main" && "${{ root }}/main"
    coverage: gcov
  flaky: {run: '[ "$COORD_ATTEMPT" = 2 ]', retry: 1}
  red: {run: 'echo kept > "$COORD_OUT/trace"; echo "Error: no luck"; exit 3'}
  ranks: {launcher: per_rank, nodes: 2, run: 'echo "rank $RANK"'}
  speed: {run: 'echo "speed ${SPEED-100}"', metrics: {speed: {regex: 'speed (\d+)', unit: tok/s}}}
  unused: {run: "true", skip: not today}
  last:
    needs: [unit, native, flaky, ranks, speed]
    run: touch waiting; until [ -e go ]; do sleep 0.02; done
