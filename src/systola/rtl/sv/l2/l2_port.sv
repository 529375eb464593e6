// One port of the L2: a command queue, a state machine and a read pipeline. A command moves words
// base to end - 1 in order, from the write stream into the RAM or from the RAM to the read stream.
// Latency:   a command pushed into an idle port in cycle n is taken in n + 1, and writes its first
//            word or issues its first read in n + 2. A word is on offer READ_LATENCY cycles after
//            its read. Unstalled, a word moves every cycle. The next command is taken in the cycle
//            after the last word is written or delivered.
// Handshake: commands and words move on a rising edge with valid and ready both high. A full queue
//            pushes back. Words offered past the end wait for the next write command. The last
//            word of a read carries tlast. busy_o is high while a command is queued or unfinished.
// Grant:     without grant_i the port leaves the RAM alone, but words already read still come out.
//            grant_i reaches write_tready_o and ram_enable_o combinationally.
// Errors:    end = base moves nothing. end < base or end > DEPTH_WORDS moves nothing and raises
//            error_o until reset; later commands still run.
// Reset:     asynchronous, active low; drops the commands and the words in flight. Keep
//            cmd_valid_i low during reset.
module l2_port #(
  parameter int WORD_WIDTH   = 128,
  parameter int DEPTH_WORDS  = 114688,
  parameter int READ_LATENCY = 3,
  parameter int QUEUE_DEPTH  = 4,
  parameter int BOUND_WIDTH  = $clog2(DEPTH_WORDS + 2),                   // Or wider.
  parameter int ADDR_WIDTH   = DEPTH_WORDS > 1 ? $clog2(DEPTH_WORDS) : 1  // Derived.
) (
  input  logic                   clk_i,
  input  logic                   rst_ni,

  input  logic                   cmd_valid_i,
  output logic                   cmd_ready_o,
  input  logic                   cmd_write_i,
  input  logic [BOUND_WIDTH-1:0] cmd_base_i,
  input  logic [BOUND_WIDTH-1:0] cmd_end_i,
  output logic                   busy_o,
  output logic                   error_o,

  input  logic                   write_tvalid_i,
  output logic                   write_tready_o,
  input  logic [WORD_WIDTH-1:0]  write_tdata_i,
  output logic                   read_tvalid_o,
  input  logic                   read_tready_i,
  output logic [WORD_WIDTH-1:0]  read_tdata_o,
  output logic                   read_tlast_o,

  input  logic                   grant_i,
  output logic                   ram_enable_o,
  output logic                   ram_write_o,
  output logic [ADDR_WIDTH-1:0]  ram_addr_o,
  output logic [WORD_WIDTH-1:0]  ram_wdata_o,
  input  logic [WORD_WIDTH-1:0]  ram_rdata_i
);
  // A read is issued only if its word will have a place, so a stall loses nothing. One place more
  // than the latency keeps up a word a cycle with no path from read_tready_i to the RAM.
  localparam int PLACES = READ_LATENCY + 1;
  localparam int HELD_WIDTH = $clog2(PLACES + 1);

  typedef enum logic [1:0] {IDLE, WRITING, READING} state_e;

  state_e                  state_d, state_q;
  logic [BOUND_WIDTH-1:0]  addr_q, end_q, next_addr;
  logic [HELD_WIDTH-1:0]   held_q;  // Words read and not yet delivered.
  logic [READ_LATENCY-1:0] in_flight_q;
  logic                    error_q;

  logic                    is_idle, queued, queued_write, takes, is_bad, starts;
  logic [BOUND_WIDTH-1:0]  queued_base, queued_end;
  logic                    writes, issues, arrives, delivers, is_waiting, unused_room;
  logic [WORD_WIDTH-1:0]   waiting_word;

  sync_fifo #(.WIDTH(1 + 2 * BOUND_WIDTH), .DEPTH(QUEUE_DEPTH)) commands (
    .clk_i      (clk_i),
    .rst_ni     (rst_ni),
    .in_valid_i (cmd_valid_i),
    .in_ready_o (cmd_ready_o),
    .in_data_i  ({cmd_write_i, cmd_base_i, cmd_end_i}),
    .out_valid_o(queued),
    .out_ready_i(is_idle),
    .out_data_o ({queued_write, queued_base, queued_end})
  );

  assign is_idle = state_q == IDLE;
  assign takes   = queued && is_idle;
  assign is_bad  = queued_end < queued_base || queued_end > BOUND_WIDTH'(DEPTH_WORDS);
  assign starts  = takes && !is_bad && queued_end != queued_base;
  assign busy_o  = queued || !is_idle;
  assign error_o = error_q;

  assign write_tready_o = grant_i && state_q == WRITING;
  assign writes         = write_tvalid_i && write_tready_o;
  assign issues = grant_i && state_q == READING && addr_q != end_q && held_q != HELD_WIDTH'(PLACES);

  assign ram_enable_o = writes || issues;
  assign ram_write_o  = state_q == WRITING;
  assign ram_addr_o   = addr_q[ADDR_WIDTH-1:0];
  assign ram_wdata_o  = write_tdata_i;
  assign next_addr    = addr_q + 1'b1;

  // A word goes straight from the RAM to the stream, unless it is refused or others are ahead.
  sync_fifo #(.WIDTH(WORD_WIDTH), .DEPTH(PLACES)) waiting_words (
    .clk_i      (clk_i),
    .rst_ni     (rst_ni),
    .in_valid_i (arrives && (is_waiting || !read_tready_i)),
    .in_ready_o (unused_room),
    .in_data_i  (ram_rdata_i),
    .out_valid_o(is_waiting),
    .out_ready_i(read_tready_i),
    .out_data_o (waiting_word)
  );

  assign arrives       = in_flight_q[READ_LATENCY-1];
  assign read_tvalid_o = is_waiting || arrives;
  assign read_tdata_o  = is_waiting ? waiting_word : ram_rdata_i;
  assign read_tlast_o  = addr_q == end_q && held_q == HELD_WIDTH'(1);
  assign delivers      = read_tvalid_o && read_tready_i;

  always_comb begin
    state_d = state_q;
    if (starts && queued_write) state_d = WRITING;
    if (starts && !queued_write) state_d = READING;
    if ((writes && next_addr == end_q) || (delivers && read_tlast_o)) state_d = IDLE;
  end

  always_ff @(posedge clk_i or negedge rst_ni)
    if (!rst_ni) begin
      state_q     <= IDLE;
      addr_q      <= '0;
      end_q       <= '0;
      held_q      <= '0;
      in_flight_q <= '0;
      error_q     <= 1'b0;
    end else begin
      state_q     <= state_d;
      in_flight_q <= (in_flight_q << 1) | READ_LATENCY'(issues);
      if (starts) begin
        addr_q <= queued_base;
        end_q  <= queued_end;
      end
      if (ram_enable_o) addr_q <= next_addr;
      if (issues != delivers) held_q <= issues ? held_q + 1'b1 : held_q - 1'b1;
      if (takes && is_bad) error_q <= 1'b1;
    end
endmodule
