MEMORY {
  FLASH (rx) : ORIGIN = 0, LENGTH = 760
  RAM (rwx) : ORIGIN = 0x20000000, LENGTH = 64K
}
ENTRY(reset)
SECTIONS {
  .text : { KEEP(*(.vectors)) *(.text .text.* .rodata .rodata.*) } >FLASH
  .data : ALIGN(4) { data_start = .; *(.ramfunc .data .data.*) data_end = .; } >RAM AT>FLASH
  .bss : { bss_start = .; *(.bss .bss.*) bss_end = .; } >RAM
  data_source = LOADADDR(.data);
  stack_top = ORIGIN(RAM) + LENGTH(RAM);
  /DISCARD/ : { *(.ARM.exidx*) }
}
