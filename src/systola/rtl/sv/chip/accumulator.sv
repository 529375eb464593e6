// Adds the array's output rows into one half of the accumulator memory, while the other drains.
// Fold f of the columns takes rows f × t to f × t + t - 1.
// Latency:   busy_o rises after start_i, and falls after the tile's last row is added. A row read
//            for the drain is on drain_sums_o a cycle later.
// Handshake: none; it takes a row in any cycle. Hold the tile steady from start_i.
// Overflow:  overflow_o pulses with each row in which an add clamps or wraps.
// Reset:     asynchronous, active low; drops the tile.
module accumulator #(
  parameter int COLS       = systola_pkg::COLS,
  parameter int ACC_WIDTH  = systola_pkg::ACC_WIDTH,
  parameter int ADDR_WIDTH = $clog2(systola_pkg::ACC_ROWS + 1)  // Derived.
) (
  input  logic                      clk_i,
  input  logic                      rst_ni,
  input  logic                      start_i,
  input  logic [31:0]               t_i, k_i, c_i,
  input  logic                      starts_sums_i,
  input  logic                      half_i,
  output logic                      busy_o,
  input  logic                      valid_i,
  input  logic [COLS*ACC_WIDTH-1:0] sums_i,
  output logic                      overflow_o,

  input  logic                      drains_i,
  input  logic                      drain_half_i,
  input  logic [ADDR_WIDTH-1:0]     drain_row_i,
  output logic [COLS*ACC_WIDTH-1:0] drain_sums_o
);
  localparam int ROWS = systola_pkg::ROWS;
  localparam int INDEX_WIDTH = systola_pkg::ACC_ROWS > 1 ? $clog2(systola_pkg::ACC_ROWS) : 1;

  logic [31:0]               k_left_q, c_left_q;
  logic [ADDR_WIDTH-1:0]     row_d, row_q, fold_row_q;
  logic                      ends_fold, ends_depth, is_stale_q;
  logic [COLS*ACC_WIDTH-1:0] stored [2];
  logic [COLS*ACC_WIDTH-1:0] old_sums, new_sums, written_q;
  logic [COLS-1:0]           overflows;

  assign ends_fold  = valid_i && 32'(ADDR_WIDTH'(row_q - fold_row_q)) == t_i - 1;
  assign ends_depth = ends_fold && k_left_q <= ROWS;
  assign row_d = start_i ? '0 : ends_fold && !ends_depth ? fold_row_q : row_q + ADDR_WIDTH'(valid_i);

  always_ff @(posedge clk_i or negedge rst_ni)
    if (!rst_ni) busy_o <= 1'b0;
    else busy_o <= start_i || (busy_o && !(ends_depth && c_left_q <= COLS));

  always_ff @(posedge clk_i) begin
    row_q <= row_d;
    // The next row is read a cycle ahead, which is too soon if it is also the one being written.
    is_stale_q <= valid_i && row_d == row_q;
    written_q  <= new_sums;
    if (start_i || ends_depth) begin
      fold_row_q <= row_d;
      k_left_q   <= k_i;
      c_left_q   <= start_i ? c_i : c_left_q - COLS;
    end else if (ends_fold) begin
      k_left_q <= k_left_q - ROWS;
    end
  end

  for (genvar half = 0; half < 2; half++) begin : g_half
    logic [COLS*ACC_WIDTH-1:0] rows_q [systola_pkg::ACC_ROWS];
    logic [COLS*ACC_WIDTH-1:0] read_q;
    logic [INDEX_WIDTH-1:0]    read_row;

    assign read_row = INDEX_WIDTH'(drains_i && drain_half_i == half ? drain_row_i : row_d);

    always_ff @(posedge clk_i) begin
      if (valid_i && half_i == half) rows_q[INDEX_WIDTH'(row_q)] <= new_sums;
      read_q <= rows_q[read_row];
    end
    assign stored[half] = read_q;
  end

  assign old_sums = starts_sums_i && k_left_q == k_i ? '0 : is_stale_q ? written_q : stored[half_i];

  for (genvar column = 0; column < COLS; column++) begin : g_column
    saturating_adder #(
      .ACC_WIDTH(ACC_WIDTH), .TERM_WIDTH(ACC_WIDTH), .SATURATE(systola_pkg::SATURATE)
    ) u_adder (
      .sum_i     (old_sums[column*ACC_WIDTH+:ACC_WIDTH]),
      .term_i    (sums_i[column*ACC_WIDTH+:ACC_WIDTH]),
      .sum_o     (new_sums[column*ACC_WIDTH+:ACC_WIDTH]),
      .overflow_o(overflows[column])
    );
  end

  assign overflow_o   = valid_i && |overflows;
  assign drain_sums_o = stored[drain_half_i];
endmodule
