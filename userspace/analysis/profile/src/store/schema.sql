-- Times are nanoseconds of CLOCK_BOOTTIME. NULL means not known.
CREATE TABLE about (key TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE problems (text TEXT NOT NULL);
CREATE TABLE gpus (id INTEGER PRIMARY KEY, name TEXT NOT NULL, arch TEXT NOT NULL, product TEXT);
CREATE TABLE constants (gpu INTEGER NOT NULL, name TEXT NOT NULL, value REAL NOT NULL, source TEXT NOT NULL);
CREATE TABLE names (id INTEGER PRIMARY KEY, text TEXT NOT NULL);
CREATE TABLE launches (
  id INTEGER PRIMARY KEY, name INTEGER NOT NULL, gpu INTEGER NOT NULL, queue INTEGER, pid INTEGER, tid INTEGER,
  workgroup_x INTEGER, workgroup_y INTEGER, workgroup_z INTEGER, lds_bytes INTEGER, scratch_bytes INTEGER,
  vgpr INTEGER, agpr INTEGER, sgpr INTEGER, wave INTEGER);
CREATE TABLE dispatches (
  id INTEGER PRIMARY KEY, launch INTEGER NOT NULL, number INTEGER, launched_ns INTEGER, start_ns INTEGER,
  end_ns INTEGER, grid_x INTEGER, grid_y INTEGER, grid_z INTEGER);
-- What a profiler counted for each dispatch.
CREATE TABLE counters (id INTEGER PRIMARY KEY, name TEXT NOT NULL, pass INTEGER NOT NULL);
CREATE TABLE counts (dispatch INTEGER NOT NULL, counter INTEGER NOT NULL, value REAL NOT NULL);
CREATE TABLE copies (direction INTEGER NOT NULL, start_ns INTEGER NOT NULL, end_ns INTEGER NOT NULL, bytes INTEGER);
-- copy is a rowid of copies.
CREATE TABLE copy_origins (copy INTEGER PRIMARY KEY, gpu INTEGER, tid INTEGER, launched_ns INTEGER);
CREATE TABLE collectives (dispatch INTEGER NOT NULL, operation INTEGER NOT NULL, ranks INTEGER NOT NULL);
-- The host's calls. That which launched a dispatch or a copy has its tid, and starts at its launched_ns.
CREATE TABLE functions (
  id INTEGER PRIMARY KEY, api TEXT NOT NULL, name INTEGER NOT NULL, inputs INTEGER, pid INTEGER, tid INTEGER);
CREATE TABLE calls (function INTEGER NOT NULL, start_ns INTEGER NOT NULL, end_ns INTEGER NOT NULL);
-- The kernels of an input that had only their statistics.
CREATE TABLE kernel_totals (
  name INTEGER NOT NULL, calls INTEGER NOT NULL, total_ns INTEGER NOT NULL, min_ns INTEGER, max_ns INTEGER,
  stddev_ns REAL);
-- end_ns is NULL while a scope is open. tid 0 is the whole process.
-- A Vulkan label has the GPU's times, and the tid 1 << 30 | pid << 8 | queue % 256.
CREATE TABLE scopes (name INTEGER NOT NULL, pid INTEGER, tid INTEGER, start_ns INTEGER NOT NULL, end_ns INTEGER);
-- kind is counter, sensor, host or derived. place is '' or terms such as 'se=1,sa=0'.
CREATE TABLE series (
  id INTEGER PRIMARY KEY, gpu INTEGER, kind TEXT NOT NULL, name TEXT NOT NULL, pass INTEGER NOT NULL,
  place TEXT NOT NULL, instances INTEGER);
CREATE TABLE doubts (id INTEGER PRIMARY KEY, status TEXT NOT NULL, reason TEXT NOT NULL);
-- A poll is one reading of several series. The view samples unpacks its record.
CREATE TABLE polls (id INTEGER PRIMARY KEY, end_ns INTEGER NOT NULL, span_ns INTEGER NOT NULL, record BLOB NOT NULL);
-- Polls with consecutive ids and one layout. If window_ns is not 0, each merges the polls of such a window.
CREATE TABLE chunks (
  layout INTEGER NOT NULL, window_ns INTEGER NOT NULL, first_poll INTEGER NOT NULL, polls INTEGER NOT NULL,
  start_ns INTEGER NOT NULL, end_ns INTEGER NOT NULL);
-- Where a record has three little-endian numbers of a series: its value, its lost_ns, and its doubt plus 1.
CREATE TABLE layouts (
  layout INTEGER NOT NULL, series INTEGER NOT NULL, is_real INTEGER NOT NULL,
  value_at INTEGER NOT NULL, value_bytes INTEGER NOT NULL, lost_at INTEGER NOT NULL, lost_bytes INTEGER NOT NULL,
  doubt_at INTEGER NOT NULL, doubt_bytes INTEGER NOT NULL, PRIMARY KEY (layout, series)) WITHOUT ROWID;
-- The dispatches that an export with --from or --kernel left out, and that ran beside the others.
CREATE TABLE other_dispatches (
  name INTEGER NOT NULL, gpu INTEGER NOT NULL, start_ns INTEGER NOT NULL, end_ns INTEGER NOT NULL);
CREATE TABLE code_objects (sha256 TEXT NOT NULL, origin TEXT NOT NULL, elf BLOB NOT NULL);
-- What is known of each kernel of a code object, which may be more than its ELF file says. It may be absent.
CREATE TABLE compiled_kernels (
  sha256 TEXT NOT NULL, arch TEXT NOT NULL, symbol TEXT NOT NULL, workgroup INTEGER NOT NULL,
  lds_bytes INTEGER NOT NULL, scratch_bytes INTEGER NOT NULL);
CREATE VIEW kernels AS
  SELECT dispatches.id, names.text AS name, gpu, queue, start_ns, end_ns, end_ns - start_ns AS duration_ns
  FROM dispatches JOIN launches ON launches.id = launch JOIN names ON names.id = launches.name;
-- These two tables are constant. They let plain SQL read a byte, and the exponent of a double.
CREATE TABLE bytes (n INTEGER PRIMARY KEY, byte BLOB NOT NULL UNIQUE);
CREATE TABLE exponents (exponent INTEGER PRIMARY KEY, factor REAL NOT NULL);
CREATE VIEW unpacked_polls AS
  SELECT series, polls.end_ns, span_ns, is_real,
    (SELECT sum(b.n << 8 * i.n) FROM bytes i CROSS JOIN bytes b
      WHERE i.n < value_bytes AND b.byte = substr(record, value_at + i.n + 1, 1)) AS bits,
    (SELECT sum(b.n << 8 * i.n) FROM bytes i CROSS JOIN bytes b
      WHERE i.n < lost_bytes AND b.byte = substr(record, lost_at + i.n + 1, 1)) AS lost,
    (SELECT sum(b.n << 8 * i.n) FROM bytes i CROSS JOIN bytes b
      WHERE i.n < doubt_bytes AND b.byte = substr(record, doubt_at + i.n + 1, 1)) AS note
  FROM chunks CROSS JOIN layouts USING (layout) CROSS JOIN polls
  WHERE window_ns = 0 AND polls.id BETWEEN first_poll AND first_poll + chunks.polls - 1;
-- A counter's value is not scaled: it covers span_ns - lost_ns of the time before end_ns.
CREATE VIEW samples AS
  SELECT series, end_ns, span_ns,
    CAST(CASE WHEN is_real THEN (
      SELECT (1 + 2 * (bits >> 63)) * factor * ((bits & 0xfffffffffffff) + (min(exponent, 1) << 52))
      FROM exponents WHERE exponent = (bits >> 52) & 0x7ff) ELSE bits END AS REAL) AS value,
    CAST(coalesce(lost, 0) AS INTEGER) AS lost_ns, CAST(nullif(note, 0) - 1 AS INTEGER) AS doubt
  FROM unpacked_polls;
