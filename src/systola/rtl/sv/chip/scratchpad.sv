// The L2 in banks. Port A serves the DMA through an l2_port. On port B the array reads its two
// operands by address, and the output stage writes through each bank's pre-empting bridge.
// Latency:   a word read on port B is on its rdata READ_LATENCY cycles later.
// One bank:  the bridge owns port B while bridge_active_i is high, and grant_o is then low. The two
//            reads must take turns.
// Many:      grant_o stays high. The two reads and the bridge must be in three different banks.
// Reset:     asynchronous, active low; as l2_port. Commands must be within the SRAM.
module scratchpad #(
  parameter int WORD_WIDTH   = systola_pkg::WORD_WIDTH,
  parameter int DEPTH_WORDS  = systola_pkg::DEPTH_WORDS,
  parameter int BANKS        = systola_pkg::BANKS,
  parameter int READ_LATENCY = systola_pkg::READ_LATENCY
) (
  input  logic                  clk_i,
  input  logic                  rst_ni,
  input  logic                  cmd_valid_i,
  input  logic                  cmd_write_i,
  input  logic [31:0]           cmd_base_i, cmd_end_i,
  input  logic                  write_valid_i,
  output logic                  write_ready_o,
  input  logic [WORD_WIDTH-1:0] write_data_i,
  output logic                  read_valid_o,
  input  logic                  read_ready_i,
  output logic [WORD_WIDTH-1:0] read_data_o,

  output logic                  grant_o,
  input  logic                  stream_enable_i, held_enable_i,
  input  logic [31:0]           stream_address_i, held_address_i,
  output logic [WORD_WIDTH-1:0] stream_rdata_o, held_rdata_o,
  input  logic                  bridge_active_i,
  input  logic                  bridge_enable_i,
  input  logic [31:0]           bridge_address_i,
  input  logic [WORD_WIDTH-1:0] bridge_wdata_i
);
  localparam int BANK_WORDS = DEPTH_WORDS / BANKS;
  localparam int ADDR_WIDTH = $clog2(DEPTH_WORDS);
  localparam int LOCAL_WIDTH = $clog2(BANK_WORDS);
  localparam int BANK_WIDTH = BANKS > 1 ? $clog2(BANKS) : 1;

  function automatic logic [BANK_WIDTH-1:0] bank_of(input logic [31:0] address);
    bank_of = BANKS == 1 ? '0 : BANK_WIDTH'(address % 2 ** ADDR_WIDTH / BANK_WORDS);
  endfunction

  function automatic logic [LOCAL_WIDTH-1:0] place_of(input logic [31:0] address);
    place_of = LOCAL_WIDTH'(BANKS == 1 ? address : address % 2 ** ADDR_WIDTH % BANK_WORDS);
  endfunction

  logic                   a_enable, a_write;
  logic [ADDR_WIDTH-1:0]  a_address;
  logic [WORD_WIDTH-1:0]  a_wdata;
  logic [WORD_WIDTH-1:0]  a_rdata [BANKS];
  logic [WORD_WIDTH-1:0]  b_rdata [BANKS];
  logic [BANK_WIDTH-1:0]  a_bank, stream_bank, held_bank, bridge_bank;
  logic [BANK_WIDTH-1:0]  a_source, stream_source, held_source;
  logic [LOCAL_WIDTH-1:0] a_place, stream_place, held_place, bridge_place;
  logic [BANKS-1:0]       grants;
  logic [3:0]             unused_status;

  l2_port #(
    .WORD_WIDTH(WORD_WIDTH), .DEPTH_WORDS(DEPTH_WORDS), .READ_LATENCY(READ_LATENCY), .BOUND_WIDTH(32)
  ) u_port_a (
    .clk_i         (clk_i),
    .rst_ni        (rst_ni),
    .cmd_valid_i   (cmd_valid_i),
    .cmd_ready_o   (unused_status[0]),
    .cmd_write_i   (cmd_write_i),
    .cmd_base_i    (cmd_base_i),
    .cmd_end_i     (cmd_end_i),
    .busy_o        (unused_status[1]),
    .error_o       (unused_status[2]),
    .write_tvalid_i(write_valid_i),
    .write_tready_o(write_ready_o),
    .write_tdata_i (write_data_i),
    .read_tvalid_o (read_valid_o),
    .read_tready_i (read_ready_i),
    .read_tdata_o  (read_data_o),
    .read_tlast_o  (unused_status[3]),
    .grant_i       (1'b1),
    .ram_enable_o  (a_enable),
    .ram_write_o   (a_write),
    .ram_addr_o    (a_address),
    .ram_wdata_o   (a_wdata),
    .ram_rdata_i   (a_rdata[a_source])
  );

  assign {a_bank, a_place}           = {bank_of(32'(a_address)), place_of(32'(a_address))};
  assign {stream_bank, stream_place} = {bank_of(stream_address_i), place_of(stream_address_i)};
  assign {held_bank, held_place}     = {bank_of(held_address_i), place_of(held_address_i)};
  assign {bridge_bank, bridge_place} = {bank_of(bridge_address_i), place_of(bridge_address_i)};

  for (genvar bank = 0; bank < BANKS; bank++) begin : g_bank
    logic                   has_dma, has_stream, has_held, has_bridge, b_enable, b_write;
    logic [LOCAL_WIDTH-1:0] b_place;
    logic [WORD_WIDTH-1:0]  b_wdata;

    assign has_dma    = a_enable && a_bank == bank;
    assign has_stream = stream_enable_i && stream_bank == bank;
    assign has_held   = held_enable_i && held_bank == bank;
    assign has_bridge = BANKS == 1 ? bridge_active_i : bridge_enable_i && bridge_bank == bank;

    l2_arbiter #(.WORD_WIDTH(WORD_WIDTH), .ADDR_WIDTH(LOCAL_WIDTH)) u_arbiter (
      .bridge_active_i(has_bridge),
      .bridge_enable_i(bridge_enable_i),
      .bridge_write_i (1'b1),
      .bridge_addr_i  (bridge_place),
      .bridge_wdata_i (bridge_wdata_i),
      .engine_grant_o (grants[bank]),
      .engine_enable_i(has_stream || has_held),
      .engine_write_i (1'b0),
      .engine_addr_i  (has_stream ? stream_place : held_place),
      .engine_wdata_i (bridge_wdata_i),
      .ram_enable_o   (b_enable),
      .ram_write_o    (b_write),
      .ram_addr_o     (b_place),
      .ram_wdata_o    (b_wdata)
    );

    l2_ram #(.WORD_WIDTH(WORD_WIDTH), .DEPTH_WORDS(BANK_WORDS), .READ_LATENCY(READ_LATENCY)) u_ram (
      .clk_i     (clk_i),
      .a_enable_i(has_dma),
      .a_write_i (a_write),
      .a_addr_i  (a_place),
      .a_wdata_i (a_wdata),
      .a_rdata_o (a_rdata[bank]),
      .b_enable_i(b_enable),
      .b_write_i (b_write),
      .b_addr_i  (b_place),
      .b_wdata_i (b_wdata),
      .b_rdata_o (b_rdata[bank])
    );
  end

  delay_line #(.WIDTH(3 * BANK_WIDTH), .CYCLES(READ_LATENCY)) u_sources (
    .clk_i (clk_i),
    .data_i({a_bank, stream_bank, held_bank}),
    .data_o({a_source, stream_source, held_source})
  );

  assign grant_o        = |grants;
  assign stream_rdata_o = b_rdata[stream_source];
  assign held_rdata_o   = b_rdata[held_source];
endmodule
