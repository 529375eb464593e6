// Follows tile_loops with the addresses of one operand's tile. In DRAM the tiles lie one after the
// other, each from the start of a word, with K varying fastest.
// Latency: as tile_loops; words_i is the size of the tile on show.
// SRAM:    a streamed operand takes its two buffers in turn. A held one lies as it does in DRAM,
//          from the start of its buffer; the outer loop's changes buffer with each panel.
// Reset:   none; start_i sets every register.
module tile_addresses (
  input  logic        clk_i,
  input  logic        start_i,
  input  logic        advance_i,
  input  logic        k_last_i,
  input  logic        inner_last_i,
  input  logic        is_outer_i,
  input  logic        is_held_i,
  input  logic [31:0] words_i,
  input  logic [31:0] dram_base_i,
  input  logic [31:0] buffer_0_i, buffer_1_i,
  output logic [31:0] dram_o,
  output logic [31:0] sram_o
);
  logic [31:0] panel_q, offset_q, next_offset;
  logic        second_q, ends_panel;

  assign next_offset = offset_q + words_i;
  assign ends_panel  = k_last_i && inner_last_i && is_outer_i;
  assign dram_o      = dram_base_i + panel_q + offset_q;
  assign sram_o      = (second_q ? buffer_1_i : buffer_0_i) + (is_held_i ? offset_q : 32'd0);

  always_ff @(posedge clk_i)
    if (start_i) begin
      panel_q  <= '0;
      offset_q <= '0;
      second_q <= 1'b0;
    end else if (advance_i) begin
      offset_q <= k_last_i && (is_outer_i || inner_last_i) ? 32'd0 : next_offset;
      if (ends_panel) panel_q <= panel_q + next_offset;
      if (ends_panel || !is_held_i) second_q <= !second_q;
    end
endmodule
