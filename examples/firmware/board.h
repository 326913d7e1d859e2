#pragma once

void put_char(char c);
/// Runs from RAM, as code that writes flash has to.
unsigned checksum(const unsigned char* bytes, int count);
/// Counted by the handler of the supervisor call.
extern volatile unsigned service_calls;
