// Filters a sensor's readings, and reports them in frames.
#include "board.h"

enum { kReadings = 48, kWindow = 5, kBins = 8 };
static short readings[kReadings], filtered[kReadings];
static unsigned char frame[3 * kReadings], bins[kBins];

static void put_text(const char* text) {
  while (*text != 0) put_char(*text++);
}

static void put_field(const char* name, unsigned value, unsigned base) {
  char digits[12];
  int count = 0;
  do {
    digits[count++] = "0123456789abcdef"[value % base];
  } while ((value /= base) != 0);
  put_text(name);
  while (count > 0) put_char(digits[--count]);
}

static short median(int centre) {
  short window[kWindow];
  for (int i = 0; i < kWindow; ++i) {
    const int at = centre + i - kWindow / 2;
    const short value = readings[at < 0 ? 0 : (at >= kReadings ? kReadings - 1 : at)];
    int j = i;
    for (; j > 0 && window[j - 1] > value; --j) window[j] = window[j - 1];
    window[j] = value;
  }
  return window[kWindow / 2];
}

static unsigned root(unsigned square) {
  unsigned result = 0;
  for (unsigned bit = 1U << 15; bit != 0; bit >>= 1) {
    if ((result | bit) * (result | bit) <= square) result |= bit;
  }
  return result;
}

// Small steps take one byte, and others three.
static int encode(void) {
  int size = 0;
  for (int i = 0, last = 0; i < kReadings; last = filtered[i++]) {
    const int step = filtered[i] - last;
    if (step > -128 && step < 128) {
      frame[size++] = step;
    } else {
      frame[size++] = 0x80;
      frame[size++] = filtered[i] >> 8;
      frame[size++] = filtered[i];
    }
  }
  return size;
}

int main(void) {
  unsigned noise = service_calls;
  for (int round = 0; round < 3; ++round) {
    unsigned sum = 0, squares = 0;
    for (int i = 0; i < kReadings; ++i) {
      noise = noise * 1664525 + 1013904223;
      readings[i] = 40 * (i % 16) + (noise >> 24) * round;
    }
    for (int i = 0; i < kReadings; ++i) {
      filtered[i] = median(i);
      sum += filtered[i];
      squares += filtered[i] * filtered[i];
      ++bins[filtered[i] / 150 % kBins];
    }
    const int size = encode();
    put_field("mean ", sum / kReadings, 10);
    put_field(", rms ", root(squares / kReadings), 10);
    put_field(", bytes ", size, 10);
    put_field(", sum ", checksum(frame, size), 16);
    for (int i = 0; i < kBins; ++i) put_field(" ", bins[i], 10);
    put_char('\n');
  }
  put_text("done\n");
  return 0;
}
