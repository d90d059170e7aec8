// How an agent follows one process of a framework, and what it makes of it. A new framework is a
// file here, and a case in make_runner. common/launch says how the process starts.
#pragma once

#include <functional>
#include <memory>

#include "agent/process/attempt_context.h"

namespace coord {

struct ProcessEnd {
  enum class Cut { No, Timeout, Stop };

  ExitStatus exit;  // Means nothing if it was cut: a test may catch SIGTERM and exit with 0.
  Cut cut = Cut::No;
  // With a Timeout that was `case_timeout`: the limit, and the only cases that are to blame.
  std::optional<Duration> case_timeout;
  Strings overdue_cases;
};

using CaseFilter = std::function<bool(const Case&)>;

class Runner {
 public:
  virtual ~Runner() = default;

  // Completes `launch`, which has the attempt's folder and variables.
  virtual Result<Launch> prepare(Launch launch) = 0;
  // A process that runs first, and lists the cases.
  virtual std::optional<Launch> survey() { return std::nullopt; }
  // Just before the process starts.
  virtual void begin() {}
  // Once the process has gone, if `after` is about to run.
  virtual void end() {}
  virtual void on_output(std::string_view /*bytes*/) {}
  // Files in which it keeps output back. For `idle_timeout`, a write to them is output too.
  [[nodiscard]] virtual Strings capture_files() const { return {}; }
  // While it runs: the first of the failed cases that `counts`, and the cases that have not ended.
  virtual std::optional<Case> first_failure(const CaseFilter& /*counts*/) { return std::nullopt; }
  virtual Strings running_cases() { return {}; }
  // What Account::uses_libraries would say now.
  virtual bool uses_libraries() { return false; }
  // After a timeout, the reason is only the place: "in tests/test_io.py::test_read". May block.
  virtual Account conclude(const ProcessEnd& end) = 0;
  // For the end of the log: what the framework held back when it crashed or was cut, and how the
  // process was started.
  virtual std::string unprinted_output() { return {}; }
  // For a Discovery, after `conclude`.
  virtual Findings findings() { return {}; }
  // After `conclude`: what the user should hear of, whatever the outcome.
  virtual Strings warnings() { return {}; }
};

// `context` must outlive it. Its own files get names that start with `prefix`.
std::unique_ptr<Runner> make_runner(const AttemptContext& context, const std::string& prefix);

// Gives `item` the count of `cases`, and those of them that the discovery asks for.
void answer_query(const ShardSpec& discovery, std::vector<FoundCase> cases, FoundItem& item);

// Removes the inherited variables with which a framework would leave cases out in silence.
void drop_hidden_filters(Environment& env);

// For a process whose exit is all that there is to judge.
Account account_of_exit(const ProcessEnd& end);

}  // namespace coord
