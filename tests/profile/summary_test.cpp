// Summaries of given figures. Nothing here is timed.

#include "profile/summary.h"

#include <gtest/gtest.h>

#include "profile/commands.h"

namespace tensorgraft::profiling {
namespace {

using Texts = std::vector<std::string>;

constexpr MachinePeaks kGivenPeaks = {.flops_per_second = 100e9,
                                      .bytes_per_second = 20e9,
                                      .bfloat16_per_second = 200e9,
                                      .int8_per_second = 400e9};

/// At 60% of the float32 peak for 80 ms.
Profile::Step busy_product(std::string precision = "float32") {
  return {"/layer.0/mlp/MatMul",
          "Dense",
          {"/layer.0/mlp/MatMul"},
          0.08,
          4'800'000'000,
          8'000'000,
          "cpu",
          4'000'000,
          std::move(precision)};
}

/// At half of the bandwidth for 80 ms.
Profile::Step waiting_product() {
  return {"head", "Dense", {"head"}, 0.08, 400'000'000, 800'000'000, "cpu", 799'000'000, "float32"};
}

/// At a quarter of the bandwidth for 20 ms.
Profile::Step streaming_sum() { return {"sum", "Add", {"sum", "scale"}, 0.02, 0, 100'000'000}; }

struct GivenRun {
  std::vector<Profile::Step> steps = {busy_product(), streaming_sum()};
  Subject subject = {.model = "m.onnx", .file = "m.onnx", .options = {.threads = 2}, .cpus = 2};
  std::optional<MachinePeaks> peaks = kGivenPeaks;

  Typical run() const {
    Typical typical = {{.steps = steps}};
    for (const Profile::Step& step : steps) typical.profile.seconds += step.seconds;
    return typical;
  }
  Summary summary() const { return summarize(subject, run(), peaks); }

