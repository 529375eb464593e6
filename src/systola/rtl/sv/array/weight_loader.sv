// Steers weights into the PEs, a row a cycle or a tile at once, and tells them when to swap.
// Latency: none for column 0, and for a tile.
// Rows:  column c's weight and write enable are delayed c cycles, like the data that they will
//        meet, so folds can follow each other every ROWS cycles however wide the array is. With
//        OVERLAP = 0 the array is empty while it loads, and nothing is delayed.
// Tile:  tile_write_o writes every PE in the cycle of tile_valid_i; never with TILE_LOAD = 0.
// Swap:  first_i marks a fold's first vector, which reaches diagonal d after d cycles. swap_o[d]
//        comes a cycle before it does, except at the corner, where it is first_i itself.
// Reset: asynchronous, active low; drops the writes and swaps in flight.
module weight_loader #(
  parameter int ROWS         = 4,
  parameter int COLS         = 4,
  parameter int WEIGHT_WIDTH = 8,
  parameter bit OVERLAP      = 1,
  parameter bit TILE_LOAD    = 1
) (
  input  logic                                     clk_i,
  input  logic                                     rst_ni,
  input  logic                                     valid_i,
  input  logic [(ROWS > 1 ? $clog2(ROWS) : 1)-1:0] row_i,
  input  logic [COLS-1:0][WEIGHT_WIDTH-1:0]        weights_i,
  input  logic                                     tile_valid_i,
  input  logic                                     first_i,
  output logic [COLS-1:0][ROWS-1:0]                write_o,
  output logic [COLS-1:0][WEIGHT_WIDTH-1:0]        weights_o,
  output logic                                     tile_write_o,
  output logic [ROWS+COLS-2:0]                     swap_o
);
  localparam int ROW_BITS = ROWS > 1 ? $clog2(ROWS) : 1;
  localparam int DIAGONALS = ROWS + COLS - 1;
  localparam int WRITE_TAPS = OVERLAP ? COLS : 1;
  localparam int SWAP_TAPS = DIAGONALS > 1 ? DIAGONALS - 1 : 1;

  logic [WRITE_TAPS-1:0] valids;
  logic [SWAP_TAPS-1:0]  firsts;

  wavefront #(.TAPS(WRITE_TAPS)) u_valids (
    .clk_i(clk_i), .rst_ni(rst_ni), .flag_i(valid_i), .taps_o(valids)
  );

  for (genvar c = 0; c < COLS; c++) begin : g_col
    localparam int DELAY = OVERLAP ? c : 0;

    logic [ROW_BITS-1:0] row;

    if (DELAY == 0) begin : g_at_once
      assign row = row_i;
    end else begin : g_from_left
      always_ff @(posedge clk_i) row <= g_col[c-1].row;
    end

    delay_line #(.WIDTH(WEIGHT_WIDTH), .CYCLES(DELAY)) u_weight (
      .clk_i(clk_i), .data_i(weights_i[c]), .data_o(weights_o[c])
    );

    assign write_o[c] = valids[DELAY] ? ROWS'(1) << row : '0;
  end

  wavefront #(.TAPS(SWAP_TAPS)) u_firsts (
    .clk_i(clk_i), .rst_ni(rst_ni), .flag_i(first_i), .taps_o(firsts)
  );

  assign swap_o       = DIAGONALS'({firsts, first_i});
  assign tile_write_o = TILE_LOAD && tile_valid_i;
endmodule
