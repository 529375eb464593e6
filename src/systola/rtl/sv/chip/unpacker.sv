// Cuts vectors of any length, one after the other, out of densely packed SRAM words.
// A vector is no longer than a word, so it needs at most the word of the read before it and one
// more. Each vector therefore costs exactly one read: that of the word with its last element.
// Latency:   a vector asked for in cycle n is on vector_o in n + READ_LATENCY + 1, padded with 0.
// Handshake: count_i = 0 reads nothing. rewind_i sends the vector after this cycle's to base_i.
// Reset:     none; rewind first.
module unpacker #(
  parameter int WIDTH        = 8,
  parameter int LANES        = 4,
  parameter int WORD_WIDTH   = systola_pkg::WORD_WIDTH,
  parameter int READ_LATENCY = systola_pkg::READ_LATENCY
) (
  input  logic                         clk_i,
  input  logic                         rewind_i,
  input  logic [31:0]                  base_i,
  input  logic [$clog2(LANES + 1)-1:0] count_i,
  output logic                         enable_o,
  output logic [31:0]                  address_o,
  input  logic [WORD_WIDTH-1:0]        rdata_i,
  output logic [LANES*WIDTH-1:0]       vector_o
);
  localparam int WORD_ELEMENTS = WORD_WIDTH / WIDTH;
  localparam int COUNT_WIDTH = $clog2(LANES + 1);
  localparam int PLACE_WIDTH = $clog2(2 * WORD_ELEMENTS + 1);

  logic [31:0]            word_q;
  logic [PLACE_WIDTH-1:0] place_q, reach, start, late_start;
  logic                   straddles;
  logic [COUNT_WIDTH-1:0] late_count;
  logic [WORD_WIDTH-1:0]  previous_q;

  assign reach     = place_q + PLACE_WIDTH'(count_i);
  assign straddles = reach > PLACE_WIDTH'(WORD_ELEMENTS);
  assign enable_o  = count_i != 0;
  assign address_o = word_q + 32'(straddles);
  assign start     = straddles ? place_q : place_q + PLACE_WIDTH'(WORD_ELEMENTS);

  always_ff @(posedge clk_i)
    if (rewind_i) begin
      word_q  <= base_i;
      place_q <= '0;
    end else begin
      word_q  <= word_q + 32'(reach >= PLACE_WIDTH'(WORD_ELEMENTS));
      place_q <= reach % PLACE_WIDTH'(WORD_ELEMENTS);
    end

  delay_line #(.WIDTH(PLACE_WIDTH + COUNT_WIDTH), .CYCLES(READ_LATENCY)) u_delay (
    .clk_i (clk_i),
    .data_i({start, count_i}),
    .data_o({late_start, late_count})
  );

  always_ff @(posedge clk_i) begin
    if (late_count != 0) previous_q <= rdata_i;
    vector_o <= (LANES * WIDTH)'({rdata_i, previous_q} >> late_start * WIDTH)
              & ~({(LANES * WIDTH) {1'b1}} << late_count * WIDTH);
  end
endmodule
