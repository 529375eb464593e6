// Walks a product's tiles: the two output loops in either order, and K innermost. A tile has t
// vectors of depth k, and c columns.
// Latency: the first tile shows in the cycle after start_i, and the next after each advance_i.
//          more_o falls when the last tile is advanced past. Hold the sizes steady until then.
// Reset:   asynchronous, active low; clears more_o.
module tile_loops (
  input  logic        clk_i,
  input  logic        rst_ni,
  input  logic        start_i,
  input  logic        advance_i,
  input  logic [31:0] t_size_i, k_size_i, c_size_i,
  input  logic [31:0] t_tile_i, k_tile_i, c_tile_i,
  input  logic        t_outer_i,
  output logic        more_o,
  output logic [31:0] t_o, k_o, c_o,
  output logic        t_first_o, k_first_o, c_first_o,
  output logic        k_last_o, inner_last_o
);
  logic [31:0] t_left_q, k_left_q, c_left_q;
  logic        t_last, c_last;

  assign t_last       = t_left_q <= t_tile_i;
  assign k_last_o     = k_left_q <= k_tile_i;
  assign c_last       = c_left_q <= c_tile_i;
  assign inner_last_o = t_outer_i ? c_last : t_last;
  assign t_o          = t_last ? t_left_q : t_tile_i;
  assign k_o          = k_last_o ? k_left_q : k_tile_i;
  assign c_o          = c_last ? c_left_q : c_tile_i;
  assign t_first_o    = t_left_q == t_size_i;
  assign k_first_o    = k_left_q == k_size_i;
  assign c_first_o    = c_left_q == c_size_i;

  always_ff @(posedge clk_i)
    if (start_i) begin
      t_left_q <= t_size_i;
      k_left_q <= k_size_i;
      c_left_q <= c_size_i;
    end else if (advance_i) begin
      k_left_q <= k_last_o ? k_size_i : k_left_q - k_tile_i;
      if (k_last_o && (!t_outer_i || c_last)) t_left_q <= t_last ? t_size_i : t_left_q - t_tile_i;
      if (k_last_o && (t_outer_i || t_last)) c_left_q <= c_last ? c_size_i : c_left_q - c_tile_i;
    end

  always_ff @(posedge clk_i or negedge rst_ni)
    if (!rst_ni) more_o <= 1'b0;
    else if (start_i) more_o <= 1'b1;
    else if (advance_i && k_last_o && t_last && c_last) more_o <= 1'b0;
endmodule
