/* The dataset and iterator ops that call no function. tests/actors/iterator has the others. */
#include "tests/support/op_cases.h"

#define OF(type, shape) " output_types=[" type "] output_shapes=[" shape "]\n"
#define NUMBERS OF("int64", "<>")
#define ROWS OF("int64", "<?>")
#define STRINGS OF("string", "<>")

#define RANGE(name, stop) name " = RangeDataset(int64[] 0, int64[] " #stop ", int64[] 1)" NUMBERS
/* All the elements of `d`, stacked. */
#define ALL(type, shape)                                                                                     \
    "all = BatchDataset(d, int64[] 1000)" OF(type, shape) "DatasetToSingleElement(all)" OF(type, shape)
#define ALL_NUMBERS ALL("int64", "<?>")
#define ALL_STRINGS ALL("string", "<?>")
/* An op over the numbers below `stop`. */
#define OVER(stop, op) RANGE("r", stop) "d = " op NUMBERS ALL_NUMBERS
#define COUNT(stop, op) RANGE("r", stop) "d = " op "DatasetCardinality(d)"
#define ITERATOR(op) "it = " op " shared_name='it' container=''" NUMBERS
#define NEXT "IteratorGetNext(it)" NUMBERS
#define WRITE(name, bytes) "WriteFile(string[] '{tmp}/" name "', string[] '" bytes "')\n"
#define POOL(op, count) "pool = " op "() display_name='pool' num_threads=" #count "\n"

#define SHUFFLE(size) "s = ShuffleDataset(r, int64[] " #size ", int64[] 7, int64[] 11)"
#define RAGGED RANGE("n", 5) "r = BatchDataset(n, int64[] 3)" ROWS
#define PADDED                                                                                               \
    " output_shapes=[<?,?>]\n"                                                                               \
    "DatasetToSingleElement(d)" OF("int64", "<?,?>")
/* Two records, "hi" and "". */
#define RECORDS                                                                                              \
    "\\x02\\x00\\x00\\x00\\x00\\x00\\x00\\x00\\x78\\x27\\x0b\\x34\\x68\\x69\\x13\\xd6\\x08\\x56"             \
    "\\x00\\x00\\x00\\x00\\x00\\x00\\x00\\x00\\x29\\x03\\x98\\x07\\xd8\\xea\\x82\\xa2"
#define CSV_SETTINGS(header)                                                                                 \
    "string[] '{tmp}/a', string[] '', int64[] 100, bool[] " #header                                          \
    ", string[] ',', bool[] 1, string[] 'NA', "
#define COLUMNS(types)                                                                                       \
    OF(types, "<>, <>")                                                                                      \
    "all = BatchDataset(d, int64[] 9)" OF(types, "<?>, <?>") "DatasetToSingleElement(all)" OF(types,         \
                                                                                              "<?>, <?>")
#define GENERATOR(op) RANGE("r", 5) "g = " op "\n"
#define SPARSE_ROW OF("int64, float, int64", "<?,1>, <?>, <1>")
#define WRITTEN(compression)                                                                                 \
    "s = TensorSliceDataset({string[2] 'hi' ''}) output_shapes=[<>]\n"                                       \
    "DatasetToTFRecord(s, string[] '{tmp}/a', string[] '" compression "')\n"
/* An Example in which `a` is 7, 8. */
#define EXAMPLE "'\\x0a\\x0d\\x0a\\x0b\\x0a\\x01\\x61\\x12\\x06\\x1a\\x04\\x0a\\x02\\x07\\x08'"
#define EXAMPLES(op) "s = TensorDataset({string[2] " EXAMPLE " ''}) output_shapes=[<2>]\nd = " op

