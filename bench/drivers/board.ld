/* Lays out a program for picolibc's start-up code. The regions `flash` and `ram` come before. */
ENTRY(_start)
SECTIONS {
  .init : { KEEP(*(.text.init.enter .data.init.enter)) } >flash
  .text : { *(.text .text.*) } >flash
  .rodata : { *(.rodata .rodata.* .srodata .srodata.*) } >flash
  .ARM.exidx : { *(.ARM.exidx*) } >flash
  .init_array : ALIGN(8) {
    __preinit_array_start = .; __preinit_array_end = .;
    __init_array_start = .; KEEP(*(.init_array*)) __init_array_end = .;
    __fini_array_start = .; __fini_array_end = .;
  } >flash
  .data : ALIGN(8) { __data_start = .; *(.data .data.* .sdata .sdata.*) . = ALIGN(8); } >ram AT>flash
  .tdata : ALIGN(8) { __tls_base = .; *(.tdata .tdata.*) . = ALIGN(8); __data_end = .; } >ram AT>flash
  .tbss : { *(.tbss .tbss.*) } >ram
  .bss (NOLOAD) : { __bss_start = .; . += 256; *(.sbss .sbss.* .bss .bss.* COMMON) . = ALIGN(8); } >ram
  __heap_start = .;
  __data_source = LOADADDR(.data);
  __data_size = __data_end - __data_start;
  __bss_size = __heap_start - __bss_start;
  __stack = ORIGIN(ram) + LENGTH(ram);
  __heap_end = __stack - 256K;
  __arm32_tls_tcb_offset = 8;
  __global_pointer$ = __data_start + 0x800;
  /DISCARD/ : { *(.eh_frame) }
}
