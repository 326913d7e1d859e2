// Start-up code, the vector table and a function that runs from RAM.
#include "board.h"

extern char data_source[], data_start[], data_end[], bss_start[], bss_end[], stack_top[];
volatile unsigned service_calls;
int main(void);

void put_char(char c) { *(volatile unsigned*)0x4000C000 = c; }

__attribute__((noinline, section(".ramfunc"))) unsigned checksum(const unsigned char* bytes,
                                                                 int count) {
  unsigned sum = 0xFFFF;
  while (count-- > 0) sum = (sum << 5 | sum >> 27) ^ *bytes++;
  return sum;
}

__attribute__((interrupt)) static void on_service_call(void) { service_calls = service_calls + 1; }

void reset(void) {
  for (int i = 0; i < data_end - data_start; ++i) data_start[i] = data_source[i];
  for (int i = 0; i < bss_end - bss_start; ++i) bss_start[i] = 0;
  __asm__ volatile("svc 0" ::: "memory");
  main();
  // Asks for a reset, which ends QEMU under -no-reboot.
  *(volatile unsigned*)0xE000ED0C = 0x05FA0004;
  for (;;) {
  }
}

__attribute__((used, section(".vectors"))) static void* const vectors[12] = {
    stack_top, reset, [11] = on_service_call};
