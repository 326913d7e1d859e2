// Runs a Lua script of tables, strings, calls and arithmetic on data from the seed in argv[1].
#include <stdio.h>
#include <stdlib.h>

#include "lauxlib.h"
#include "lualib.h"

static const char script[] =
    "local function roll(n) seed = (seed * 16807) % 2147483647; return seed % n end\n"
    "local function tree(d) return d == 0 and {} or {tree(d - 1), tree(roll(d))} end\n"
    "local function count(t) return t[1] and 1 + count(t[1]) + count(t[2]) or 1 end\n"
    "local words, seen, sum = {}, {}, 0\n"
    "for i = 1, 9000 do words[i] = ('%x-%s'):format(roll(60000), ('ab'):rep(roll(4))) end\n"
    "table.sort(words, function(a, b) return #a < #b or #a == #b and a < b end)\n"
    "for _, w in ipairs(words) do local k = w:match('^(%x%x?)'); seen[k] = (seen[k] or 0) + 1 end\n"
    "for i = 1, 60 do sum = sum + count(tree(12 + roll(9))) end\n"
    "local sieve, n = {}, 90000 + roll(9000)\n"
    "for i = 2, n do\n"
    "  if not sieve[i] then sum = sum + i; for j = 2 * i, n, i do sieve[j] = true end end\n"
    "end\n"
    "local Point = {}; Point.__index = Point\n"
    "function Point:step(c)\n"
    "  self.x, self.y = self.x * self.x - self.y * self.y + c.x, 2 * self.x * self.y + c.y\n"
    "  return self.x * self.x + self.y * self.y < 4\n"
    "end\n"
    "for i = 1, 6000 do\n"
    "  local p = setmetatable({x = 0, y = 0}, Point)\n"
    "  local c, k = {x = roll(300) / 100 - 2, y = roll(200) / 100 - 1}, 0\n"
    "  while k < 60 and p:step(c) do k = k + 1 end\n"
    "  sum = sum + k\n"
    "end\n"
    "print(sum, words[1], seen.a1, #table.concat(words):gsub('b%x', 'c'))\n";

int main(int argc, char** argv) {
  lua_State* state = luaL_newstate();
  luaL_openlibs(state);
  lua_pushinteger(state, argc > 1 ? atoi(argv[1]) : 1);
  lua_setglobal(state, "seed");
  const int failed = luaL_dostring(state, script);
  if (failed) puts(lua_tostring(state, -1));
  lua_close(state);
  return failed;
}
