// One processing element. It holds a weight, passes data to the right, and passes down the sum from
// above plus data × weight.
// Latency:  data_o is data_i a cycle later. sum_o follows sum_i by a cycle, and data_i by
//           1 + MUL_REGISTER. It is 0 unless valid_i came with sum_i.
// Weights:  write_i stores weight_i, and tile_write_i stores tile_weight_i, in the shadow register.
//           The weight is the shadow from the cycle after swap_i, so the multiplier reads a
//           register. The corner PE has no such notice: with SWAP_AT_ONCE a multiplexer gives it
//           the shadow in the cycle of swap_i. With OVERLAP = 0, writes go straight to the weight.
// Overflow: a sum's flag travels down beside it. CAN_OVERFLOW = 0 is the user's promise that the
//           sum fits, and leaves out the clamp and the flag.
// Reset:    none.
module pe #(
  parameter int DATA_WIDTH    = 8,
  parameter int WEIGHT_WIDTH  = 8,
  parameter int ACC_WIDTH     = 32,
  parameter bit SATURATE      = 1,
  parameter bit CAN_OVERFLOW  = 1,
  parameter bit MUL_REGISTER  = 0,
  parameter bit OVERLAP       = 1,
  parameter bit SWAP_AT_ONCE  = 0,
  parameter bit WRITE_THROUGH = 0   // a swap also takes a weight that is written in its cycle
) (
  input  logic                    clk_i,
  input  logic                    write_i,
  input  logic [WEIGHT_WIDTH-1:0] weight_i,
  input  logic                    tile_write_i,
  input  logic [WEIGHT_WIDTH-1:0] tile_weight_i,
  input  logic                    swap_i,
  input  logic [DATA_WIDTH-1:0]   data_i,
  output logic [DATA_WIDTH-1:0]   data_o,
  input  logic                    valid_i,
  input  logic [ACC_WIDTH-1:0]    sum_i,
  input  logic                    overflow_i,
  output logic [ACC_WIDTH-1:0]    sum_o,
  output logic                    overflow_o
);
  localparam int PRODUCT_WIDTH = DATA_WIDTH + WEIGHT_WIDTH;

  logic [WEIGHT_WIDTH-1:0]  stored_d, stored_q;  // the shadow register, or else the only one
  logic [WEIGHT_WIDTH-1:0]  weight;
  logic [DATA_WIDTH-1:0]    data_q;
  logic [PRODUCT_WIDTH-1:0] product, term;
  logic [ACC_WIDTH-1:0]     sum_d, sum_q;
  logic                     overflows;

  assign stored_d = tile_write_i ? tile_weight_i : write_i ? weight_i : stored_q;

  if (OVERLAP) begin : g_shadowed
    logic [WEIGHT_WIDTH-1:0] weight_q;
    always_ff @(posedge clk_i) if (swap_i) weight_q <= WRITE_THROUGH ? stored_d : stored_q;
    assign weight = SWAP_AT_ONCE && swap_i ? stored_q : weight_q;
  end else begin : g_direct
    logic unused_swap;
    assign unused_swap = swap_i;
    assign weight      = stored_q;
  end

  multiplier #(.DATA_WIDTH(DATA_WIDTH), .WEIGHT_WIDTH(WEIGHT_WIDTH)) u_multiplier (
    .data_i(data_i), .weight_i(weight), .product_o(product)
  );

  delay_line #(.WIDTH(PRODUCT_WIDTH), .CYCLES(MUL_REGISTER ? 1 : 0)) u_product (
    .clk_i(clk_i), .data_i(product), .data_o(term)
  );

  saturating_adder #(
    .ACC_WIDTH(ACC_WIDTH), .TERM_WIDTH(PRODUCT_WIDTH), .SATURATE(SATURATE && CAN_OVERFLOW)
  ) u_adder (
    .sum_i(sum_i), .term_i(term), .sum_o(sum_d), .overflow_o(overflows)
  );

  always_ff @(posedge clk_i) begin
    stored_q <= stored_d;
    data_q   <= data_i;
    sum_q    <= valid_i ? sum_d : '0;
  end

  assign data_o = data_q;
  assign sum_o  = sum_q;

  if (CAN_OVERFLOW) begin : g_flag
    logic overflow_q;
    always_ff @(posedge clk_i) overflow_q <= overflow_i || overflows;
    assign overflow_o = overflow_q;
  end else begin : g_no_flag
    logic [1:0] unused_flags;
    assign unused_flags = {overflow_i, overflows};
    assign overflow_o   = 1'b0;
  end
endmodule
