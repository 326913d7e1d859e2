// Runs a script of objects, strings, calls and arithmetic on data from the seed in argv[1].
#include "duktape.h"

#include <stdio.h>
#include <stdlib.h>

static const char script[] =
    "(function(seed) {"
    "function roll(n) { seed = seed * 16807 % 2147483647; return seed % n; }"
    "function tree(d) { return d ? {l: tree(d - 1), r: tree(roll(d))} : {}; }"
    "function count(t) { return t.l ? 1 + count(t.l) + count(t.r) : 1; }"
    "var words = [], seen = {}, sum = 0, i, j;"
    "for (i = 0; i < 1200; i++) words.push(roll(60000).toString(36) + '-' + roll(7));"
    "words.sort(function(a, b) { return a.length - b.length || (a < b ? -1 : +(a > b)); });"
    "words.forEach(function(w) { var k = /^(.)(.*)-(\\d)$/.exec(w)[1];"
    "  seen[k] = (seen[k] || 0) + 1; });"
    "for (i = 0; i < 30; i++) sum += count(tree(10 + roll(8)));"
    "var n = 30000 + roll(3000), sieve = new Uint8Array(n);"
    "for (i = 2; i < n; i++) if (!sieve[i]) for (sum += i, j = 2 * i; j < n; j += i) sieve[j] = 1;"
    "for (i = 0; i < 2500; i++) {"
    "  var x = 0, y = 0, a = roll(300) / 100 - 2, b = roll(200) / 100 - 1;"
    "  for (j = 0; j < 60 && x * x + y * y < 4; j++) {"
    "    var t = x * x - y * y + a; y = 2 * x * y + b; x = t; }"
    "  sum += j; }"
    "return JSON.stringify([sum, JSON.parse(JSON.stringify(seen)), words.slice(0, 4)]);"
    "})";

int main(int argc, char** argv) {
  duk_context* context = duk_create_heap_default();
  duk_eval_string(context, script);
  duk_push_int(context, argc > 1 ? atoi(argv[1]) : 1);
  const int failed = duk_pcall(context, 1);
  puts(duk_safe_to_string(context, -1));
  duk_destroy_heap(context);
  return failed;
}
