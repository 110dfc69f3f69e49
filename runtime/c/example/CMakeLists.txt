# The digit LSTM in a C firmware for QEMU's Cortex-M4, the mps2-an386.

cmake_minimum_required(VERSION 3.18)

set(CMAKE_SYSTEM_NAME Generic)
set(CMAKE_C_COMPILER arm-none-eabi-gcc)
set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
project(digits C)

get_filename_component(digits ../../../models/digits ABSOLUTE)

include(../goldcrest.cmake)
goldcrest_add_library(goldcrest BOARD qemu-m4 MODEL "${digits}/model.tflite")

set(core -mcpu=cortex-m4 -mthumb -mfloat-abi=hard -mfpu=fpv4-sp-d16)
add_executable(digits.elf main.c board.c)
target_compile_definitions(digits.elf PRIVATE DIGITS="${digits}")
target_compile_options(digits.elf PRIVATE ${core} -std=c11 -Os -ffreestanding -Wall -Wextra -Werror)
target_link_options(digits.elf PRIVATE ${core} -nostdlib "-T${CMAKE_CURRENT_SOURCE_DIR}/board.ld")
target_link_libraries(digits.elf PRIVATE goldcrest)
