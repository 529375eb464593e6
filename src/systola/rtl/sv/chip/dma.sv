// Runs a slot's transfers one after the other: the store of results, then the loads of A, B and
// the biases. Each is a command on port A and a run of AXI4 bursts.
// Latency:   a transfer's command goes out in its first cycle and its first burst in the second.
//            It ends with its last word read, or its last write answered.
// Handshake: hold the transfers steady from start_i until busy_o falls. Bursts are INCR, of whole
//            words, and cross no 4 KiB boundary. Addresses are in words.
// Errors:    error_o pulses with any response other than OKAY; the transfer carries on.
// Reset:     asynchronous, active low; reset the bus with it.
module dma #(
  parameter int WORD_WIDTH = systola_pkg::WORD_WIDTH
) (
  input  logic                    clk_i,
  input  logic                    rst_ni,
  input  logic                    start_i,
  input  logic [4*32-1:0]         dram_i, sram_i, bytes_i,
  output logic                    busy_o,
  output logic                    is_flowing_o,  // past the wait for the first word
  output logic                    error_o,
  output logic [31:0]             read_bytes_o, write_bytes_o,  // in this cycle

  output logic                    cmd_valid_o,
  output logic                    cmd_write_o,
  output logic [31:0]             cmd_base_o, cmd_end_o,
  output logic                    sram_write_valid_o,
  input  logic                    sram_write_ready_i,
  input  logic                    sram_read_valid_i,
  output logic                    sram_read_ready_o,
  output logic                    bias_valid_o,
  output logic [31:0]             word_index_o,  // within the transfer

  output logic                    ar_valid_o, aw_valid_o,
  input  logic                    ar_ready_i, aw_ready_i,
  output logic [31:0]             burst_address_o,
  output logic [7:0]              burst_length_o,
  input  logic                    r_valid_i,
  output logic                    r_ready_o,
  input  logic [1:0]              r_response_i,
  output logic                    w_valid_o,
  input  logic                    w_ready_i,
  output logic [WORD_WIDTH/8-1:0] w_strobes_o,
  output logic                    w_last_o,
  input  logic                    b_valid_i,  // always taken
  input  logic [1:0]              b_response_i
);
  localparam int WORD_BYTES = WORD_WIDTH / 8;
  localparam int BURST_WORDS = WORD_BYTES > 16 ? 4096 / WORD_BYTES : 256;
  localparam logic [1:0] STORE = 2'd0, BIAS = 2'd3;

  logic [3:0]  pending_q, wanted;
  logic [1:0]  next, transfer_q;
  logic        active_q, begins, stores, asks, is_asked, reads, writes, ends;
  logic [31:0] next_bytes, next_words, burst_room, burst_words, beat_bytes;
  logic [31:0] to_ask_q, bytes_left_q, beat_address_q, unanswered_q;

  for (genvar transfer = 0; transfer < 4; transfer++) begin : g_wanted
    assign wanted[transfer] = bytes_i[32*transfer+:32] != 0;
  end

  assign next       = pending_q[0] ? 2'd0 : pending_q[1] ? 2'd1 : pending_q[2] ? 2'd2 : 2'd3;
  assign next_bytes = bytes_i[32*next+:32];
  assign next_words = (next_bytes + WORD_BYTES - 1) / WORD_BYTES;
  assign begins     = pending_q != 0 && !active_q;
  assign busy_o     = pending_q != 0 || active_q;
  assign stores     = transfer_q == STORE;

  assign cmd_valid_o = begins && next != BIAS;
  assign cmd_write_o = next != STORE;
  assign cmd_base_o  = sram_i[32*next+:32];
  assign cmd_end_o   = cmd_base_o + next_words;

  assign asks           = active_q && to_ask_q != 0;
  assign ar_valid_o     = asks && !stores;
  assign aw_valid_o     = asks && stores;
  assign is_asked       = (ar_valid_o && ar_ready_i) || (aw_valid_o && aw_ready_i);
  assign burst_room     = BURST_WORDS - burst_address_o % BURST_WORDS;
  assign burst_words    = to_ask_q < burst_room ? to_ask_q : burst_room;
  assign burst_length_o = 8'(burst_words - 1);

  assign beat_bytes         = bytes_left_q < WORD_BYTES ? bytes_left_q : WORD_BYTES;
  assign r_ready_o          = active_q && !stores && (transfer_q == BIAS || sram_write_ready_i);
  assign reads              = r_valid_i && r_ready_o;
  assign sram_write_valid_o = r_valid_i;
  assign bias_valid_o       = reads && transfer_q == BIAS;
  assign w_valid_o          = sram_read_valid_i;
  assign sram_read_ready_o  = w_ready_i;
  assign writes             = w_valid_o && w_ready_i;
  assign w_strobes_o        = ~({WORD_BYTES{1'b1}} << beat_bytes);
  assign w_last_o = bytes_left_q <= WORD_BYTES || beat_address_q % BURST_WORDS == BURST_WORDS - 1;

  assign ends = (reads && bytes_left_q <= WORD_BYTES)
             || (b_valid_i && unanswered_q == 1 && to_ask_q == 0);
  assign is_flowing_o  = reads || w_valid_o || (active_q && !stores && word_index_o != 0);
  assign error_o       = (reads && r_response_i != 0) || (b_valid_i && b_response_i != 0);
  assign read_bytes_o  = reads ? beat_bytes : 0;
  assign write_bytes_o = writes ? beat_bytes : 0;

  always_ff @(posedge clk_i or negedge rst_ni)
    if (!rst_ni) begin
      pending_q <= '0;
      active_q  <= 1'b0;
    end else begin
      if (start_i) pending_q <= wanted;
      if (begins) pending_q <= pending_q & (pending_q - 4'd1);
      active_q <= begins || (active_q && !ends);
    end

  always_ff @(posedge clk_i)
    if (begins) begin
      transfer_q      <= next;
      burst_address_o <= dram_i[32*next+:32];
      beat_address_q  <= dram_i[32*next+:32];
      to_ask_q        <= next_words;
      bytes_left_q    <= next_bytes;
      word_index_o     <= '0;
      unanswered_q    <= '0;
    end else begin
      if (is_asked) begin
        burst_address_o <= burst_address_o + burst_words;
        to_ask_q        <= to_ask_q - burst_words;
      end
      if (reads || writes) begin
        beat_address_q <= beat_address_q + 1;
        bytes_left_q   <= bytes_left_q - beat_bytes;
        word_index_o    <= word_index_o + 1;
      end
      unanswered_q <= unanswered_q + 32'(aw_valid_o && aw_ready_i) - 32'(b_valid_i);
    end
endmodule
