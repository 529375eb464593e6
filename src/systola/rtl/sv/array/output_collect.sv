// Lines up the skewed sums of the bottom edge, and remembers whether any overflowed.
// Latency:  column c is delayed COLS - 1 - c cycles, so a row leaves with its last column.
// Overflow: overflow_o rises in the cycle in which a valid sum arrives with its flag. It falls in
//           the cycle after clear_i, unless such a sum arrives in either cycle.
// Reset:    asynchronous, active low; clears the flag. Read sums_o only with valid_o.
module output_collect #(
  parameter int COLS      = 4,
  parameter int ACC_WIDTH = 32
) (
  input  logic                           clk_i,
  input  logic                           rst_ni,
  input  logic [COLS-1:0]                valid_i,
  input  logic [COLS-1:0][ACC_WIDTH-1:0] sums_i,
  input  logic [COLS-1:0]                overflow_i,
  input  logic                           clear_i,
  output logic                           valid_o,
  output logic [COLS-1:0][ACC_WIDTH-1:0] sums_o,
  output logic                           overflow_o
);
  logic arriving, overflow_d, overflow_q;

  for (genvar c = 0; c < COLS; c++) begin : g_col
    delay_line #(.WIDTH(ACC_WIDTH), .CYCLES(COLS - 1 - c)) u_delay (
      .clk_i(clk_i), .data_i(sums_i[c]), .data_o(sums_o[c])
    );
  end

  assign valid_o    = valid_i[COLS-1];
  assign arriving   = |(valid_i & overflow_i);
  assign overflow_d = arriving || (overflow_q && !clear_i);
  assign overflow_o = arriving || overflow_q;

  always_ff @(posedge clk_i or negedge rst_ni)
    if (!rst_ni) overflow_q <= 1'b0;
    else         overflow_q <= overflow_d;
endmodule
