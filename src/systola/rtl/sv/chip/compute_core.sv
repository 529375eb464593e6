// The array with what feeds and follows it: one tile product from SRAM into the accumulators.
// Latency:   F folds of t vectors keep busy_o high for (F - 1) P + 2 ROWS + COLS + t + READ_LATENCY
//            cycles from the grant, where P is the period that the feeder achieves.
// Handshake: as feeder and accumulator.
// Reset:     asynchronous, active low; drops the tile.
module compute_core #(
  parameter int ROWS       = systola_pkg::ROWS,
  parameter int COLS       = systola_pkg::COLS,
  parameter int ACC_WIDTH  = systola_pkg::ACC_WIDTH,
  parameter int WORD_WIDTH = systola_pkg::WORD_WIDTH,
  parameter int ADDR_WIDTH = $clog2(systola_pkg::ACC_ROWS + 1)  // Derived.
) (
  input  logic                      clk_i,
  input  logic                      rst_ni,
  input  logic                      start_i,
  input  logic [31:0]               t_i, k_i, c_i, stream_base_i, held_base_i,
  input  logic                      starts_sums_i, half_i,
  output logic                      busy_o, streams_o, loads_o,
  output logic                      overflow_o,  // pulses

  input  logic                      grant_i,
  output logic                      stream_enable_o, held_enable_o,
  output logic [31:0]               stream_address_o, held_address_o,
  input  logic [WORD_WIDTH-1:0]     stream_rdata_i, held_rdata_i,

  input  logic                      drains_i, drain_half_i,
  input  logic [ADDR_WIDTH-1:0]     drain_row_i,
  output logic [COLS*ACC_WIDTH-1:0] drain_sums_o
);
  logic                                      load_valid, in_valid, in_first, out_valid;
  logic [(ROWS > 1 ? $clog2(ROWS) : 1)-1:0]  load_row;
  logic [COLS*systola_pkg::WEIGHT_WIDTH-1:0] load_weights;
  logic [ROWS*systola_pkg::DATA_WIDTH-1:0]   in_data;
  logic [COLS*ACC_WIDTH-1:0]                 out_sums;
  logic                                      array_overflow, sum_overflow;

  feeder u_feeder (
    .clk_i, .rst_ni, .start_i, .t_i, .k_i, .c_i, .stream_base_i, .held_base_i, .streams_o, .loads_o,
    .grant_i, .stream_enable_o, .held_enable_o, .stream_address_o, .held_address_o,
    .stream_rdata_i, .held_rdata_i,
    .load_valid_o  (load_valid),
    .load_row_o    (load_row),
    .load_weights_o(load_weights),
    .in_valid_o    (in_valid),
    .in_first_o    (in_first),
    .in_data_o     (in_data)
  );

  systolic_top #(.TILE_LOAD(0)) u_array (
    .clk_i, .rst_ni,
    .load_valid_i    (load_valid),
    .load_row_i      (load_row),
    .load_weights_i  (load_weights),
    .tile_valid_i    (1'b0),
    .tile_i          (1'b0),
    .in_valid_i      (in_valid),
    .in_first_i      (in_first),
    .in_data_i       (in_data),
    .out_valid_o     (out_valid),
    .out_sums_o      (out_sums),
    .overflow_clear_i(1'b1),
    .overflow_o      (array_overflow)
  );

  accumulator u_accumulator (
    .clk_i, .rst_ni, .start_i, .t_i, .k_i, .c_i, .starts_sums_i, .half_i, .busy_o,
    .valid_i   (out_valid),
    .sums_i    (out_sums),
    .overflow_o(sum_overflow),
    .drains_i, .drain_half_i, .drain_row_i, .drain_sums_o
  );

  assign overflow_o = array_overflow || sum_overflow;
endmodule
