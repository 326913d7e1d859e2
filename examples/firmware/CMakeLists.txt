# Firmware for the LM3S6965, a Cortex-M3 that QEMU can run. It is a little too large for its flash.
cmake_minimum_required(VERSION 3.25)
set(CMAKE_SYSTEM_NAME Generic)
set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
set(CMAKE_C_COMPILER clang-22)
project(firmware C)

set(flags --target=thumbv7m-none-eabi -mcpu=cortex-m3 -ffreestanding -Oz -flto)
add_executable(firmware.elf board.c main.c)
target_compile_options(firmware.elf PRIVATE ${flags} -g)
target_link_options(firmware.elf PRIVATE ${flags} -fuse-ld=lld -nostdlib
  -T${PROJECT_SOURCE_DIR}/board.ld -Wl,--gc-sections,--icf=all,-Map=firmware.map)
