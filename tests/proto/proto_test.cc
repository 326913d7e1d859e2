#include "proto/episode_range.h"
#include "proto/frame.h"
#include "proto/recipe_json.h"
#include "tests/errors.h"

namespace optswarm {
namespace {

TEST(Frame, ComesWholeFromSingleBytes) {
  pb::Blob blob;
  blob.set_content("abc");
  FrameReader reader;
  int seen = 0;
  for (const char byte : frame(blob) + frame(blob)) {
    reader.feed({&byte, 1});
    if (const auto payload = reader.next(100))
      seen += *payload == blob.SerializeAsString() ? 1 : 100;
  }
  EXPECT_EQ(seen, 2);
}

TEST(Frame, IsRefusedByItsLengthAlone) {
  FrameReader reader;
  reader.feed("\x7F\xFF\xFF\xFF");
  EXPECT_THAT([&] { reader.next(100); }, fails_with("over the limit"));
}

TEST(Recipe, RoundTripsAsReadableJson) {
  pb::Recipe recipe;
  recipe.set_version(kRecipeVersion);
  recipe.set_scope("module");
  recipe.set_pipeline("default<Oz>");
  recipe.set_source(R"(a\u003c.c)");
  EXPECT_THAT(to_json(recipe), testing::HasSubstr("default<Oz>"));
  EXPECT_EQ(parse_recipe("\xEF\xBB\xBF" + to_json(recipe)).SerializeAsString(),
            recipe.SerializeAsString());
}

TEST(Recipe, SaysWhyItIsNone) {
  EXPECT_THAT([] { parse_recipe(R"({"version": 99, "novelty": 1})"); },
              fails_with("version 99 recipe"));
  EXPECT_THAT([] { parse_recipe(R"({"version": 1, "scope": "module", "pipelin": "x"})"); },
              fails_with("pipelin"));
  EXPECT_THAT([] { parse_recipe("{}"); }, fails_with("no \"version\""));
  EXPECT_THAT([] { parse_recipe(" "); }, fails_with("empty"));
}

TEST(EpisodeRange, SlicesAcrossTracks) {
  Tracks tracks;
  for (const uint32_t count : {2, 1, 5}) tracks.Add()->set_count(count);
  const Tracks part = slice(tracks, 1, 5);
  ASSERT_EQ(part.size(), 3);
  EXPECT_EQ(part[0].count(), 1U);
  EXPECT_EQ(part[2].count(), 2U);
}

}  // namespace
}  // namespace optswarm
