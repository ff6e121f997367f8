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
-- end_ns is NULL while a scope is open. tid 0 is the whole process.
CREATE TABLE scopes (name INTEGER NOT NULL, pid INTEGER, tid INTEGER, start_ns INTEGER NOT NULL, end_ns INTEGER);
-- kind is counter, sensor, host or derived. place is '' or terms such as 'se=1,sa=0'.
CREATE TABLE series (
  id INTEGER PRIMARY KEY, gpu INTEGER, kind TEXT NOT NULL, name TEXT NOT NULL, pass INTEGER NOT NULL,
  place TEXT NOT NULL, instances INTEGER);
CREATE TABLE doubts (id INTEGER PRIMARY KEY, status TEXT NOT NULL, reason TEXT NOT NULL);
-- A counter's value is not scaled: it covers span_ns - lost_ns of the time before end_ns.
CREATE TABLE samples (
  series INTEGER NOT NULL, end_ns INTEGER NOT NULL, span_ns INTEGER NOT NULL, value REAL NOT NULL,
  lost_ns INTEGER NOT NULL, doubt INTEGER);
CREATE TABLE code_objects (sha256 TEXT NOT NULL, origin TEXT NOT NULL, elf BLOB NOT NULL);
-- What is known of each kernel of a code object, which may be more than its ELF file says. It may be absent.
CREATE TABLE compiled_kernels (
  sha256 TEXT NOT NULL, arch TEXT NOT NULL, symbol TEXT NOT NULL, workgroup INTEGER NOT NULL,
  lds_bytes INTEGER NOT NULL, scratch_bytes INTEGER NOT NULL);
CREATE VIEW kernels AS
  SELECT dispatches.id, names.text AS name, gpu, queue, start_ns, end_ns, end_ns - start_ns AS duration_ns
  FROM dispatches JOIN launches ON launches.id = launch JOIN names ON names.id = launches.name;
