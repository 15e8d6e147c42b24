/* Runs the real command, through a shell in the scratch folder. */
#include "base/memory.h"
#include "tests/support/scratch.h"

#include <sys/wait.h>

typedef struct {
    const char *line; /* may use $DIGITS, $SAMPLES and the graphs below */
    const char *says; /* part of stdout; for a failure, of stderr */
    int exit_code;
    const char *table; /* written to t.csv first */
} command_case;

#define INPUT(name, dtype, shape)                                                                            \
    "node { name: '" name "' op: 'Placeholder' attr { key: 'dtype' value { type: " dtype " } }"              \
    " attr { key: 'shape' value { shape { " shape " } } } }\n"
#define FLOAT_OP(name, op, rest)                                                                             \
    "node { name: '" name "' op: '" op "' attr { key: 'T' value { type: DT_FLOAT } } " rest " }\n"
#define ANY "unknown_rank: true"

static const char *const graphs[][2] = {
    {"types.pbtxt", INPUT("f", "DT_FLOAT", ANY) INPUT("i", "DT_INT8", ANY) INPUT("u", "DT_UINT64", ANY)
                        INPUT("b", "DT_BOOL", ANY) INPUT("c", "DT_COMPLEX64", ANY) INPUT("s", "DT_STRING",
                                                                                         "dim { size: -1 }")
                            INPUT("image", "DT_FLOAT", "dim { size: -1 } dim { size: 2 } dim { size: 2 }")},
    {"named.pbtxt", INPUT("f", "DT_FLOAT", "dim { size: -1 }") INPUT("s", "DT_STRING", "dim { size: -1 }")},
    {"pattern.pbtxt", INPUT("x", "DT_STRING", "") "node { name: 'y' op: 'StaticRegexFullMatch' input: 'x' "
                                                  "attr { key: 'pattern' value { s: '(' } } }"},
    {"writer.pbtxt",
     "meta_graphs { meta_info_def { tags: 'serve' } graph_def { node { name: 'path' op: 'Const' "
     "attr { key: 'dtype' value { type: DT_STRING } } "
     "attr { key: 'value' value { tensor { dtype: DT_STRING string_val: 'written' } } } }"
     "node { name: 'write' op: 'WriteFile' input: ['path', 'path'] } }"
     "collection_def { key: 'saved_model_main_op' value { node_list { value: 'write' } } } }"},
    {"negate.pbtxt", INPUT("x", "DT_FLOAT", "dim { size: -1 } dim { size: 3 }")
                         FLOAT_OP("y", "Neg", "input: 'x' device: '/GPU:0'")},
    {"product.pbtxt", INPUT("x", "DT_FLOAT", ANY) FLOAT_OP("y", "MatMul", "input: ['x', 'x']")},
    {"unknown.pbtxt", INPUT("x", "DT_FLOAT", "") FLOAT_OP("mystery", "Levitate", "input: 'x'")
                          FLOAT_OP("y", "Neg", "input: 'mystery'")},
    {"branch.pbtxt",
     INPUT("x", "DT_FLOAT",
           "") "node { name: 'choice' op: 'StatelessIf' input: ['x', 'x'] attr { key: 'Tout' value { list {} "
               "} }"
               " attr { key: 'then_branch' value { func { name: 'f' } } } attr { key: 'else_branch' value { "
               "func { name: 'f' } } } }"
               "library { function { signature { name: 'f' input_arg { name: 'a' type: DT_FLOAT } }"
               " node_def { name: 'inner' op: 'Levitate' input: 'a' } } }"},
    {"state.pbtxt",
     INPUT("x", "DT_FLOAT",
           "") "node { name: 'v' op: 'VariableV2' attr { key: 'dtype' value { type: DT_FLOAT } } attr { key: "
               "'shape' value { shape {} } } }" FLOAT_OP("set", "Assign", "input: ['v', 'x']") FLOAT_OP(
                   "y", "Neg", "input: 'v'") "node { name: 'queue' op: 'FIFOQueueV2' attr { key: "
                                             "'component_types' value { list { type: DT_FLOAT } } } }"
                                             "node { name: 'wait' op: 'QueueDequeueV2' input: 'queue' attr { "
                                             "key: 'component_types' value { list { type: DT_FLOAT } } } }"},
};

