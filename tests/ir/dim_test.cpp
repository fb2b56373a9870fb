#include "ir/dim.h"

#include <gtest/gtest.h>

namespace tensorgraft {
namespace {

TEST(Dim, ArithmeticIsCanonical) {
  const Dim a = Dim::symbol("a");
  const Dim b = Dim::symbol("b");
  EXPECT_EQ((a + b) * (a - b), a * a - b * b);
  EXPECT_EQ((a * 2 + 1).text(), "2*a+1");
  EXPECT_EQ(a - a, Dim(0));
  EXPECT_NE(Dim::unknown(), Dim::unknown());
}

TEST(Dim, DividesWhereItCan) {
  const Dim a = Dim::symbol("a");
  const Dim b = Dim::symbol("b");
  EXPECT_EQ(exact_div(a * (b + 1) * 384, (b + 1) * 32), a * 12);
  EXPECT_FALSE(exact_div(a * 3, 2));
  EXPECT_EQ(floor_div(a - 1, 2) + 1, ceil_div(a, 2));
  EXPECT_EQ(floor_div(-7, 2), Dim(-4));
  EXPECT_THROW(floor_div(a, 0), Error);
}

TEST(Dim, SizesAreNotNegativeButContentsMayBe) {
  const Dim a = Dim::symbol("a");
  EXPECT_EQ(max(a, 0), a);
  EXPECT_TRUE(differ(a, -1));
  EXPECT_FALSE(differ(a, 1));
  EXPECT_FALSE(differ(Dim::unknown_integer(), -1));
}

TEST(Dim, Broadcasts) {
  const Dim a = Dim::symbol("a");
  const Dim both = broadcast(a, Dim::symbol("b")).value_or(0);
  EXPECT_NE(both, a);
  EXPECT_EQ(broadcast(both, a), both);
  EXPECT_EQ(broadcast(a, 5), Dim(5));
  EXPECT_FALSE(broadcast(2, 3));
}

TEST(Dim, OverflowGivesAnUnknown) { EXPECT_FALSE((Dim(INT64_MAX) + 1).is_constant()); }

}  // namespace
}  // namespace tensorgraft