static const op_case cases[] = {
    {"d = RangeDataset(int64[] 9, int64[] 2, int64[] -3)" NUMBERS ALL_NUMBERS, "int64[3] 9 6 3"},
    {"d = RangeDataset(int64[] 0, int64[] 2, int64[] 1)" OF("float", "<>") ALL("float", "<?>"),
     "float[2] 0 1"},
    {"d = RangeDataset(int64[] 0, int64[] 2, int64[] 0)" NUMBERS ALL_NUMBERS, REFUSED},
    {"d = TensorDataset({float[2] 1 2}) output_shapes=[<2>]\n" ALL("float", "<?,2>"), "float[1,2] 1 2"},
    {"d = TensorSliceDataset({string[3] 'a' 'b' 'c'}) output_shapes=[<>]\n" ALL_STRINGS,
     "string[3] 'a' 'b' 'c'"},
    {"d = TensorSliceDataset({int64[2] 0, int64[3] 0}) output_shapes=[<>, <>]\nDatasetCardinality(d)",
     REFUSED},
    {RANGE("d", 0) "DatasetToSingleElement(d)" NUMBERS, REFUSED},
    {RANGE("d", 2) "DatasetToSingleElement(d)" NUMBERS, REFUSED},

    {OVER(5, "TakeDataset(r, int64[] 2)"), "int64[2] 0 1"},
    {OVER(5, "SkipDataset(r, int64[] 3)"), "int64[2] 3 4"},
    {OVER(2, "RepeatDataset(r, int64[] 3)"), "int64[6] 0 1 0 1 0 1"},
    {OVER(8, "ShardDataset(r, int64[] 3, int64[] 1)"), "int64[3] 1 4 7"},
    {OVER(8, "ShardDataset(r, int64[] 3, int64[] 1) require_non_empty=true"), "int64[3] 1 4 7"},
    {OVER(8, "ShardDataset(r, int64[] 3, int64[] 3)"), REFUSED},
    {RANGE("s", 1) OVER(2, "ConcatenateDataset(r, s)"), "int64[3] 0 1 0"},
    {RANGE("r", 3) "s = SkipDataset(r, int64[] 1)" NUMBERS "d = ZipDataset({r, s})" COLUMNS("int64, int64"),
     "int64[2] 0 1; int64[2] 1 2"},

    {COUNT(7, "BatchDatasetV2(r, int64[] 2, bool[] 0)" ROWS), "int64[] 4"},
    {COUNT(7, "BatchDatasetV2(r, int64[] 2, bool[] 1)" ROWS), "int64[] 3"},
    {COUNT(7, "RepeatDataset(r, int64[] -1)" NUMBERS), "int64[] -1"},
    {COUNT(7, "ShardDataset(r, int64[] 3, int64[] 0)" NUMBERS), "int64[] 3"},
    {COUNT(7, "WindowDataset(r, int64[] 2, int64[] 2, int64[] 2, bool[] 1)" OF("variant", "<>")),
     "int64[] 3"},
    {COUNT(7, "BatchDatasetV2(r, int64[] 0, bool[] 0)" ROWS), REFUSED},

    {RANGE("r", 5) "d = BatchDatasetV2(r, int64[] 2, bool[] 1)" ROWS ALL("int64", "<?,?>"),
     "int64[2,2] iota"},
    {RANGE("r", 5) "d = ParallelBatchDataset(r, int64[] 2, int64[] 3, bool[] 1)" ROWS ALL("int64", "<?,?>"),
     "int64[2,2] iota"},
    {RAGGED "d = TakeDataset(r, int64[] -1)" ROWS ALL("int64", "<?,?>"), REFUSED},
    {RAGGED "d = UnbatchDataset(r)" NUMBERS ALL_NUMBERS, "int64[5] iota"},
    {RAGGED "d = PaddedBatchDataset(r, int64[] 2, {int64[1] -1}, {int64[] 9})" PADDED,
     "int64[2,3] 0 1 2 3 4 9"},
    {RAGGED "d = PaddedBatchDatasetV2(r, int64[] 2, {int64[1] 4}, {int64[] 9}, bool[] 1)" PADDED,
     "int64[2,4] 0 1 2 9 3 4 9 9"},
    {RAGGED "d = PaddedBatchDatasetV2(r, int64[] 2, {int64[1] 2}, {int64[] 9}, bool[] 1)" PADDED,
     .error = TF_DATA_LOSS},

    /* TensorFlow's orders for these seeds. */
    {RANGE("r", 6) SHUFFLE(4) NUMBERS "d = RepeatDataset(s, int64[] 2)" NUMBERS ALL_NUMBERS,
     "int64[12] 2 4 0 5 1 3 2 4 0 1 3 5"},
    {RANGE("r", 6) SHUFFLE(10) " reshuffle_each_iteration=false" NUMBERS
                               "d = RepeatDataset(s, int64[] 2)" NUMBERS ALL_NUMBERS,
     "int64[12] 5 0 1 3 2 4 5 0 1 3 2 4"},
    {RANGE("r", 6) SHUFFLE(4) NUMBERS
     "twice = RepeatDataset(s, int64[] 2)" NUMBERS "d = RepeatDataset(twice, int64[] 2)" NUMBERS
     "it = IteratorV2() shared_name='it' container=''" ROWS "b = BatchDataset(d, int64[] 12)" ROWS
     "MakeIterator(b, it)\nIteratorGetNext(it)" ROWS "IteratorGetNext(it)" ROWS,
     "int64[12] 0 3 4 1 2 5 0 3 2 1 5 4",
     .differs = "it fuses the shuffle and the repeat only under options that Python adds"},
    {OVER(6, "ShuffleAndRepeatDataset(r, int64[] 4, int64[] 7, int64[] 11, int64[] 2)"),
     "int64[12] 2 4 0 5 1 3 2 4 0 1 3 5"},
    {"g = DummySeedGenerator()\n" OVER(
         6, "ShuffleAndRepeatDatasetV2(r, int64[] 4, int64[] 7, int64[] 11, int64[] 2, g)"),
     "int64[12] 2 4 0 5 1 3 2 4 0 1 3 5"},
    {"g = DummySeedGenerator()\n" OVER(6, "ShuffleDatasetV3(r, int64[] 4, int64[] 7, int64[] 11, g)"),
     "int64[6] 2 4 0 5 1 3"},
    {OVER(6, "ShuffleDataset(r, int64[] 0, int64[] 7, int64[] 11)"), REFUSED},
    /* A cache repeats the first epoch of a shuffle. */
    {RANGE("r", 6) SHUFFLE(4) NUMBERS "c = CacheDataset(s, string[] '')" NUMBERS
                                      "d = RepeatDataset(c, int64[] 2)" NUMBERS ALL_NUMBERS,
     "int64[12] 2 4 0 5 1 3 2 4 0 5 1 3"},
    {"m = DummyMemoryCache()\n" OVER(3, "CacheDatasetV2(r, string[] '', m)"), "int64[3] iota"},
    {OVER(3, "CacheDataset(r, string[] '{tmp}/cache')")
         RANGE("other", 1) "c = CacheDataset(other, string[] '{tmp}/cache')" NUMBERS
                           "b = BatchDataset(c, int64[] 9)" ROWS "DatasetToSingleElement(b)" ROWS,
     "int64[3] iota"},

    {OVER(300, "PrefetchDataset(r, int64[] 2)"), "int64[300] iota"},
    {OVER(3, "PrefetchDataset(r, int64[] -2)"), REFUSED},
    {POOL("ThreadPoolHandle", 2) OVER(3, "ThreadPoolDataset(r, pool)"), "int64[3] iota"},
    {POOL("ExperimentalThreadPoolHandle", 1) OVER(3, "ExperimentalThreadPoolDataset(r, pool)"),
     "int64[3] iota"},
    {POOL("ThreadPoolHandle", -1) OVER(3, "ThreadPoolDataset(r, pool)"), REFUSED},
    {POOL("ThreadPoolHandle", 0) OVER(3, "ThreadPoolDataset(r, pool)"), REFUSED,
     .differs = "only its early versions refuse 0"},
    {OVER(3, "PrivateThreadPoolDataset(r, int64[] 0)"), "int64[3] iota"},
    {OVER(3, "ExperimentalPrivateThreadPoolDataset(r, int64[] -1)"), REFUSED},
    {OVER(3, "MaxIntraOpParallelismDataset(r, int64[] 1)"), "int64[3] iota"},
    {OVER(3, "ExperimentalMaxIntraOpParallelismDataset(r, int64[] -1)"), REFUSED},
    {OVER(3, "ExperimentalPrivateThreadPoolDataset(r, int64[] 2)"), "int64[3] iota"},
    {OVER(3, "ExperimentalMaxIntraOpParallelismDataset(r, int64[] 1)"), "int64[3] iota"},
    {OVER(3, "OptionsDataset(r) serialized_options='\\x2a\\x02\\x10\\x02'"), "int64[3] iota"},
    {OVER(3, "FinalizeDataset(r)"), "int64[3] iota", .differs = "its process dies on this graph"},
    {OVER(3, "ModelDataset(r)"), "int64[3] iota"},
    {OVER(3, "OptimizeDataset(r, string[0])"), "int64[3] iota"},
    {OVER(3, "OptimizeDatasetV2(r, string[0], string[0], string[0])"), "int64[3] iota"},

    {ITERATOR("IteratorV2()") NEXT, .error = TF_FAILED_PRECONDITION},
    {ITERATOR("IteratorV2()") RANGE("d", 3) "MakeIterator(d, it)\n" NEXT NEXT, "int64[] 1"},
    {ITERATOR("Iterator()") RANGE("d", 3) "MakeIterator(d, it)\n" NEXT
                                          "MakeIterator(d, it)\nIteratorGetNextSync(it)" NUMBERS,
     "int64[] 0"},
    {ITERATOR("IteratorV2()") RANGE("d", 1) "MakeIterator(d, it)\n" NEXT NEXT, .error = TF_OUT_OF_RANGE},
    {ITERATOR("IteratorV2()") RANGE("d", 0) "MakeIterator(d, it)\no = IteratorGetNextAsOptional(it)" NUMBERS
                                            "OptionalHasValue(o)",
     "bool[] 0"},
    {ITERATOR("IteratorV2()") "d = TensorDataset({float[] 1}) output_shapes=[<>]\nMakeIterator(d, it)",
     REFUSED},
    {"it = AnonymousIterator()" NUMBERS RANGE(
         "d", 3) "made = MakeIterator(d, it)\nIteratorGetNext(it, ^made)" NUMBERS,
     "int64[] 0"},
    {"it = AnonymousIteratorV3()" NUMBERS RANGE(
         "d", 3) "made = MakeIterator(d, it)\nIteratorGetNext(it, ^made)" NUMBERS,
     "int64[] 0"},
    {"it = AnonymousIteratorV2()" NUMBERS RANGE(
         "d", 3) "made = MakeIterator(d, it)\nx = IteratorGetNext(it, ^made)" NUMBERS
                 "gone = DeleteIterator(it, it:1, ^x)\nIdentity(x, ^gone)",
     "int64[] 0"},
    {ITERATOR("IteratorV2()") RANGE("d", 3) "MakeIterator(d, it)\n" NEXT "text = IteratorToStringHandle(it)\n"
                                            "same = IteratorFromStringHandleV2(text)" NUMBERS
                                            "IteratorGetNext(same)" NUMBERS,
     "int64[] 1"},
    {"it = IteratorFromStringHandle(string[] 'junk')\n" NEXT, REFUSED},

    {WRITE("a", "one\\r\\n\\ntwo") WRITE("b", "three\\n") "d = TextLineDataset(string[2] '{tmp}/a' "
                                                          "'{tmp}/b', string[] '', int64[] 0)\n" ALL_STRINGS,
     "string[4] 'one' '' 'two' 'three'"},
    {"d = TextLineDataset(string[] '{tmp}/absent', string[] '', int64[] 0)\n" ALL_STRINGS,
     .error = TF_NOT_FOUND},
    {WRITE("a", RECORDS) "d = TFRecordDataset(string[] '{tmp}/a', string[] '', int64[] 0)\n" ALL_STRINGS,
     "string[2] 'hi' ''"},
    {WRITE("a", RECORDS) "d = TFRecordDatasetV2(string[1] '{tmp}/a', string[] '', int64[] 0, int64[1] "
                         "18)\n" ALL_STRINGS,
     "string[1] ''"},
    {WRITE("a", "this is not a record") "d = TFRecordDataset(string[] '{tmp}/a', string[] '', int64[] "
                                        "0)\n" ALL_STRINGS,
     .error = TF_DATA_LOSS},
    {WRITE("a", "this is not a record")
         WRITE("b", RECORDS) "r = TFRecordDataset(string[2] '{tmp}/a' '{tmp}/b', string[] '', int64[] 0)\n"
                             "d = IgnoreErrorsDataset(r)" STRINGS ALL_STRINGS,
     "string[2] 'hi' ''"},
    {WRITE("a", "HabcdFFF") "d = FixedLengthRecordDataset(string[] '{tmp}/a', int64[] 1, int64[] 2, int64[] "
                            "3, int64[] 0)\n" ALL_STRINGS,
     "string[2] 'ab' 'cd'"},
    {WRITE("a", "abc") "d = FixedLengthRecordDatasetV2(string[] '{tmp}/a', int64[] 0, int64[] 2, int64[] 0, "
                       "int64[] 0, string[] '')\n" ALL_STRINGS,
     REFUSED},
    {WRITE("a", "n,s\\r\\n1,\"a,\\n\"\"b\"\\rNA,\\n") "d = CSVDataset(" CSV_SETTINGS(
         1) "int64[0], {int32[1] 7, string[1] 'none'})" COLUMNS("int32, string"),
     "int32[2] 1 7; string[2] 'a,\\n\"b' 'none'"},
    {WRITE("a", "1,2,3\\n4,5,6") "d = CSVDatasetV2(" CSV_SETTINGS(
         0) "int64[2] 1 2, {int32[0], float[0]}, int64[0])" COLUMNS("int32, float"),
     "int32[2] 2 5; float[2] 3 6"},
    {WRITE("a", "1,2,3\\n4,5,6") "d = CSVDatasetV2(" CSV_SETTINGS(
         0) "int64[0], {int32[0], float[0]}, int64[1] 1)" COLUMNS("int32, float"),
     "int32[2] 1 4; float[2] 3 6"},
    {WRITE("a", "1,2\\n4") "d = CSVDataset(" CSV_SETTINGS(0) "int64[0], {int32[0], float[0]})" COLUMNS(
         "int32, float"),
     REFUSED},

    {"d = ListDataset({int64[] 4, int64[] 2})" NUMBERS ALL_NUMBERS, "int64[2] 4 2"},
    {"r = ListDataset({int64[] 4, int64[] 2, int64[] 4})" NUMBERS "d = UniqueDataset(r)" NUMBERS ALL_NUMBERS,
     "int64[2] 4 2"},
    {"s = SparseTensorSliceDataset(int64[3,2] 0 1 2 0 2 2, float[3] 1 2 3, int64[2] 3 4)\n"
     "d = SkipDataset(s, int64[] 2)" SPARSE_ROW "DatasetToSingleElement(d)" SPARSE_ROW,
     "int64[2,1] 0 2; float[2] 2 3; int64[1] 4"},
    {"d = SparseTensorSliceDataset(int64[2,1] 1 0, float[2] 1, int64[1] 3)\nDatasetCardinality(d)",
     .error = TF_UNIMPLEMENTED},
    {OVER(3, "AssertCardinalityDataset(r, int64[] 3)"), "int64[3] 0 1 2"},
    {OVER(3, "AssertCardinalityDataset(r, int64[] 2)"), .error = TF_FAILED_PRECONDITION},
    {OVER(3, "AssertCardinalityDataset(r, int64[] 4)"), .error = TF_FAILED_PRECONDITION},
    {"s = TensorSliceDataset({int64[6] 1 0 0 0 1 1}) output_shapes=[<>]\n" RANGE("a", 2)
         OVER(9, "DirectedInterleaveDataset(s, {a, r})"),
     "int64[5] 0 0 1 1 2"},
    {"s = TensorSliceDataset({int64[6] 1 0 0 0 1 1}) output_shapes=[<>]\n" RANGE("a", 2)
         OVER(9, "DirectedInterleaveDataset(s, {a, r}) stop_on_empty_dataset=true"),
     "int64[3] 0 0 1"},
    {RANGE("s", 2) OVER(9, "DirectedInterleaveDataset(s, {r})"), REFUSED},

    {RANGE("r", 6) "d = SlidingWindowDataset(r, int64[] 2, int64[] 3, int64[] 2)" ROWS ALL("int64", "<?,?>"),
     "int64[2,2] 0 2 3 5"},
    {RAGGED "b = RebatchDatasetV2(r, int64[3] 1 0 4, bool[] 0)" ROWS "d = SkipDataset(b, int64[] 2)" ROWS
            "DatasetToSingleElement(d)" ROWS,
     "int64[4] 1 2 3 4"},
    {RAGGED "d = RebatchDatasetV2(r, int64[1] 2, bool[] 1)" ROWS ALL("int64", "<?,?>"), "int64[2,2] 0 1 2 3"},
    {RAGGED "b = RebatchDataset(r, int64[] 2)" ROWS
            "d = SkipDataset(b, int64[] 1)" ROWS ALL("int64", "<?,?>"),
     "int64[3,1] 2 3 4"},
    {RAGGED "d = DenseToSparseBatchDataset(r, int64[] 2, int64[1] -1)" OF(
         "variant",
         "<3>") "parts = DatasetToSingleElement(d)" OF("variant",
                                                       "<3>") "DeserializeSparse(parts) dtype=int64",
     "int64[5,2] 0 0 0 1 0 2 1 0 1 1; int64[5] 0 1 2 3 4; int64[2] 2 3"},
    {RAGGED "d = DenseToSparseBatchDataset(r, int64[] 2, int64[1] 2)" OF(
         "variant",
         "<3>") "parts = DatasetToSingleElement(d)" OF("variant",
                                                       "<3>") "DeserializeSparse(parts) dtype=int64",
     .error = TF_DATA_LOSS},

    {"r = RandomDataset(int64[] 7, int64[] 11)" NUMBERS "d = TakeDataset(r, int64[] 2)" NUMBERS ALL_NUMBERS,
     "int64[2] 3095590853 1250737154"},
    {"g = DummySeedGenerator()\nr = RandomDatasetV2(int64[] 7, int64[] 11, g) "
     "rerandomize_each_iteration=true" NUMBERS "t = TakeDataset(r, int64[] 1)" NUMBERS
     "d = RepeatDataset(t, int64[] 2)" NUMBERS ALL_NUMBERS,
     "int64[2] 2799870182 2334064894"},
    {OVER(9, "SamplingDataset(r, float[] 0.5, int64[] 7, int64[] 11)"), "int64[6] 0 1 4 5 7 8"},
    {GENERATOR("AnonymousSeedGenerator(int64[] 7, int64[] 11, bool[] 0)") "d = ShuffleDatasetV2(r, int64[] "
                                                                          "5, g)" NUMBERS ALL_NUMBERS,
     "int64[5] 3 0 2 4 1"},
    {GENERATOR(
         "AnonymousSeedGenerator(int64[] 7, int64[] 11, bool[] 0)") "gone = DeleteSeedGenerator(g, "
                                                                    "g:1)\nDatasetCardinality(r, ^gone)",
     "int64[] 5", .differs = "it cannot delete its own anonymous resources"},
    {GENERATOR("AnonymousRandomSeedGenerator(int64[] 7, int64[] 11)") "d = ShuffleDatasetV2(r, int64[] 5, "
                                                                      "g)" NUMBERS
                                                                      "count = DatasetCardinality(d)\ngone = "
                                                                      "DeleteRandomSeedGenerator(g, g:1, "
                                                                      "^count)\nIdentity(count, ^gone)",
     "int64[] 5", .differs = "it has no kernel for the op"},
    {GENERATOR("AnonymousMemoryCache()") "d = CacheDatasetV2(r, string[] '', g)" NUMBERS
                                         "all = BatchDataset(d, int64[] 9)" ROWS
                                         "got = DatasetToSingleElement(all)" ROWS
                                         "gone = DeleteMemoryCache(g, g:1, ^got)\nIdentity(got, ^gone)",
     "int64[5] 0 1 2 3 4", .differs = "it cannot delete its own anonymous resources"},

    {WRITE("b1", "") WRITE("b0", "") WRITE(
         "a",
         "") "f = MatchingFilesDataset(string[2] '{tmp}/b*' '{tmp}/a')\n"
             "all = BatchDataset(f, int64[] 9)" OF("string", "<?>") "names = DatasetToSingleElement(all)" OF(
                 "string", "<?>") "Substr(names, int32[] -1, int32[] 1)",
     "string[3] '0' '1' 'a'"},
    {"d = MatchingFilesDataset(string[] '{tmp}/b*')\n" ALL_STRINGS, .error = TF_NOT_FOUND},
    {WRITTEN("") "ReadFile(string[] 'file://{tmp}/a')", "string[] '" RECORDS "'"},
    {WRITTEN(
         "GZIP") "d = TFRecordDataset(string[] 'file://{tmp}/a', string[] 'GZIP', int64[] 9)\n" ALL_STRINGS,
     "string[2] 'hi' ''"},
    {"d = TensorSliceDataset({string[2] 'a' 'b', int64[2] 5 6}) output_shapes=[<>, <>]\n"
     "t = HashTableV2() key_dtype=string value_dtype=int64 shared_name='t'\nInitializeTableFromDataset(t, "
     "d)\n"
     "LookupTableFindV2(t, string[2] 'b' 'c', int64[] -1)",
     "int64[2] 6 -1"},
    {RANGE("r", 2) "o = OptionsDataset(r) serialized_options='\\x08\\x01'" NUMBERS
                   "d = TakeDataset(o, int64[] 1)" NUMBERS "GetOptions(d)",
     "string[] '\\x08\\x01'"},
    {ITERATOR("IteratorV2()") "IteratorGetDevice(it)",
     "string[] '/job:localhost/replica:0/task:0/device:CPU:0'"},

    {EXAMPLES("ParseExampleDataset(s, int64[] 1, {int64[] 9, float[] 3}) sparse_keys=[] sparse_types=[] "
              "dense_keys=['a', 'A'] "
              "dense_shapes=[<?>, <>]")
         OF("float, int64", "<?>, <?,?>") "DatasetToSingleElement(d)" OF("float, int64", "<?>, <?,?>"),
     "float[2] 3 3; int64[2,2] 7 8 9 9"},
    {EXAMPLES("ParseExampleDatasetV2(s, int64[] 1, {}) sparse_keys=['b'] sparse_types=[float] dense_keys=[] "
              "dense_shapes=[] "
              "ragged_keys=['a'] ragged_value_types=[int64] ragged_split_types=[int64]")
         OF("variant, variant", "<>, <3>") "parts = DatasetToSingleElement(d)" OF(
             "variant, variant", "<>, <3>") "RaggedTensorFromVariant(parts) input_ragged_rank=1 "
                                            "output_ragged_rank=1 Tvalues=int64",
     "int64[3] 0 2 2; int64[2] 7 8"},

    {OVER(3, "RewriteDataset(r, string[] 'replicate_on_split')"), "int64[3] 0 1 2"},
};
OP_TESTS(cases)
