// Shares one RAM port between the bridge, which pre-empts, and an engine, which waits.
// Latency:   none; there is no state. Both sides take their read data straight from the RAM, and
//            each knows its own words by the cycle in which it asked for them.
// Handshake: the bridge owns the port in every cycle with bridge_active_i high, whether or not it
//            uses it, and is ignored otherwise. The engine's access happens only in a cycle with
//            engine_grant_o high, which does not depend on the engine's inputs.
module l2_arbiter #(
  parameter int WORD_WIDTH = 128,
  parameter int ADDR_WIDTH = 17
) (
  input  logic                  bridge_active_i,
  input  logic                  bridge_enable_i,
  input  logic                  bridge_write_i,
  input  logic [ADDR_WIDTH-1:0] bridge_addr_i,
  input  logic [WORD_WIDTH-1:0] bridge_wdata_i,
  output logic                  engine_grant_o,
  input  logic                  engine_enable_i,
  input  logic                  engine_write_i,
  input  logic [ADDR_WIDTH-1:0] engine_addr_i,
  input  logic [WORD_WIDTH-1:0] engine_wdata_i,
  output logic                  ram_enable_o,
  output logic                  ram_write_o,
  output logic [ADDR_WIDTH-1:0] ram_addr_o,
  output logic [WORD_WIDTH-1:0] ram_wdata_o
);
  assign engine_grant_o = !bridge_active_i;
  assign ram_enable_o   = bridge_active_i ? bridge_enable_i : engine_enable_i;
  assign ram_write_o    = bridge_active_i ? bridge_write_i : engine_write_i;
  assign ram_addr_o     = bridge_active_i ? bridge_addr_i : engine_addr_i;
  assign ram_wdata_o    = bridge_active_i ? bridge_wdata_i : engine_wdata_i;
endmodule
