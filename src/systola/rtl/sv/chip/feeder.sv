// Feeds one tile product to the array: for each fold of columns and each fold of K, ROWS rows of
// the held operand and then t vectors of the streamed one. Both tiles lie in SRAM in that order.
// Latency:   a row or vector reaches the array READ_LATENCY + 1 cycles after its read. The next
//            fold loads while this one streams, unless the two share one bank or the PEs have no
//            shadow registers; without those it also waits for the wave to leave.
// Handshake: hold the tile steady from start_i. grant_i may be low only before the first read.
// Reset:     asynchronous, active low; drops the tile.
module feeder #(
  parameter int ROWS         = systola_pkg::ROWS,
  parameter int COLS         = systola_pkg::COLS,
  parameter int DATA_WIDTH   = systola_pkg::DATA_WIDTH,
  parameter int WEIGHT_WIDTH = systola_pkg::WEIGHT_WIDTH,
  parameter int WORD_WIDTH   = systola_pkg::WORD_WIDTH,
  parameter int ROW_WIDTH    = ROWS > 1 ? $clog2(ROWS) : 1  // Derived.
) (
  input  logic                         clk_i,
  input  logic                         rst_ni,
  input  logic                         start_i,
  input  logic [31:0]                  t_i, k_i, c_i,
  input  logic [31:0]                  stream_base_i, held_base_i,
  output logic                         streams_o, loads_o,

  input  logic                         grant_i,
  output logic                         stream_enable_o, held_enable_o,
  output logic [31:0]                  stream_address_o, held_address_o,
  input  logic [WORD_WIDTH-1:0]        stream_rdata_i, held_rdata_i,

  output logic                         load_valid_o,
  output logic [ROW_WIDTH-1:0]         load_row_o,
  output logic [COLS*WEIGHT_WIDTH-1:0] load_weights_o,
  output logic                         in_valid_o,
  output logic                         in_first_o,
  output logic [ROWS*DATA_WIDTH-1:0]   in_data_o
);
  localparam int DELAY = systola_pkg::READ_LATENCY + 1;
  localparam bit LOADS_AHEAD = systola_pkg::OVERLAP && systola_pkg::BANKS > 1;
  localparam int WAVE_CYCLES = systola_pkg::OVERLAP ? 0 : ROWS + COLS - 2;
  localparam int COLUMNS_WIDTH = $clog2(COLS + 1), DEPTH_WIDTH = $clog2(ROWS + 1);
  localparam int WAVE_WIDTH = $clog2(WAVE_CYCLES + 2);

  logic [ROW_WIDTH-1:0]  row_q;
  logic [31:0]           load_k_left_q, load_c_left_q, vector_q, stream_k_left_q;
  logic [WAVE_WIDTH-1:0] wave_q;
  logic                  more_q, is_ahead_q;  // folds to load; one that has not begun to stream
  logic [DELAY-1:0]      loads_q, streams_q;
  logic                  starts_stream, starts_load, is_free, ends_load, ends_stream, ends_depth;
  logic [COLUMNS_WIDTH-1:0] columns;
  logic [DEPTH_WIDTH-1:0]   depth;

  assign starts_stream = is_ahead_q && row_q == 0 && vector_q == 0;
  assign streams_o     = starts_stream || vector_q != 0;
  assign ends_stream   = streams_o && vector_q == t_i - 1;
  assign ends_depth    = stream_k_left_q <= ROWS;

  assign is_free = LOADS_AHEAD ? !is_ahead_q || starts_stream
                               : !is_ahead_q && vector_q == 0 && wave_q == 0;
  assign starts_load = more_q && row_q == 0 && is_free && grant_i;
  assign loads_o     = starts_load || row_q != 0;
  assign ends_load   = loads_o && row_q == ROW_WIDTH'(ROWS - 1);

  assign columns = !loads_o || load_k_left_q == 0 ? '0
                 : COLUMNS_WIDTH'(load_c_left_q < COLS ? load_c_left_q : COLS);
  assign depth   = !streams_o ? '0 : DEPTH_WIDTH'(ends_depth ? stream_k_left_q : ROWS);

  always_ff @(posedge clk_i or negedge rst_ni)
    if (!rst_ni) begin
      more_q     <= 1'b0;
      is_ahead_q <= 1'b0;
      row_q      <= '0;
      vector_q   <= '0;
      wave_q     <= '0;
      loads_q    <= '0;
      streams_q  <= '0;
    end else begin
      if (start_i) more_q <= 1'b1;
      if (ends_load && load_k_left_q <= 1 && load_c_left_q <= COLS) more_q <= 1'b0;
      is_ahead_q <= starts_load || (is_ahead_q && !starts_stream);
      if (loads_o) row_q <= ends_load ? '0 : row_q + 1'b1;
      if (streams_o) vector_q <= ends_stream ? 0 : vector_q + 1;
      if (ends_stream) wave_q <= WAVE_WIDTH'(WAVE_CYCLES);
      else if (wave_q != 0) wave_q <= wave_q - 1'b1;
      loads_q   <= DELAY'({loads_q, loads_o});
      streams_q <= DELAY'({streams_q, streams_o});
    end

  always_ff @(posedge clk_i)
    if (start_i) begin
      load_k_left_q   <= k_i;
      load_c_left_q   <= c_i;
      stream_k_left_q <= k_i;
    end else begin
      if (ends_load && load_k_left_q <= 1) begin
        load_k_left_q <= k_i;
        load_c_left_q <= load_c_left_q - COLS;
      end else if (held_enable_o) begin
        load_k_left_q <= load_k_left_q - 1;
      end
      if (ends_stream) stream_k_left_q <= ends_depth ? k_i : stream_k_left_q - ROWS;
    end

  unpacker #(.WIDTH(WEIGHT_WIDTH), .LANES(COLS)) u_held (
    .clk_i    (clk_i),
    .rewind_i (start_i),
    .base_i   (held_base_i),
    .count_i  (columns),
    .enable_o (held_enable_o),
    .address_o(held_address_o),
    .rdata_i  (held_rdata_i),
    .vector_o (load_weights_o)
  );

  unpacker #(.WIDTH(DATA_WIDTH), .LANES(ROWS)) u_stream (
    .clk_i    (clk_i),
    .rewind_i (start_i || (ends_stream && ends_depth)),
    .base_i   (stream_base_i),
    .count_i  (depth),
    .enable_o (stream_enable_o),
    .address_o(stream_address_o),
    .rdata_i  (stream_rdata_i),
    .vector_o (in_data_o)
  );

  delay_line #(.WIDTH(ROW_WIDTH + 1), .CYCLES(DELAY)) u_tags (
    .clk_i (clk_i),
    .data_i({row_q, starts_stream}),
    .data_o({load_row_o, in_first_o})
  );

  assign load_valid_o = loads_q[DELAY-1];
  assign in_valid_o   = streams_q[DELAY-1];
endmodule
