#include "compiler/wasm/likeness.h"

#include "compiler/link/shipping.h"
#include "tests/check/wasm/modules.h"
#include "tests/errors.h"

namespace optswarm::wasm {
namespace {

TEST(WasmLikeness, BringsLikeFunctionsTogether) {
  const std::string store = "20 00 20 01 36 02 08";
  const std::string call = "41 01 41 02 41 03 10 00";
  const Module module = module_of({store, call, store + " 01", call + " 01"});
  const std::vector<size_t> order = order_by_likeness(module);
  EXPECT_THAT(order, testing::ElementsAre(0, 2, 1, 3));
  const std::string named = named_in_order(module, order).write();
  EXPECT_THAT(run_wasm_opt(named, {"--emit-text"}),
              testing::ContainsRegex("f00000000.*f00000002.*f00000001.*f00000003"));
}

}  // namespace
}  // namespace optswarm::wasm
