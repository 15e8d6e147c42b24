#include "tests/support/op_cases.h"

#define A_IS_1 "\\n\\x08\\n\\1a\\x15\\0\\0\\x80\\x3f"
#define B_IS_2 "\\n\\x08\\n\\1b\\x15\\0\\0\\0\\x40"
/* Float64 numbers. */
#define ZERO "\\0\\0\\0\\0\\0\\0\\0\\0"
#define TWO "\\0\\0\\0\\0\\0\\0\\0\\x40"
#define TRILLIONTH "\\x11\\xea\\x2d\\x81\\x99\\x97\\x71\\x3d"
#define GREATEST "\\xff\\xff\\xff\\xff\\xff\\xff\\xef\\x7f"
/* One sample of 0.5, at 8 a second, under the tag `a`. */
#define SOUND                                                                                                \
    "\\n\\x4f\\n\\7a/audio\\x32\\x44\\x0d\\0\\0\\0\\x41\\x10\\1\\x18\\1\\x22\\x2eRIFF\\x26\\0\\0\\0WAVEfmt " \
    "\\x10\\0\\0\\0\\1\\0\\1\\0"                                                                             \
    "\\x08\\0\\0\\0\\x10\\0\\0\\0\\2\\0\\x10\\0data\\2\\0\\0\\0\\0\\x40\\x2a\\taudio/wav"
/* The file in a summary of one small image with the tag `i`, and the tags in any summary. */
#define IMAGE_IN(summary) "png = Substr(" summary ", int32[] 21, int32[] 999)\nDecodePng(png)"
#define TAGS_IN(summary)                                                                                     \
    "values = DecodeProtoV2(" summary                                                                        \
    ") message_type='tensorflow.Summary' field_names=['value'] output_types=[string]\n"                      \
    "tags = DecodeProtoV2(values:1) message_type='tensorflow.Summary.Value' field_names=['tag'] "            \
    "output_types=[string]\nIdentity(tags:1)"
#define STRINGS " output_types=[string] output_shapes=[<>]\n"
/* `event` is the second of a writer's file. */
#define EVENT(write)                                                                                         \
    "w = SummaryWriter() shared_name='w'\nCreateSummaryFileWriter(w, string[] '{tmp}/logs', int32[] 9, "     \
    "int32[] 9000, string[] '.v2')\n" write                                                                  \
    "\nFlushSummaryWriter(w)\nCloseSummaryWriter(w)\nfile = MatchingFiles(string[] "                         \
    "'{tmp}/logs/events.out.tfevents.*.v2')\n"                                                               \
    "all = TFRecordDataset(file, string[] '', int64[] 99)\nrest = SkipDataset(all, int64[] 1)" STRINGS       \
    "event = DatasetToSingleElement(rest)" STRINGS
/* The same without its time. */
#define WRITTEN(write) EVENT(write) "Substr(event, int32[] 9, int32[] 999)"

static const op_case cases[] = {
    {"ScalarSummary(string[2] 'a' 'b', int32[2] 1 2)", "string[] '" A_IS_1 B_IS_2 "'"},
    {"ScalarSummary(string[2] 'a' 'b', float[] 1)", REFUSED},
    {"HistogramSummary(string[] 'h', float[2] 0)",
     "string[] '\\n\\x42\\n\\1h\\x2a\\x3d\\x19" TWO "\\x32\\x18" ZERO TRILLIONTH GREATEST
     "\\x3a\\x18" ZERO TWO ZERO "'"},
    {"HistogramSummary(string[] 'h', float[] nan)", REFUSED},
    {"MergeSummary({string[2] '" A_IS_1 "' '', string[] '" B_IS_2 "'})", "string[] '" A_IS_1 B_IS_2 "'"},
    {"MergeSummary({string[2] '" A_IS_1 "'})", REFUSED},
    {"MergeSummary({string[] 'junk'})", REFUSED},

    {"named = TensorSummary(int8[] 5)\nIdentity(named)",
     "string[] '\\n\\x10\\x3a\\5named\\x42\\7\\x08\\6\\x12\\0\\x22\\1\\5'"},
    {"TensorSummaryV2(string[] 't', string[] 'a', string[] '\\x12\\1d')",
     "string[] '\\n\\x11\\n\\1t\\x42\\7\\x08\\7\\x12\\0\\x42\\1a\\x4a\\3\\x12\\1d'"},
    {"s = ImageSummary(string[] 'i', float[2,1,3,1] -2 1 nan 0 1 2) max_images=1\n" IMAGE_IN("s"),
     "uint8[1,3,1] 1 191 255"},
    {"s = ImageSummary(string[] 'i', half[1,1,3,1] 0 1 2) max_images=1\n" IMAGE_IN("s"),
     "uint8[1,3,1] 0 127 255"},
    {"s = ImageSummary(string[] 'i', uint8[4,1,1,3] 7)\n" TAGS_IN("s"),
     "string[3,1] 'i/image/0' 'i/image/1' 'i/image/2'"},
    {"ImageSummary(string[] 'i', uint8[1,1,1,2] 7)", REFUSED},
    {"AudioSummaryV2(string[] 'a', float[1,1] 0.5, float[] 8) max_outputs=1", "string[] '" SOUND "'"},
    {"AudioSummary(string[] 'a', float[2,1,1] 0.5) sample_rate=8.0 max_outputs=1", "string[] '" SOUND "'",
     .differs = "it takes the op only in old graphs"},
    {"AudioSummaryV2(string[] 'a', float[1,1] 0.5, float[] 0)", REFUSED},

    {WRITTEN("WriteScalarSummary(w, int64[] 3, string[] 'a', int32[] 1)"),
     "string[] '\\x10\\3\\x2a\\n" A_IS_1 "'"},
    {WRITTEN("WriteRawProtoSummary(w, int64[] 0, string[2] '" A_IS_1 "' '" B_IS_2 "')"),
     "string[] '\\x2a\\x14" A_IS_1 B_IS_2 "'"},
    {WRITTEN("WriteSummary(w, int64[] 0, int8[] 5, string[] 't', string[] '')"),
     "string[] '\\x2a\\x0e\\n\\x0c\\n\\1t\\x42\\7\\x08\\6\\x12\\0\\x22\\1\\5'"},
    {WRITTEN("WriteGraphSummary(w, int64[] 0, string[] '\\n\\3\\n\\1n')"),
     "string[] '\\x22\\5\\n\\3\\n\\1n'"},
    {WRITTEN("WriteAudioSummary(w, int64[] 0, string[] 'a', float[1,1] 0.5, float[] 8) max_outputs=1"),
     "string[] '\\x2a\\x51" SOUND "'"},
    {WRITTEN("WriteHistogramSummary(w, int64[] 0, string[] 'h', float[2] 0)"),
     .same_as = "h = HistogramSummary(string[] 'h', float[2] 0)\nStringJoin({string[] '\\x2a\\x44', h})"},
    {EVENT("WriteImageSummary(w, int64[] 0, string[] 'i', float[1,1,2,1] 1 inf, uint8[1] 9) "
           "max_images=1") "s = Substr(event, int32[] 11, int32[] 999)\n" IMAGE_IN("s"),
     "uint8[1,2,1] 255 9"},
    {"w = SummaryWriter() shared_name='w'\nWriteScalarSummary(w, int64[] 3, string[] 'a', int32[] 1)",
     .error = TF_NOT_FOUND},
};
OP_TESTS(cases)
