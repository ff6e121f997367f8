-- The database of rocprof --hip-trace --roctx-trace: a range, in which a copy and a kernel are
-- launched.
CREATE TABLE OPS (BeginNs, EndNs, "dev-id", "queue-id", Name, pid, tid, "Index");
CREATE TABLE COPY (BeginNs, EndNs, "dev-id", "queue-id", Name, pid, tid, "Index");
CREATE TABLE HIP (BeginNs, EndNs, pid, tid, Name, "Index");
CREATE TABLE rocTX (BeginNs, EndNs, pid, tid, Name, "Index");

INSERT INTO rocTX VALUES (1000, 3000, 7, 7, '"step"', 0);
INSERT INTO HIP VALUES (1100, 1150, 7, 7, 'hipMemcpyAsync', 1), (1800, 1850, 7, 7, 'hipLaunchKernel', 2);
INSERT INTO COPY VALUES (1200, 1300, 2, 0, 'CopyHostToDevice', 7, 0, 1);
INSERT INTO OPS VALUES (2000, 2500, 2, 0, '"saxpy"', 7, 0, 2), (2500, 2900, 2, 0, '"<barrier packet>"', 7, 0, 3);