#define ECHO(name, value) "troupe run types.pbtxt --json --fetch " name " --feed '" name "=" value "'"
#define CAP "ulimit -v 150000; "
#define TABLE "troupe run negate.pbtxt --json --feed t.csv"
#define NEGATED "[[-1.0,-2.0,-3.0],[-4.0,-5.0,-6.0]]"
#define NAMED "troupe run named.pbtxt --fetch f --fetch s"
#define BY_NAME "f float32[2]\n[1.5, 2.0]\n\ns string[2]\n[\"a, b\", \"c\"]\n"
#define PROFILE "troupe bench $DIGITS --seconds 0 --profile"
#define INNER "StatefulPartitionedCall/StatefulPartitionedCall/"
#define WRITE_Y "troupe run negate.pbtxt --feed '[[1,2,NaN]]' -o y.npz && "

static const command_case cases[] = {
    /* Flags */
    {"troupe --version", "troupe 0."},
    {"troupe --help", "example:\n  troupe run"},
    {"troupe bench --help", "--concurrency N"},
    {"troupe worker --help", "usage: troupe worker [FLAGS]"},
    {"troupe fly", "inspect run bench", 2},
    {"troupe run", "needs MODEL", 2},
    {"troupe run a b", "only MODEL and flags, not 'b'", 2},
    {"troupe worker a", "only flags, not 'a'", 2},
    {"troupe run a --nodes", "--nodes is none of this command's flags: --feed", 2},
    {"troupe run a --threads 0", "from 1 to", 2},
    {"troupe run a --fetch", "needs a value", 2},
    {"troupe run absent --json 2>/dev/null; true",
     "{\"error\":{\"code\":\"NOT_FOUND\",\"message\":\"cannot open 'absent'"},

    /* inspect */
    {"troupe inspect $DIGITS", "input   pixels      float32[?,63]"},
    {"troupe inspect $DIGITS --json", "\"parameters\":5130,"},
    {"troupe inspect $DIGITS --nodes", "\ntruediv = RealDiv(serving_default_pixels, truediv/y)\n"},
    {"troupe inspect $DIGITS --tags train", "it has {serve}", 2},
    {"troupe inspect negate.pbtxt --json --nodes",
     "{\"signatures\":{\"serving_default\":{\"inputs\":{\"x\":{\"tensor\":\"x:0\",\"dtype\":\"float32\","
     "\"shape\":[-1,3]}},"
     "\"outputs\":{\"y\":{\"tensor\":\"y:0\",\"dtype\":\"float32\",\"shape\":[-1,3]}}}},\"parameters\":0,"
     "\"ops\":{\"Neg\":1,\"Placeholder\":1},\"unsupported\":[],\"nodes\":[{\"name\":\"x\",\"op\":"
     "\"Placeholder\",\"inputs\":[],\"task\":null},"},
    {"troupe inspect unknown.pbtxt --json", "\"unsupported\":[\"Levitate\"]"},
    {"troupe inspect unknown.pbtxt", "Levitate, which the outputs need"},

    {"troupe inspect $SAMPLES/model --check", "The model loads, and every signature compiles."},
    {"troupe inspect $DIGITS --check --json", "\"cannot_run\":{}"},
    {"troupe inspect $DIGITS --check --signature other", "serving_default", 2},
    {"troupe inspect unknown.pbtxt --check >&2", "serving_default cannot run: UNIMPLEMENTED", 1},
    {"troupe inspect unknown.pbtxt --json",
     "\"cannot_run\":{\"serving_default\":{\"code\":\"UNIMPLEMENTED\""},
    {"troupe inspect pattern.pbtxt",
     "cannot run: INVALID_ARGUMENT: the signature 'serving_default': node 'y'"},
    {"cp -r $DIGITS cut && truncate -s 99 cut/variables/*.data* && troupe inspect cut",
     "restoring its variables"},
    {"cp -r $DIGITS bare && rm -r bare/variables && troupe inspect bare --check >&2", "cannot run: NOT_FOUND",
     1},
    {"mkdir writer && cp writer.pbtxt writer/saved_model.pbtxt && troupe inspect writer && test ! -e written",
     "not tried, as loading it runs 'write' (WriteFile)"},

    /* Names and steps */
    {"troupe run $DIGITS --feed $DIGITS.csv", "digit int64[6]\n[3, 1, 4, 1, 5, 9]\n"},
    {"troupe run $DIGITS --feed $DIGITS.csv --seed 7 --threads=1 --json", "\"values\":[3,1,4,1,5,9]"},
    {"troupe run $DIGITS --feed $DIGITS.csv --fetch strokes", " ..., "},
    {"troupe run $SAMPLES/model --feed '[[1,2]]' --fetch scaled", "[[10.0, 200.0]]"},
    {"troupe run $SAMPLES/model --signature look_up --feed '[\"blue\",\"x=\"]'", "[2, -1]"},
    {"troupe run $SAMPLES/model --signature other", "look_up, serving_default", 2},
    {"troupe run $SAMPLES/model --fetch scale", "outputs (total float32[?])", 2},
    {"troupe run $SAMPLES/model --fetch Identity", "several nodes", 2},
    {"troupe run $SAMPLES/model --feed scaled=1", "fetched but not fed", 2},
    {"troupe run $SAMPLES/model", "add --feed x=VALUE", 2},
    {"troupe inspect branch.pbtxt", "unsupported: Levitate"},
    {"troupe run branch.pbtxt --feed 1 --fetch choice/inner", "runs inside 'choice' (StatelessIf)", 2},
    {"troupe run negate.pbtxt --feed z=1", "inputs (x float32[?,3])", 2},
    {"troupe run negate.pbtxt --feed '[1,2,3]'", "takes float32[?,3]: the value has shape [3]; for a batch",
     2},
    {"troupe run negate.pbtxt --fetch y:1", "has 1 outputs", 2},
    {"troupe run types.pbtxt --fetch f --feed 1", "which input", 2},
    {"troupe run types.pbtxt --fetch f --feed f=1 --feed f:0=2", "fed twice", 2},
    {"troupe run product.pbtxt --feed '[[1,2]]'", "troupe: INVALID_ARGUMENT: node 'y'", 1},
    {"troupe run unknown.pbtxt --feed 1", "Levitate", 1},
    {"troupe run state.pbtxt --feed 4 --init set --fetch y", "-4.0"},
    {"troupe run state.pbtxt --target wait --timeout 0.01", "DEADLINE_EXCEEDED", 3},

    /* TensorFlow Text's answers */
    {"mkdir text && gzip -dc $SAMPLES/../text/saved_model.pb.gz > text/saved_model.pb && "
     "troupe run text --feed $SAMPLES/../text/lines.npy --expect $SAMPLES/../text/want.npz",
     "bert_0 int64["},

    /* Workers */
    {"troupe run $DIGITS --feed $DIGITS.csv --processes 3", "[3, 1, 4, 1, 5, 9]"},
    {"troupe run state.pbtxt --feed 4 --init set --fetch y --processes 2 --place y=worker:1", "-4.0"},
    {"troupe bench $DIGITS --processes 2 --concurrency 3 --seconds 0.05", "steps a second"},
    {"troupe inspect $SAMPLES/model --processes 2",
     "crossing  scaled float32[?,2]  worker:0 -> worker:1, 8 B a row"},
    {"troupe inspect $SAMPLES/model --cluster a:1 --cluster ps=b:1 --place scaled=ps:0 --json",
     "{\"task\":\"ps:0\",\"parameters\":2,"},
    {"troupe inspect negate.pbtxt --processes 2 --place y=worker:1 --nodes", "y = Neg(x) on worker:1"},
    {"troupe run negate.pbtxt --feed '[[1,2,3]]' --processes 1 --place z=worker:0", "no node matches 'z'", 2},
    {"troupe run negate.pbtxt --place y=worker:0", "needs processes or a cluster", 2},
    {"troupe run negate.pbtxt --processes 2 --seed 1", "one thread", 2},
    {"troupe run negate.pbtxt --processes 2 --cluster a:1", "not both", 2},
    {"troupe run negate.pbtxt --cluster a:1,", "HOST:PORT", 2},
    {"TF_CONFIG='{\"cluster\":[]}' troupe run negate.pbtxt", "reading TF_CONFIG", 2},
    {"TROUPE_COMMAND=./absent troupe run negate.pbtxt --processes 1", "cannot start './absent'", 2},
    {"TROUPE_COMMAND=/bin/true troupe run negate.pbtxt --processes 1", "worker:0 did not get ready", 4},
    {"troupe worker --cluster 127.0.0.1:0", "needs --task", 2},
    {"troupe worker --task worker", "JOB:N", 2},
    {"troupe worker --key negate.pbtxt.absent", "negate.pbtxt.absent", 2},

    /* JSON */
    {ECHO("f", "[0.1,NaN,\"-Infinity\",1e-45,-0.0]"),
     "{\"outputs\":{\"f\":{\"dtype\":\"float32\",\"shape\":[5],\"values\":[0.1,\"NaN\",\"-Infinity\",1.4013e-"
     "45,-0.0]}}}\n"},
    {ECHO("f", "[[],[]]"), "\"shape\":[2,0],\"values\":[[],[]]"},
    {ECHO("u", "[18446744073709551615]"), "[18446744073709551615]"},
    {ECHO("b", "[true,0]"), "[true,false]"},
    {ECHO("c", "[[1,2]]"), "\"shape\":[1],\"values\":[[1.0,2.0]]"},
    {ECHO("s", "[\"NaN\\n\",{\"b64\":\"/w==\"}]"), "[\"NaN\\n\",{\"b64\":\"/w==\"}]"},
    {ECHO("s", "@t.csv"), "\"values\":[\"a,b\\n\"]", .table = "a,b\n"},
    {ECHO("f", "1e39"), "out of the range of float32", 2},
    {ECHO("i", "[1,128]"), "at [1]: 128 is out of the range of int8", 2},
    {ECHO("i", "1.5"), "not a whole number", 2},
    {ECHO("u", "-1"), "out of the range", 2},
    {ECHO("f", "[[1],[2,3]]"), "ragged", 2},
    {ECHO("f", "[1,"), "not JSON", 2},
    {ECHO("s", "hello"), "JSON such as", 2},

    /* Tables of numbers */
    {TABLE, NEGATED, .table = "1,2,3\n4,5,6"},
    {TABLE, NEGATED,
     .table = "\xEF\xBB\xBFSales, 2024 edition\r\n\r\na;b;c\r\n1; \"2\" ;3;\r\n\r\n4;5;6e0;\r\n;;\r\n"},
    {TABLE, NEGATED, .table = "1\t2\t3\r4\t5\t6\r"},
    {TABLE, NEGATED, .table = " 1  2 3\n 4  5 6\n"},
    {TABLE, NEGATED, .table = "sep=|\n1|2|3\n4|5|6\n"},
    {TABLE, NEGATED, .table = "caf\xE9,b,c\n1,2,3\n4,5,6\n"},
    {TABLE, NEGATED, .table = "x,y,z\n1,2,3\n4,5,6\n"},
    {TABLE, "line 2: column 2: the cell is empty", 2, "1,2,3\n4,,6\n"},
    {TABLE, "line 3: it has 2 cells", 2, "1,2,3\n\n4,5\n"},
    {TABLE, "never closed", 2, "1,2,\"3\n"},
    {TABLE, "no rows of numbers", 2, "a,b,c\n"},
    {ECHO("image", "t.csv"), "[[[1.0,2.0],[3.0,4.0]]]", .table = "1,2,3,4\n"},
    {ECHO("image", "t.csv"), "[[[1.0,2.0],[3.0,4.0]]]", .table = "1,2\n3,4\n"},
    {TABLE " --table heading", "none of the words of --table: header no-header", 2, "1,2,3\n"},
    {TABLE " --table header --table tab,no-header", "'no-header' contradicts", 2, "1,2,3\n"},

    /* Headers and indexes */
    {TABLE, NEGATED, .table = ",a,b,c\n0,1,2,3\n1,4,5,6\n"},
    {TABLE, NEGATED, .table = "Unnamed: 0,a,b,c\nfirst,1,2,3\nsecond,4,5,6\n"},
    {TABLE, NEGATED, .table = ",0,1,2\n0,1,2,3\n1,4,5,6\n"},
    {TABLE, "line 1, which starts with '0', may be a header or data", 2, "0,1,2\n1,2,3\n4,5,6\n"},
    {TABLE " --table header", NEGATED, .table = "0,1,2\n1,2,3\n4,5,6\n"},
    {TABLE " --table no-header", "[[-0.0,-1.0,-2.0],[-4.0", .table = "0,1,2\n4,5,6\n"},
    {TABLE " --table index", NEGATED, .table = "7,1,2,3\n8,4,5,6\n"},
    {ECHO("f", "t.csv"), "line 2, which starts with 'absent', may be a header", 2, "price\nabsent\n2\n"},

    /* Missing values */
    {TABLE, "line 3: the row is empty", 2, "a,b,c\n1,2,3\n,,\n4,5,6\n"},
    {TABLE, "line 1: the row is empty", 2, ",,\n4,5,6\n"},
    {TABLE " --table skip-missing", NEGATED, .table = "1,2,3\n,,\n4,5,6\n"},
    {ECHO("f", "t.csv"), "line 3: the row is empty", 2, "a\n1\n\"\"\n"},
    {ECHO("f", "t.csv"), "line 2: the row is empty", 2, "1\n\n3\n"},
    {ECHO("f", "t.csv") " --table keep-missing", "[[\"NaN\"],[1.0],[\"NaN\"],[4.0]]",
     .table = "<NA>\n1\n\"\"\n4\n"},
    {ECHO("f", "t.csv"), "line 1: column 1: '<NA>' is not a number", 2, "<NA>\n2\n"},
    {ECHO("f", "t.csv"), "line 1: column 1: '#DIV/0!' is not a number", 2, "#DIV/0!\n2\n"},
    {ECHO("f", "t.csv"), "line 2: column 1: 'n/a' is not a number", 2, "a,b\nn/a,NA\n1,2\n"},

    /* Decimal commas */
    {TABLE, "[[-1.5,-2.125,-3.0]]", .table = "1,5;2,125;3\n"},
    {TABLE, "[[-1.5,-2.0,-3.0]]", .table = "\"1,5\",2,3\n"},
    {TABLE, "'1.234,5' is not a number", 2, "1.234,5;2,5;3\n"},
    {TABLE, "line 1: '1,234' may have decimals or thousands", 2, "1,234\t2\t3\n"},
    {TABLE, "line 1: '1.234' may have decimals or thousands", 2, "1.234;2;3\n"},
    {TABLE " --table decimal-point", "[[-1.234,", .table = "1.234;2;3\n"},
    {ECHO("f", "t.csv"), "[[1.5],[2.25]]", .table = "price\n1,5\n2,25\n"},
    {ECHO("f", "t.csv"), "line 1 may be two numbers, or one", 2, "1,5\n2,25\n"},
    {ECHO("f", "t.csv") " --table decimal-comma", "[[1.5],[2.25]]", .table = "1,5\n2,25\n"},
    {ECHO("f", "t.csv") " --table comma", "[[1.0,5.0],[2.0,25.0]]", .table = "1,5\n2,25\n"},

    /* Tables of text */
    {ECHO("s", "t.csv"), "[\"two words\",\"a,\\\"b\\\"\"]", .table = "two words\n\"a,\"\"b\"\"\"\n"},
    {ECHO("s", "t.csv"), "[\"a,b\",\"\",\"c\"]", .table = "sep=;\r\na,b\r\n\"\"\r\nc\r\n;"},
    {ECHO("s", "t.csv"), "[\"good; not great\"]", .table = "good; not great\n"},
    {ECHO("s", "t.csv"), "[\"so, so\",\"\\\"No,\\\" he said\"]", .table = "so, so\n\"No,\" he said\n"},
    {ECHO("s", "t.csv"), "[\"tea\",\"milk\"]", .table = "S\ntea\nmilk\n"},
    {ECHO("s", "t.csv"), "[\"tea\",\"milk\"]", .table = ",drink\n0,tea\n1,milk\n"},
    {ECHO("s", "t.csv"), "[\"tea\",\"milk\"]", .table = "Drinks\nid,s,label\n1,tea,0\n2,milk,1\n"},
    {ECHO("s", "t.csv"), "starts with 'Text', may be a header", 2, "Text\ntea\n"},
    {ECHO("s", "t.csv"), "[\"1,000 cats\",\"2,000 dogs\"]", .table = "s\n1,000 cats\n2,000 dogs\n"},
    {ECHO("s", "t.csv"), "several kinds of separator", 2, "1;2,3\n4;5,6\n"},
    {ECHO("s", "t.csv"), "starts with 'verdict', may be a header", 2,
     "verdict\nso good\ntoo long\nnot bad\n"},
    {ECHO("s", "t.csv") " 2>&1", "'drink', is read as data, but may be a header", .table = "drink\ntea\n"},
    {ECHO("s", "t.csv") " --table header", "\"values\":[\"tea\"]", .table = "drink\ntea\n"},
    {ECHO("s", "t.csv"), "one text or several", 2, "tea,milk\n"},
    {ECHO("s", "t.csv") " --table comma", "[\"tea\",\"milk\"]", .table = "tea,milk\n"},
    {ECHO("s", "t.csv"), "line 2: column 1: it is not UTF-8", 2, "tea\ncaf\xE9\n"},

    /* Columns that name inputs */
    {NAMED " --feed t.csv", BY_NAME, .table = "label;S;f\n0;a, b;1,5\n1;c;2\n"},
    {NAMED " --feed f=t.csv --feed s=t.csv", BY_NAME, .table = ",s,f\n0,\"a, b\",1.5\n1,c,2\n"},
    {NAMED " --feed t.csv", "no header that names inputs", 2, "1.5,a\n"},
    {NAMED " --feed t.csv", "two columns are called 'f'", 2, "f,s,f\n1,a,2\n"},
    {NAMED " --feed t.csv", "line 1: the header has 2 cells, but some rows have 3", 2, "f,s\n1,5,a\n"},
    {NAMED " --feed t.csv", "line 3: it repeats the header", 2, "f,s\n1,a\nf,s\n2,b\n"},

    /* Other files as people save them */
    {"iconv -t UTF-16 t.csv > wide.csv; " ECHO("f", "wide.csv"), "'wide.csv': it is UTF-16", 2, "1,2\n"},
    {"iconv -t UTF-16 t.csv > wide.json; " ECHO("f", "wide.json"), "'wide.json': it is UTF-16", 2, "[1]"},
    {"iconv -t UTF-16 negate.pbtxt > wide.pb; troupe inspect wide.pb", "'wide.pb': it is UTF-16", 2},
    {"cp t.csv t.json; " ECHO("f", "t.json"), "[1.0,2.0]", .table = "\xEF\xBB\xBF[1,\r\n2]\r\n"},
    {"cat t.csv negate.pbtxt | sed 's/$/\\r/' > windows.pbtxt; troupe run windows.pbtxt --feed '[[1,2,3]]'",
     "-3.0", .table = "\xEF\xBB\xBF# saved in Notepad\n"},
    {"cat t.csv negate.pbtxt | tr '\\n' '\\r' > mac.pbtxt; troupe run mac.pbtxt --feed '[[1,2,3]]'", "-3.0",
     .table = "# a comment\n"},
    {"cp -r $DIGITS 'modèle [v1] *' && cp $DIGITS.csv 'été 1.CSV' && "
     "troupe run 'modèle [v1] *' --feed 'été 1.CSV' --processes 2 -o 'résultat 1.npz' && "
     "troupe run 'modèle [v1] *' --feed 'été 1.CSV' --expect 'résultat 1.npz'",
     "[3, 1, 4, 1, 5, 9]"},

#if !defined(TR_SANITIZE_ADDRESS) && !defined(TR_SANITIZE_THREAD) /* these cannot start under a cap */
    /* Files that need more memory than there is */
    {"yes 1, | head -n 20000000 | tr -d '\\n' > big.csv; " CAP ECHO("f", "big.csv"), "no memory", 2},
    {"yes 'a string that needs a block' | head -n 2000000 > big.csv; " CAP ECHO("s", "big.csv"), "no memory",
     2},
    {"{ echo [; yes 1, | head -n 20000000; echo '1]'; } > big.json; " CAP ECHO("f", "big.json"), "no memory",
     2},
    {"{ echo 'node{'; yes 'attr{}' | head -n 3000000; echo '}'; } > big.pbtxt; " CAP
     "troupe inspect big.pbtxt",
     "too much memory", 2},
    {"seq -f \"node{name:'n%.0f' op:'NoOp'}\" 600000 > big.pbtxt; " CAP "troupe inspect big.pbtxt",
     "no memory for the graph", 2},
    {"truncate -s 1G big.npy; " CAP ECHO("f", "big.npy"), "RESOURCE_EXHAUSTED", 2},
    {"truncate -s 3G big.pb; " CAP "troupe inspect big.pb", "over the limit", 2},
#endif

    /* NumPy's files */
    {"troupe run negate.pbtxt --json --feed $SAMPLES/fortran.npy", NEGATED},
    {"troupe run negate.pbtxt --json --feed $SAMPLES/compressed.npz:x", NEGATED},
    {"troupe run negate.pbtxt --json --feed x=$SAMPLES/compressed.npz", NEGATED},
    {"troupe run negate.pbtxt --feed $SAMPLES/compressed.npz", "'words' is not among the inputs", 2},
    {"troupe run negate.pbtxt --feed $SAMPLES/compressed.npz:z", "only x, words", 2},
    {"troupe run negate.pbtxt --feed $SAMPLES/unicode.npy", "holds string, not float32", 2},
    {"head -c 200 $SAMPLES/compressed.npz > cut.npz; troupe run negate.pbtxt --feed cut.npz", "cut.npz", 2},
    {"troupe run types.pbtxt --feed 's=[\"a\",\"bc\"]' --feed i=7 --fetch s --fetch i -o both.npz && "
     "troupe run types.pbtxt --feed both.npz --fetch s --fetch i",
     "s string[2]\n[\"a\", \"bc\"]\n\ni int8[]\n7\n"},
    {"troupe run negate.pbtxt --feed '[[1,2,3]]' -o absent/y.npz", "cannot write", 2},
    {"troupe run negate.pbtxt --feed '[[1,2,3]]' > /dev/full", "No space left", 1},
    {WRITE_Y "troupe run negate.pbtxt --feed '[[1,2.00001,NaN]]' --expect y.npz", "y float32[1,3]"},
    {WRITE_Y "troupe run negate.pbtxt --feed '[[1,2.5,NaN]]' --expect y.npz --tolerance 0.2",
     "y float32[1,3]"},
    {WRITE_Y "troupe run negate.pbtxt --feed '[[1,2.5,3]]' --expect y.npz",
     "2 of 3 values differ; the first, at [0,1], is -2.5, not -2.0", 1},
    {WRITE_Y "troupe run negate.pbtxt --feed $SAMPLES/fortran.npy --expect y.npz",
     "float32[2,3], not float32[1,3]", 1},
    {WRITE_Y "troupe run negate.pbtxt --feed '[[1,2,3]]' --fetch x --expect y.npz", "the outputs are x", 2},

    /* bench */
    {"troupe bench $DIGITS --seconds 0 --concurrency 3 --json", "\"steps\":3}"},
    {"troupe bench $DIGITS --seconds 0.01", "steps a second"},
    {PROFILE, "StatefulPartitionedCall/{Conv2D, BiasAdd, Relu} (Conv2D+BiasAdd+Relu)\n"},
    {PROFILE, "1  MatMul+BiasAdd\n"},
    {PROFILE " --json", "{\"op\":\"Reshape\",\"nodes\":2,\"runs\":2.0,\"ms\":"},
    {PROFILE " --json", "\"op\":\"MatMul+BiasAdd\",\"fused\":[\"" INNER "matmul\",\"" INNER "logits\"]"},
    {PROFILE " --processes 2", "/{matmul, logits} (MatMul+BiasAdd) on /job:worker/replica:0/task:1/"},
    {"troupe bench $DIGITS --seconds 0 --precision int8", "of its norm, with a cosine of"},
    {"TROUPE_PRECISION=bfloat16 troupe bench $DIGITS --seconds 0 --json", "\"float32\":{\"p50_ms\":"},
    {"troupe bench $DIGITS --precision int4", "must be float32, bfloat16 or int8, not 'int4'", 2},
    {"troupe bench product.pbtxt", "made-up values for x []", 1},
};

