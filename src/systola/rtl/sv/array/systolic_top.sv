// A weight-stationary array: out_sums_o[n] is the sum over r of in_data_i[r] × weight[r][n], signed
// and added from row 0 down.
// Latency:   a vector offered in cycle t leaves in cycle t + ROWS + COLS - 1 + MUL_REGISTER. Before
//            the de-skew, its column n is on edge_sums in cycle t + ROWS + n + MUL_REGISTER.
// Handshake: none. It takes a vector and a row of weights in every cycle, and never stalls.
// Folds:     load the rows, then raise in_first_i with the first vector that is to meet them, in
//            the cycle after the last row or later. If that is cycle s, the next fold's row r may
//            come in cycle s + r or later. A row that is not loaded keeps its weights.
//            With OVERLAP = 0 there are no shadow registers and in_first_i is ignored: load only
//            from ROWS + COLS - 1 cycles after the last vector.
// Tile:      tile_valid_i loads all rows at once, weight[r][n] from element r × COLS + n of tile_i,
//            ROWS + COLS - 1 cycles or more after the last row and the last in_first_i.
//            TILE_LOAD = 0 leaves this out; tile_i is then one bit, and both ports are ignored.
// Overflow:  each add clamps, or with SATURATE = 0 wraps. overflow_o rises when a valid sum that
//            did so reaches the bottom edge, and stays up until the cycle after overflow_clear_i.
// Reset:     asynchronous, active low; drops all that is in flight and clears the flag. Keep the
//            valid inputs low meanwhile. Weights and data are not reset: load every row before the
//            first vector, and read out_sums_o only with out_valid_o.
module systolic_top #(
  parameter int ROWS         = systola_pkg::ROWS,
  parameter int COLS         = systola_pkg::COLS,
  parameter int DATA_WIDTH   = systola_pkg::DATA_WIDTH,
  parameter int WEIGHT_WIDTH = systola_pkg::WEIGHT_WIDTH,
  parameter int ACC_WIDTH    = systola_pkg::ACC_WIDTH,
  parameter bit SATURATE     = systola_pkg::SATURATE,
  parameter bit OVERLAP      = systola_pkg::OVERLAP,
  parameter bit MUL_REGISTER = 0,
  parameter bit TILE_LOAD    = 1
) (
  input  logic                                                clk_i,
  input  logic                                                rst_ni,
  input  logic                                                load_valid_i,
  input  logic [(ROWS > 1 ? $clog2(ROWS) : 1)-1:0]            load_row_i,
  input  logic [COLS-1:0][WEIGHT_WIDTH-1:0]                   load_weights_i,
  input  logic                                                tile_valid_i,
  input  logic [(TILE_LOAD ? ROWS*COLS*WEIGHT_WIDTH : 1)-1:0] tile_i,
  input  logic                                                in_valid_i,
  input  logic                                                in_first_i,
  input  logic [ROWS-1:0][DATA_WIDTH-1:0]                     in_data_i,
  output logic                                                out_valid_o,
  output logic [COLS-1:0][ACC_WIDTH-1:0]                      out_sums_o,
  input  logic                                                overflow_clear_i,
  output logic                                                overflow_o
);
  localparam int DIAGONALS = ROWS + COLS - 1;
  localparam int MUL_CYCLES = MUL_REGISTER ? 1 : 0;
  localparam int LATENCY = DIAGONALS + MUL_CYCLES;

  logic [COLS-1:0][ROWS-1:0]         writes;
  logic [COLS-1:0][WEIGHT_WIDTH-1:0] weights;
  logic                              tile_write;
  logic [DIAGONALS-1:0]              swaps;
  logic [ROWS-1:0][DATA_WIDTH-1:0]   skewed_data;
  // verilator lint_off UNUSEDSIGNAL
  logic [LATENCY:0]                  valids;  // with MUL_REGISTER, no adder needs bit 0
  // verilator lint_on UNUSEDSIGNAL
  logic [COLS-1:0]                   edge_valid, edge_overflow;
  logic [COLS-1:0][ACC_WIDTH-1:0]    edge_sums;

  weight_loader #(
    .ROWS(ROWS), .COLS(COLS), .WEIGHT_WIDTH(WEIGHT_WIDTH), .OVERLAP(OVERLAP), .TILE_LOAD(TILE_LOAD)
  ) u_loader (
    .clk_i       (clk_i),
    .rst_ni      (rst_ni),
    .valid_i     (load_valid_i),
    .row_i       (load_row_i),
    .weights_i   (load_weights_i),
    .tile_valid_i(tile_valid_i),
    .first_i     (in_valid_i && in_first_i),
    .write_o     (writes),
    .weights_o   (weights),
    .tile_write_o(tile_write),
    .swap_o      (swaps)
  );

  input_skew #(.ROWS(ROWS), .DATA_WIDTH(DATA_WIDTH), .VALID_TAPS(LATENCY + 1)) u_skew (
    .clk_i  (clk_i),
    .rst_ni (rst_ni),
    .valid_i(in_valid_i),
    .data_i (in_data_i),
    .valid_o(valids),
    .data_o (skewed_data)
  );

  pe_array #(
    .ROWS        (ROWS),
    .COLS        (COLS),
    .DATA_WIDTH  (DATA_WIDTH),
    .WEIGHT_WIDTH(WEIGHT_WIDTH),
    .ACC_WIDTH   (ACC_WIDTH),
    .SATURATE    (SATURATE),
    .OVERLAP     (OVERLAP),
    .MUL_REGISTER(MUL_REGISTER),
    .TILE_LOAD   (TILE_LOAD)
  ) u_array (
    .clk_i       (clk_i),
    .write_i     (writes),
    .weights_i   (weights),
    .tile_write_i(tile_write),
    .tile_i      (tile_i),
    .swap_i      (swaps),
    .valid_i     (valids[MUL_CYCLES+:DIAGONALS]),
    .data_i      (skewed_data),
    .sum_o       (edge_sums),
    .overflow_o  (edge_overflow)
  );

  assign edge_valid = valids[LATENCY-:COLS];

  output_collect #(.COLS(COLS), .ACC_WIDTH(ACC_WIDTH)) u_collect (
    .clk_i     (clk_i),
    .rst_ni    (rst_ni),
    .valid_i   (edge_valid),
    .sums_i    (edge_sums),
    .overflow_i(edge_overflow),
    .clear_i   (overflow_clear_i),
    .valid_o   (out_valid_o),
    .sums_o    (out_sums_o),
    .overflow_o(overflow_o)
  );
endmodule
