// The NPU: C = A × B, tiled in the circuit, from DRAM to DRAM. Its sizes are systola_pkg's.
// Use:       pack the tiles into DRAM, write the descriptor and then CONTROL, and wait for done_o
//            or STATUS. systola.h has the registers and the layout of the tiles.
// Latency:   on one clock, and a DRAM with a fixed latency and rate, exactly the cycles of
//            systola's analytical level.
// Handshake: s_axil is an AXI4-Lite slave on clk_i. m_axi is an AXI4 master with one ID, on
//            bus_clk_i if CLOCK_CROSSING is set and otherwise on clk_i. Both keep their standard
//            names, by which tools find them.
// Reset:     asynchronous, active low, for both clocks; it ends within two cycles of each. Hold it
//            for two cycles of clk_i, and reset the bus with it.
module systola_chip #(
  parameter int WORD_WIDTH = systola_pkg::WORD_WIDTH
) (
  input  logic                    clk_i,
  input  logic                    bus_clk_i,
  input  logic                    rst_ni,
  output logic                    done_o,

  input  logic [7:0]              s_axil_awaddr, s_axil_araddr,
  input  logic                    s_axil_awvalid, s_axil_wvalid, s_axil_arvalid,
  output logic                    s_axil_awready, s_axil_wready, s_axil_arready,
  input  logic [31:0]             s_axil_wdata,
  input  logic [3:0]              s_axil_wstrb,
  output logic                    s_axil_bvalid, s_axil_rvalid,
  input  logic                    s_axil_bready, s_axil_rready,
  output logic [1:0]              s_axil_bresp, s_axil_rresp,
  output logic [31:0]             s_axil_rdata,

  output logic                    m_axi_awid, m_axi_arid,
  output logic [39:0]             m_axi_awaddr, m_axi_araddr,
  output logic [7:0]              m_axi_awlen, m_axi_arlen,
  output logic [2:0]              m_axi_awsize, m_axi_arsize,
  output logic [1:0]              m_axi_awburst, m_axi_arburst,
  output logic                    m_axi_awvalid, m_axi_wvalid, m_axi_arvalid,
  input  logic                    m_axi_awready, m_axi_wready, m_axi_arready,
  output logic [WORD_WIDTH-1:0]   m_axi_wdata,
  output logic [WORD_WIDTH/8-1:0] m_axi_wstrb,
  output logic                    m_axi_wlast,
  input  logic                    m_axi_bid, m_axi_rid,
  input  logic [1:0]              m_axi_bresp, m_axi_rresp,
  input  logic                    m_axi_bvalid, m_axi_rvalid,
  output logic                    m_axi_bready, m_axi_rready,
  input  logic [WORD_WIDTH-1:0]   m_axi_rdata,
  input  logic                    m_axi_rlast
);
  localparam bit SWAPS = systola_pkg::INPUT_STATIONARY;
  localparam int WORD_SHIFT = $clog2(WORD_WIDTH / 8);
  localparam int MODE_BIT = 32 * systola_pkg::MODE;

  logic rst_n, bus_rst_n;

  reset_sync u_core_reset (.clk_i(clk_i), .rst_ni(rst_ni), .rst_no(rst_n));
  reset_sync u_bus_reset (.clk_i(bus_clk_i), .rst_ni(rst_ni), .rst_no(bus_rst_n));

  // Control ---------------------------------------------------------------------------------------
  logic [systola_pkg::DESCRIPTOR_WORDS*32-1:0] descriptor;
  logic [systola_pkg::COUNTERS*32-1:0]         increments;
  logic            start, running, ends, fault, bus_error, sum_overflow, bias_overflow;
  logic            dma_start, compute_start, drain_start, dma_busy, compute_busy, drain_busy;
  logic [4*32-1:0] dma_dram, dma_sram, dma_bytes;
  logic [31:0]     compute_t, compute_k, compute_c, compute_a, compute_b;
  logic [31:0]     drain_t, drain_c, drain_sram;
  logic            starts_sums, compute_half, drain_half;
  logic [1:0]      dma_bias_buffer, drain_bias_buffer;

  assign s_axil_wready = s_axil_awready;

  control_registers u_registers (
    .clk_i        (clk_i),
    .rst_ni       (rst_n),
    .aw_valid_i   (s_axil_awvalid),
    .w_valid_i    (s_axil_wvalid),
    .write_ready_o(s_axil_awready),
    .aw_address_i (s_axil_awaddr),
    .w_data_i     (s_axil_wdata),
    .w_strobes_i  (s_axil_wstrb),
    .b_valid_o    (s_axil_bvalid),
    .b_ready_i    (s_axil_bready),
    .b_response_o (s_axil_bresp),
    .ar_valid_i   (s_axil_arvalid),
    .ar_ready_o   (s_axil_arready),
    .ar_address_i (s_axil_araddr),
    .r_valid_o    (s_axil_rvalid),
    .r_ready_i    (s_axil_rready),
    .r_data_o     (s_axil_rdata),
    .r_response_o (s_axil_rresp),
    .start_o      (start),
    .descriptor_o (descriptor),
    .done_o       (done_o),
    .running_i    (running),
    .ends_i       (ends),
    .error_i      (fault || bus_error),
    .overflow_i   (sum_overflow || bias_overflow),
    .increments_i (increments)
  );

  sequencer u_sequencer (
    .clk_i                (clk_i),
    .rst_ni               (rst_n),
    .start_i              (start),
    .descriptor_i         (descriptor),
    .busy_i               (dma_busy || compute_busy || drain_busy),
    .running_o            (running),
    .ends_o               (ends),
    .fault_o              (fault),
    .dma_start_o          (dma_start),
    .dma_dram_o           (dma_dram),
    .dma_sram_o           (dma_sram),
    .dma_bytes_o          (dma_bytes),
    .dma_bias_buffer_o    (dma_bias_buffer),
    .compute_start_o      (compute_start),
    .compute_t_o          (compute_t),
    .compute_k_o          (compute_k),
    .compute_c_o          (compute_c),
    .compute_a_o          (compute_a),
    .compute_b_o          (compute_b),
    .compute_starts_sums_o(starts_sums),
    .compute_half_o       (compute_half),
    .drain_start_o        (drain_start),
    .drain_t_o            (drain_t),
    .drain_c_o            (drain_c),
    .drain_sram_o         (drain_sram),
    .drain_half_o         (drain_half),
    .drain_bias_buffer_o  (drain_bias_buffer)
  );

  // DRAM ------------------------------------------------------------------------------------------
  logic                    cmd_valid, cmd_write, bias_valid, is_flowing;
  logic                    sram_write_valid, sram_write_ready, sram_read_valid, sram_read_ready;
  logic [31:0]             cmd_base, cmd_end, word_index, read_bytes, write_bytes;
  logic [31:0]             burst_address, read_address, write_address;
  logic [7:0]              burst_length;
  logic                    ar_valid, ar_ready, aw_valid, aw_ready, r_valid, r_ready;
  logic                    w_valid, w_ready, w_last, b_valid, unused_bus;
  logic [1:0]              r_response, b_response;
  logic [WORD_WIDTH-1:0]   r_data, w_data;
  logic [WORD_WIDTH/8-1:0] w_strobes;

  dma u_dma (
    .clk_i             (clk_i),
    .rst_ni            (rst_n),
    .start_i           (dma_start),
    .dram_i            (dma_dram),
    .sram_i            (dma_sram),
    .bytes_i           (dma_bytes),
    .busy_o            (dma_busy),
    .is_flowing_o      (is_flowing),
    .error_o           (bus_error),
    .read_bytes_o      (read_bytes),
    .write_bytes_o     (write_bytes),
    .cmd_valid_o       (cmd_valid),
    .cmd_write_o       (cmd_write),
    .cmd_base_o        (cmd_base),
    .cmd_end_o         (cmd_end),
    .sram_write_valid_o(sram_write_valid),
    .sram_write_ready_i(sram_write_ready),
    .sram_read_valid_i (sram_read_valid),
    .sram_read_ready_o (sram_read_ready),
    .bias_valid_o      (bias_valid),
    .word_index_o      (word_index),
    .ar_valid_o        (ar_valid),
    .aw_valid_o        (aw_valid),
    .ar_ready_i        (ar_ready),
    .aw_ready_i        (aw_ready),
    .burst_address_o   (burst_address),
    .burst_length_o    (burst_length),
    .r_valid_i         (r_valid),
    .r_ready_o         (r_ready),
    .r_response_i      (r_response),
    .w_valid_o         (w_valid),
    .w_ready_i         (w_ready),
    .w_strobes_o       (w_strobes),
    .w_last_o          (w_last),
    .b_valid_i         (b_valid),
    .b_response_i      (b_response)
  );

  channel_crossing #(.WIDTH(40)) u_ar (
    .in_clk_i(clk_i), .in_rst_ni(rst_n), .out_clk_i(bus_clk_i), .out_rst_ni(bus_rst_n),
    .in_valid_i(ar_valid), .in_ready_o(ar_ready), .in_data_i({burst_address, burst_length}),
    .out_valid_o(m_axi_arvalid), .out_ready_i(m_axi_arready),
    .out_data_o({read_address, m_axi_arlen})
  );
  channel_crossing #(.WIDTH(40)) u_aw (
    .in_clk_i(clk_i), .in_rst_ni(rst_n), .out_clk_i(bus_clk_i), .out_rst_ni(bus_rst_n),
    .in_valid_i(aw_valid), .in_ready_o(aw_ready), .in_data_i({burst_address, burst_length}),
    .out_valid_o(m_axi_awvalid), .out_ready_i(m_axi_awready),
    .out_data_o({write_address, m_axi_awlen})
  );
  channel_crossing #(.WIDTH(WORD_WIDTH + WORD_WIDTH / 8 + 1)) u_w (
    .in_clk_i(clk_i), .in_rst_ni(rst_n), .out_clk_i(bus_clk_i), .out_rst_ni(bus_rst_n),
    .in_valid_i(w_valid), .in_ready_o(w_ready), .in_data_i({w_data, w_strobes, w_last}),
    .out_valid_o(m_axi_wvalid), .out_ready_i(m_axi_wready),
    .out_data_o({m_axi_wdata, m_axi_wstrb, m_axi_wlast})
  );
  channel_crossing #(.WIDTH(WORD_WIDTH + 2)) u_r (
    .in_clk_i(bus_clk_i), .in_rst_ni(bus_rst_n), .out_clk_i(clk_i), .out_rst_ni(rst_n),
    .in_valid_i(m_axi_rvalid), .in_ready_o(m_axi_rready), .in_data_i({m_axi_rdata, m_axi_rresp}),
    .out_valid_o(r_valid), .out_ready_i(r_ready), .out_data_o({r_data, r_response})
  );
  channel_crossing #(.WIDTH(2)) u_b (
    .in_clk_i(bus_clk_i), .in_rst_ni(bus_rst_n), .out_clk_i(clk_i), .out_rst_ni(rst_n),
    .in_valid_i(m_axi_bvalid), .in_ready_o(m_axi_bready), .in_data_i(m_axi_bresp),
    .out_valid_o(b_valid), .out_ready_i(1'b1), .out_data_o(b_response)
  );

  assign m_axi_araddr = 40'(read_address) << WORD_SHIFT;
  assign m_axi_awaddr = 40'(write_address) << WORD_SHIFT;
  assign {m_axi_arid, m_axi_arsize, m_axi_arburst} = {1'b0, 3'(WORD_SHIFT), 2'b01};
  assign {m_axi_awid, m_axi_awsize, m_axi_awburst} = {1'b0, 3'(WORD_SHIFT), 2'b01};
  assign unused_bus = &{m_axi_bid, m_axi_rid, m_axi_rlast};

  // SRAM, array and output stage ------------------------------------------------------------------
  logic                  grant, stream_enable, held_enable, drain_enable, streams, loads;
  logic [31:0]           stream_address, held_address, drain_address;
  logic [WORD_WIDTH-1:0] stream_rdata, held_rdata, drain_wdata;
  logic [$clog2(systola_pkg::ACC_ROWS + 1)-1:0]        drain_row;
  logic [systola_pkg::COLS*systola_pkg::ACC_WIDTH-1:0] drain_sums;

  scratchpad u_scratchpad (
    .clk_i           (clk_i),
    .rst_ni          (rst_n),
    .cmd_valid_i     (cmd_valid),
    .cmd_write_i     (cmd_write),
    .cmd_base_i      (cmd_base),
    .cmd_end_i       (cmd_end),
    .write_valid_i   (sram_write_valid),
    .write_ready_o   (sram_write_ready),
    .write_data_i    (r_data),
    .read_valid_o    (sram_read_valid),
    .read_ready_i    (sram_read_ready),
    .read_data_o     (w_data),
    .grant_o         (grant),
    .stream_enable_i (stream_enable),
    .held_enable_i   (held_enable),
    .stream_address_i(stream_address),
    .held_address_i  (held_address),
    .stream_rdata_o  (stream_rdata),
    .held_rdata_o    (held_rdata),
    .bridge_active_i (drain_busy),
    .bridge_enable_i (drain_enable),
    .bridge_address_i(drain_address),
    .bridge_wdata_i  (drain_wdata)
  );

  compute_core u_core (
    .clk_i           (clk_i),
    .rst_ni          (rst_n),
    .start_i         (compute_start),
    .t_i             (compute_t),
    .k_i             (compute_k),
    .c_i             (compute_c),
    .stream_base_i   (SWAPS ? compute_b : compute_a),
    .held_base_i     (SWAPS ? compute_a : compute_b),
    .starts_sums_i   (starts_sums),
    .half_i          (compute_half),
    .busy_o          (compute_busy),
    .streams_o       (streams),
    .loads_o         (loads),
    .overflow_o      (sum_overflow),
    .grant_i         (grant),
    .stream_enable_o (stream_enable),
    .held_enable_o   (held_enable),
    .stream_address_o(stream_address),
    .held_address_o  (held_address),
    .stream_rdata_i  (stream_rdata),
    .held_rdata_i    (held_rdata),
    .drains_i        (drain_busy),
    .drain_half_i    (drain_half),
    .drain_row_i     (drain_row),
    .drain_sums_o    (drain_sums)
  );

  output_stage u_output (
    .clk_i              (clk_i),
    .rst_ni             (rst_n),
    .start_i            (drain_start),
    .t_i                (drain_t),
    .c_i                (drain_c),
    .sram_i             (drain_sram),
    .bias_buffer_i      (drain_bias_buffer),
    .adds_bias_i        (descriptor[MODE_BIT+systola_pkg::MODE_BIAS]),
    .relu_i             (descriptor[MODE_BIT+systola_pkg::MODE_RELU]),
    .requantises_i      (descriptor[MODE_BIT+systola_pkg::MODE_REQUANTISE]),
    .shift_i            (descriptor[32*systola_pkg::SHIFT+:6]),
    .busy_o             (drain_busy),
    .overflow_o         (bias_overflow),
    .row_o              (drain_row),
    .sums_i             (drain_sums),
    .bias_write_i       (bias_valid),
    .bias_write_buffer_i(dma_bias_buffer),
    .bias_write_index_i (word_index),
    .bias_wdata_i       (r_data),
    .enable_o           (drain_enable),
    .address_o          (drain_address),
    .wdata_o            (drain_wdata)
  );

  // Counters --------------------------------------------------------------------------------------
  // Every cycle of a run goes to one of the last seven, by the engine nearest the array that works.
  logic counts, computes, drains, transfers;

  assign counts    = running && !ends;
  assign computes  = compute_busy && grant;
  assign drains    = drain_busy && !computes;
  assign transfers = dma_busy && !computes && !drain_busy;
  assign increments = {
    32'(counts && !computes && !drain_busy && !dma_busy),  // barrier
    32'(transfers && is_flowing),                          // DRAM transfer
    32'(transfers && !is_flowing),                         // DRAM latency
    32'(drains),                                           // vector unit
    32'(computes && !streams && !loads),                   // fill and drain
    32'(loads && !streams),                                // weight loading
    32'(streams),
    write_bytes,
    read_bytes,
    32'(counts)
  };
endmodule
