// A MAC in two stages: multiply, then add.
// Latency:  operands that are valid in cycle n are in acc_o, with valid_o, in cycle n + 2; one pair
//           a cycle. A cycle without valid_i is a bubble, and leaves the sum alone.
// Enable:   while enable_i is low every register holds, and the inputs are ignored.
// Clear:    clear_i, with valid_i, starts a new sum from that pair's product.
// Overflow: the sum clamps, or with SATURATE = 0 wraps. overflow_o then stays up until reset.
// Reset:    asynchronous, active low; clears the sum and the flag, and drops the pair in flight.
module mac_prod #(
  parameter int DATA_WIDTH   = 8,
  parameter int WEIGHT_WIDTH = 8,
  parameter int ACC_WIDTH    = 32,
  parameter bit SATURATE     = 1
) (
  input  logic                           clk_i,
  input  logic                           rst_ni,
  input  logic                           enable_i,
  input  logic                           valid_i,
  input  logic                           clear_i,
  input  logic signed [DATA_WIDTH-1:0]   data_i,
  input  logic signed [WEIGHT_WIDTH-1:0] weight_i,
  output logic                           valid_o,
  output logic signed [ACC_WIDTH-1:0]    acc_o,
  output logic                           overflow_o
);
  localparam int PRODUCT_WIDTH = DATA_WIDTH + WEIGHT_WIDTH;

  logic signed [PRODUCT_WIDTH-1:0] product_d, product_q;
  logic signed [ACC_WIDTH-1:0]     addend, acc_d, acc_q;
  logic                            product_valid_q, clear_q, acc_valid_q, overflows, overflow_q;

  multiplier #(.DATA_WIDTH(DATA_WIDTH), .WEIGHT_WIDTH(WEIGHT_WIDTH)) u_multiplier (
    .data_i(data_i), .weight_i(weight_i), .product_o(product_d)
  );

  always_ff @(posedge clk_i)
    if (enable_i) begin
      product_q <= product_d;
      clear_q   <= clear_i;
    end

  assign addend = clear_q ? '0 : acc_q;

  saturating_adder #(
    .ACC_WIDTH(ACC_WIDTH), .TERM_WIDTH(PRODUCT_WIDTH), .SATURATE(SATURATE)
  ) u_adder (
    .sum_i(addend), .term_i(product_q), .sum_o(acc_d), .overflow_o(overflows)
  );

  always_ff @(posedge clk_i or negedge rst_ni)
    if (!rst_ni) begin
      product_valid_q <= 1'b0;
      acc_valid_q     <= 1'b0;
      acc_q           <= '0;
      overflow_q      <= 1'b0;
    end else if (enable_i) begin
      product_valid_q <= valid_i;
      acc_valid_q     <= product_valid_q;
      if (product_valid_q) begin
        acc_q      <= acc_d;
        overflow_q <= overflow_q || overflows;
      end
    end

  assign valid_o    = acc_valid_q;
  assign acc_o      = acc_q;
  assign overflow_o = overflow_q;
endmodule
