// Writes a picture in four formats, reads each back with stb_image, and prints a sum of its pixels.
#include <stdio.h>
#include <string.h>

#define STBI_NO_STDIO
#define STBI_NO_THREAD_LOCALS
#define STBI_WRITE_NO_STDIO
#define STB_IMAGE_IMPLEMENTATION
#define STB_IMAGE_WRITE_IMPLEMENTATION
#include "stb_image.h"
#include "stb_image_write.h"

enum { kSide = 40, kBytes = kSide * kSide * 3 };
static unsigned char pixels[kBytes], file[4 * kBytes];
static int used;

static void append(void* context, void* data, int size) {
  memcpy(file + used, data, size);
  used += size;
}

int main(void) {
  for (int i = 0; i < kBytes; ++i) pixels[i] = i * i >> 7;
  for (int format = 0; format < 8; ++format) {
    used = 0;
    if (format % 4 == 0) stbi_write_png_to_func(append, 0, kSide, kSide, 3, pixels, kSide * 3);
    if (format % 4 == 1) stbi_write_jpg_to_func(append, 0, kSide, kSide, 3, pixels, 19 * format);
    if (format % 4 == 2) stbi_write_tga_to_func(append, 0, kSide, kSide, 3, pixels);
    if (format % 4 == 3) stbi_write_bmp_to_func(append, 0, kSide, kSide, 3, pixels);
    int width, height, own;
    const int channels = 1 + format * 3 % 4;
    unsigned char* read = stbi_load_from_memory(file, used, &width, &height, &own, channels);
    if (read == NULL) return 1;
    unsigned sum = 0;
    for (int i = 0; i < width * height * channels; ++i) sum = sum * 31 + read[i];
    printf("%d %d %u\n", format, used, sum);
    stbi_image_free(read);
  }
  return 0;
}
