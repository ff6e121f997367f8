-- A database of RPD, in its schema 3: a range, in which a copy and a kernel are launched.
CREATE TABLE rocpd_op (
    end, start, id integer PRIMARY KEY, gpuId, queueId, description_id, opType_id);
CREATE TABLE rocpd_string (id integer PRIMARY KEY, string text);
CREATE TABLE rocpd_ustring (id integer PRIMARY KEY, string text);
CREATE TABLE rocpd_api (
    id integer PRIMARY KEY, pid, tid, start, end, apiName_id, domain_id, args_id);
CREATE TABLE rocpd_api_ops (api_id, op_id);
CREATE TABLE rocpd_copyapi (api_ptr_id, size);
CREATE TABLE rocpd_kernelapi (
    api_ptr_id, kernelName_id, gridX, gridY, gridZ, workgroupX, workgroupY, workgroupZ);

INSERT INTO rocpd_string VALUES (1, ''), (2, 'UserMarker'), (3, 'hipMemcpyAsync'),
    (4, 'hipLaunchKernel'), (5, 'CopyHostToDevice'), (6, 'KernelExecution'), (7, 'saxpy'),
    (8, 'Barrier'), (9, 'hip');
INSERT INTO rocpd_ustring VALUES (1, ''), (2, 'step');
INSERT INTO rocpd_api VALUES
    (1, 7, 7, 1000, 3000, 2, 1, 2), (2, 7, 7, 1100, 1150, 3, 9, 1), (3, 7, 7, 1800, 1850, 4, 9, 1);
INSERT INTO rocpd_op VALUES
    (2500, 2000, 1, 2, 0, 7, 6), (1300, 1200, 2, 2, 0, 1, 5), (2900, 2500, 3, 2, 0, 1, 8);
INSERT INTO rocpd_api_ops VALUES (3, 1), (2, 2);
INSERT INTO rocpd_copyapi VALUES (2, 4096);
INSERT INTO rocpd_kernelapi VALUES (3, 7, 16, 1, 1, 256, 1, 1);
