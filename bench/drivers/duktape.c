// Runs one script in Duktape.
#include "duktape.h"

#include <stdio.h>

static const char script[] =
    "var words = [], seen = {};"
    "for (var i = 0; i < 300; i++) words.push((i * 7919 % 1009).toString(36) + '-' + i % 7);"
    "words.sort().forEach(function(w) { var k = /^(.)(.*)-(\\d)$/.exec(w)[3];"
    "  seen[k] = (seen[k] || 0) + w.toUpperCase().charCodeAt(0) / 8; });"
    "function fib(n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }"
    "var bytes = new Uint8Array([1, 2, 250]);"
    "JSON.stringify([JSON.parse(JSON.stringify(seen)), fib(14), words.slice(0, 4),"
    "  encodeURIComponent('a b\\u00e9'), Duktape.enc('base64', bytes), (1 / 3).toFixed(5)]);";

int main(void) {
  duk_context* context = duk_create_heap_default();
  const int failed = duk_peval_string(context, script);
  puts(duk_safe_to_string(context, -1));
  duk_destroy_heap(context);
  return failed;
}
