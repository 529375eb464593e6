// The simplest MAC: every clock adds the product of two signed bytes to a 32-bit sum, which wraps.
// Latency: the operands of cycle n are in acc_o in cycle n + 1.
// Reset:   synchronous, active high; clears the sum.
// For bubbles, other widths or saturation, use mac_prod.
module mac_basic (
  input  logic               clk_i,
  input  logic               rst_i,
  input  logic signed [7:0]  data_i,
  input  logic signed [7:0]  weight_i,
  output logic signed [31:0] acc_o
);
  logic signed [15:0] product;
  logic signed [31:0] acc_q;

  multiplier #(.DATA_WIDTH(8), .WEIGHT_WIDTH(8)) u_multiplier (
    .data_i(data_i), .weight_i(weight_i), .product_o(product)
  );

  always_ff @(posedge clk_i)
    if (rst_i) acc_q <= '0;
    else       acc_q <= acc_q + 32'(product);

  assign acc_o = acc_q;
endmodule
