// The AXI4-Lite registers: control, status, the descriptor and the counters. systola.h has the map.
// Latency:   an access is answered in the cycle after it is taken; start_o pulses in that cycle too.
// Handshake: one access at a time each way. A write is taken a cycle after its address and data are
//            both there. Writes during a run, and accesses to no register, answer SLVERR. Both
//            readies are registers, so nothing is taken, and lost, while reset lasts.
// Flags:     done, error and overflow stay up, and the counters hold, until the next start.
// Reset:     asynchronous, active low; clears everything.
module control_registers #(
  parameter int WORDS    = systola_pkg::DESCRIPTOR_WORDS,
  parameter int COUNTERS = systola_pkg::COUNTERS
) (
  input  logic                   clk_i,
  input  logic                   rst_ni,
  input  logic                   aw_valid_i, w_valid_i,
  output logic                   write_ready_o,
  input  logic [7:0]             aw_address_i,
  input  logic [31:0]            w_data_i,
  input  logic [3:0]             w_strobes_i,
  output logic                   b_valid_o,
  input  logic                   b_ready_i,
  output logic [1:0]             b_response_o,
  input  logic                   ar_valid_i,
  output logic                   ar_ready_o,
  input  logic [7:0]             ar_address_i,
  output logic                   r_valid_o,
  input  logic                   r_ready_i,
  output logic [31:0]            r_data_o,
  output logic [1:0]             r_response_o,

  output logic                   start_o,
  output logic [WORDS*32-1:0]    descriptor_o,
  output logic                   done_o,
  input  logic                   running_i, ends_i, error_i, overflow_i,
  input  logic [COUNTERS*32-1:0] increments_i
);
  localparam logic [1:0] OKAY = 2'b00, SLVERR = 2'b10;
  localparam int CONTROL = WORDS, STATUS = WORDS + 1, FIRST_COUNTER = WORDS + 2;

  logic [31:0] write_index, read_index, mask, status, counter;
  logic        is_busy, may_write, error_q, overflow_q, r_valid_d;
  logic [63:0] counts [COUNTERS];

  assign write_index   = 32'(aw_address_i) / 4;
  assign read_index    = 32'(ar_address_i) / 4;
  assign r_valid_d     = r_valid_o ? !r_ready_i : ar_valid_i && ar_ready_o;
  assign is_busy       = running_i || start_o;
  assign may_write     = !is_busy && write_index <= CONTROL;
  assign mask = {{8{w_strobes_i[3]}}, {8{w_strobes_i[2]}}, {8{w_strobes_i[1]}}, {8{w_strobes_i[0]}}};

  assign status = 32'(is_busy) << systola_pkg::STATUS_BUSY
                | 32'(done_o && !start_o) << systola_pkg::STATUS_DONE
                | 32'(error_q) << systola_pkg::STATUS_ERROR
                | 32'(overflow_q) << systola_pkg::STATUS_OVERFLOW;
  assign counter = 32'(counts[(read_index-FIRST_COUNTER)/2] >> (read_index - FIRST_COUNTER) % 2 * 32);

  for (genvar index = 0; index < WORDS; index++) begin : g_descriptor
    logic [31:0] value_q;
    always_ff @(posedge clk_i or negedge rst_ni)
      if (!rst_ni) value_q <= '0;
      else if (write_ready_o && may_write && write_index == index)
        value_q <= w_data_i & mask | value_q & ~mask;
    assign descriptor_o[32*index+:32] = value_q;
  end

  for (genvar index = 0; index < COUNTERS; index++) begin : g_counter
    logic [63:0] count_q;
    always_ff @(posedge clk_i or negedge rst_ni)
      if (!rst_ni) count_q <= '0;
      else count_q <= start_o ? '0 : count_q + 64'(increments_i[32*index+:32]);
    assign counts[index] = count_q;
  end

  always_ff @(posedge clk_i or negedge rst_ni)
    if (!rst_ni) begin
      {start_o, done_o, error_q, overflow_q, b_valid_o, r_valid_o} <= '0;
      {write_ready_o, ar_ready_o} <= '0;
    end else begin
      start_o <= write_ready_o && may_write && write_index == CONTROL && w_data_i[0] && mask[0];
      done_o     <= !start_o && (done_o || ends_i);
      error_q    <= !start_o && (error_q || error_i);
      overflow_q <= !start_o && (overflow_q || overflow_i);
      b_valid_o  <= write_ready_o || (b_valid_o && !b_ready_i);
      r_valid_o  <= r_valid_d;
      ar_ready_o <= !r_valid_d;
      write_ready_o <= aw_valid_i && w_valid_i && !write_ready_o && !b_valid_o;
    end

  always_ff @(posedge clk_i) begin
    if (write_ready_o) b_response_o <= may_write ? OKAY : SLVERR;
    if (ar_valid_i && ar_ready_o) begin
      r_response_o <= read_index < FIRST_COUNTER + 2 * COUNTERS ? OKAY : SLVERR;
      if (read_index < WORDS) r_data_o <= descriptor_o[32*read_index+:32];
      else if (read_index == STATUS) r_data_o <= status;
      else if (read_index == CONTROL || read_index >= FIRST_COUNTER + 2 * COUNTERS) r_data_o <= '0;
      else r_data_o <= counter;
    end
  end
endmodule
