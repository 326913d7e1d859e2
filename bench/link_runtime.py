"""The native code under every generated link: printing, and a bare program's start-up."""

from link_platforms import Platform

# A bare program has no C library, and on Linux this saves reading its headers.
SERVICES = """\
void show(const char *label, unsigned value) {
  char line[80], *end = line;
  while (*label) *end++ = *label++;
  *end++ = ' ';
  for (int shift = 28; shift >= 0; shift -= 4) *end++ = "0123456789abcdef"[value >> shift & 15];
  *end++ = '\\n';
  system_call(WRITE, 1, (long)line, end - line);
}
unsigned inside(const void *place, const void *start, const void *end) {
  return (unsigned long)place >= (unsigned long)start && (unsigned long)place < (unsigned long)end;
}
unsigned called_from(const void *start, const void *end) {
  return inside(__builtin_return_address(0), start, end);
}"""
BOOT = """\
typedef void (*initialiser)(void);
extern initialiser __init_array_start[], __init_array_end[];
extern initialiser __fini_array_start[], __fini_array_end[];
void *shadow_stack[64];
int main(void);
static void leave(int status) { system_call(EXIT, status, 0, 0); }
void boot(void) {
  for (initialiser *one = __init_array_start; one < __init_array_end; ++one) (*one)();
  int status = main();
  for (initialiser *one = __fini_array_end; one > __fini_array_start;) (*--one)();
  leave(status);
}"""


def runtime(platform: Platform) -> list[str]:
    machine = platform.architecture
    lines = [
        f"enum {{ EXIT = {machine.exit}, WRITE = {machine.write} }};",
        "static void system_call(long number, long a, long b, long c) {",
        f"  {machine.system_call}\n}}",
        SERVICES,
    ]
    if platform.bare:
        start = f".text; .globl _start; .type _start, %function; _start: {machine.start}"
        lines += [f'__asm__("{start}");', BOOT]
    return lines
