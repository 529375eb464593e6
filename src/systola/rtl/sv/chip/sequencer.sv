// Runs the steps in lock step. In each slot one step is loaded, the one before it is computed, the
// one before that drained, and the one before that stored.
// Latency:   a slot starts with two cycles of barrier: one in which every engine is seen idle, and
//            one with the start pulses. The outputs hold until the next barrier.
// Handshake: an engine raises its part of busy_i in the cycle after its start pulse.
// Faults:    a faulty step ends the run at the next barrier, with a pulse on fault_o.
// Reset:     asynchronous, active low; ends the run.
module sequencer (
  input  logic                                        clk_i,
  input  logic                                        rst_ni,
  input  logic                                        start_i,
  input  logic [systola_pkg::DESCRIPTOR_WORDS*32-1:0] descriptor_i,
  input  logic                                        busy_i,
  output logic                                        running_o,
  output logic                                        ends_o,
  output logic                                        fault_o,

  output logic                                        dma_start_o,
  output logic [4*32-1:0]                             dma_dram_o, dma_sram_o, dma_bytes_o,
  output logic [1:0]                                  dma_bias_buffer_o,

  output logic                                        compute_start_o,
  output logic [31:0]                                 compute_t_o, compute_k_o, compute_c_o,
  output logic [31:0]                                 compute_a_o, compute_b_o,
  output logic                                        compute_starts_sums_o,
  output logic                                        compute_half_o,

  output logic                                        drain_start_o,
  output logic [31:0]                                 drain_t_o, drain_c_o, drain_sram_o,
  output logic                                        drain_half_o,
  output logic [1:0]                                  drain_bias_buffer_o
);
  localparam int LOAD = 0, COMPUTE = 1, DRAIN = 2, STORE = 3;

  logic            more, faulty, starts_sums, finishes_sums, at_barrier, shifts;
  logic [31:0]     t, k, c;
  logic [4*32-1:0] dram, sram, bytes;

  logic            go_q, half_q;
  logic [1:0]      bias_buffer_q;
  logic [3:0]      valid_q;
  // What a step needs in each stage moves with it.
  logic [3*32-1:0] load_dram_q, load_sram_q, load_bytes_q;
  logic [3*32:0]   load_compute_q;
  logic [2*32+3:0] load_drain_q, compute_drain_q, drain_q;
  logic [3*32-1:0] load_store_q, compute_store_q, drain_store_q, store_q;
  logic            drain_finishes_sums;

  assign at_barrier = running_o && !go_q && !busy_i;
  assign fault_o    = at_barrier && more && faulty;
  assign ends_o     = fault_o || (at_barrier && !more && valid_q[DRAIN:LOAD] == '0);
  assign shifts     = at_barrier && !ends_o;

  step_planner u_planner (
    .clk_i          (clk_i),
    .rst_ni         (rst_ni),
    .start_i        (start_i),
    .advance_i      (shifts && more),
    .descriptor_i   (descriptor_i),
    .more_o         (more),
    .faulty_o       (faulty),
    .t_o            (t),
    .k_o            (k),
    .c_o            (c),
    .starts_sums_o  (starts_sums),
    .finishes_sums_o(finishes_sums),
    .dram_o         (dram),
    .sram_o         (sram),
    .bytes_o        (bytes)
  );

  always_ff @(posedge clk_i or negedge rst_ni)
    if (!rst_ni) begin
      running_o <= 1'b0;
      go_q      <= 1'b0;
      valid_q   <= '0;
    end else begin
      running_o <= start_i || (running_o && !ends_o);
      go_q      <= shifts;
      if (start_i) valid_q <= '0;
      if (shifts) valid_q <= {valid_q[DRAIN:LOAD], more};
    end

  always_ff @(posedge clk_i)
    if (start_i) begin
      half_q        <= 1'b0;
      bias_buffer_q <= '0;
    end else if (shifts) begin
      if (finishes_sums) begin
        half_q        <= !half_q;
        bias_buffer_q <= bias_buffer_q == 2'd2 ? 2'd0 : bias_buffer_q + 2'd1;
      end
      load_dram_q    <= dram[4*32-1:32];
      load_sram_q    <= sram[4*32-1:32];
      load_bytes_q   <= bytes[4*32-1:32];
      load_compute_q <= {starts_sums, t, k, c};
      load_drain_q   <= {finishes_sums, t, c, half_q, bias_buffer_q};
      load_store_q   <= {dram[31:0], sram[31:0], bytes[31:0]};

      {compute_starts_sums_o, compute_t_o, compute_k_o, compute_c_o} <= load_compute_q;
      {compute_b_o, compute_a_o} <= load_sram_q[2*32-1:0];
      compute_drain_q <= load_drain_q;
      compute_store_q <= load_store_q;

      drain_q       <= compute_drain_q;
      drain_store_q <= compute_store_q;
      store_q       <= drain_store_q;
    end

  assign dma_start_o       = go_q;
  assign dma_dram_o        = {load_dram_q, store_q[2*32+:32]};
  assign dma_sram_o        = {load_sram_q, store_q[32+:32]};
  assign dma_bytes_o       = {valid_q[LOAD] ? load_bytes_q : 96'd0,
                              valid_q[STORE] ? store_q[31:0] : 32'd0};
  assign dma_bias_buffer_o = load_drain_q[1:0];

  assign compute_start_o = go_q && valid_q[COMPUTE];
  assign compute_half_o  = compute_drain_q[2];

  assign {drain_finishes_sums, drain_t_o, drain_c_o, drain_half_o, drain_bias_buffer_o} = drain_q;
  assign drain_start_o = go_q && valid_q[DRAIN] && drain_finishes_sums;
  assign drain_sram_o  = drain_store_q[32+:32];
endmodule
