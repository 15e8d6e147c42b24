#include "tests/support/op_cases.h"

/* Each sample has the pixels (1, 2, 3) and (4, 5, 6). The first of the PNG has an alpha of 9, and the GIF's
 * second frame paints the first colour over the second pixel. */
#define SAMPLE(name) "f = ReadFile(string[] 'tests/data/images/" name "')\n"
#define CUT(bytes) "cut = Substr(f, int32[] 0, int32[] " #bytes ")\n"
#define GREY_JPEG "f = EncodeJpeg(uint8[16,8,1] 200)\n"
#define RAMP_JPEG "f = EncodeJpeg(uint8[16,16,1] iota) quality=100\n"

static const op_case cases[] = {
    {SAMPLE("palette.png") "DecodePng(f)", "uint8[1,2,4] 1 2 3 9 4 5 6 255"},
    {SAMPLE("palette.png") "DecodeJpeg(f) channels=3", "uint8[1,2,3] 1 2 3 4 5 6"},
    {SAMPLE("palette.png") CUT(70) "DecodePng(cut)", .error = TF_INVALID_ARGUMENT},
    {SAMPLE("oversized.png") "DecodePng(f)", .error = TF_INVALID_ARGUMENT},
    {"f = EncodePng(uint8[3,5,2] iota) compression=9\nDecodePng(f)", "uint8[3,5,2] iota"},
    {"f = EncodePng(uint16[1,2,1] 258 65535)\nDecodePng(f) dtype=uint16", "uint16[1,2,1] 258 65535"},
    {"f = EncodePng(uint16[1,1,1] 1000)\nDecodePng(f) channels=4", "uint8[1,1,4] 3 3 3 255"},
    {"f = EncodePng(uint8[1,1,3] 255 0 0)\nDecodePng(f) channels=1", "uint8[1,1,1] 76"},
    {"f = EncodePng(uint8[1,2,1] 51 255)\nDecodeImage(f) dtype=float", "float[1,2,1] 0.2 1"},
    {"EncodePng(uint8[2,1,1,3] 0)", "string[2] ?"},
    {"EncodePng(uint8[1,1,5] 0)", .error = TF_INVALID_ARGUMENT},

    {GREY_JPEG "DecodeJpeg(f)", "uint8[16,8,1] 200"},
    {GREY_JPEG "DecodeJpeg(f) ratio=8 channels=3", "uint8[2,1,3] 200"},
    {GREY_JPEG "DecodeImage(f) dtype=uint16", "uint16[16,8,1] 51200"},
    {GREY_JPEG "DecodeGif(f)", "uint8[1,16,8,3] 200"},
    {"f = EncodeJpeg(uint8[9,9,3] 90) progressive=true chroma_downsampling=false "
     "xmp_metadata='note'\nDecodeJpeg(f)",
     "uint8[9,9,3] 90"},
    {RAMP_JPEG "DecodeAndCropJpeg(f, int32[4] 1 2 2 3)",
     .same_as = RAMP_JPEG "whole = DecodeJpeg(f)\nSlice(whole, int32[3] 1 2 0, int32[3] 2 3 1)"},
    {RAMP_JPEG "DecodeAndCropJpeg(f, int32[4] 15 0 2 3)", .error = TF_INVALID_ARGUMENT},
    {RAMP_JPEG CUT(350) "DecodeJpeg(cut)", .error = TF_INVALID_ARGUMENT},
    {RAMP_JPEG CUT(350) "DecodeJpeg(cut) try_recover_truncated=true", "uint8[16,16,1] ?"},
    {GREY_JPEG "DecodeJpeg(f) ratio=3", .error = TF_INVALID_ARGUMENT},
    {"EncodeJpeg(uint8[1,1,1] 0) format='rgb'", .error = TF_INVALID_ARGUMENT},
    {"EncodeJpeg(uint8[1,70000,1] 0)", .error = TF_INTERNAL},

    {SAMPLE("two_frames.gif") "DecodeGif(f)", "uint8[2,1,2,3] 1 2 3 4 5 6 1 2 3 1 2 3"},
    {SAMPLE("two_frames.gif") "DecodeImage(f) expand_animations=false", "uint8[1,2,3] 1 2 3 4 5 6"},
    {SAMPLE("two_frames.gif") "DecodePng(f)", .error = TF_INVALID_ARGUMENT},
    {SAMPLE("two_frames.gif") CUT(46) "DecodeGif(cut)", "uint8[1,1,2,3] 1 2 3 4 5 6"},
    {SAMPLE("two_frames.gif") CUT(25) "DecodeGif(cut)", .error = TF_INVALID_ARGUMENT},
    {SAMPLE("column.bmp") "DecodeBmp(f)", "uint8[2,1,3] 1 2 3 4 5 6"},
    {SAMPLE("column.bmp") "DecodeImage(f) channels=4", "uint8[2,1,4] 1 2 3 255 4 5 6 255"},
    {SAMPLE("column.bmp") CUT(58) "DecodeBmp(cut)", .error = TF_INVALID_ARGUMENT},
    {"DecodeImage(string[] 'plain text')", .error = TF_INVALID_ARGUMENT},
    {"DecodeImage(string[] '')", .error = TF_INVALID_ARGUMENT},
    {"j = EncodeJpegVariableQuality(uint8[5,9,3] iota, int32[] 40)\nExtractJpegShape(j)", "int32[3] 5 9 3"},
    {"EncodeJpegVariableQuality(uint8[5,9,3] iota, int32[] 40)",
     .same_as = "EncodeJpeg(uint8[5,9,3] iota) quality=40"},
    {"ExtractJpegShape(string[] 'no')", REFUSED},
};
OP_TESTS(cases)
