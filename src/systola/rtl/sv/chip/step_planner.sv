// Turns a descriptor into steps: each tile product's sizes, addresses and transfers.
// Latency: as tile_loops. The outputs are combinational from its registers, through multipliers;
//          the sequencer leaves at least three cycles between advances.
// Faults:  faulty_o says that the step on show has a size of 0, or does not fit the accumulators,
//          the bias buffer or the SRAM.
// Reset:   asynchronous, active low; clears more_o.
module step_planner (
  input  logic                                        clk_i,
  input  logic                                        rst_ni,
  input  logic                                        start_i,
  input  logic                                        advance_i,
  input  logic [systola_pkg::DESCRIPTOR_WORDS*32-1:0] descriptor_i,
  output logic                                        more_o,
  output logic                                        faulty_o,
  output logic [31:0]                                 t_o, k_o, c_o,
  output logic                                        starts_sums_o, finishes_sums_o,
  // By transfer: results, A, B and biases. A transfer of 0 bytes is left out.
  output logic [4*32-1:0]                             dram_o, sram_o, bytes_o
);
  localparam int WORD_WIDTH = systola_pkg::WORD_WIDTH;
  localparam bit SWAPS = systola_pkg::INPUT_STATIONARY;
  // No side of a tile that fits the SRAM is longer than this holds, so the multipliers are small.
  localparam int SIDE_WIDTH = $clog2(systola_pkg::DEPTH_WORDS + 1) + $clog2(WORD_WIDTH / 4);
  localparam logic [79:0] SIDE_MASK = (80'd1 << SIDE_WIDTH) - 80'd1;

  logic [31:0] registers [systola_pkg::DESCRIPTOR_WORDS];
  logic [31:0] mode, m, n;
  logic        m_outer, t_first, c_first, inner_last;
  logic [3:0]  overruns;

  for (genvar index = 0; index < systola_pkg::DESCRIPTOR_WORDS; index++) begin : g_register
    assign registers[index] = descriptor_i[32*index+:32];
  end

  assign mode    = registers[systola_pkg::MODE];
  assign m_outer = mode[systola_pkg::MODE_M_OUTER];
  assign m       = SWAPS ? c_o : t_o;
  assign n       = SWAPS ? t_o : c_o;

  tile_loops u_loops (
    .clk_i       (clk_i),
    .rst_ni      (rst_ni),
    .start_i     (start_i),
    .advance_i   (advance_i),
    .t_size_i    (registers[SWAPS ? systola_pkg::SIZE_N : systola_pkg::SIZE_M]),
    .k_size_i    (registers[systola_pkg::SIZE_K]),
    .c_size_i    (registers[SWAPS ? systola_pkg::SIZE_M : systola_pkg::SIZE_N]),
    .t_tile_i    (registers[SWAPS ? systola_pkg::TILE_N : systola_pkg::TILE_M]),
    .k_tile_i    (registers[systola_pkg::TILE_K]),
    .c_tile_i    (registers[SWAPS ? systola_pkg::TILE_M : systola_pkg::TILE_N]),
    .t_outer_i   (m_outer != SWAPS),
    .more_o      (more_o),
    .t_o         (t_o),
    .k_o         (k_o),
    .c_o         (c_o),
    .t_first_o   (t_first),
    .k_first_o   (starts_sums_o),
    .c_first_o   (c_first),
    .k_last_o    (finishes_sums_o),
    .inner_last_o(inner_last)
  );

  function automatic logic [79:0] area(input logic [31:0] rows, input logic [31:0] columns);
    area = (80'(rows) & SIDE_MASK) * (80'(columns) & SIDE_MASK);
  endfunction

  for (genvar transfer = 0; transfer < 4; transfer++) begin : g_transfer
    localparam int BUFFER = systola_pkg::C_BUFFER_0 + 2 * (transfer % 3);
    logic [79:0] bits, words;
    logic        is_outer, is_held, is_due, ends_inner;
    logic [31:0] sram;

    if (transfer == 0) begin : g_results
      // Each tile is a panel of its own, so the two buffers alternate by output tile.
      assign bits = !finishes_sums_o ? 80'd0
                  : mode[systola_pkg::MODE_REQUANTISE] ? area(m, n) * 80'(systola_pkg::A_WIDTH)
                  : area(m, n) * 80'(systola_pkg::ACC_WIDTH);
      assign {is_outer, is_held, is_due} = 3'b111;
    end else if (transfer == 1) begin : g_a
      assign bits     = area(m, k_o) * 80'(systola_pkg::A_WIDTH);
      assign is_outer = m_outer;
      assign is_held  = mode[systola_pkg::MODE_HOLD_A];
      assign is_due   = !is_held || (SWAPS ? t_first : c_first);
    end else if (transfer == 2) begin : g_b
      assign bits     = area(k_o, n) * 80'(systola_pkg::B_WIDTH);
      assign is_outer = !m_outer;
      assign is_held  = mode[systola_pkg::MODE_HOLD_B];
      assign is_due   = !is_held || (SWAPS ? c_first : t_first);
    end else begin : g_biases
      assign bits     = finishes_sums_o ? area(1, n) * 80'(systola_pkg::ACC_WIDTH) : 80'd0;
      assign is_outer = !m_outer;
      assign is_held  = 1'b0;
      assign is_due   = mode[systola_pkg::MODE_BIAS];
    end

    assign words      = (bits + 80'(WORD_WIDTH) - 80'd1) / 80'(WORD_WIDTH);
    assign ends_inner = inner_last || transfer == 0;

    tile_addresses u_addresses (
      .clk_i       (clk_i),
      .start_i     (start_i),
      .advance_i   (advance_i),
      .k_last_i    (finishes_sums_o),
      .inner_last_i(ends_inner),
      .is_outer_i  (is_outer),
      .is_held_i   (is_held),
      .words_i     (words[31:0]),
      .dram_base_i (registers[systola_pkg::C_DRAM+transfer]),
      .buffer_0_i  (registers[BUFFER]),
      .buffer_1_i  (registers[BUFFER+1]),
      .dram_o      (dram_o[32*transfer+:32]),
      .sram_o      (sram)
    );

    assign sram_o[32*transfer+:32]  = sram;
    assign bytes_o[32*transfer+:32] = is_due ? 32'((bits + 80'd7) / 80'd8) : 32'd0;
    assign overruns[transfer] = transfer == 3 ? is_due && n > systola_pkg::BIAS_DEPTH
                                              : 80'(sram) + words > 80'(systola_pkg::DEPTH_WORDS);
  end

  logic [31:0] column_folds;

  assign column_folds = (32'(SIDE_WIDTH'(c_o)) + systola_pkg::COLS - 1) / systola_pkg::COLS;
  assign faulty_o = t_o == 0 || k_o == 0 || c_o == 0 || (t_o | k_o | c_o) >> SIDE_WIDTH != 0
                 || |overruns || area(t_o, column_folds) > 80'(systola_pkg::ACC_ROWS);
endmodule
