// Which commit to try next, and how sure the search is. The test may fail on good commits and pass
// on bad ones, at rates that nobody knows. So Bayes' rule weighs every culprit together with every
// pair of rates, and each trial goes where its result will say the most.
#pragma once

#include <optional>
#include <vector>

namespace coord {

class Bisection {
 public:
  // Commits go by their places: 0 is the good one, the last is the bad one, and each comes after
  // its parents. If 0 is the culprit, the test is no better there than anywhere else.
  explicit Bisection(const std::vector<std::vector<std::size_t>>& parents);

  void observe(std::size_t commit, bool failed);
  // It can't be tested.
  void pass_over(std::size_t commit) { is_testable_[commit] = false; }

  struct Finding {
    // No commit that can be tested tells these apart. The last can itself be tested.
    std::vector<std::size_t> suspects;
    double confidence = 0;  // That the culprit is one of them.

    [[nodiscard]] bool is_sure() const;
  };
  [[nodiscard]] Finding finding() const;
  [[nodiscard]] std::size_t next() const;

 private:
  // How often the test fails on good commits and on bad ones.
  struct Rates {
    double good = 0;
    double bad = 1;
    std::vector<double> beliefs;  // For each culprit. Those of all rates add up to 1.
  };

  [[nodiscard]] std::vector<double> sums_over_ancestors(const std::vector<double>& values) const;

  std::vector<std::vector<bool>> ancestors_;  // Each is among its own.
  std::vector<std::size_t> first_parents_;
  std::vector<std::vector<std::size_t>> brought_in_;  // The ancestors that the first parent lacks.
  std::vector<bool> is_testable_;
  std::vector<Rates> rates_;
};

}  // namespace coord
