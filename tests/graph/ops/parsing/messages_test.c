/* Any protobuf message, and Examples in JSON. */
#include "tests/support/op_cases.h"

/* The FileDescriptorSet of
 *
 *     package p;
 *     message M {
 *       enum E { X = 3; Y = 7; }
 *       repeated sint32 a = 1 [packed = true];
 *       optional float b = 2 [default = 1.5];
 *       optional bytes c = 3 [default = "x\001"];
 *       optional E e = 4 [default = Y];
 *       repeated int32 f = 5;
 *     } */
#define DESCRIPTORS                                                                                          \
    "\\x0a\\x70\\x0a\\x01\\x6d\\x12\\x01\\x70\\x22\\x68\\x0a\\x01\\x4d\\x12\\x0d\\x0a\\x01\\x61\\x18\\x01"   \
    "\\x20\\x03\\x28\\x11\\x42\\x02\\x10\\x01\\x12\\x0e\\x0a\\x01\\x62\\x18\\x02\\x20\\x01\\x28\\x02\\x3a"   \
    "\\x03\\x31\\x2e\\x35\\x12\\x10\\x0a\\x01\\x63\\x18\\x03\\x20\\x01\\x28\\x0c\\x3a\\x05\\x78\\x5c\\x30"   \
    "\\x30\\x31\\x12\\x14\\x0a\\x01\\x65\\x18\\x04\\x20\\x01\\x28\\x0e\\x32\\x06\\x2e\\x70\\x2e\\x4d\\x2e"   \
    "\\x45\\x3a\\x01\\x59\\x12\\x09\\x0a\\x01\\x66\\x18\\x05\\x20\\x03\\x28\\x05\\x22\\x11\\x0a\\x01\\x45"   \
    "\\x12\\x05\\x0a\\x01\\x58\\x10\\x03\\x12\\x05\\x0a\\x01\\x59\\x10\\x07"
#define OF_M " message_type='p.M' descriptor_source='bytes://" DESCRIPTORS "'"
/* a = -1, 2; b = 2; f = -1, 5 */
#define MESSAGE "\\n\\2\\1\\4\\x15\\0\\0\\0\\x40\\x28\\xff\\xff\\xff\\xff\\xff\\xff\\xff\\xff\\xff\\1\\x28\\5"
#define JSON(features) "DecodeJSONExample(string[1] '{\"features\": {\"feature\": {" features "}}}')"

static const op_case cases[] = {
    {"DecodeProtoV2(string[2] '" MESSAGE "' '\\x08\\3\\x1a\\1z') field_names=['f', 'a', 'b', 'c', 'e'] "
     "output_types=[int64, int32, double, string, int32]" OF_M,
     "int32[2,5] 2 2 1 0 0 0 1 0 1 0; int64[2,2] -1 5 0 0; int32[2,2] -1 2 -2 0; double[2,1] 2 1.5; "
     "string[2,1] 'x\\1' 'z'; int32[2,1] 7 7"},
    {"DecodeProtoV2(string[] '\\n\\5\\1') field_names=['a'] output_types=[int32]" OF_M,
     .error = TF_DATA_LOSS},
    {"DecodeProtoV2(string[] '') field_names=['z'] output_types=[int32]" OF_M, REFUSED},
    {"DecodeProtoV2(string[] '') field_names=['a'] output_types=[float]" OF_M, REFUSED},
    {"WriteFile(string[] '{tmp}/d', string[] '" DESCRIPTORS "')\n"
     "DecodeProtoV2(string[] '" MESSAGE
     "') field_names=['b'] output_types=[float] message_type='p.M' descriptor_source='{tmp}/d'",
     "int32[1] 1; float[1] 2"},
    {"DecodeProtoV2(string[] '\\x08\\7') field_names=['value'] output_types=[int64] "
     "message_type='tensorflow.Int64List'",
     "int32[1] 1; int64[1] 7"},
    {"EncodeProto(int32[2,3] 2 1 2 0 0 0, {int32[2,2] -1 5 0 0, float[2,1] 2, int64[2,3] -1 2 9 9 9 9}) "
     "field_names=['f', 'b', 'a']" OF_M,
     "string[2] '" MESSAGE "' ''"},
    {"EncodeProto(int32[1] 2, {int32[1] 1}) field_names=['f']" OF_M, REFUSED},

    {"e = " JSON(
         "\"n\": {\"int64List\": {\"value\": [1, \"300\"]}}, \"f\": {\"float_list\": {\"value\": [2, "
         "\"-Infinity\"]}}, "
         "\"s\": {\"bytesList\": {\"value\": [\"aGk=\"]}}, \"none\": {}") "\n"
                                                                          "ParseExample(e, string[0], {}, "
                                                                          "{string[] 'n', string[] 'f', "
                                                                          "string[] 's'}, {int64[0], "
                                                                          "float[0], string[0]}) "
                                                                          "sparse_types=[] "
                                                                          "dense_shapes=[<2>, <2>, <>]",
     "int64[1,2] 1 300; float[1,2] 2 -inf; string[1] 'hi'"},
    {"DecodeJSONExample(string[] '{}')", "string[] ''"},
    {JSON("\"n\": {\"int64List\": {\"value\": [1.5]}}"), REFUSED},
    {JSON("\"n\": {\"list\": {}}"), REFUSED},
    {"DecodeJSONExample(string[] '{]')", REFUSED},
};
OP_TESTS(cases)
