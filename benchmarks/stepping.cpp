// Clocks a Verilated pe_array of SIDE × SIDE int8 PEs, for stepping.py. Standard input has the
// weights and then the left edge of each step; standard output gets the seconds and bottom edges.
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <vector>

#include "Vpe_array.h"

static void tick(Vpe_array &array) {
  array.clk_i = 0;
  array.eval();
  array.clk_i = 1;
  array.eval();
}

static void set_bit(void *port, int bit) { static_cast<uint8_t *>(port)[bit / 8] |= 1 << bit % 8; }

int main() {
  std::vector<int8_t> input;
  for (int byte; (byte = std::getchar()) != EOF;) input.push_back(byte);
  const int8_t *weights = input.data(), *lefts = weights + SIDE * SIDE;
  const size_t steps = input.size() / SIDE - SIDE;
  std::vector<int32_t> bottoms(steps * SIDE);

  Vpe_array array;
  for (int row = 0; row < SIDE; row++) {
    std::memcpy(&array.weights_i, weights + row * SIDE, SIDE);
    for (int column = 0; column < SIDE; column++) set_bit(&array.write_i, column * SIDE + row);
    tick(array);
    std::memset(&array.write_i, 0, sizeof array.write_i);
  }
  for (int diagonal = 0; diagonal < 2 * SIDE - 1; diagonal++) set_bit(&array.valid_i, diagonal);

  const auto start = std::chrono::steady_clock::now();
  for (size_t step = 0; step < steps; step++) {
    std::memcpy(&bottoms[step * SIDE], &array.sum_o, SIDE * sizeof(int32_t));
    std::memcpy(&array.data_i, lefts + step * SIDE, SIDE);
    tick(array);
  }
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;

  const double seconds = elapsed.count();
  std::fwrite(&seconds, sizeof seconds, 1, stdout);
  std::fwrite(bottoms.data(), sizeof(int32_t), bottoms.size(), stdout);
}
