<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="coord (simulated GPUs)" tests="9" failures="1" errors="0" skipped="1" time="1.398">
 <testsuite name="native" tests="1" failures="0" errors="0" skipped="0" time="0.131">
  <properties>
   <property name="outcome" value="passed" />
   <property name="simulated_gpus" value="true" />
  </properties>
  <testcase classname="native" name="native" time="0.131" />
 </testsuite>
 <testsuite name="flaky" tests="1" failures="0" errors="0" skipped="0" time="0.004">
  <properties>
   <property name="outcome" value="flaky" />
   <property name="simulated_gpus" value="true" />
  </properties>
  <testcase classname="flaky" name="flaky" time="0.002" />
 </testsuite>
 <testsuite name="red" tests="1" failures="1" errors="0" skipped="0" time="0.004">
  <properties>
   <property name="outcome" value="failed" />
   <property name="simulated_gpus" value="true" />
  </properties>
  <testcase classname="red" name="red" time="0.004">
   <failure type="failed" message="exited with code 3">exited with code 3</failure>
   <system-out>Error: no luck</system-out>
  </testcase>
 </testsuite>
 <testsuite name="ranks" tests="1" failures="0" errors="0" skipped="0" time="0.019">
  <properties>
   <property name="outcome" value="passed" />
   <property name="simulated_gpus" value="true" />
  </properties>
  <testcase classname="ranks" name="ranks" time="0.019" />
 </testsuite>
 <testsuite name="speed" tests="1" failures="0" errors="0" skipped="0" time="0.006">
  <properties>
   <property name="outcome" value="passed" />
   <property name="simulated_gpus" value="true" />
  </properties>
  <testcase classname="speed" name="speed" time="0.006" />
 </testsuite>
 <testsuite name="unused" tests="1" failures="0" errors="0" skipped="1" time="0.000">
  <properties>
   <property name="outcome" value="skipped" />
   <property name="simulated_gpus" value="true" />
  </properties>
  <testcase classname="unused" name="unused" time="0.000">
   <skipped type="skipped" message="not today">not today</skipped>
  </testcase>
 </testsuite>
 <testsuite name="last" tests="1" failures="0" errors="0" skipped="0" time="0.012">
  <properties>
   <property name="outcome" value="passed" />
   <property name="simulated_gpus" value="true" />
  </properties>
  <testcase classname="last" name="last" time="0.012" />
 </testsuite>
 <testsuite name="unit/check_sign.py" tests="2" failures="0" errors="0" skipped="0" time="1.213">
  <properties>
   <property name="outcome" value="passed" />
   <property name="simulated_gpus" value="true" />
  </properties>
  <testcase classname="unit.check_sign" name="check_sign.py::test_above" file="check_sign.py" time="0.001" />
  <testcase classname="unit.check_sign" name="check_sign.py::test_below" file="check_sign.py" time="0.001" />
 </testsuite>
</testsuites>
