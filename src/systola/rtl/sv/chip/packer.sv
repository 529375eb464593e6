// Packs pieces of up to a word densely into SRAM words.
// Latency:   a word is written in the cycle of the piece that fills it. flush_i, in a cycle with no
//            piece, writes what is left.
// Handshake: none. bits_i = 0 is no piece, and a piece has zeros above its bits.
// Reset:     none; start_i sets every register. Keep bits_i and flush_i low until then.
module packer #(
  parameter int WORD_WIDTH = systola_pkg::WORD_WIDTH
) (
  input  logic                        clk_i,
  input  logic                        start_i,
  input  logic [31:0]                 base_i,
  input  logic [$clog2(WORD_WIDTH):0] bits_i,
  input  logic [WORD_WIDTH-1:0]       piece_i,
  input  logic                        flush_i,
  output logic                        enable_o,
  output logic [31:0]                 address_o,
  output logic [WORD_WIDTH-1:0]       wdata_o
);
  logic [$clog2(WORD_WIDTH)-1:0] kept_d, kept_q;
  logic [WORD_WIDTH-1:0]         rest_q, spill;
  logic                          fills;

  assign {fills, kept_d}  = {1'b0, kept_q} + bits_i;
  assign {spill, wdata_o} = (2 * WORD_WIDTH)'(piece_i) << kept_q | (2 * WORD_WIDTH)'(rest_q);
  assign enable_o         = (bits_i != 0 && fills) || (flush_i && kept_q != 0);

  always_ff @(posedge clk_i)
    if (start_i) begin
      address_o <= base_i;
      kept_q    <= '0;
      rest_q    <= '0;
    end else begin
      address_o <= address_o + 32'(enable_o);
      kept_q    <= kept_d;
      rest_q    <= fills ? spill : wdata_o;
    end
endmodule
