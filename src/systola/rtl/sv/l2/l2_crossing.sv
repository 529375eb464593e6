// Carries port A's two streams between the AXI clock and the core clock, an async_fifo each way.
// Latency:     two edges of the receiving clock; a word in every cycle of the slower clock.
// Handshake:   AXI4-Stream on all four ends. Up to FIFO_DEPTH words are accepted ahead of the
//              core. core_drained_o says that the AXI side has taken every word read.
// Reset:       either reset, however short, empties both FIFOs and pulls core_rst_no low, so that
//              the core's state machines restart with them. core_rst_no rises on the second core
//              edge after both resets have.
// Constraints: those of async_fifo and reset_sync. Both resets must be free of glitches.
module l2_crossing #(
  parameter int WORD_WIDTH = 128,
  parameter int FIFO_DEPTH = 32
) (
  input  logic                  axi_clk_i,
  input  logic                  axi_rst_ni,
  input  logic                  axi_write_tvalid_i,
  output logic                  axi_write_tready_o,
  input  logic [WORD_WIDTH-1:0] axi_write_tdata_i,
  output logic                  axi_read_tvalid_o,
  input  logic                  axi_read_tready_i,
  output logic [WORD_WIDTH-1:0] axi_read_tdata_o,
  output logic                  axi_read_tlast_o,

  input  logic                  core_clk_i,
  input  logic                  core_rst_ni,
  output logic                  core_rst_no,
  output logic                  core_write_tvalid_o,
  input  logic                  core_write_tready_i,
  output logic [WORD_WIDTH-1:0] core_write_tdata_o,
  input  logic                  core_read_tvalid_i,
  output logic                  core_read_tready_o,
  input  logic [WORD_WIDTH-1:0] core_read_tdata_i,
  input  logic                  core_read_tlast_i,
  output logic                  core_drained_o
);
  logic either_rst_n, axi_rst_n, unused_drained;

  assign either_rst_n = axi_rst_ni && core_rst_ni;

  reset_sync axi_reset (.clk_i(axi_clk_i), .rst_ni(either_rst_n), .rst_no(axi_rst_n));
  reset_sync core_reset (.clk_i(core_clk_i), .rst_ni(either_rst_n), .rst_no(core_rst_no));

  async_fifo #(.WIDTH(WORD_WIDTH), .DEPTH(FIFO_DEPTH)) to_core (
    .in_clk_i    (axi_clk_i),
    .in_rst_ni   (axi_rst_n),
    .in_valid_i  (axi_write_tvalid_i),
    .in_ready_o  (axi_write_tready_o),
    .in_data_i   (axi_write_tdata_i),
    .in_drained_o(unused_drained),
    .out_clk_i   (core_clk_i),
    .out_rst_ni  (core_rst_no),
    .out_valid_o (core_write_tvalid_o),
    .out_ready_i (core_write_tready_i),
    .out_data_o  (core_write_tdata_o)
  );

  async_fifo #(.WIDTH(WORD_WIDTH + 1), .DEPTH(FIFO_DEPTH)) to_axi (
    .in_clk_i    (core_clk_i),
    .in_rst_ni   (core_rst_no),
    .in_valid_i  (core_read_tvalid_i),
    .in_ready_o  (core_read_tready_o),
    .in_data_i   ({core_read_tlast_i, core_read_tdata_i}),
    .in_drained_o(core_drained_o),
    .out_clk_i   (axi_clk_i),
    .out_rst_ni  (axi_rst_n),
    .out_valid_o (axi_read_tvalid_o),
    .out_ready_i (axi_read_tready_i),
    .out_data_o  ({axi_read_tlast_o, axi_read_tdata_o})
  );
endmodule
