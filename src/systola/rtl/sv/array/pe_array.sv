// The grid of PEs, and only wiring. Data moves right, and sums move down from zeros at the top.
// Inputs:  all skewed already. PE (r, c) takes valid_i and swap_i from bit r + c, its diagonal.
// Latency: data_i[r] reaches PE (r, c) c cycles later. sum_o and overflow_o are the bottom row's
//          registers.
// Reset:   none.
module pe_array #(
  parameter int ROWS         = 4,
  parameter int COLS         = 4,
  parameter int DATA_WIDTH   = 8,
  parameter int WEIGHT_WIDTH = 8,
  parameter int ACC_WIDTH    = 32,
  parameter bit SATURATE     = 1,
  parameter bit OVERLAP      = 1,
  parameter bit MUL_REGISTER = 0,
  parameter bit TILE_LOAD    = 1
) (
  input  logic                                                clk_i,
  input  logic [COLS-1:0][ROWS-1:0]                           write_i,
  input  logic [COLS-1:0][WEIGHT_WIDTH-1:0]                   weights_i,
  input  logic                                                tile_write_i,
  input  logic [(TILE_LOAD ? ROWS*COLS*WEIGHT_WIDTH : 1)-1:0] tile_i,
  input  logic [ROWS+COLS-2:0]                                swap_i,
  input  logic [ROWS+COLS-2:0]                                valid_i,
  input  logic [ROWS-1:0][DATA_WIDTH-1:0]                     data_i,
  output logic [COLS-1:0][ACC_WIDTH-1:0]                      sum_o,
  output logic [COLS-1:0]                                     overflow_o
);
  // Fewer than 2^SPARE_BITS products always fit the sum, whatever their values.
  localparam int SPARE_BITS = ACC_WIDTH - DATA_WIDTH - WEIGHT_WIDTH + 1;

  // Each PE has nets of its own: a simulator would pass on the whole of one wide vector whenever
  // any part of it changed.
  for (genvar c = 0; c < COLS; c++) begin : g_col
    logic [ROWS-1:0]         writes;
    logic [WEIGHT_WIDTH-1:0] weight;

    assign writes = write_i[c];
    assign weight = weights_i[c];

    for (genvar r = 0; r < ROWS; r++) begin : g_row
      logic [WEIGHT_WIDTH-1:0] tile_weight;
      logic [DATA_WIDTH-1:0]   data_left, data;
      logic [ACC_WIDTH-1:0]    sum_above, sum;
      logic                    overflow_above, overflow;

      if (TILE_LOAD) begin : g_tile
        assign tile_weight = tile_i[(r*COLS+c)*WEIGHT_WIDTH+:WEIGHT_WIDTH];
      end else begin : g_no_tile
        assign tile_weight = '0;
      end

      if (c == 0) begin : g_left_edge
        assign data_left = data_i[r];
      end else begin : g_from_left
        assign data_left = g_col[c-1].g_row[r].data;
      end

      if (r == 0) begin : g_top_edge
        assign sum_above      = '0;
        assign overflow_above = 1'b0;
      end else begin : g_from_above
        assign sum_above      = g_col[c].g_row[r-1].sum;
        assign overflow_above = g_col[c].g_row[r-1].overflow;
      end

      pe #(
        .DATA_WIDTH   (DATA_WIDTH),
        .WEIGHT_WIDTH (WEIGHT_WIDTH),
        .ACC_WIDTH    (ACC_WIDTH),
        .SATURATE     (SATURATE),
        .CAN_OVERFLOW ($clog2(r + 2) > SPARE_BITS),
        .MUL_REGISTER (MUL_REGISTER),
        .OVERLAP      (OVERLAP),
        .SWAP_AT_ONCE (r == 0 && c == 0),
        .WRITE_THROUGH(r == 0 && c != 0)
      ) u_pe (
        .clk_i        (clk_i),
        .write_i      (writes[r]),
        .weight_i     (weight),
        .tile_write_i (tile_write_i),
        .tile_weight_i(tile_weight),
        .swap_i       (swap_i[r+c]),
        .data_i       (data_left),
        .data_o       (data),
        .valid_i      (valid_i[r+c]),
        .sum_i        (sum_above),
        .overflow_i   (overflow_above),
        .sum_o        (sum),
        .overflow_o   (overflow)
      );

      if (c == COLS - 1) begin : g_right_edge
        logic [DATA_WIDTH-1:0] unused_data;
        assign unused_data = data;
      end
    end

    assign sum_o[c]      = g_row[ROWS-1].sum;
    assign overflow_o[c] = g_row[ROWS-1].overflow;
  end

  if (!TILE_LOAD) begin : g_no_tile_load
    logic unused_tile;
    assign unused_tile = tile_i;
  end
endmodule
