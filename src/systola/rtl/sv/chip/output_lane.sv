// Finishes one sum: adds its bias, applies ReLU, and requantises.
// Latency:  none; it is combinational.
// Rounding: narrow_o is wide_o ÷ 2^shift_i, with halves rounded up, clamped to OUT_WIDTH bits.
// Overflow: overflow_o says that adding the bias clamped or wrapped.
module output_lane #(
  parameter int ACC_WIDTH = systola_pkg::ACC_WIDTH,
  parameter int OUT_WIDTH = systola_pkg::A_WIDTH
) (
  input  logic signed [ACC_WIDTH-1:0] sum_i,
  input  logic signed [ACC_WIDTH-1:0] bias_i,
  input  logic                        relu_i,
  input  logic        [5:0]           shift_i,
  output logic signed [ACC_WIDTH-1:0] wide_o,
  output logic signed [OUT_WIDTH-1:0] narrow_o,
  output logic                        overflow_o
);
  logic signed [ACC_WIDTH-1:0] biased;
  logic signed [ACC_WIDTH:0]   halves;  // with one bit below the point
  logic                        unused_clamps;

  saturating_adder #(
    .ACC_WIDTH(ACC_WIDTH), .TERM_WIDTH(ACC_WIDTH), .SATURATE(systola_pkg::SATURATE)
  ) u_bias (
    .sum_i     (sum_i),
    .term_i    (bias_i),
    .sum_o     (biased),
    .overflow_o(overflow_o)
  );

  assign wide_o = relu_i && biased[ACC_WIDTH-1] ? '0 : biased;
  assign halves = $signed({wide_o, 1'b0}) >>> shift_i;

  saturating_adder #(.ACC_WIDTH(OUT_WIDTH), .TERM_WIDTH(ACC_WIDTH), .SATURATE(1)) u_round (
    .sum_i     (OUT_WIDTH'(halves[0])),
    .term_i    (halves[ACC_WIDTH:1]),
    .sum_o     (narrow_o),
    .overflow_o(unused_clamps)
  );
endmodule