  Texts section(std::string_view name) const {
    for (const Summary::Section& section : summary().sections) {
      if (section.name == name) return section.lines;
    }
    return {};
  }
  Texts commands(std::string_view name) const {
    for (const Suggestion& suggestion : summary().suggestions) {
      if (suggestion.name == name) return suggestion.commands;
    }
    return {};
  }
};

TEST(ProfileSummary, SaysWhereTheTimeGoesAndHowNearThePeak) {
  const GivenRun given;
  EXPECT_EQ(given.summary().headlines, Texts{"One run takes 100.00 ms on 2 CPU threads."});
  EXPECT_EQ(given.section("time"),
            (Texts{"80% goes to matrix products with weights (Dense, 1 step).", "20% goes to Add (1 step).",
                   "The slowest step is /layer.0/mlp/MatMul, with 80%."}));
  const Texts peak = given.section("peak");
  ASSERT_EQ(peak.size(), 2);
  EXPECT_NE(peak[0].find("60 GFLOP/s, which is 60% of the 100"), std::string::npos) << peak[0];
  EXPECT_NE(peak[1].find("5.0 GB/s, which is 25% of the 20"), std::string::npos) << peak[1];
}

TEST(ProfileSummary, HoldsEachPrecisionAgainstItsOwnPeak) {
  for (const auto& [precision, text] :
       {std::pair("int8", "15% of the 400"), std::pair("bfloat16", "30% of the 200")}) {
    const GivenRun given = {{busy_product(precision)}};
    EXPECT_NE(given.section("peak").at(0).find(text), std::string::npos) << precision;
    EXPECT_EQ(given.summary().suggestions.size(), 0);
  }
}

TEST(ProfileSummary, CountsRepeatedLayersTogether) {
  GivenRun given = {{busy_product(), busy_product(), busy_product(), busy_product()}};
  given.steps[1].name = "/layer.11/mlp/MatMul";
  given.steps[2].name = "/layer.2/mlp/Gemm";
  given.steps[3].name = "/layer.2/conv1/Conv";
  EXPECT_EQ(given.section("time").back(),
            "The slowest parts of the model are layer.*/mlp (75%) and layer.*/conv1 (25%).");
}

TEST(ProfileSummary, SuggestsNarrowerTypesOnlyWhereTheCpuGains) {
  GivenRun given;
  EXPECT_EQ(given.commands("int8"), Texts{"tensorgraft quantize m.onnx -o m.int8.onnx --to int8"});
  EXPECT_EQ(given.commands("bf16"), Texts{"tensorgraft profile m.onnx --precision bf16"});
  given.peaks->bfloat16_per_second = 0;
  given.peaks->int8_per_second = 110e9;
  EXPECT_EQ(given.summary().suggestions.size(), 0);
  given.steps[0] = waiting_product();
  EXPECT_EQ(given.commands("int8").size(), 1);
  EXPECT_EQ(given.commands("bf16").size(), 0);

  GivenRun mostly_other;
  mostly_other.steps[1].seconds = 1;
  EXPECT_EQ(mostly_other.summary().suggestions.size(), 0);
}

TEST(ProfileSummary, SuggestsABatchOnlyForAnOpenOneThatWaitsForWeights) {
  GivenRun given;
  given.subject.inputs = {{"x", {1, 64}, true, true}};
  given.subject.arguments = {{"--input", "x.npz"}, {"--seed", "3"}};
  EXPECT_EQ(given.commands("batch").size(), 0);
  given.steps[0] = waiting_product();
  EXPECT_EQ(given.commands("batch"), Texts{"tensorgraft profile m.onnx --seed 3 --shape x=8,64"});
  given.subject.inputs[0].has_batch = false;
  EXPECT_EQ(given.commands("batch").size(), 0);
}

TEST(ProfileSummary, SuggestsAThreadForEachCpu) {
  GivenRun given;
  EXPECT_EQ(given.commands("threads").size(), 0);
  given.subject.cpus = 8;
  given.subject.arguments = {{"--threads", "2"}};
  EXPECT_EQ(given.commands("threads"), Texts{"tensorgraft profile m.onnx --threads 8"});
  given.subject.is_for_python = true;
  EXPECT_EQ(given.commands("threads"), Texts{R"(print(tg.Session("m.onnx", threads=8).profile(feeds)))"});
}

TEST(ProfileSummary, WeighsNearMissesByTheirTime) {
  GivenRun given;
  EXPECT_EQ(given.section("fusions"), Texts{"None."});
  given.subject.near_misses = {{"chain", "scale", "a may not have the result's shape"},
                               {"dense", "gone", "why"}};
  EXPECT_EQ(given.section("fusions"), Texts{"chain left 1 step unfused, which costs about 20% of the time. "
                                            "At scale: a may not have the result's shape."});
  EXPECT_EQ(given.commands("shapes").size(), 0);
  given.subject.inputs = {{"x", {1, 64}, true}, {"fixed", {2}}};
  EXPECT_EQ(given.commands("shapes"), Texts{"tensorgraft optimize m.onnx -o m.fixed.onnx --fix x=1,64"});
  given.subject.near_misses[0].reason = "'a' is also read by b";
  EXPECT_EQ(given.commands("shapes").size(), 0);
  // A product is not slow for want of a fusion.
  given.subject.near_misses[0].node = given.steps[0].name;
  EXPECT_TRUE(given.section("fusions").at(0).starts_with("None that matters;"));
}

TEST(ProfileSummary, NamesWhatFellToTheReferenceKernelsOrTheHost) {
  GivenRun given;
  given.steps[1].is_reference = true;
  EXPECT_EQ(given.section("fallbacks"),
            Texts{"1 step ran on plain reference kernels, for 20% of the time: Add. Look first at sum."});
  given.steps[1].is_reference = false;
  given.subject.options.device = given.steps[0].device = "cuda";
  given.peaks.reset();
  EXPECT_EQ(given.section("fallbacks"),
            Texts{"1 step ran on the CPU and not on cuda, for 20% of the time: Add. Look first at sum."});
  EXPECT_EQ(given.commands("f16").size(), 1);
  EXPECT_EQ(given.commands("int8").size(), 0);
}

TEST(ProfileSummary, SpeaksOfTokensForALanguageModel) {
  const GivenRun prompt;
  const GivenRun step = {{waiting_product(), streaming_sum()}};
  const Summary summary = summarize({prompt.run(), step.run(), 128, 1, false, step.subject}, kGivenPeaks);
  EXPECT_EQ(summary.headlines,
            (Texts{"Reading a prompt of 128 tokens takes 100.00 ms on 2 CPU threads: 1280 tokens a second.",
                   "Decoding the next token takes 100.00 ms: 10.0 tokens a second."}));
  ASSERT_EQ(summary.suggestions.size(), 2);
  EXPECT_EQ(summary.suggestions[0].commands, Texts{"tensorgraft profile m.onnx --quantize int4"});
  EXPECT_EQ(summary.suggestions[1].commands, Texts{"tensorgraft profile m.onnx --batch 8"});
}

TEST(ProfileSummary, WarnsOfRunsThatDiffer) {
  const GivenRun given;
  Typical run = given.run();
  run.fastest = 0.09;
  run.slowest = 0.11;
  EXPECT_EQ(summarize(given.subject, run, given.peaks).headlines.size(), 1);
  run.slowest = 0.3;
  EXPECT_EQ(summarize(given.subject, run, given.peaks).headlines.size(), 2);
}

TEST(ProfileSummary, HasNoFiguresWithoutSteps) {
  EXPECT_EQ(GivenRun{{}}.summary().text().find('%'), std::string::npos);
}

TEST(ProfileSummary, QuotesWhatAUserNamed) {
  EXPECT_EQ(shell_word("a/b-1.onnx"), "a/b-1.onnx");
  EXPECT_EQ(shell_word("my $(x) it's"), R"('my $(x) it'\''s')");
  EXPECT_EQ(shell_word("a\n'\xff"), R"($'a\x0a\x27\xff')");
  EXPECT_EQ(python_text(R"(a"\)"), R"("a\"\\")");
  EXPECT_EQ(python_text("a\n"), R"(b"a\x0a".decode(errors="surrogateescape"))");
  GivenRun given;
  given.subject.model = given.subject.file = "-my model.onnx";
  EXPECT_EQ(given.commands("int8"),
            Texts{"tensorgraft quantize './-my model.onnx' -o 'my model.int8.onnx' --to int8"});
}

}  // namespace
}  // namespace tensorgraft::profiling
