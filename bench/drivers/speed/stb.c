// Has one of stb's libraries, which -DWORK names, work on a picture from the seed in argv[1].
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define STB_DXT_IMPLEMENTATION
#define STB_IMAGE_IMPLEMENTATION
#define STB_IMAGE_RESIZE_IMPLEMENTATION
#define STB_IMAGE_WRITE_IMPLEMENTATION
#define STB_PERLIN_IMPLEMENTATION
#include "stb_dxt.h"
#include "stb_image.h"
#include "stb_image_resize.h"
#include "stb_image_write.h"
#include "stb_perlin.h"

enum { kMostSide = 320, kMostBytes = kMostSide * kMostSide * 4 };
static unsigned char pixels[kMostBytes], file[8 * kMostBytes];
static unsigned seed, sum;
static int side, used;

static unsigned roll(unsigned count) { return ((seed = seed * 1664525 + 1013904223) >> 8) % count; }

static void add_up(const unsigned char* bytes, int count) {
  for (int i = 0; i < count; i += 61) sum = sum * 31 + bytes[i];
}

static void append(void* context, void* data, int size) {
  memcpy(file + used, data, size);
  used += size;
}

/// Slopes, edges and a little grain.
static void paint(void) {
  side = 256 + 4 * roll(8);
  for (int channel = 0; channel < 4; ++channel) {
    const int across = 1 + roll(5), down = 1 + roll(5), tile = 17 + roll(30);
    for (int y = 0; y < side; ++y) {
      for (int x = 0; x < side; ++x)
        pixels[(y * side + x) * 4 + channel] =
            (x * across + y * down) / 4 + (x / tile ^ y / tile) * 40 + roll(4);
    }
  }
}

static void write_as(int png) {
  used = 0;
  if (png) stbi_write_png_to_func(append, 0, side, side, 4, pixels, side * 4);
  if (!png) stbi_write_jpg_to_func(append, 0, side, side, 4, pixels, 70 + roll(20));
}

void encode(void) {
  for (int turn = 0; turn < 16; ++turn) {
    write_as(turn % 8 == 0);
    add_up(file, used);
  }
}

void decode(void) {
  for (int png = 0; png < 2; ++png) {
    write_as(png);
    for (int turn = 0; turn < (png ? 16 : 50); ++turn) {
      int width, height, own;
      unsigned char* read = stbi_load_from_memory(file, used, &width, &height, &own, 4);
      add_up(read, width * height * 4);
      stbi_image_free(read);
    }
  }
}

void resize(void) {
  for (int turn = 0; turn < 16; ++turn) {
    const int to = turn % 2 ? 100 + roll(100) : 330 + roll(60);
    stbir_resize_uint8(pixels, side, side, 0, file, to, to, 0, 4);
    add_up(file, to * to * 4);
  }
}

void compress(void) {
  for (int turn = 0; turn < 40; ++turn) {
    for (int block = 0; block < side * side / 16; ++block) {
      unsigned char source[64];
      const int x = block % (side / 4) * 4, y = block / (side / 4) * 4;
      for (int row = 0; row < 4; ++row)
        memcpy(source + 16 * row, pixels + ((y + row) * side + x) * 4, 16);
      stb_compress_dxt_block(file + 16 * block, source, turn % 2,
                             turn % 3 ? STB_DXT_NORMAL : STB_DXT_HIGHQUAL);
    }
    add_up(file, side * side);
  }
}

void noise(void) {
  const float z = roll(100) * .37f, scale = .01f + roll(20) * .002f;
  for (int turn = 0; turn < 4; ++turn) {
    for (int i = 0; i < side * side; ++i) {
      const float x = i % side * scale, y = i / side * scale;
      file[i] = (int)(100 * (turn % 2 ? stb_perlin_ridge_noise3(x, y, z + turn, 2, .5f, 1, 6)
                                      : stb_perlin_fbm_noise3(x, y, z + turn, 2, .5f, 6)));
    }
    add_up(file, side * side);
  }
}

int main(int argc, char** argv) {
  seed = argc > 1 ? atoi(argv[1]) : 1;
  paint();
  WORK();
  printf("%u\n", sum);
}
