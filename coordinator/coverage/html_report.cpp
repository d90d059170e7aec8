#include "coordinator/coverage/reports.h"

#include <algorithm>

#include "common/base/hash.h"
#include "common/model/coverage_words.h"
#include "coordinator/coverage/html_assets.h"
#include "coordinator/coverage/markup.h"

namespace coord {
namespace {

constexpr std::size_t kMaxShownSourceBytes = 16 << 20;

// Each page holds its own style, so it also works where CI serves one artifact at a time.
std::string page_of(std::string_view title, std::string_view body) {
  return fmt::format(R"(<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{}</title>
<style>{}</style>
{}</html>
)",
                     markup_text(title), kCoverageStyle, body);
}

std::string page_name(const std::string& path) { return short_hash(path, 16) + ".html"; }

std::string figure(std::size_t hit, std::size_t all, std::string_view what) {
  if (all == 0) return "";
  return fmt::format("<div><b>{}</b>{} of {} {}</div>", percent_hit(hit, all), hit, all,
                     markup_text(what));
}

std::string figures(const CoverageTotals& totals, const std::string& more = "") {
  return fmt::format("<div class=\"figures\">{}{}{}</div>\n",
                     figure(totals.lines_hit, totals.lines, "lines"),
                     figure(totals.branches_hit, totals.branches, "branches"), more);
}

std::optional<std::string> source_text(const HtmlCoverage& report, const std::string& path) {
  std::error_code error;
  const fs::path file = fs::canonical(report.root / path, error);
  const auto holds = [&](const fs::path& folder) {
    const std::string name = "/" + relative_if_under(file, fs::weakly_canonical(folder, error));
    return !name.starts_with("//") && !contains(name, "/.git/") && !contains(name, "/.coord/");
  };
  if (!is_file(file) ||
      std::none_of(report.source_folders.begin(), report.source_folders.end(), holds))
    return std::nullopt;
  auto text = read_file(file, kMaxShownSourceBytes);
  if (!text) return std::nullopt;
  // Line by line, so that a secret of several lines moves none to another number.
  Strings lines;
  for (const std::string_view line : split(*text, '\n'))
    lines.push_back(report.secrets.masked(line));
  return join(lines, "\n");
}

// coverage.py knows only whether a line ran.
std::string count_text(const std::string& path, std::uint64_t count) {
  if (path.ends_with(".py")) return count > 0 ? "&check;" : "&cross;";
  return fmt::format("{}&times;", count);
}

std::string source_rows(const std::string& path, const FileCoverage& file, std::string_view source,
                        const std::set<std::uint32_t>& changed) {
  struct Row {
    std::string_view text;
    std::optional<std::uint64_t> count;
  };
  std::map<std::uint32_t, Row> rows;
  if (source.ends_with('\n')) source.remove_suffix(1);
  std::uint32_t last = 0;
  if (!source.empty()) {
    for (const std::string_view line : split(source, '\n'))
      rows[++last].text = line.substr(0, line.size() - (line.ends_with('\r') ? 1 : 0));
  }
  for (const LineCount& one : file.lines) rows[one.line].count = one.count;

  auto branches = branches_by_line(file);
  std::string html;
  for (const auto& [number, row] : rows) {
    const BranchTally tally = branches[number];
    const std::string_view state = !row.count                ? ""
                                   : *row.count == 0         ? "miss"
                                   : tally.taken < tally.all ? "part"
                                                             : "hit";
    html += fmt::format(
        "<tr id=\"L{0}\" class=\"{1}{2}\"><td><a href=\"#L{0}\">{0}</a><td>{3}<td>{4}<td>{5}\n",
        number, state, changed.contains(number) ? " changed" : "",
        row.count ? count_text(path, *row.count) : "",
        tally.all > 0 ? fmt::format("{}/{}", tally.taken, tally.all) : "",
        markup_text(row.text) + "</tr>");
  }
  return html;
}

std::string file_page(const HtmlCoverage& report, const std::string& path,
                      const FileCoverage& file) {
  const std::string real_path = report.secrets.restored(path);
  const auto source = source_text(report, real_path);
  const auto changed = report.changed.find(real_path);
  const bool has_changed = changed != report.changed.end();
  std::string body = fmt::format("<p><a href=\"../index.html\">All files</a></p>\n<h1>{}</h1>\n{}",
                                 markup_text(one_line(path)), figures(totals_of(file)));
  if (!report.summary.complete)
    body += "<p class=\"incomplete\"><b>Incomplete:</b> more may have run than this shows.</p>\n";
  if (!source) body += "<p class=\"note\">The coordinator doesn't have this file's text.</p>\n";
  body += fmt::format(
      "<p class=\"key\"><span class=\"hit\">ran</span> <span class=\"miss\">never ran</span> {}{}"
      "</p>\n<div class=\"scroll\"><table id=\"source\">\n{}</table></div>\n",
      file.branches.empty() ? "" : "<span class=\"part\">took some branches</span> ",
      has_changed ? "<span class=\"changed\">changed</span>" : "",
      source_rows(path, file, source.value_or(""),
                  has_changed ? changed->second : std::set<std::uint32_t>{}));
  return page_of(one_line(path), body);
}

std::string number_cell(std::size_t number) {
  return fmt::format("<td data-value=\"{0}\">{0}", number);
}

std::string share_cell(std::size_t hit, std::size_t all, bool with_bar) {
  if (all == 0) return "<td data-value=\"101\">&ndash;";
  const double percent = 100.0 * static_cast<double>(hit) / static_cast<double>(all);
  const std::string bar =
      fmt::format(R"(<span class="bar"><i style="width:{:.1f}%"></i></span>)", percent);
  return fmt::format("<td data-value=\"{:.4f}\">{}{}", percent, percent_hit(hit, all),
                     with_bar ? bar : "");
}

std::string file_table(const HtmlCoverage& report) {
  const bool has_branches = report.summary.branches > 0;
  const std::optional<DiffCoverage>& diff = report.summary.diff;
  Strings heads{"Lines", "Missed", "Covered"};
  if (has_branches) heads.insert(heads.end(), {"Branches", "Taken"});
  if (diff) heads.emplace_back("Missed changes");
  std::string html =
      "<div class=\"scroll\"><table id=\"files\">\n"
      "<thead><tr><th aria-sort=\"ascending\"><button>File</button>";
  for (const std::string& head : heads) html += fmt::format("<th><button>{}</button>", head);
  html += "\n<tbody>\n";
  std::size_t place = 0;
  for (const auto& [path, file] : report.sources.files()) {
    const CoverageTotals totals = totals_of(file);
    if (totals.lines == 0) continue;
    html += fmt::format(R"(<tr><td data-value="{}"><a href="files/{}">{}</a>)", place++,
                        page_name(path), markup_text(one_line(path)));
    html += number_cell(totals.lines) + number_cell(totals.lines - totals.lines_hit) +
            share_cell(totals.lines_hit, totals.lines, true);
    if (has_branches)
      html +=
          number_cell(totals.branches) + share_cell(totals.branches_hit, totals.branches, false);
    if (diff)
      html += number_cell(diff->uncovered.contains(path) ? diff->uncovered.at(path).size() : 0);
    html += "\n";
  }
  return html + "</table></div>\n";
}

std::string index_page(const HtmlCoverage& report) {
  const std::optional<DiffCoverage>& diff = report.summary.diff;
  std::string body = "<h1>Coverage</h1>\n";
  body += figures(
      totals_of(report.sources),
      diff ? figure(diff->lines_hit, diff->lines, "lines changed since " + diff->base) : "");
  if (!report.gaps.empty()) {
    constexpr std::size_t kListed = 20;
    body += "<div class=\"incomplete\"><b>Incomplete:</b> more may have run than this shows.<ul>\n";
    for (std::size_t i = 0; i < std::min(report.gaps.size(), kListed); ++i)
      body += fmt::format("<li>{}\n", markup_text(report.secrets.masked(report.gaps[i])));
    if (report.gaps.size() > kListed)
      body += fmt::format("<li>and {} more\n", report.gaps.size() - kListed);
    body += "</ul></div>\n";
  }
  return page_of("Coverage", fmt::format("{}{}<script>{}</script>\n", body, file_table(report),
                                         kCoverageScript));
}

}  // namespace

Result<> write_coverage_pages(const fs::path& folder, const HtmlCoverage& report) {
  COORD_TRY(make_folders(folder / "files"));
  for (const auto& [path, file] : report.sources.files()) {
    if (file.lines.empty()) continue;
    COORD_TRY(write_file(folder / "files" / page_name(path), file_page(report, path, file)));
  }
  return replace_file(folder / "index.html", index_page(report));
}

}  // namespace coord
