/* A small LZSS compressor with a checksum, as firmware might keep its logs.
 *
 *   lzpack            packs and unpacks made-up log lines, and prints the sizes
 *   lzpack ROUNDS     does that ROUNDS times, for timing
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { kWindow = 4096, kShortest = 3, kLongest = 18, kBuckets = 1024, kText = 16384 };

struct writer {
  uint8_t* out;
  size_t size, capacity, flags_at;
  int flag_count, overflow;
};

static uint32_t checksum(const uint8_t* data, size_t size) {
  uint32_t crc = 0xFFFFFFFFu;
  for (size_t i = 0; i < size; ++i) {
    crc ^= data[i];
    for (int bit = 0; bit < 8; ++bit) crc = crc & 1 ? (crc >> 1) ^ 0xEDB88320u : crc >> 1;
  }
  return ~crc;
}

static void put(struct writer* w, unsigned byte) {
  if (w->size < w->capacity) {
    w->out[w->size++] = (uint8_t)byte;
  } else {
    w->overflow = 1;
  }
}

/* Eight items share a byte of flags that says which of them are matches. */
static void put_flag(struct writer* w, int is_match) {
  if (w->flag_count == 0) {
    w->flags_at = w->size;
    put(w, 0);
  }
  if (is_match && !w->overflow) w->out[w->flags_at] |= (uint8_t)(1 << w->flag_count);
  w->flag_count = (w->flag_count + 1) % 8;
}

static unsigned bucket(const uint8_t* at) {
  return (at[0] * 961u + at[1] * 31u + at[2]) % kBuckets;
}

/* Returns the packed size, or 0 if it does not fit. */
size_t lz_pack(const uint8_t* in, size_t size, uint8_t* out, size_t capacity) {
  static size_t newest[kBuckets], older[kWindow];
  struct writer w = {out, 0, capacity, 0, 0, 0};
  memset(newest, 0, sizeof newest);
  for (size_t at = 0; at < size;) {
    size_t best = 1, distance = 0;
    size_t from = at + kShortest <= size ? newest[bucket(in + at)] : 0;
    for (int tries = 0; from != 0 && at - from + 1 < kWindow && tries < 32; ++tries) {
      size_t length = 0;
      while (length < kLongest && at + length < size && in[from - 1 + length] == in[at + length]) {
        ++length;
      }
      if (length >= kShortest && length > best) {
        best = length;
        distance = at - from + 1;
      }
      from = older[(from - 1) % kWindow];
    }
    put_flag(&w, distance != 0);
    if (distance != 0) {
      put(&w, distance & 0xFF);
      put(&w, (unsigned)(distance >> 8 << 4 | (best - kShortest)));
    } else {
      put(&w, in[at]);
    }
    for (; best > 0; --best, ++at) {
      if (at + kShortest > size) continue;
      older[at % kWindow] = newest[bucket(in + at)];
      newest[bucket(in + at)] = at + 1;
    }
  }
  const uint32_t crc = checksum(in, size);
  for (int shift = 0; shift < 32; shift += 8) put(&w, crc >> shift & 0xFF);
  return w.overflow ? 0 : w.size;
}

/* Returns the unpacked size, or a negative code for lz_error. */
long lz_unpack(const uint8_t* in, size_t size, uint8_t* out, size_t capacity) {
  if (size < 4) return -1;
  const uint8_t* end = in + size - 4;
  size_t at = 0;
  for (unsigned flags = 1; in < end; flags >>= 1) {
    if (flags == 1) flags = *in++ | 0x100u;
    if (end - in < (flags & 1 ? 2 : 1)) return -1;
    if (flags & 1) {
      const size_t distance = in[0] | (size_t)(in[1] >> 4) << 8;
      size_t length = (in[1] & 15u) + kShortest;
      in += 2;
      if (distance == 0 || distance > at) return -2;
      if (length > capacity - at) return -3;
      for (; length > 0; --length, ++at) out[at] = out[at - distance];
    } else {
      if (at == capacity) return -3;
      out[at++] = *in++;
    }
  }
  uint32_t crc = 0;
  for (int i = 0; i < 4; ++i) crc |= (uint32_t)end[i] << 8 * i;
  return crc == checksum(out, at) ? (long)at : -4;
}

const char* lz_error(long code) {
  switch (code) {
    case -1:
      return "truncated";
    case -2:
      return "bad distance";
    case -3:
      return "no room";
    case -4:
      return "bad checksum";
    default:
      return "ok";
  }
}

static size_t make_log(char* text, uint32_t seed) {
  static const char* const sensors[] = {"boiler", "intake", "pump", "valve"};
  size_t size = 0;
  for (unsigned tick = 0; size + 64 < kText; ++tick) {
    seed = seed * 1664525u + 1013904223u;
    size += (size_t)snprintf(text + size, 64, "%06u %s=%u.%u %s\n", tick, sensors[seed >> 30],
                             (unsigned)(seed >> 20 & 63), (unsigned)(seed >> 8) % 10,
                             seed % 17 ? "ok" : "alarm");
  }
  return size;
}

int main(int argc, char** argv) {
  static uint8_t text[kText], packed[kText + kText / 4], back[kText];
  const int rounds = argc > 1 ? atoi(argv[1]) : 1;
  unsigned long before = 0, after = 0;
  for (int round = 0; round < rounds; ++round) {
    const size_t size = make_log((char*)text, (uint32_t)round);
    const size_t packed_size = lz_pack(text, size, packed, sizeof packed);
    const long unpacked = lz_unpack(packed, packed_size, back, sizeof back);
    if (unpacked != (long)size || memcmp(text, back, size) != 0) {
      printf("round %d failed: %s\n", round, lz_error(unpacked));
      return 1;
    }
    before += size;
    after += packed_size;
  }
  printf("%lu bytes packed into %lu; cut short: %s\n", before, after,
         lz_error(lz_unpack(packed, 9, back, sizeof back)));
  return 0;
}
