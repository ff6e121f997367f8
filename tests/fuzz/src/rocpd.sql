-- The tables and columns of a rocpd database that are read. There are two dispatches of one kernel,
-- each with two instances of a counter, and a copy and a ROCTx range.
CREATE TABLE rocpd_info_agent (guid, id, logical_index, extdata);
INSERT INTO rocpd_info_agent VALUES
  ('a', 1, 2, '{"type": 2, "name": "gfx942", "logical_node_id": 2, "cu_count": 304}');
CREATE TABLE rocpd_info_node (guid, hostname);
INSERT INTO rocpd_info_node VALUES ('a', 'node');
CREATE TABLE rocpd_info_process (guid, id, pid);
INSERT INTO rocpd_info_process VALUES ('a', 1, 70);
CREATE TABLE rocpd_info_thread (guid, id, tid);
INSERT INTO rocpd_info_thread VALUES ('a', 1, 71);
CREATE TABLE rocpd_string (guid, id, string);
INSERT INTO rocpd_string VALUES
  ('a', 1, 'MARKER_CORE_RANGE_API'), ('a', 2, 'roctxThreadRangeA'), ('a', 3, 'MEMORY_COPY_HOST_TO_DEVICE');
CREATE TABLE rocpd_info_kernel_symbol (guid, id, display_name, arch_vgpr_count, accum_vgpr_count, sgpr_count);
INSERT INTO rocpd_info_kernel_symbol VALUES ('a', 1, 'blur', 32, 0, 16);
CREATE TABLE rocpd_info_pmc (guid, id, name);
INSERT INTO rocpd_info_pmc VALUES ('a', 1, 'SQ_WAVES');
CREATE TABLE rocpd_event (guid, id, category_id, stack_id, extdata);
INSERT INTO rocpd_event VALUES ('a', 1, 0, 1, '{}'), ('a', 2, 0, 2, '{}'), ('a', 9, 1, 3, '{"message": "step"}');
CREATE TABLE rocpd_kernel_dispatch (
  guid, pid, tid, agent_id, kernel_id, dispatch_id, queue_id, event_id, start, end, group_segment_size,
  private_segment_size, workgroup_size_x, workgroup_size_y, workgroup_size_z, grid_size_x, grid_size_y, grid_size_z);
INSERT INTO rocpd_kernel_dispatch VALUES
  ('a', 1, 1, 1, 1, 1, 1, 1, 1000, 3000, 0, 0, 256, 1, 1, 4096, 1, 1),
  ('a', 1, 1, 1, 1, 2, 1, 2, 5000, 9000, 0, 0, 256, 1, 1, 8192, 1, 1);
CREATE TABLE rocpd_memory_copy (guid, name_id, start, end, size);
INSERT INTO rocpd_memory_copy VALUES ('a', 3, 100, 900, 4096);
CREATE TABLE rocpd_region (guid, event_id, name_id, pid, tid, start, end);
INSERT INTO rocpd_region VALUES ('a', 9, 2, 1, 1, 50, 9500);
CREATE TABLE rocpd_pmc_event (guid, event_id, pmc_id, value);
INSERT INTO rocpd_pmc_event VALUES ('a', 1, 1, 30.0), ('a', 1, 1, 34.0), ('a', 2, 1, 60.0), ('a', 2, 1, 68.0);
