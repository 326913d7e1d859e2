// Functions that are much alike, so that each of our passes on machine code finds work.
#define OWN __attribute__((noinline)) static

struct state {
  unsigned v[8], *top;
  void (*hook)(struct state*, int, int);
};

void say(const char*);

OWN void mix(struct state* s, int a, unsigned b) { s->v[a & 7] = s->v[b & 7] * 33 + a + b; }
OWN unsigned get(struct state* s, int a) { return s->v[a & 7] ^ *s->top; }

#define FUNCTIONS(n)                                                          \
  OWN unsigned leaf##n(struct state* s, unsigned a) {                         \
    s->v[2] = s->v[2] * 77 + (s->v[5] >> 3) + *s->top;                        \
    for (unsigned i = 0; i < (a & (n)); ++i) a += s->v[i] * 9;                \
    return a * s->v[1] + s->v[4] * s->v[6];                                   \
  }                                                                           \
  OWN unsigned last##n(struct state* s, unsigned a) { return get(s, a * n); } \
  OWN unsigned caller##n(struct state* s, unsigned a, unsigned b) {           \
    mix(s, -3, 70000);                                                        \
    if (a % 8 == (n)) return b + s->v[0];                                     \
    switch (b & 7) {                                                          \
      case 0:                                                                 \
        a += get(s, 5);                                                       \
      case 1:                                                                 \
        say("one");                                                           \
        break;                                                                \
      case 2:                                                                 \
        b *= leaf##n(s, a);                                                   \
        break;                                                                \
      case 3:                                                                 \
        a -= last##n(s, b);                                                   \
        break;                                                                \
      case 5:                                                                 \
        mix(s, 1, b);                                                         \
    }                                                                         \
    s->hook(s, 70000, 90000);                                                 \
    mix(s, n, a);                                                             \
    return a + b + get(s, 2);                                                 \
  }
#define CALL(n) x = x * 3 + caller##n(s, x, x >> 7);
#define EACH(DO) DO(2) DO(3) DO(4) DO(5) DO(6) DO(7) DO(9) DO(10) DO(11) DO(12) DO(13) DO(14)

EACH(FUNCTIONS)

unsigned work(struct state* s, unsigned x) {
  EACH(CALL)
  return x;
}
