// Three buffers of densely packed biases: a tile's arrive two slots before its drain. Consecutive
// words lie in different RAMs, so that any run of LANES biases can be read at once.
// Latency: the biases from index_i on are on biases_o a cycle later.
// Reset:   none.
module bias_buffer #(
  parameter int LANES      = 4,
  parameter int ACC_WIDTH  = systola_pkg::ACC_WIDTH,
  parameter int WORD_WIDTH = systola_pkg::WORD_WIDTH
) (
  input  logic                       clk_i,
  input  logic                       write_i,
  input  logic [1:0]                 write_buffer_i,
  input  logic [31:0]                write_index_i,  // of a word
  input  logic [WORD_WIDTH-1:0]      wdata_i,
  input  logic [1:0]                 buffer_i,
  input  logic [31:0]                index_i,  // of a bias
  output logic [LANES*ACC_WIDTH-1:0] biases_o
);
  localparam int RAMS = 2 ** $clog2((LANES * ACC_WIDTH + WORD_WIDTH - 1) / WORD_WIDTH + 1);
  localparam int LINE_WIDTH = RAMS * WORD_WIDTH;
  localparam int LINES = (systola_pkg::BIAS_DEPTH * ACC_WIDTH + LINE_WIDTH - 1) / LINE_WIDTH;
  localparam int ADDR_WIDTH = $clog2(3 * LINES + 1);

  logic [31:0]                   first_bit;
  logic [$clog2(LINE_WIDTH)-1:0] shift_q;
  logic [LINE_WIDTH-1:0]         line;

  assign first_bit = index_i * ACC_WIDTH;

  for (genvar ram = 0; ram < RAMS; ram++) begin : g_ram
    logic [WORD_WIDTH-1:0] words_q [3*LINES+1];
    logic [WORD_WIDTH-1:0] read_q;
    logic [ADDR_WIDTH-1:0] write_line, read_line;

    assign write_line = ADDR_WIDTH'(write_buffer_i * LINES + write_index_i / RAMS);
    assign read_line =
        ADDR_WIDTH'(buffer_i * LINES + (first_bit / WORD_WIDTH + RAMS - 1 - ram) / RAMS);

    always_ff @(posedge clk_i) begin
      if (write_i && write_index_i % RAMS == ram) words_q[write_line] <= wdata_i;
      read_q <= words_q[read_line];
    end
    assign line[ram*WORD_WIDTH+:WORD_WIDTH] = read_q;
  end

  always_ff @(posedge clk_i) shift_q <= $clog2(LINE_WIDTH)'(first_bit);

  assign biases_o = (LANES * ACC_WIDTH)'({line, line} >> shift_q);
endmodule
