#include "coordinator/bisect/bisection.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <tuple>

namespace coord {
namespace {

struct Prior {
  double rate = 0;
  double weight = 0;
};
// Most tests are steady, and most bugs show every time.
constexpr auto kOnGood = std::to_array<Prior>(
    {{0, 0.3}, {0.03, 0.1}, {0.1, 0.2}, {0.2, 0.15}, {0.3, 0.15}, {0.45, 0.1}});
constexpr auto kOnBad = std::to_array<Prior>(
    {{1, 0.97}, {0.9, 0.006}, {0.7, 0.006}, {0.5, 0.006}, {0.3, 0.006}, {0.1, 0.006}});
constexpr double kBothFlaky = 0.3;
constexpr double kNoCulprit = 0.01;
// Nothing is quite impossible, or one stray result would rule the culprit out for good.
constexpr double kStray = 1e-4;

constexpr double kNegligible = 1e-30;

double entropy(double chance) {
  return -chance * std::log(chance) - (1 - chance) * std::log(1 - chance);
}

}  // namespace

bool Bisection::Finding::is_sure() const { return confidence >= 0.995; }

Bisection::Bisection(const std::vector<std::vector<std::size_t>>& parents)
    : first_parents_(parents.size()),
      brought_in_(parents.size()),
      is_testable_(parents.size(), true) {
  const std::size_t count = parents.size();
  for (std::size_t commit = 0; commit < count; ++commit) {
    if (!parents[commit].empty()) first_parents_[commit] = parents[commit].front();
    std::vector<bool> all =
        commit == 0 ? std::vector<bool>(count) : ancestors_[first_parents_[commit]];
    for (std::size_t other = 1; other < parents[commit].size(); ++other) {
      for (std::size_t one = 0; one < commit; ++one) {
        if (all[one] || !ancestors_[parents[commit][other]][one]) continue;
        all[one] = true;
        brought_in_[commit].push_back(one);
      }
    }
    all[commit] = true;
    brought_in_[commit].push_back(commit);
    ancestors_.push_back(std::move(all));
  }

  for (const Prior& good : kOnGood) {
    for (const Prior& bad : kOnBad) {
      if (bad.rate < 2 * good.rate) continue;
      const double weight =
          good.weight * bad.weight * (good.rate > 0 && bad.rate < 1 ? kBothFlaky : 1);
      std::vector<double> beliefs(count, weight / static_cast<double>(count - 1));
      beliefs[0] = weight * kNoCulprit;
      rates_.push_back({std::max(good.rate, kStray), std::min(bad.rate, 1 - kStray), beliefs});
    }
  }
  // The run that began the search failed there.
  observe(count - 1, true);
}

void Bisection::observe(std::size_t commit, bool failed) {
  double total = 0;
  for (Rates& rates : rates_) {
    for (std::size_t culprit = 0; culprit < rates.beliefs.size(); ++culprit) {
      const double rate = ancestors_[commit][culprit] ? rates.bad : rates.good;
      total += rates.beliefs[culprit] *= failed ? rate : 1 - rate;
    }
  }
  for (Rates& rates : rates_) {
    for (double& belief : rates.beliefs) belief /= total;
  }
}

std::vector<double> Bisection::sums_over_ancestors(const std::vector<double>& values) const {
  std::vector<double> sums(values.size());
  for (std::size_t commit = 0; commit < sums.size(); ++commit) {
    sums[commit] = sums[first_parents_[commit]];
    for (const std::size_t ancestor : brought_in_[commit]) sums[commit] += values[ancestor];
  }
  return sums;
}

std::size_t Bisection::next() const {
  const std::size_t count = ancestors_.size();
  // For each culprit: what it adds to the chance of a failure and to the noise at a commit that
  // it leaves good, and how much more at one that it makes bad.
  double failing_if_good = 0;
  double noise_if_good = 0;
  std::vector<double> more_failing(count);
  std::vector<double> more_noise(count);
  for (std::size_t culprit = 0; culprit < count; ++culprit) {
    double belief = 0;
    double on_good = 0;
    double on_bad = 0;
    for (const Rates& rates : rates_) {
      belief += rates.beliefs[culprit];
      on_good += rates.beliefs[culprit] * rates.good;
      on_bad += rates.beliefs[culprit] * rates.bad;
    }
    if (belief < kNegligible) continue;
    failing_if_good += on_good;
    noise_if_good += belief * entropy(on_good / belief);
    more_failing[culprit] = on_bad - on_good;
    more_noise[culprit] = belief * (entropy(on_bad / belief) - entropy(on_good / belief));
  }

  const std::vector<double> failing = sums_over_ancestors(more_failing);
  const std::vector<double> noise = sums_over_ancestors(more_noise);
  std::size_t best = count - 1;
  double most = -1;
  for (std::size_t commit = 0; commit < count; ++commit) {
    const double information =
        entropy(failing_if_good + failing[commit]) - noise_if_good - noise[commit];
    if (is_testable_[commit] && information > most)
      std::tie(best, most) = std::pair(commit, information);
  }
  return best;
}

Bisection::Finding Bisection::finding() const {
  const std::size_t count = ancestors_.size();
  std::vector<double> beliefs(count);
  for (const Rates& rates : rates_)
    std::ranges::transform(beliefs, rates.beliefs, beliefs.begin(), std::plus());
  const auto likeliest =
      static_cast<std::size_t>(std::ranges::max_element(beliefs) - beliefs.begin());

  Finding found;
  for (std::size_t other = 0; other < count; ++other) {
    bool looks_alike = true;
    for (std::size_t commit = std::min(other, likeliest); looks_alike && commit < count; ++commit)
      looks_alike =
          !is_testable_[commit] || ancestors_[commit][other] == ancestors_[commit][likeliest];
    if (!looks_alike) continue;
    found.suspects.push_back(other);
    found.confidence += beliefs[other];
  }
  return found;
}

}  // namespace coord
