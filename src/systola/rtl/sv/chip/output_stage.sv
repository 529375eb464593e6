// The vector unit: drains a finished tile from the accumulators, through its lanes, into SRAM.
// Each cycle takes one piece of a row: what the lanes can do or a word can hold, whichever is less.
// Latency:   busy_o rises after start_i, and stays high for a cycle a piece and three more: read,
//            compute, and write the last, partly filled word.
// Handshake: none; it owns port B while busy. Hold the tile and the mode steady from start_i.
// Reset:     asynchronous, active low; drops the tile.
module output_stage #(
  parameter int COLS       = systola_pkg::COLS,
  parameter int ACC_WIDTH  = systola_pkg::ACC_WIDTH,
  parameter int WORD_WIDTH = systola_pkg::WORD_WIDTH,
  parameter int ADDR_WIDTH = $clog2(systola_pkg::ACC_ROWS + 1)  // Derived.
) (
  input  logic                      clk_i,
  input  logic                      rst_ni,
  input  logic                      start_i,
  input  logic [31:0]               t_i, c_i, sram_i,
  input  logic [1:0]                bias_buffer_i,
  input  logic                      adds_bias_i, relu_i, requantises_i,
  input  logic [5:0]                shift_i,
  output logic                      busy_o,
  output logic                      overflow_o,

  output logic [ADDR_WIDTH-1:0]     row_o,
  input  logic [COLS*ACC_WIDTH-1:0] sums_i,
  input  logic                      bias_write_i,
  input  logic [1:0]                bias_write_buffer_i,
  input  logic [31:0]               bias_write_index_i,
  input  logic [WORD_WIDTH-1:0]     bias_wdata_i,
  output logic                      enable_o,
  output logic [31:0]               address_o,
  output logic [WORD_WIDTH-1:0]     wdata_o
);
  localparam int OUT_WIDTH = systola_pkg::A_WIDTH;
  localparam bit BIAS_BY_ROW = systola_pkg::INPUT_STATIONARY;

  function automatic int least(input int a, input int b);
    least = a < b ? a : b;
  endfunction

  // A piece that cuts through sums needs a lane for each that it touches.
  function automatic int lanes_for(input int piece, input int width);
    lanes_for = piece / width + (piece % width == 0 ? 0 : 2);
  endfunction

  localparam int NARROW_PIECE = least(systola_pkg::VECTOR_LANES * OUT_WIDTH, WORD_WIDTH);
  localparam int WIDE_PIECE = least(systola_pkg::VECTOR_LANES * ACC_WIDTH, WORD_WIDTH);
  localparam int NARROW_LANES = least(COLS, lanes_for(NARROW_PIECE, OUT_WIDTH));
  localparam int WIDE_LANES = least(COLS, lanes_for(WIDE_PIECE, ACC_WIDTH));
  localparam int LANES = NARROW_LANES > WIDE_LANES ? NARROW_LANES : WIDE_LANES;
  localparam int BIAS_LANES = BIAS_BY_ROW ? 1 : LANES;
  localparam int BITS_WIDTH = $clog2(COLS * ACC_WIDTH + WORD_WIDTH + 1);
  localparam int PIECE_WIDTH = $clog2(WORD_WIDTH) + 1;

  // First cycle: choose the piece, and read its row and biases.
  logic                  walks_q, ends_row, ends_fold;
  logic [2:0]            pipeline_q;
  logic [31:0]           vector_q, column_q;
  logic [BITS_WIDTH-1:0] done_q, width, columns, left, piece, first;

  assign width     = BITS_WIDTH'(requantises_i ? OUT_WIDTH : ACC_WIDTH);
  assign piece     = BITS_WIDTH'(requantises_i ? NARROW_PIECE : WIDE_PIECE);
  assign columns   = BITS_WIDTH'(c_i - column_q < COLS ? c_i - column_q : COLS);
  assign left      = columns * width - done_q;
  assign first     = requantises_i ? done_q / BITS_WIDTH'(OUT_WIDTH)
                                   : done_q / BITS_WIDTH'(ACC_WIDTH);
  assign ends_row  = left <= piece;
  assign ends_fold = ends_row && vector_q == t_i - 1;
  assign busy_o    = walks_q || pipeline_q != 0;

  always_ff @(posedge clk_i)
    if (start_i) begin
      row_o    <= '0;
      vector_q <= '0;
      column_q <= '0;
      done_q   <= '0;
    end else if (walks_q) begin
      done_q <= ends_row ? '0 : done_q + piece;
      if (ends_row) begin
        row_o    <= row_o + 1'b1;
        vector_q <= ends_fold ? 0 : vector_q + 1;
      end
      if (ends_fold) column_q <= column_q + COLS;
    end

  always_ff @(posedge clk_i or negedge rst_ni)
    if (!rst_ni) begin
      walks_q    <= 1'b0;
      pipeline_q <= '0;
    end else begin
      walks_q    <= start_i || (walks_q && !(ends_fold && c_i - column_q <= COLS));
      pipeline_q <= {pipeline_q[1:0], walks_q};
    end

  // Second cycle: the lanes.
  logic [BITS_WIDTH-1:0]           first_q, skip_q, columns_q;
  logic [PIECE_WIDTH-1:0]          bits_q;
  logic [BIAS_LANES*ACC_WIDTH-1:0] biases;
  logic [LANES*ACC_WIDTH-1:0]      sums, wide, results;
  logic [LANES*OUT_WIDTH-1:0]      narrow;
  logic [LANES-1:0]                overflows;

  always_ff @(posedge clk_i) begin
    first_q   <= first;
    skip_q    <= done_q - first * width;
    columns_q <= columns;
    bits_q    <= !walks_q ? '0 : PIECE_WIDTH'(ends_row ? left : piece);
  end

  bias_buffer #(.LANES(BIAS_LANES)) u_biases (
    .clk_i         (clk_i),
    .write_i       (bias_write_i),
    .write_buffer_i(bias_write_buffer_i),
    .write_index_i (bias_write_index_i),
    .wdata_i       (bias_wdata_i),
    .buffer_i      (bias_buffer_i),
    .index_i       (BIAS_BY_ROW ? vector_q : column_q + 32'(first)),
    .biases_o      (biases)
  );

  assign sums = (LANES * ACC_WIDTH)'(sums_i >> first_q * ACC_WIDTH);

  for (genvar lane = 0; lane < LANES; lane++) begin : g_lane
    logic [ACC_WIDTH-1:0] bias;
    logic                 overflow;

    assign bias = adds_bias_i ? biases[lane%BIAS_LANES*ACC_WIDTH+:ACC_WIDTH] : '0;

    output_lane u_lane (
      .sum_i     (sums[lane*ACC_WIDTH+:ACC_WIDTH]),
      .bias_i    (bias),
      .relu_i    (relu_i),
      .shift_i   (shift_i),
      .wide_o    (wide[lane*ACC_WIDTH+:ACC_WIDTH]),
      .narrow_o  (narrow[lane*OUT_WIDTH+:OUT_WIDTH]),
      .overflow_o(overflow)
    );
    assign overflows[lane] = overflow && first_q + lane < columns_q;
  end

  assign results    = requantises_i ? (LANES * ACC_WIDTH)'(narrow) : wide;
  assign overflow_o = pipeline_q[0] && |overflows;

  // Third cycle: pack. A fourth writes what is left after the last piece.
  logic [WORD_WIDTH-1:0]  piece_q;
  logic [PIECE_WIDTH-1:0] piece_bits_q;

  always_ff @(posedge clk_i) begin
    piece_q      <= WORD_WIDTH'({WORD_WIDTH'(0), results} >> skip_q)
                  & ~({WORD_WIDTH{1'b1}} << bits_q);
    piece_bits_q <= bits_q;
  end

  packer u_packer (
    .clk_i    (clk_i),
    .start_i  (start_i),
    .base_i   (sram_i),
    .bits_i   (pipeline_q[1] ? piece_bits_q : PIECE_WIDTH'(0)),
    .piece_i  (piece_q),
    .flush_i  (pipeline_q == 3'b100),
    .enable_o (enable_o),
    .address_o(address_o),
    .wdata_o  (wdata_o)
  );
endmodule
