#include "coordinator/workspace/secrets.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "tests/unit/coordinator/fake_cluster.h"

namespace coord {
namespace {

rc::Gen<std::string> text_of(std::string_view letters, std::size_t length) {
  return rc::gen::container<std::string>(length, rc::gen::elementOf(std::string(letters)));
}

std::size_t number_below(std::size_t limit) {
  return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange<std::size_t>(0, limit));
}

// Its letters also stand in escapes, so that one can be mistaken for the other. It has no b,
// which `printable` could supply by writing \x1b.
std::string any_secret() {
  return *text_of("acdefmK0123;[", 8 + number_below(*rc::gen::element<std::size_t>(10, 100)));
}

// Parts of `secret` among other text, with escapes, whole and broken, anywhere in it.
std::string text_with_parts_of(const std::string& secret) {
  std::string text;
  for (int part = 0; part < 4; ++part) {
    const std::size_t begin = *rc::gen::arbitrary<bool>() ? 0 : number_below(secret.size());
    text += *text_of(" \nxy", number_below(4)) + secret.substr(begin, 8 + number_below(100));
  }
  for (std::size_t escapes = number_below(12); escapes > 0; --escapes) {
    text.insert(number_below(text.size()),
                *rc::gen::element<std::string>("\x1b[0m", "\x1b[1;31m", "\x1b[K", "\x1b[", "\r"));
  }
  return text;
}

template <class Feed>
std::string fed_in_pieces(std::string_view text, Feed feed) {
  MaskedStream stream;
  std::string out;
  while (!text.empty()) {
    const std::string_view piece = text.substr(0, 1 + number_below(24));
    out += feed(stream, piece, false);
    text.remove_prefix(piece.size());
  }
  return out + feed(stream, "", true);
}

std::string masked_in_pieces(const Masker& masker, std::string_view text) {
  return fed_in_pieces(text, [&](MaskedStream& stream, std::string_view bytes, bool is_last) {
    return stream.feed(masker, bytes, is_last);
  });
}

bool shows(std::string_view text, std::string_view secret) {
  const std::size_t piece = std::min<std::size_t>(secret.size(), 16);
  for (std::size_t at = 0; at + piece <= secret.size(); ++at) {
    if (contains(text, secret.substr(at, piece))) return true;
  }
  return false;
}

Secrets secrets_of(const Environment& values) {
  NodeRules rules;
  for (const auto& [name, value] : values) rules.secrets.push_back(name);
  return {rules, values};
}

RC_GTEST_PROP(Secrets, AStreamIsMaskedAlikeWhereverItIsCut, ()) {
  const Environment values{{"A", *text_of("ab", 4)}, {"B", *text_of("ab", 6)}};
  const Secrets secrets = secrets_of(values);
  const std::string text = *text_of("ab", 60);
  const std::string out = masked_in_pieces(secrets.masker(), text);
  RC_ASSERT(out == secrets.masked(text));
  RC_ASSERT(!contains(out, values.at("A")) && !contains(out, values.at("B")));
}

RC_GTEST_PROP(Secrets, NoPieceShowsWhetherTextIsCleanedAndShortenedBeforeOrAfter, ()) {
  const std::string secret = any_secret();
  const Masker masker({secret});
  const std::string text = text_with_parts_of(secret);
  const std::string after = masked_in_pieces(masker, text);
  RC_ASSERT(!shows(after, secret) && !shows(printable(after), secret));
  const std::string before = shorten(text, number_below(text.size()));
  RC_ASSERT(!shows(printable(masker.masked(before)), secret));
}

RC_GTEST_PROP(Secrets, AnAliasShowsNoPieceAndRestoresTheText, ()) {
  const Environment values{{"A", any_secret()}, {"B", any_secret()}};
  const Secrets secrets = secrets_of(values);
  const std::string text = text_with_parts_of(values.at("A")) + text_with_parts_of(values.at("B"));
  const auto alias = [&](MaskedStream& stream, std::string_view bytes, bool is_last) {
    return secrets.aliased(stream, bytes, is_last);
  };
  for (const std::string& name : {secrets.aliased(text), fed_in_pieces(text, alias)}) {
    RC_ASSERT(!shows(printable(name), values.at("A")) && !shows(printable(name), values.at("B")));
    RC_ASSERT(secrets_of(values).restored(name) == text);
  }
}

TEST(Secrets, TheShortEndsThatACutLeavesAreMaskedAndLikeWordsElsewhereAreNot) {
  const Masker masker({"sk-0123456789abcdefghij"});
  EXPECT_EQ(masker.masked(shorten("key=sk-0123456789abcdefghij;", 27)), "key=*** [...] ***;");
  EXPECT_EQ(masker.masked("'sk-012345678...789abcdefghij'"), "'***...***'");
  EXPECT_EQ(masker.masked("sk-0... 0123456789abcde"), "sk-0... 0123456789abcde");
}

TEST(Secrets, AreFoundBehindEscapesThatAreSpeltOut) {
  const Masker masker({"hunter22"});
  EXPECT_EQ(masker.masked(one_line("a hun\x1b[1mter\x1b(B22 b")), "a *** b");
  EXPECT_EQ(masker.masked(R"("hun\u001b[0mter22")"), R"("***")");
}

TEST(Secrets, TheIndentationOfOneIsNoSecret) {
  const std::string indented = "\n" + std::string(20, ' ');
  const Secrets secrets = secrets_of({{"A", "key:" + indented + "value"}});
  EXPECT_EQ(secrets.masked("other" + indented + "text"), "other" + indented + "text");
}

TEST(Secrets, AStreamHoldsBackNoWholeLineAndNoFloodOfEscapes) {
  const Secrets secrets = secrets_of({{"A", "first line\nsecond line"}});
  MaskedStream stream;
  EXPECT_EQ(stream.feed(secrets.masker(), "all done\n", false), "all done\n");
  std::string out = stream.feed(secrets.masker(), "first", false);
  for (int i = 0; i < 20; ++i) out += stream.feed(secrets.masker(), std::string(500, '\r'), false);
  EXPECT_TRUE(out.starts_with("***\r"));
}

TEST(Secrets, AnAliasOfAWholeValueFollowsItsChange) {
  const std::string name = secrets_of({{"TOKEN", "old-\\value"}}).aliased("test[old-\\\\value]");
  EXPECT_EQ(secrets_of({{"TOKEN", "a-newer-value"}}).restored(name), "test[a-newer-value]");
}

TEST(Secrets, WhatOnlyLooksLikeAnAliasStays) {
  const std::string text = "***( ***(B) ***(A,99) ***(A,0,99,1) ***(A,x) ***(A";
  EXPECT_EQ(secrets_of({{"A", "value"}}).restored(text), text);
}

TEST(Secrets, AShardKeepsItsFoldersAndItsDependencies) {
  const Secrets secrets = secrets_of({{"A", "root"}, {"B", "a$b$c"}});
  NodeText argument = NodeText::root();
  argument += NodeText::literal("/root/${root}/a$b$c");
  Batch batch{{{.id = "root/root.1", .suite = "root", .item = "root.1"},
               {.id = "root/2", .suite = "root", .item = "2"}}};
  batch.shards[0].args = {argument};
  batch.shards[1].depends_on = {"root/root.1"};
  secrets.hide_in(batch);
  ShardSpec& first = batch.shards.front();
  EXPECT_EQ(first.id, "root/***(A).1");
  EXPECT_EQ(batch.shards.back().depends_on, Strings{first.id});
  EXPECT_EQ(first.args.front().resolve({"/r", "/o"}), "/r/***(A)/${***(A)}/***(B)");
  secrets.restore_in(first);
  EXPECT_EQ(first.args.front(), argument);
}

TEST(Secrets, AForbiddenPatternThatMatchedFailsTheShardWithOrWithoutAnAlias) {
  const Secrets secrets = secrets_of({{"A", "error"}});
  for (const std::string pattern : {"error", "***(A)"}) {
    FakeCluster cluster({1});
    ShardSpec spec = shard("s");
    spec.expect.forbidden = {pattern};
    cluster.submit({spec});
    Message message = Report{cluster.last_attempt("s").id, report(Outcome::Passed, "p")};
    std::get<Report>(message).report.matched = {"error"};
    secrets.hide_in(message, cluster.core.state());
    cluster.finish("s", std::get<Report>(message).report);
    EXPECT_EQ(cluster.outcome("s"), "failed");
  }
}

TEST(Secrets, TheDigestOfASplitIsNoListing) {
  FakeCluster cluster({1});
  cluster.submit({shard("s")});
  Message message = Report{cluster.last_attempt("s").id, {.findings = {.listing = "0a1234bc"}}};
  secrets_of({{"PIN", "1234"}}).hide_in(message, cluster.core.state());
  EXPECT_EQ(std::get<Report>(message).report.fault, "");
}

}  // namespace
}  // namespace coord
