// Turns a vector into a diagonal wave, so that each value meets its sum coming down.
// Latency: row r is delayed r cycles. valid_o[n] is valid_i of n cycles ago, and so follows the
//          wave from diagonal to diagonal.
// Reset:   asynchronous, active low; drops the vectors in flight. Data is not reset.
module input_skew #(
  parameter int ROWS       = 4,
  parameter int DATA_WIDTH = 8,
  parameter int VALID_TAPS = 8
) (
  input  logic                            clk_i,
  input  logic                            rst_ni,
  input  logic                            valid_i,
  input  logic [ROWS-1:0][DATA_WIDTH-1:0] data_i,
  output logic [VALID_TAPS-1:0]           valid_o,
  output logic [ROWS-1:0][DATA_WIDTH-1:0] data_o
);
  wavefront #(.TAPS(VALID_TAPS)) u_valids (
    .clk_i(clk_i), .rst_ni(rst_ni), .flag_i(valid_i), .taps_o(valid_o)
  );

  for (genvar r = 0; r < ROWS; r++) begin : g_row
    delay_line #(.WIDTH(DATA_WIDTH), .CYCLES(r)) u_delay (
      .clk_i(clk_i), .data_i(data_i[r]), .data_o(data_o[r])
    );
  end
endmodule
