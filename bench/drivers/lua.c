// Runs one script in Lua, with all of its libraries.
#include <stdio.h>

#include "lauxlib.h"
#include "lualib.h"
#include "no_system.h"

static const char script[] =
    "local t, sum = {}, 0\n"
    "for i = 1, 900 do t[i] = ('%05d:%s'):format(i * 7919 % 10007, ('ab'):rep(i % 5)) end\n"
    "table.sort(t)\n"
    "for i, s in ipairs(t) do\n"
    "  sum = bit32.bxor(sum * 31 % 65521, #s:gsub('%d', '')) + math.floor(math.sqrt(i))\n"
    "end\n"
    "local m = setmetatable({}, {__index = function(_, k) return k .. '!' end})\n"
    "collectgarbage()\n"
    "print(sum, t[1], t[#t], m.x, select('#', table.unpack(t, 1, 40)), ('a,b'):match('(.),(.)'))\n"
    "print(load('return 6 * 7')(), load(string.dump(function() return 2 ^ 10 end))())\n";

int main(void) {
  lua_State* state = luaL_newstate();
  luaL_openlibs(state);
  const int failed = luaL_dostring(state, script);
  if (failed) puts(lua_tostring(state, -1));
  lua_close(state);
  return failed;
}