static void run_case(void **state) {
    const command_case *each = *state;
#ifdef TEST_EMULATED
    if (strstr(each->line, CAP)) skip(); /* QEMU itself does not fit */
#endif
    if (each->table) scratch_text("t.csv", each->table);
    const int outcome =
        system(tr_arena_format(scratch_arena(),
                               "IFS=; DIGITS=$PWD/docs/examples/digits SAMPLES=$PWD/" TEST_DATA
                               "/files; troupe() { '" TROUPE_COMMAND "' \"$@\"; };"
                               "cd '%s' && { %s; } >out 2>err",
                               scratch_path("."), each->line));
    const char *out = contents_of(scratch_path("out")).data, *err = contents_of(scratch_path("err")).data;
    const bool is_right =
        WIFEXITED(outcome) && WEXITSTATUS(outcome) == each->exit_code &&
        (each->exit_code ? strstr(err, each->says) != NULL : strstr(out, each->says) && !*err);
    if (!is_right)
        fail_msg("wanted %d and '%s', but got %d:\n%s%s", each->exit_code, each->says, WEXITSTATUS(outcome),
                 out, err);
}

static int write_graphs(void **state) {
    (void)state;
    for (size_t i = 0; i < TR_COUNT(graphs); i++) scratch_text(graphs[i][0], graphs[i][1]);
    return 0;
}

int main(void) {
    struct CMUnitTest tests[TR_COUNT(cases)];
    for (size_t i = 0; i < TR_COUNT(cases); i++)
        tests[i] = (struct CMUnitTest){cases[i].line, run_case, .initial_state = (void *)&cases[i]};
    return cmocka_run_group_tests(tests, write_graphs, NULL);
}
