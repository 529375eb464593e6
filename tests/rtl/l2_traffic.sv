// Whole transfers through l2_top at 250 and 400 MHz, with no Python in the loop.
// +a, +b or +both picks the ports. Each transfer prints a line of what it measured.
`timescale 1ps / 1ps

module l2_mover (
  input  logic         clk_i, stream_clk_i,
  output logic         cmd_valid_o, cmd_write_o,
  output logic [16:0]  cmd_base_o, cmd_end_o,
  input  logic         cmd_ready_i, busy_i,
  output logic         write_tvalid_o,
  input  logic         write_tready_i,
  output logic [127:0] write_tdata_o,
  input  logic         read_tvalid_i, read_tlast_i,
  input  logic [127:0] read_tdata_i
);
  // Odd, so that every address has its own word.
  localparam logic [127:0] STRIDE = 128'h9e3779b97f4a7c15f39cc0605cedc835;

  initial {cmd_valid_o, write_tvalid_o} = '0;

  task transfer(input [7:0] name, input write, input int base, input int stop);
    int left, wrong, cycles;
    logic [127:0] word;
    time start, first;
    {cmd_valid_o, cmd_write_o, cmd_base_o, cmd_end_o} <= {1'b1, write, 17'(base), 17'(stop)};
    do @(posedge clk_i); while (!cmd_ready_i);
    cmd_valid_o <= 1'b0;
    start  = $time;
    word   = STRIDE * base + 1;
    left   = stop - base;
    wrong  = 0;
    cycles = 0;
    if (write) @(negedge stream_clk_i);
    write_tvalid_o <= write;
    write_tdata_o  <= word;
    do @(posedge stream_clk_i); while (!(write ? write_tready_i : read_tvalid_i));
    first = $time - start;
    while (left != 0) begin
      cycles++;
      if (write ? write_tready_i : read_tvalid_i) begin
        left--;
        if (!write && (read_tdata_i !== word || read_tlast_i !== (left == 0))) wrong++;
        word += STRIDE;
        if (write) write_tdata_o <= word;
      end
      if (left != 0) @(posedge stream_clk_i);
    end
    write_tvalid_o <= 1'b0;
    do @(posedge clk_i); while (busy_i);
    $display("%s %0d %0d %0d %0d %0d %0d", name, write, stop - base, start, first, cycles, wrong);
  endtask
endmodule

module l2_traffic;
  localparam int DEPTH = systola_pkg::DEPTH_WORDS, HALF = DEPTH / 2;

  logic clk = 0, axi_clk = 0, rst_n = 0;
  always #1250 clk = !clk;
  always #2000 axi_clk = !axi_clk;

  wire [1:0]   cmd_valid, cmd_ready, cmd_write, busy, error;
  wire [1:0]   write_tvalid, write_tready, read_tvalid, read_tlast;
  wire [16:0]  a_base, a_end, b_base, b_end;
  wire [127:0] a_wdata, a_rdata, b_wdata, b_rdata;

  l2_mover a (
    clk, axi_clk, cmd_valid[0], cmd_write[0], a_base, a_end, cmd_ready[0], busy[0],
    write_tvalid[0], write_tready[0], a_wdata, read_tvalid[0], read_tlast[0], a_rdata
  );
  l2_mover b (
    clk, clk, cmd_valid[1], cmd_write[1], b_base, b_end, cmd_ready[1], busy[1],
    write_tvalid[1], write_tready[1], b_wdata, read_tvalid[1], read_tlast[1], b_rdata
  );

  l2_top l2 (
    .clk_i(clk), .rst_ni(rst_n), .axi_clk_i(axi_clk), .axi_rst_ni(rst_n),
    .a_cmd_valid_i(cmd_valid[0]), .a_cmd_ready_o(cmd_ready[0]), .a_cmd_write_i(cmd_write[0]),
    .a_cmd_base_i(a_base), .a_cmd_end_i(a_end), .a_busy_o(busy[0]), .a_error_o(error[0]),
    .a_write_tvalid_i(write_tvalid[0]), .a_write_tready_o(write_tready[0]),
    .a_write_tdata_i(a_wdata), .a_read_tvalid_o(read_tvalid[0]), .a_read_tready_i(1'b1),
    .a_read_tdata_o(a_rdata), .a_read_tlast_o(read_tlast[0]),
    .b_cmd_valid_i(cmd_valid[1]), .b_cmd_ready_o(cmd_ready[1]), .b_cmd_write_i(cmd_write[1]),
    .b_cmd_base_i(b_base), .b_cmd_end_i(b_end), .b_busy_o(busy[1]), .b_error_o(error[1]),
    .b_write_tvalid_i(write_tvalid[1]), .b_write_tready_o(write_tready[1]),
    .b_write_tdata_i(b_wdata), .b_read_tvalid_o(read_tvalid[1]), .b_read_tready_i(1'b1),
    .b_read_tdata_o(b_rdata), .b_read_tlast_o(read_tlast[1]),
    .bridge_active_i(1'b0), .bridge_enable_i(1'b0), .bridge_write_i(1'b0), .bridge_addr_i(17'd0),
    .bridge_wdata_i(128'd0), .bridge_rdata_o()
  );

  initial begin
    repeat (4) @(posedge clk);
    rst_n <= 1'b1;
    if ($test$plusargs("both")) begin
      fork
        a.transfer("a", 1, 0, HALF);
        b.transfer("b", 1, HALF, DEPTH);
      join
      fork
        a.transfer("a", 0, HALF, DEPTH);
        b.transfer("b", 0, 0, HALF);
      join
    end else if ($test$plusargs("a")) begin
      a.transfer("a", 1, 0, DEPTH);
      a.transfer("a", 0, 0, DEPTH);
    end else begin
      b.transfer("b", 1, 0, DEPTH);
      b.transfer("b", 0, 0, DEPTH);
    end
    if (error !== '0) $fatal(1, "a port raised its error flag");
    $finish;
  end

  initial begin
    #(64'd10000 * DEPTH);
    $fatal(1, "a transfer hangs");
  end
endmodule
