#include "tests/support/op_cases.h"

/* A closed queue of the files `a` and `b`, and a reader. */
#define READER(op, a, b)                                                                                     \
    "WriteFile(string[] '{tmp}/a', string[] '" a "')\nWriteFile(string[] '{tmp}/b', string[] '" b "')\n"     \
    "q = FIFOQueueV2() component_types=[string] shapes=[<>] shared_name='q'\n"                               \
    "QueueEnqueueManyV2(q, {string[2] '{tmp}/a' '{tmp}/b'})\nQueueCloseV2(q)\nr = " op " shared_name='r'\n"
#define READ "ReaderReadV2(r, q)\n"
/* The last three bytes of each key, and its value. */
#define SHOWN(read)                                                                                          \
    "got = " read "end = Substr(got, int32[] -3, int32[] 3)\nStringJoin({end, got:1}) separator='='"
#define UP_TO "ReaderReadUpToV2(r, q, int64[] 9)\n"
#define LINES READER("TextLineReaderV2() skip_header_lines=1", "title\\n", "title\\r\\nx\\r\\n\\ny")
#define RECORD "\\x02\\x00\\x00\\x00\\x00\\x00\\x00\\x00\\x78\\x27\\x0b\\x34\\x68\\x69\\x13\\xd6\\x08\\x56"

static const op_case cases[] = {
    {LINES SHOWN(READ), "string[] 'b:2=x'"},
    {LINES READ SHOWN(UP_TO), "string[2] 'b:3=' 'b:4=y'"},
    {LINES UP_TO READ, .error = TF_OUT_OF_RANGE},
    {LINES READ READ "ReaderNumRecordsProducedV2(r)", "int64[] 2"},
    {LINES READ "ReaderNumWorkUnitsCompletedV2(r)", "int64[] 1"},
    {LINES READ "ReaderResetV2(r)\nReaderNumRecordsProducedV2(r)", "int64[] 0"},
    {READER("WholeFileReaderV2()", "", "all\\n") READ "got = " READ "Identity(got:1)", "string[] 'all\\n'"},
    {READER("IdentityReaderV2()", "", "") "got = " READ "Equal(got, got:1)", "bool[] 1"},
    {READER("TFRecordReaderV2()", RECORD RECORD, "") SHOWN(UP_TO), "string[2] 'a:0=hi' ':18=hi'"},
    {READER("TFRecordReaderV2()", "this is no record", "") READ, .error = TF_DATA_LOSS},
    {READER("FixedLengthRecordReaderV2() header_bytes=1 record_bytes=3 hop_bytes=2 footer_bytes=1",
            "<abcdef>", "") SHOWN(UP_TO),
     "string[2] 'a:0=abc' 'a:1=cde'"},
};
OP_TESTS(cases)
